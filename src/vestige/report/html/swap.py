"""A SWAP test's report."""

from collections.abc import Iterator
from functools import partial

from vestige.report.charts.canvas import Scale
from vestige.report.charts.rows import Bar, bar_chart
from vestige.report.html.document import (
    Chart,
    Document,
    Entry,
    Facts,
    KeyFigure,
    Section,
    Summary,
    TableBlock,
)
from vestige.report.html.provenance import provenance_section
from vestige.report.html.records import (
    HEADLINES,
    UNSETTLED,
    advantages_chart,
    likely_range,
    low_rate_cells,
    roc_charts,
    too_few,
    too_hard,
    worst_case,
)
from vestige.report.html.wording import (
    EVIDENCE,
    VERDICTS,
    at_least,
    counted,
    entry,
    estimate,
    not_tested,
    number,
    share,
    span,
)
from vestige.report.records import RESTS_ON_ADVANTAGE, models_compared, outcome, outcomes, points, who
from vestige.results.swap import SwapResult

_FITTED_ON = {
    "shadow": "a shadow model's outputs",
    "calibration": "retained rows and rows that no model saw",
    "folds": "the other forgotten and unseen records",
}
_NEVER_TESTED = [
    ("The deployed model", "The test judges the method, on models that were trained for the test."),
    ("The models' weights", "Only outputs were read. Whoever holds the weights may find more."),
]


def swap_document(result: SwapResult) -> Document:
    sizes = {name: attack.advantage for name, attack in result.attacks.items()}
    chart = advantages_chart({**sizes, "side by side": result.side_by_side}, "Advantage", result.tolerance)
    untested = not_tested(result.skipped, [*_NEVER_TESTED, ("Other attacks", result.caveat)])
    curves = roc_charts({name: attack.roc for name, attack in result.attacks.items()})
    sections = [
        Section("What was tested", [Facts("", list(_tested(result))), untested]),
        Section("The basis of the verdict", [Facts("", list(_basis(result))), chart]),
        Section("Every attack", [_table(result), *curves]),
        provenance_section(result),
    ]
    subject = f"{counted(result.pairs, 'pair')} of models"
    return Document("SWAP test of unlearning", subject, _summary(result), result.warnings, sections)


def _summary(result: SwapResult) -> Summary:
    both = f"The same {who(result)} were forgotten by one model and never shown to another."
    lead = {
        "leak": f"{both} The outputs differ by more than chance, unlike after real forgetting."
        + too_hard(result.code),
        "no-leak-found": f"{both} No attack tells the two cases apart by more than "
        f"{points(result.tolerance)}. {EVIDENCE}",
    }.get(result.verdict, result.reason)
    if result.code == "more-records":
        lead = too_few(who(result), result.tolerance)
    count = (result.people or result.rows)["forget"]
    figures = [
        KeyFigure(f"{count:,}", f"{who(result)} to be forgotten", f"In each of {2 * result.pairs} models.")
    ]
    chart = None
    if result.code == "shifted":
        note = f"Retraining gives 0%. {likely_range(result.side_by_side)}"
        label = "more rows score higher when forgotten than lower"
        figures.insert(0, KeyFigure(number(result.side_by_side.value, "+.0%"), label, note))
    elif result.code in RESTS_ON_ADVANTAGE and result.verdict == "leak":
        note = f"Retraining scores 1. {likely_range(result.quality_interval, '.2f')}"
        figures.insert(0, KeyFigure(number(result.quality), "Unlearning Quality, from 0 to 1", note))
        chart = _quality_chart(result)
    elif result.code in RESTS_ON_ADVANTAGE:
        worst = 1 - (result.quality_interval.low or 0.0)
        figures.insert(0, worst_case(worst, "advantage for an attack", result.tolerance))
        chart = _quality_chart(result)
    if (kept := outcome(result, "retain")) is not None:
        was, label = (
            outcome(result, "original_retain"),
            "correct" if result.retain_loss is None else "mean loss",
        )
        note = "" if was is None else f"Before unlearning: {was}."
        figures.append(KeyFigure(kept, f"{label} on the rows that were kept", note))
    headline = HEADLINES.get(result.verdict, UNSETTLED).format(who(result))
    advice = result.advice or "Act on the reason above. Only no-leak-found is a pass."
    return Summary(result.verdict, headline, lead, figures, chart, advice)


