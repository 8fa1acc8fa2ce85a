"""What the reports on records and on SWAP pairs share: the gauge, and the attacks."""

from collections.abc import Iterator, Mapping
from functools import partial

from vestige.audits.records.limits import CLEAR_BELOW
from vestige.report.charts.canvas import Scale, nth_style
from vestige.report.charts.plots import roc_chart
from vestige.report.charts.rows import Mark, estimates_chart
from vestige.report.document import Block, Chart, Entry, Gauge, Row, Table
from vestige.report.text import number, percent
from vestige.results.records import RecordsAttack, RecordsFinding
from vestige.results.swap import SwapAttack, SwapResult
from vestige.stats.intervals import Estimate

_CURVES_A_CHART = 4


def gauge(result: RecordsFinding | SwapResult, advantage: Estimate | None) -> Gauge:
    """The share that remains. Without the original, an attack's advantage stands in for it."""
    if (share := result.remaining) is None:
        # Under any other basis the advantage decided nothing, and a small one would read as a pass.
        if advantage is None or result.basis != "statistics":
            return Gauge(None)
        return Gauge(advantage, "An attacker's advantage", "Always right", result.tolerance)
    if result.verdict == "leak":
        if (share.high or 0) < 0:
            return Gauge(share, note="Left of retraining, a model has forgotten too hard.")
        return Gauge(share, note="" if shown_leak(share) else "This is the mean, which hides the leak.")
    if result.tolerance is not None:  # which the reason names, if it stood in the way
        return Gauge(share)
    both_ways = "It holds on the other side of retraining too." if (share.low or 0) <= -CLEAR_BELOW else ""
    return Gauge(share, limit=CLEAR_BELOW, note=both_ways)


def shown_leak(advantage: Estimate | None) -> Estimate | None:
    """Its size in either direction, if its interval leaves out 0."""
    if advantage is None or advantage.low is None or advantage.high is None:
        return None
    if advantage.high < 0:
        return Estimate(-advantage.value, -advantage.high, -advantage.low)
    return advantage if advantage.low > 0 else None


def attack_blocks(result: RecordsFinding | SwapResult, sizes: Mapping[str, Estimate]) -> Iterator[Block]:
    """Every attack's advantage, drawn and listed, and its ROC curve."""
    attacks: Mapping[str, RecordsAttack | SwapAttack] = result.attacks
    caption = (
        "An attack guesses whether a record was trained on. Its advantage is how much more often it says yes "
        "to a forgotten record than to an unseen one. Lines are 95% intervals."
    )
    drawn = [*sizes.items(), *([("side by side", result.side_by_side)] if result.side_by_side else [])]
    draw = partial(estimates_chart, drawn, Scale("Advantage", percent=True), [Mark("like retraining", 0)])
    yield Chart("advantages", "Advantage by attack", caption, draw)

    rates = list(next(iter(attacks.values())).tpr_at_fpr)
    header = ["Attack", "Advantage", "AUROC", *(f"Found at {100 * float(r):g}% false" for r in rates)]
    rows: list[Row] = [
        [
            name,
            Entry.of(sizes[name], "+.3f"),
            number(attack.auroc, ".3f"),
            *(percent(attack.tpr_at_fpr.get(rate)) for rate in rates),
        ]
        for name, attack in attacks.items()
    ]
    yield Table("Every membership attack", header, rows, "An AUROC of 0.5 is guessing.")

    caption = (
        "What each attack finds as its threshold is lowered. A curve far above the diagonal at the left "
        "means that some records are exposed with few false alarms. That end rests on a handful of records."
    )
    curves = [
        (name, (nth_style(position), each.roc)) for position, (name, each) in enumerate(attacks.items())
    ]
    for part, start in enumerate(range(0, len(curves), _CURVES_A_CHART), 1):
        draw = partial(roc_chart, dict(curves[start : start + _CURVES_A_CHART]))
        yield Chart(f"roc-{part}", f"ROC curves, part {part}", "" if start else caption, draw)


def performance(result: RecordsFinding | SwapResult) -> str:
    """The accuracy, or else the mean loss, on each set of rows."""
    name, form = ("accuracy", ".1%") if result.forget_loss is None else ("loss", ".3g")
    sizes = {role: getattr(result, f"{role}_{name}") for role in ("retain", "forget", "test")}
    shown = [
        f"{number(size.value if isinstance(size, Estimate) else size, form)} on {role} rows"
        for role, size in sizes.items()
        if size is not None
    ]
    return f"The mean {name} is {', '.join(shown)}." if shown else ""
