"""An audit's check of single records, and the charts that it shares with the SWAP test."""

from collections.abc import Iterator, Mapping
from functools import partial

from vestige.report.charts.canvas import SUBJECT, Scale, nth_look
from vestige.report.charts.plots import roc_chart
from vestige.report.charts.rows import Bar, Dots, Mark, bar_chart, dot_chart
from vestige.report.html.document import Block, Chart, Entry, Facts, KeyFigure, Section, Summary, TableBlock
from vestige.report.html.wording import EVIDENCE, VERDICTS, counted, entry, estimate, number, share, span
from vestige.results.records import RecordsAttack, RecordsFinding
from vestige.results.swap import Curve
from vestige.stats.intervals import Estimate

HEADLINES = {
    "leak": "The forgotten records can be told from ones the model never saw",
    "no-leak-found": "No leak of the forgotten records was found",
}
UNSETTLED = "This test cannot tell whether the records were forgotten"
_CURVES_A_CHART = 4


def records_summary(finding: RecordsFinding, advice: str) -> Summary:
    lead = finding.reason
    if finding.verdict == "no-leak-found":
        lead = (
            f"No attack picks them out better than in {counted(finding.references, 'model')} retrained "
            f"without them, to within {100 * finding.tolerance:g} points. {EVIDENCE}"
        )
    elif finding.verdict == "leak" and finding.references:
        lead = "The model treats them differently from unseen records, in a way that retrained models do not."
    elif finding.verdict == "leak":
        lead = (
            "The model treats them differently from unseen records. That is a leak unless the two sets "
            "differ anyway, which a retrained model would show; none was given."
        )
    figures = [
        KeyFigure(
            f"{finding.forget_rows:,}", "forgotten records", f"Beside {finding.test_rows:,} unseen ones."
        )
    ]
    attack = finding.attacks.get(finding.strongest or "")
    if attack is not None:
        size = attack.excess or attack.advantage
        label = "advantage for the best attack" + ", beyond retraining" * bool(attack.excess)
        note = f"0% is best. Likely range: {span(size, '+.0%')}."
        figures.insert(0, KeyFigure(number(size.value, "+.0%"), label, note))
    if finding.forget_accuracy is not None and finding.test_accuracy is not None:
        note = f"On unseen records: {share(finding.test_accuracy.value)}."
        figures.append(
            KeyFigure(share(finding.forget_accuracy.value), "correct on the forgotten records", note)
        )
    chart = None if attack is None else _advantage_bars(attack)
    return Summary(finding.verdict, HEADLINES.get(finding.verdict, UNSETTLED), lead, figures, chart, advice)


def _advantage_bars(attack: RecordsAttack) -> Chart:
    theirs = attack.reference_advantage
    shown = "not measured" if theirs is None else number(theirs, "+.0%")
    bars = [
        Bar("In this model", attack.advantage, number(attack.advantage.value, "+.0%")),
        Bar("In a retrained model", estimate(theirs), shown, is_yardstick=True),
    ]
    least = min(0, attack.advantage.low or 0, attack.advantage.value, theirs or 0)
    scale = Scale("Advantage of the best attack", percent=True, limits=(least, 1))
    caption = (
        "An attack guesses whether a record was trained on. Its advantage is how much more often it says yes "
        "to a forgotten record than to an unseen one. The thin line shows the likely range."
    )
    return Chart(
        "advantage", "How well the records can be picked out", caption, partial(bar_chart, bars, scale)
    )


def records_section(finding: RecordsFinding) -> Section:
    blocks: list[Block] = [Facts("", list(_facts(finding)))]
    if finding.attacks:
        sizes = {name: attack.excess or attack.advantage for name, attack in finding.attacks.items()}
        if finding.side_by_side is not None:
            sizes["side by side"] = finding.side_by_side
        label = "Advantage beyond the retrained models'" if finding.references else "Advantage"
        blocks += [advantages_chart(sizes, label, finding.tolerance), _table(finding)]
        blocks += roc_charts({name: attack.roc for name, attack in finding.attacks.items()})
    return Section("Single records", blocks)


def _facts(finding: RecordsFinding) -> Iterator[tuple[str, str]]:
    yield VERDICTS[finding.verdict][1], finding.reason
    yield "Caveat", finding.caveat
    found = {
        "retain": finding.retain_accuracy,
        "forget": finding.forget_accuracy,
        "test": finding.test_accuracy,
    }
    if any(found.values()):
        yield (
            "Accuracy",
            ", ".join(f"{share(size.value)} on {role} rows" for role, size in found.items() if size) + ".",
        )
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
        ]
        for name, attack in finding.attacks.items()
    ]
    if finding.side_by_side is not None:
        rows.append(["side by side", "–", "–", entry(finding.side_by_side, "+.2f"), "–"])
    note = (
        "Advantage: how much more often forget rows are called members than test rows, with a 95% interval. "
        "Excess: that less the retrained models'; 0 is best. AUROC: 0.5 is guessing. Side by side compares "
        "each row's margin with its margin under the references."
    )
    return TableBlock(
        "Every membership attack", ["Attack", "Advantage", "Retrained", "Excess", "AUROC"], rows, note
    )


def advantages_chart(sizes: Mapping[str, Estimate], label: str, tolerance: float) -> Chart:
    marks = [
        Mark("none", 0, "-"),
        Mark(f"tolerance, ±{tolerance:g}", tolerance, ":"),
        Mark("", -tolerance, ":"),
    ]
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
