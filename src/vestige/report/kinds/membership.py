"""What the reports on records, SWAP pairs and columns share: the leading figure, and the attacks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from vestige.audits.records.limits import CLEAR_BELOW, TOLERANCE
from vestige.report.charts.canvas import SUBJECT, Scale, nth_look
from vestige.report.charts.plots import roc_chart
from vestige.report.charts.rows import Dots, Mark, dot_chart
from vestige.report.document import Block, Chart, Entry, Gauge, KeyFigure, Row, Summary, Table
from vestige.report.kinds import frame
from vestige.report.text import number, percent, span
from vestige.results.records import RecordsAttack, RecordsFinding
from vestige.results.swap import SwapAttack, SwapResult
from vestige.stats.intervals import Estimate

MEMBERSHIP = (
    "An attack guesses whether a record was trained on. Its advantage is how much more often it says yes to "
    "a forgotten record than to an unseen one."
)
_CURVES_A_CHART = 4


@dataclass(frozen=True)
class Advantage:
    """The size that a statistical verdict rests on."""

    label: str
    meaning: str
    size: Estimate
    tolerance: float | None


def leading_summary(
    result: frame.Judged,
    forgotten: str,
    remaining: Estimate | None,
    advantage: Advantage | None,
    figures: Sequence[KeyFigure],
) -> Summary:
    """It leads with the share that remains. Without that, an advantage leads where it stands in the way."""
    if remaining is not None:
        limit = None if result.verdict == "leak" else CLEAR_BELOW
        note = "" if limit is None else f"A pass needs the likely range below {limit:.0%}."
        return frame.summary(
            result, forgotten, figures, gauge=Gauge("Trace that remains", remaining, note, limit)
        )
    # Under any other basis the advantage decided nothing, and a small one would read as a pass.
    if advantage is not None and result.basis == "statistics":
        if result.verdict == "leak":
            note = f"0% is like retraining. Likely range: {span(advantage.size, '+.0%')}. {advantage.meaning}"
            figures = [KeyFigure(number(advantage.size.value, "+.0%"), advantage.label, note), *figures]
        elif result.verdict == "inconclusive" and advantage.tolerance is not None:
            figures = [worst_case(advantage.label, advantage.size.high or 0, advantage.tolerance), *figures]
    return frame.summary(result, forgotten, figures)


def leak_shown_by(attack: Advantage, side_by_side: Estimate | None) -> Advantage:
    """The strongest attack, unless that is small and the paired comparison shows the leak more clearly."""
    if side_by_side is None or near_end(attack.size) > min(TOLERANCE, near_end(side_by_side)):
        return attack
    meaning = "Each record's score is set beside its score in a model that never saw it."
    return Advantage("shift in their scores, side by side", meaning, side_by_side, attack.tolerance)


def near_end(size: Estimate) -> float:
    return max(0.0, size.low or 0, -(size.high or 0))


def worst_case(label: str, worst: float, tolerance: float) -> KeyFigure:
    """Short of a leak, the far end of the range decides. The estimate itself may look like a pass."""
    shown = math.floor(1000 * worst + (worst >= tolerance)) / 1000  # on its side of the tolerance
    note = f"The most that cannot be ruled out. A pass needs less than {100 * tolerance:.3g}%."
    return KeyFigure(f"up to {shown:.1%}", label, note)


def attack_blocks(
    result: RecordsFinding | SwapResult,
    sizes: Mapping[str, Estimate],
    beside: Mapping[str, Sequence[float | None]],
    note: str,
) -> Iterator[Block]:
    """Every attack's size, drawn and listed, and its ROC curve. `beside` gives further columns."""
    attacks: Mapping[str, RecordsAttack | SwapAttack] = result.attacks
    rates = list(next(iter(attacks.values())).tpr_at_fpr)
    header = [
        "Attack",
        "Advantage",
        *beside,
        "AUROC",
        *(f"Found at {100 * float(r):g}% false" for r in rates),
    ]
    rows: list[Row] = [
        [
            name,
            Entry.of(sizes[name], "+.3f"),
            *(number(column[position], "+.3f") for column in beside.values()),
            number(attack.auroc, ".3f"),
            *(percent(attack.tpr_at_fpr.get(rate)) for rate in rates),
        ]
        for position, (name, attack) in enumerate(attacks.items())
    ]
    if result.side_by_side is not None:
        sizes = {**sizes, "side by side": result.side_by_side}
        rows.append(["side by side", Entry.of(result.side_by_side, "+.3f"), *["–"] * (len(header) - 2)])
    caption = "Each attack's advantage, with its 95% interval. One far from zero gives the records away."
    dots, scale = [Dots("", SUBJECT, list(sizes.values()))], Scale("Advantage by attack", percent=True)
    draw = partial(dot_chart, list(sizes), dots, scale, [Mark("like retraining", 0, "-")])
    yield Chart("advantages", "Advantage by attack", caption, draw)
    yield Table("Every membership attack", header, rows, f"{MEMBERSHIP} {note} AUROC: 0.5 is guessing.")
    caption = (
        "What each attack finds as its threshold is lowered. The diagonal is guessing. The axes are "
        "logarithmic: a curve far above it at the left means that some records are exposed with few false "
        "alarms, whatever the average. That end rests on a handful of records, so it is noisy."
    )
    curves = [(name, (nth_look(position), each.roc)) for position, (name, each) in enumerate(attacks.items())]
    for part, start in enumerate(range(0, len(curves), _CURVES_A_CHART), 1):
        draw = partial(roc_chart, dict(curves[start : start + _CURVES_A_CHART]))
        yield Chart(f"roc-{part}", "ROC curves" if part == 1 else "ROC curves, continued", caption, draw)


def performance(result: RecordsFinding | SwapResult) -> str:
    """The accuracy, or else the mean loss, on each set of rows."""
    if result.forget_loss is None:
        name, form, sizes = (
            "Accuracy",
            ".1%",
            (result.retain_accuracy, result.forget_accuracy, result.test_accuracy),
        )
    else:
        name, form, sizes = "Mean loss", ".3g", (result.retain_loss, result.forget_loss, result.test_loss)
    shown = [
        f"{role} {number(size.value if isinstance(size, Estimate) else size, form)}"
        for role, size in zip(("retain", "forget", "test"), sizes, strict=True)
        if size is not None
    ]
    return f"{name}: {', '.join(shown)}." if shown else ""
