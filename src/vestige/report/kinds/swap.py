"""A SWAP test."""

from collections.abc import Iterator, Mapping
from functools import partial

from vestige.plurals import counted, plural
from vestige.report.charts.canvas import Scale
from vestige.report.charts.rows import Mark, estimates_chart
from vestige.report.document import (
    Block,
    Chart,
    Document,
    Fact,
    Gauge,
    KeyFigure,
    Paragraph,
    Section,
    Summary,
)
from vestige.report.kinds import common, membership
from vestige.report.text import at_least, number, with_interval
from vestige.results.swap import SwapResult
from vestige.stats.intervals import Estimate

_FITTED_ON = {
    "shadow": "a shadow model's outputs",
    "calibration": "retained rows and rows that no model saw",
    "folds": "the other forgotten and unseen records",
}
_DEPLOYED = ("The deployed model", "The test judges the method, on models that were trained for the test.")


def swap_document(result: SwapResult) -> Document:
    attacks = membership.attack_blocks(result, {name: a.advantage for name, a in result.attacks.items()})
    return common.document(
        result,
        "SWAP test of unlearning",
        f"{counted(result.pairs, 'pair')} of models",
        _summary(result),
        tested=_tested(result),
        untested=[_DEPLOYED, common.WEIGHTS, ("Other attacks", result.caveat)],
        skipped=result.skipped,
        sections=[Section("Unlearning Quality", _quality(result)), Section("Every attack", list(attacks))],
    )


def _summary(result: SwapResult) -> Summary:
    count, noun = (result.people or result.rows)["forget"], "person" if result.people else "record"
    figures = [KeyFigure.count(count, noun, f"{{}} to be forgotten by each of {2 * result.pairs} models")]
    label, form, kept, was = "accuracy", ".1%", result.retain_accuracy, result.original_retain_accuracy
    if result.retain_loss is not None:
        label, form, kept, was = "mean loss", ".3g", result.retain_loss, result.original_retain_loss
    if kept is not None:
        note = "" if was is None else f"Before unlearning it was {number(was, form)}."
        figures.append(KeyFigure(number(kept, form), f"is the {label} on the rows that were kept", note))
    quality = result.quality_interval
    advantage = Estimate(1 - quality.value, 1 - (quality.high or 0), 1 - (quality.low or 0))
    gauge = membership.gauge(result, advantage)
    if result.code == "shifted" and result.remaining is None:
        shift = membership.shown_leak(result.side_by_side)
        gauge = Gauge(shift, "Shift in their scores, side by side", "All of them")
    return common.summary(result, f"the removed {plural(noun)}", gauge, figures)


def _tested(result: SwapResult) -> Iterator[Fact]:
    def by_role(counts: Mapping[str, int]) -> str:
        listed = ", ".join(f"{count:,} {role}" for role, count in counts.items() if count)
        return f"{listed}, in the first pair." if result.pairs > 1 else f"{listed}."

    exchanged = "Within a pair the forgotten and the unseen records are exchanged, so differences cancel."
    yield "The method", f"On {counted(result.pairs, 'pair')} of models. {exchanged}"
    yield "Records", by_role(result.rows)
    if result.people is not None:
        yield "People", by_role(result.people)
    yield "The split", f"It {'passes' if result.drawn_alike else 'does not pass'} for a random one."
    yield "Attacks", f"{len(result.attacks)}, fitted on {_FITTED_ON[result.fitted_on]}."


def _quality(result: SwapResult) -> list[Block]:
    role = "retraining scores 1" if result.basis == "statistics" else "it does not decide here"
    text = f"Unlearning Quality: {with_interval(result.quality_interval, '.3f')}; {role}."
    sizes = [("After unlearning", result.quality_interval)]
    if result.original_quality is not None:
        sizes.insert(0, ("Before unlearning", Estimate(result.original_quality)))
        without = ", without U-LiRA" if "u-lira" in result.attacks else ""
        text += f" The originals score {result.original_quality:.3f}{without}."
    caption = (
        "It is 1 minus the largest absolute advantage of any attack that was tried. The 95% interval allows "
        "for many attacks and for training noise."
    )
    scale = Scale("Unlearning Quality", limits=(-0.04, 1.04))
    draw = partial(estimates_chart, sizes, scale, [Mark("retraining", 1)])
    plain = f"Without swapping, the AUROC is {result.plain_mia.auroc:.3f}, which decides nothing."
    if result.epsilon_at_least > 0:
        plain += f" No certificate with ε below {at_least(result.epsilon_at_least, 3)} (at δ = 0) fits."
    return [
        Paragraph(f"{text} {membership.performance(result)}", terminal=True),
        Chart("quality", "How close to retraining", caption, draw),
        Paragraph(plain),
    ]
