"""The first screen of an audit of classes."""

from collections.abc import Iterator, Sequence

from vestige.plurals import counted, noun_for
from vestige.report.document import Chart, KeyFigure, Summary
from vestige.report.kinds import frame
from vestige.report.kinds.class_attacks import recovery_at_equal_cost, recovery_chart
from vestige.report.kinds.class_evidence import MEASURES, change_chart, detection_chart, effect_chart
from vestige.report.text import number, percent, quoted, span
from vestige.results.audit import AuditResult, Effect

_PLAIN_EXCESS = 0.25  # of recovery over the references', and what they are taken to leave if there are none
_LONGEST_NAME = 60


def class_summary(result: AuditResult) -> Summary:
    if not result.forgotten:
        chart = detection_chart(result, most=6, name="least-predicted")
        return frame.summary(result, "", _detection_figures(result), chart)
    effect = _recognised(result) or _deciding(result)
    named = _named(effect.classes if effect and result.verdict == "leak" else result.forgotten)
    if not result.classes:
        return frame.summary(result, named)
    return frame.summary(result, named, _key_figures(result), _chart(result))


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


def _limit(result: AuditResult, effect: Effect) -> tuple[str, float | None]:
    """The one limit that the verdict turned on."""
    if result.verdict == "leak":
        return "a leak is above", effect.leak_above
    return "a pass is below", effect.clear_below or effect.leak_above


def _chart(result: AuditResult) -> Chart | None:
    """The picture of what decided. Recovery decides nothing, and is drawn only where it cannot mislead."""
    if result.before.forget_accuracy is None or _shows_recovery(result):
        return recovery_chart(result)
    if effect := _deciding(result):
        caption = f"{MEASURES[effect.measure].scale} The line through the dot is the likely range."
        return effect_chart("deciding", [effect], caption, [_limit(result, effect)])
    return change_chart(result, result.change) if result.change and result.basis == "plain-sight" else None


def _key_figures(result: AuditResult) -> Iterator[KeyFigure]:
    before, (ours, theirs) = result.before, recovery_at_equal_cost(result)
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
    elif _shows_recovery(result):
        retrained = "not measured" if theirs is None else percent(theirs)
        note = f"Of {tested}. With no attack: {percent(before.forget_accuracy)}. Retrained: {retrained}."
        yield KeyFigure(percent(ours), f"of {whose} recovered by an attack", note)
    else:
        note = f"Of {tested}. A hidden class is not named either, so this proves nothing."
        yield KeyFigure(percent(before.forget_accuracy), f"of {whose} named by the model", note)
    if effect := _deciding(result):
        meaning, (rule, limit) = MEASURES[effect.measure], _limit(result, effect)
        note = f"{meaning.scale} Likely range: {span(effect.size, meaning.form)}"
        note += f"; {rule} {number(limit, meaning.form)}."
        yield KeyFigure(number(effect.size.value, meaning.form), meaning.label, note)
    if before.retain_accuracy is not None:
        was = (
            f"Before unlearning: {percent(result.original.before.retain_accuracy)}."
            if result.original
            else ""
        )
        yield KeyFigure(percent(before.retain_accuracy), "correct on the classes that were kept", was)


def _detection_figures(result: AuditResult) -> Iterator[KeyFigure]:
    if result.effect is not None:
        label, note = "of the answers go to the most under-predicted class", quoted(result.effect.classes)
        yield KeyFigure(percent(result.effect.size.value), label, f"That is {note}.")
    if result.before.retain_accuracy is not None:
        note = f"On {counted(result.rows, 'example')}."
        yield KeyFigure(percent(result.before.retain_accuracy), "of the answers are correct", note)
