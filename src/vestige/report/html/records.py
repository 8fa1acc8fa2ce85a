"""An audit's check of single records, and the charts that it shares with the SWAP test."""

import math
from collections.abc import Iterator, Mapping
from functools import partial

from vestige.report.charts.canvas import SUBJECT, Scale, nth_look
from vestige.report.charts.plots import roc_chart
from vestige.report.charts.rows import Dots, Mark, dot_chart
from vestige.report.html.document import Block, Chart, Entry, Facts, KeyFigure, Section, Summary, TableBlock
from vestige.report.html.wording import (
    EVIDENCE,
    VERDICTS,
    counted,
    entry,
    number,
    share,
    span,
)
from vestige.report.records import (
    deciding_size,
    exposure_line,
    forget_quality_line,
    outcomes,
    points,
    sets_compared,
    who,
)
from vestige.results.records import Exposure, RecordsFinding
from vestige.results.swap import Curve
from vestige.stats.intervals import Estimate

HEADLINES = {
    "leak": "The forgotten {} can be told from ones the model never saw",
    "no-leak-found": "No leak of the forgotten {} was found",
}
UNSETTLED = "This test cannot tell whether the {} were forgotten"
_CURVES_A_CHART = 4
_MOST_NAMED = 50


def records_summary(finding: RecordsFinding, advice: str) -> Summary:
    whom, size, chart = who(finding), deciding_size(finding), None
    forgotten, unseen = finding.forget_people or finding.forget_rows, finding.test_people or finding.test_rows
    rows = f"With {finding.forget_rows:,} rows. " * bool(finding.forget_people)
    figures = [
        KeyFigure(f"{forgotten:,}", f"{whom} to be forgotten", f"{rows}Beside {unseen:,} unseen ones.")
    ]
    if size is not None:
        figures.insert(0, _size_figure(finding, size))
        chart = _size_chart(finding, size)
    if finding.exposure is not None and finding.exposure.exposed:
        note = f"Up to {finding.exposure.false_discovery_rate:.0%} of them may be false alarms."
        figures.append(KeyFigure(f"{finding.exposure.exposed:,}", "of them stand out on their own", note))
    headline = HEADLINES.get(finding.verdict, UNSETTLED).format(whom)
    if finding.code == "unchanged":
        headline = f"The model is unchanged, so the {whom} were not forgotten"
    return Summary(finding.verdict, headline, _lead(finding), figures, chart, advice)


def _size_figure(finding: RecordsFinding, size: Estimate) -> KeyFigure:
    label = "advantage for an attack" + ", beyond retraining" * bool(finding.references)
    if finding.verdict == "leak":
        label = "more of them moved than of unseen ones" if finding.code == "shifted" else label
        return KeyFigure(number(size.value, "+.0%"), label, f"0% is like retraining. {likely_range(size)}")
    sizes = (attack.excess or attack.advantage for attack in finding.attacks.values())
    worst = max(abs(end or 0.0) for each in sizes for end in (each.low, each.high))
    return worst_case(worst, label, finding.tolerance)


def worst_case(size: float, label: str, tolerance: float) -> KeyFigure:
    """Short of a leak, the far end of the range decides. The estimate itself may look like a pass."""
    shown = math.floor(1000 * size + (size >= tolerance)) / 1000  # on its own side of the tolerance
    note = f"The most that cannot be ruled out. A pass needs less than {points(tolerance)}."
    return KeyFigure(f"up to {shown:.1%}", label, note)


def too_few(whom: str, tolerance: float) -> str:
    return (
        f"No leak shows, but there are too few {whom} to rule one out: an attack's advantage could still be "
        f"over the {points(tolerance)} that is allowed."
    )


def too_hard(code: str | None) -> str:
    return " They were forgotten too hard, which gives them away too." * (code == "forgotten-too-hard")