def _quality_chart(result: SwapResult) -> Chart:
    was = result.original_quality
    bars = [
        *([] if was is None else [Bar("Before unlearning", estimate(was), number(was))]),
        Bar("After unlearning", result.quality_interval, number(result.quality)),
        Bar("Retraining, by definition", estimate(1.0), number(1.0), is_yardstick=True),
    ]
    caption = (
        "At 1, no attack that was tried tells forgotten records from unseen ones; at 0, one always does. "
        "The thin line shows the likely range."
    )
    if result.verdict != "leak":
        caption += f" To pass, all of the line must lie above {1 - result.tolerance:g}."
    draw = partial(bar_chart, bars, Scale("Unlearning Quality", limits=(0, 1)))
    return Chart("quality", "How close to retraining", caption, draw)


def _tested(result: SwapResult) -> Iterator[tuple[str, str]]:
    yield (
        "The method",
        f"On {counted(result.pairs, 'pair')} of models. Within a pair, the forgotten and the unseen records "
        "are exchanged, so that any difference between the two sets cancels.",
    )
    rows = ", ".join(f"{count:,} {role}" for role, count in result.rows.items() if count)
    yield "Records", f"{rows}{' in the first pair' * (result.pairs > 1)}."
    if result.people is not None:
        yield "People", ", ".join(f"{count:,} {role}" for role, count in result.people.items() if count) + "."
    yield from models_compared(result.provenance.inputs)
    yield (
        "Attacks",
        f"{counted(len(result.attacks), 'way')} of guessing whether a record was trained on. They learned "
        f"from {_FITTED_ON[result.fitted_on]}.",
    )


def _basis(result: SwapResult) -> Iterator[tuple[str, str]]:
    yield VERDICTS[result.verdict][1], result.reason
    setter = "No attack has any advantage" if result.quality == 1 else f"The {result.set_by} attack set it"
    yield (
        "Unlearning Quality",
        f"{number(result.quality, '.3f')} ({span(result.quality_interval, '.3f')}): 1 minus the largest "
        f"absolute advantage. {setter}. The 95% interval allows for many attacks and for training noise.",
    )
    if result.epsilon_at_least > 0:
        yield (
            "Certificates",
            f"None with ε below {at_least(result.epsilon_at_least, 3)} (at δ = 0) fits the interval.",
        )
    if result.original_quality is not None:
        without = ", without U-LiRA" if "u-lira" in result.attacks else ""
        yield "Before unlearning", f"The quality was {result.original_quality:.3f}{without}."
    yield "On each set", outcomes(result)
    yield "The split", f"It {'passes' if result.drawn_alike else 'does not pass'} for a random one."
    scores = result.plain_mia
    unseen = (
        "" if scores.efficacy is None else f" An SVM calls {share(scores.efficacy)} of forget rows unseen."
    )
    yield "Without swapping", f"The plain AUROC is {scores.auroc:.3f}.{unseen} This decides nothing."


def _table(result: SwapResult) -> TableBlock:
    rows: list[list[Entry | str]] = [
        [
            name,
            entry(attack.advantage, "+.3f"),
            *(number(half, "+.3f") for half in attack.halves),
            number(attack.auroc, ".3f"),
            *low_rate_cells(attack.tpr_at_fpr).values(),
        ]
        for name, attack in result.attacks.items()
    ]
    rates = low_rate_cells(result.attacks[result.set_by].tpr_at_fpr)
    rows.append(["side by side", entry(result.side_by_side, "+.3f"), *"–" * (3 + len(rates))])
    note = (
        "Advantage: how much more often a record is called a member when forgotten than when unseen, with a "
        "95% interval; 0 is best. It is the mean of the first and the second model's. AUROC: 0.5 is best. "
        "Side by side compares both models on each record, and counts for the verdict only."
    )
    return TableBlock("", ["Attack", "Advantage", "First", "Second", "AUROC", *rates], rows, note)
