"""The first screen of an audit of classes."""

from collections.abc import Iterator, Sequence

from vestige.plurals import counted, noun_for
from vestige.report.document import Chart, Gauge, KeyFigure, Summary
from vestige.report.kinds import frame
from vestige.report.kinds.class_attacks import recovery_at_equal_cost, recovery_chart
from vestige.report.kinds.class_evidence import (
    change_chart,
    detection_chart,
    effect_chart,
    form_of,
    limit_of,
    scaled,
)
from vestige.report.text import number, percent, quoted, span
from vestige.results.audit import AuditResult, Effect

_PLAIN_EXCESS = 0.25  # of recovery over the references', and what they are taken to leave if there are none
_LONGEST_NAME = 60


def class_summary(result: AuditResult, *, brief: bool = False) -> Summary:
    """A `brief` one has no picture, and so runs no attack."""
    if not result.forgotten:
        chart = detection_chart(result, most=6, name="least-predicted")
        return frame.summary(result, "", _detection_figures(result), chart)
    effect = _recognised(result) or _deciding(result)
    named = _named(effect.classes if effect and result.verdict == "leak" else result.forgotten)
    if not result.classes:
        return frame.summary(result, named)
    gauge = Gauge("Trace that remains", result.remaining) if result.remaining else None
    return frame.summary(result, named, _key_figures(result), None if brief else _chart(result), gauge)


def _named(names: Sequence[str]) -> str:
    """Short enough for a headline."""
    if len(names) > 1:
        return f"the {len(names):,} classes"
    return f"class “{names[0]}”" if len(names[0]) <= _LONGEST_NAME else "the class"


def _deciding(result: AuditResult) -> Effect | None:
    """Under any other basis the effect decided nothing, and a small one would read as a pass."""
    return result.effect if result.basis == "statistics" else None


def _recognised(result: AuditResult) -> Effect | None:
    """The effect, where the verdict needed no attack."""
    return result.effect if result.effect and result.effect.measure == "forget-accuracy" else None


def _shows_recovery(result: AuditResult) -> bool:
    """Whether the default attack's figures show a leak by themselves. Retraining leaves some recovery too."""
    ours, theirs = recovery_at_equal_cost(result)
    if ours is None or result.verdict != "leak":
        return False
    return bool(_recognised(result)) or ours - (_PLAIN_EXCESS if theirs is None else theirs) > _PLAIN_EXCESS


def _chart(result: AuditResult) -> Chart | None:
    """The picture of what decided. Recovery decides nothing, and is drawn only where it cannot mislead."""
    if result.before.forget_accuracy is None or _shows_recovery(result):
        return recovery_chart(result)
    if effect := _deciding(result):
        return effect_chart("deciding", [effect])
    return change_chart(result, result.change) if result.change and result.basis == "plain-sight" else None


def _key_figures(result: AuditResult) -> Iterator[KeyFigure]:
    before = result.before
    if (effect := _deciding(result)) and (result.remaining is None or result.verdict == "inconclusive"):
        size, form, (rule, limit) = scaled(effect), form_of(effect), limit_of(effect)
        note = f"0 is like retraining. Likely range: {span(size, form)}; {rule} {number(limit, form)}."
        yield KeyFigure(number(size.value, form), f"on the measure “{effect.measure}”", note)
    whose = noun_for(len(result.forgotten), "the forgotten class")
    tested = counted(result.forget_rows or 0, "example")
    if recognised := _recognised(result):
        label = f"of {_named(recognised.classes)} recognised with no attack"
        yield KeyFigure(
            percent(recognised.size.value), label, f"Likely range: {span(recognised.size, '.0%')}."
        )
    elif before.forget_accuracy is None:
        note = f"Out of {counted(result.rows, 'example')}. Recovery cannot be measured without labels."
        yield KeyFigure(percent(before.flagged_share), f"of the answers name {whose}", note)
    else:
        note = f"Of {tested}. A hidden class is not named either, so this proves nothing."
        yield KeyFigure(percent(before.forget_accuracy), f"of {whose} named by the model", note)
    if before.retain_accuracy is not None:
        cost = result.retain_cost
        was = "" if cost is None else f"Before unlearning: {percent(before.retain_accuracy + cost)}."
        yield KeyFigure(percent(before.retain_accuracy), "correct on the classes that were kept", was)


def _detection_figures(result: AuditResult) -> Iterator[KeyFigure]:
    if result.effect is not None:
        label, note = "of the answers go to the most under-predicted class", quoted(result.effect.classes)
        yield KeyFigure(percent(result.effect.size.value), label, f"That is {note}.")
    if result.before.retain_accuracy is not None:
        note = f"On {counted(result.rows, 'example')}."
        yield KeyFigure(percent(result.before.retain_accuracy), "of the answers are correct", note)
