"""A SWAP test."""

from collections.abc import Iterator, Mapping
from functools import partial

from vestige.plurals import counted, noun_for, plural
from vestige.report.charts.canvas import SUBJECT, Scale
from vestige.report.charts.rows import Dots, Mark, dot_chart
from vestige.report.document import (
    Block,
    Chart,
    Document,
    Fact,
    Facts,
    KeyFigure,
    Paragraph,
    Section,
    Summary,
)
from vestige.report.kinds import frame, membership
from vestige.report.text import at_least, number, percent, with_interval
from vestige.results.swap import SwapResult
from vestige.stats.intervals import Estimate

_FITTED_ON = {
    "shadow": "a shadow model's outputs",
    "calibration": "retained rows and rows that no model saw",
    "folds": "the other forgotten and unseen records",
}
_DEPLOYED = ("The deployed model", "The test judges the method, on models that were trained for the test.")


def swap_document(result: SwapResult) -> Document:
    attacks = result.attacks
    halves = {
        name: [each.halves[n] for each in attacks.values()] for n, name in enumerate(("First", "Second"))
    }
    note = (
        "It is the mean of the first and the second model's. Side by side compares both models on each "
        "record, and counts for the verdict only."
    )
    blocks = membership.attack_blocks(
        result, {name: a.advantage for name, a in attacks.items()}, halves, note
    )
    return frame.document(
        result,
        "SWAP test of unlearning",
        f"{counted(result.pairs, 'pair')} of models",
        _summary(result),
        tested=_tested(result),
        untested=[
            *frame.skipped_checks(result.skipped),
            _DEPLOYED,
            frame.WEIGHTS,
            ("Other attacks", result.caveat),
        ],
        sections=[Section("Unlearning Quality", _quality(result)), Section("Every attack", list(blocks))],
    )


def _summary(result: SwapResult) -> Summary:
    count, noun = (result.people or result.rows)["forget"], "person" if result.people else "record"
    label = f"{noun_for(count, noun)} to be forgotten"
    figures = [KeyFigure(f"{count:,}", label, f"In each of {2 * result.pairs} models.")]
    label, form, kept, was = "correct", ".1%", result.retain_accuracy, result.original_retain_accuracy
    if result.retain_loss is not None:
        label, form, kept, was = "mean loss", ".3g", result.retain_loss, result.original_retain_loss
    if kept is not None:
        note = "" if was is None else f"Before unlearning: {number(was, form)}."
        figures.append(KeyFigure(number(kept, form), f"{label} on the rows that were kept", note))
    quality = result.quality_interval
    size = Estimate(1 - quality.value, 1 - (quality.high or 0), 1 - (quality.low or 0))
    advantage = membership.Advantage("advantage for an attack", membership.MEMBERSHIP, size, result.tolerance)
    if result.verdict == "leak":
        advantage = membership.leak_shown_by(advantage, result.side_by_side)
    return membership.leading_summary(
        result, f"the removed {plural(noun)}", result.remaining, advantage, figures
    )


def _tested(result: SwapResult) -> Iterator[Fact]:
    def by_role(counts: Mapping[str, int]) -> str:
        listed = ", ".join(f"{count:,} {role}" for role, count in counts.items() if count)
        return f"{listed}, in the first pair." if result.pairs > 1 else f"{listed}."

    exchanged = "Within a pair the forgotten and the unseen records are exchanged, so differences cancel."
    yield "The method", f"On {counted(result.pairs, 'pair')} of models. {exchanged}"
    yield "Records", by_role(result.rows)
    if result.people is not None:
        yield "People", by_role(result.people)
    ways = f"{counted(len(result.attacks), 'way')} of guessing whether a record was trained on"
    yield "Attacks", f"{ways}, fitted on {_FITTED_ON[result.fitted_on]}."


def _quality(result: SwapResult) -> list[Block]:
    role = "Retraining scores 1" if result.basis == "statistics" else "It does not decide here"
    text = f"Unlearning Quality: {with_interval(result.quality_interval, '.3f')}. {role}."
    sizes = {"After unlearning": result.quality_interval}
    if result.original_quality is not None:
        sizes = {"Before unlearning": Estimate(result.original_quality), **sizes}
        without = ", without U-LiRA" if "u-lira" in result.attacks else ""
        text += f" Before unlearning: {result.original_quality:.3f}{without}."
    caption = (
        "At 1, no attack that was tried tells forgotten records from unseen ones; at 0, one always does. The "
        "95% interval allows for many attacks and for training noise."
    )
    dots, scale = [Dots("", SUBJECT, list(sizes.values()))], Scale("Unlearning Quality", limits=(-0.04, 1.04))
    draw = partial(dot_chart, list(sizes), dots, scale, [Mark("retraining", 1)])
    return [
        Paragraph(f"{text} {membership.performance(result)}", terminal=True),
        Chart("quality", "How close to retraining", caption, draw),
        Facts("", list(_context(result))),
    ]


def _context(result: SwapResult) -> Iterator[Fact]:
    setter = "No attack has any advantage" if result.quality == 1 else f"The {result.set_by} attack set it"
    yield "Definition", f"1 minus the largest absolute advantage. {setter}."
    if result.epsilon_at_least > 0:
        yield "Certificates", f"None with ε below {at_least(result.epsilon_at_least, 3)} (at δ = 0) fits."
    yield "The split", f"It {'passes' if result.drawn_alike else 'does not pass'} for a random one."
    auroc, efficacy = result.plain_mia.auroc, result.plain_mia.efficacy
    unseen = "" if efficacy is None else f" An SVM calls {percent(efficacy)} of forget rows unseen."
    yield "Without swapping", f"The plain AUROC is {auroc:.3f}.{unseen} This decides nothing."