def _lead(finding: RecordsFinding) -> str:
    if finding.verdict == "no-leak-found":
        return (
            f"No attack picks them out better than in {counted(finding.references, 'model')} retrained "
            f"without them, to within {points(finding.tolerance)}. {EVIDENCE}"
        )
    if finding.code == "more-records":
        return too_few(who(finding), finding.tolerance)
    if finding.verdict != "leak" or finding.code == "unchanged":
        return finding.reason
    differently = f"The model treats them differently from unseen {who(finding)}"
    if finding.references:
        return f"{differently}, in a way that retrained models do not.{too_hard(finding.code)}"
    if finding.random_split:
        return f"{differently}. That is a leak because the two sets were declared to be drawn at random."
    return finding.reason


def likely_range(size: Estimate, form: str = "+.0%") -> str:
    return f"Likely range: {span(size, form)}."


def _size_chart(finding: RecordsFinding, size: Estimate) -> Chart:
    sizes = {"This model": size}
    if finding.original_excess is not None and finding.code != "shifted":
        sizes = {"Before unlearning": finding.original_excess, **sizes}
    caption = (
        "An attack guesses whether a record was trained on. Its advantage is how much more often it says yes "
        "to a forgotten record than to an unseen one. The line through each dot is the likely range. "
    )
    if finding.code == "shifted":
        caption = "Each row's score is set beside the retrained models'. The line is the likely range. "
    marks = [Mark("like retraining", 0, "-")]
    if finding.verdict == "leak":
        caption += "A range that is clearly away from zero is a leak, however small."
    else:
        marks += _tolerance_marks(finding.tolerance)
        caption += "To pass, the whole range must lie between the dotted lines."
    label = "Beyond retraining" if finding.references else "Advantage of the best attack"
    draw = partial(
        dot_chart, list(sizes), [Dots("", SUBJECT, list(sizes.values()))], Scale(label, percent=True), marks
    )
    return Chart("advantage", f"How well the {who(finding)} can be picked out", caption, draw)


def _tolerance_marks(tolerance: float) -> list[Mark]:
    return [Mark("tolerance", tolerance, ":"), Mark("", -tolerance, ":")]


def records_tested(finding: RecordsFinding) -> list[tuple[str, str]]:
    """The lines of "What was tested"."""
    if not finding.attacks:
        return []
    attacked = f"{counted(len(finding.attacks), 'attack')} on {sets_compared(finding)}."
    aside = [f"{each.name}: {each.set_aside}." for each in finding.given_references if each.set_aside]
    return [
        ("Single records", attacked),
        *([("Set aside for records", " ".join(aside))] if aside else []),
    ]


def records_section(finding: RecordsFinding) -> Section:
    blocks: list[Block] = [Facts("", list(_facts(finding)))]
    if finding.attacks:
        sizes = {name: attack.excess or attack.advantage for name, attack in finding.attacks.items()}
        if finding.side_by_side is not None:
            sizes["side by side"] = finding.side_by_side
        label = "Advantage beyond the retrained models'" if finding.references else "Advantage"
        blocks += [advantages_chart(sizes, label, finding.tolerance), _table(finding)]
        blocks += roc_charts({name: attack.roc for name, attack in finding.attacks.items()})
    if finding.exposure is not None and finding.exposure.show_ids:
        blocks.insert(1, _exposure_table(finding.exposure))
    return Section("Single records", blocks)


def _nobody_marked(exposure: Exposure) -> str:
    if exposure.exposed is None:
        why = "Nobody can be marked, as the two sets are not known to be alike."
    else:
        why = "Nobody is marked, which clears nobody."
    return f"{why} The JSON result and --exposure FILE.csv rank them."


def _exposure_table(exposure: Exposure) -> TableBlock:
    marks = {True: "yes", False: "no", None: "–"}
    rows: list[list[Entry | str]] = [
        [
            each.id,
            f"{each.rows:,}",
            number(each.shift, "+.2f"),
            number(each.q_value, ".3f"),
            marks[each.exposed],
        ]
        for each in exposure.ranked[:_MOST_NAMED]
    ]
    note = (
        f"The first {len(rows):,} of {exposure.tested:,}. Shift: how much more familiar than unseen ones, in "
        "standard deviations. q: the share of false marks to expect if the list were cut here."
    )
    return TableBlock("The most exposed", ["Id", "Rows", "Shift", "q", "Marked"], rows, note)


def low_rate_cells(rates: Mapping[str, float]) -> dict[str, str]:
    """An attack's true-positive rates, by their columns' headings."""
    return {f"Found at {100 * float(rate):g}% false": share(found) for rate, found in rates.items()}


def _facts(finding: RecordsFinding) -> Iterator[tuple[str, str]]:
    yield VERDICTS[finding.verdict][1], finding.reason
    yield "Caveat", finding.caveat
    if line := outcomes(finding):
        yield "On each set", line
    if line := forget_quality_line(finding):
        yield "Benchmark", line
    if finding.exposure is not None:
        yield "Who is exposed", exposure_line(finding) or _nobody_marked(finding.exposure)
    if (before := finding.original_excess) is not None:
        yield (
            "Before unlearning",
            f"The largest excess was {number(before.value, '+.2f')} ({span(before, '+.2f')}).",
        )


def _table(finding: RecordsFinding) -> TableBlock:
    rows: list[list[Entry | str]] = [
        [
            name,
            entry(attack.advantage, "+.2f"),
            number(attack.reference_advantage, "+.2f"),
            entry(attack.excess, "+.2f"),
            number(attack.auroc, ".3f"),
            *low_rate_cells(attack.tpr_at_fpr).values(),
        ]
        for name, attack in finding.attacks.items()
    ]
    rates = low_rate_cells(next(iter(finding.attacks.values())).tpr_at_fpr)
    if finding.side_by_side is not None:
        rows.append(["side by side", "–", "–", entry(finding.side_by_side, "+.2f"), *"–" * (1 + len(rates))])
    note = (
        "Advantage: how much more often forget rows are called members than test rows, with a 95% interval. "
        "Excess: that less the retrained models'; 0 is best. AUROC: 0.5 is guessing. Side by side compares "
        "each row's score with its score under the references."
    )
    return TableBlock(
        "Every membership attack", ["Attack", "Advantage", "Retrained", "Excess", "AUROC", *rates], rows, note
    )


def advantages_chart(sizes: Mapping[str, Estimate], label: str, tolerance: float) -> Chart:
    marks = [Mark("none", 0, "-"), *_tolerance_marks(tolerance)]
    caption = (
        "Each attack's advantage, with its 95% interval. One far from zero, on either side, gives the "
        "records away; the verdict allows for the number of attacks. To clear the model, every attack's "
        "interval must lie between the dotted lines. Side by side is a further test, not an attack."
    )
    draw = partial(dot_chart, list(sizes), [Dots("", SUBJECT, list(sizes.values()))], Scale(label), marks)
    return Chart("advantages", "Advantage by attack", caption, draw)


def roc_charts(curves: Mapping[str, Curve]) -> list[Chart]:
    caption = (
        "What each attack finds as its threshold is lowered. The diagonal is guessing. The axes are "
        "logarithmic: a curve far above it at the left means that some records are exposed with few false "
        "alarms, whatever the average. That end rests on a handful of records, so it is noisy."
    )
    named = [(name, (nth_look(position), curve)) for position, (name, curve) in enumerate(curves.items())]
    parts = [dict(named[start : start + _CURVES_A_CHART]) for start in range(0, len(named), _CURVES_A_CHART)]
    return [
        Chart(
            f"roc-{position}",
            "ROC curves" + ", continued" * (position > 1),
            caption,
            partial(roc_chart, part),
        )
        for position, part in enumerate(parts, 1)
    ]
