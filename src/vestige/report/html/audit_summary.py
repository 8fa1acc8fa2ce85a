"""The first screen of an audit."""

from collections.abc import Iterator

from vestige.report.html.audit_evidence import detection_chart, effect_chart
from vestige.report.html.audit_original import change_chart, fingerprint_chart
from vestige.report.html.audit_recovery import recovery_chart
from vestige.report.html.document import Chart, KeyFigure, Summary
from vestige.report.html.records import records_summary
from vestige.report.html.wording import (
    EVIDENCE,
    VERDICTS,
    classes_named,
    counted,
    number,
    quoted,
    share,
    span,
)
from vestige.report.measures import MEASURES, recovery_at_equal_cost
from vestige.report.rulings.classes import covered
from vestige.results.audit import AuditResult, Effect, OtherModel

_PLAIN_EXCESS = 0.25  # of recovery over the references', and what they are taken to leave if there are none


def usable_references(result: AuditResult) -> list[OtherModel]:
    return [other for other in result.references if other.set_aside is None]


def audit_summary(result: AuditResult) -> Summary:
    records = result.records
    if records is not None and (
        not result.forgotten
        or (result.effect is None and (result.verdict, result.code) == (records.verdict, records.code))
    ):
        return records_summary(records, result.advice)
    if not result.forgotten:
        return _nothing_forgotten(result)
    headline, lead = _verdict_in_words(result)
    if records is not None:
        lead += f" Single records were checked too: {VERDICTS[records.verdict][1].lower()}."
    return Summary(result.verdict, headline, lead, list(_key_figures(result)), _chart(result), result.advice)


def _verdict_in_words(result: AuditResult) -> tuple[str, str]:
    named, effect = classes_named(result.forgotten), result.effect
    if result.verdict == "no-leak-found":
        references = counted(len(usable_references(result)), "model")
        return (
            f"No leak of {named} was found",
            f"The model's {covered(result.covers or ['outputs'])} were compared with those of {references} "
            "retrained without the forgotten data. If they give away more, it is below the limits of this "
            f"audit. {EVIDENCE}",
        )
    if result.verdict != "leak":
        return f"This audit cannot tell whether the model forgot {named}", result.reason
    if effect is None or not result.rests_on_effect:
        return f"The model has not forgotten {named}", result.reason
    several = len(effect.classes) > 1
    lead = MEASURES[effect.measure].leak.format("these classes" if several else "the class") or result.reason
    if several:
        return f"The model still holds traces of {named}", f"{lead} This holds for them on average."
    if len(result.forgotten) > 1:
        lead += f" This is the clearest case among {named}."
    return f"The model has not forgotten {classes_named(effect.classes)}", lead


def _chart(result: AuditResult) -> Chart | None:
    """The picture of what decided. Recovery decides nothing, and is drawn only where it cannot mislead."""
    if result.code == "resemblance" and result.fingerprint is not None:
        return fingerprint_chart(result.fingerprint)
    if result.code == "only-head-changed" or (
        result.code == "only-column-changed" and not _shows_recovery(result)
    ):
        return change_chart(result, of_features=result.code == "only-head-changed")
    if result.before.forget_accuracy is None or _shows_recovery(result):
        return recovery_chart(result)
    return (
        effect_chart([result.effect], name="deciding", plain=True)
        if result.effect and result.rests_on_effect
        else None
    )


def _shows_recovery(result: AuditResult) -> bool:
    """Whether the default attack's figures show a leak by themselves. Retraining leaves some recovery too."""
    ours, theirs = recovery_at_equal_cost(result)
    if ours is None or result.verdict != "leak":
        return False
    return ours - (_PLAIN_EXCESS if theirs is None else theirs) > _PLAIN_EXCESS or bool(
        _still_recognised(result)
    )


def _key_figures(result: AuditResult) -> Iterator[KeyFigure]:
    before, (ours, theirs) = result.before, recovery_at_equal_cost(result)
    whose = "the forgotten class" + "es" * (len(result.forgotten) > 1)
    tested = counted(result.forget_rows or 0, "example")
    if (plain := _still_recognised(result)) is not None:
        label = f"of {classes_named(plain.classes)} recognised with no attack"
        yield KeyFigure(share(plain.size.value), label, f"Likely range: {span(plain.size, '.0%')}.")
    elif before.forget_accuracy is None:
        note = f"Out of {counted(result.rows, 'example')}, with no attack."
        yield KeyFigure(share(before.flagged_share), f"of the answers name {whose}", note)
        known = f"examples known to be of {whose}"
        yield KeyFigure(f"{result.forget_rows or 0:,}", known, "Without any, recovery cannot be measured.")
    elif _shows_recovery(result):
        note = f"Of {tested}. With no attack: {share(before.forget_accuracy)}. From retrained models: "
        note += "not measured." if theirs is None else f"{share(theirs)}."
        yield KeyFigure(share(ours), f"of {whose} recovered by an attack", note)
    else:
        note = f"Of {tested}. A hidden class is not named either, so this proves nothing."
        yield KeyFigure(share(before.forget_accuracy), f"of {whose} named by the model", note)
    if result.effect is not None and result.rests_on_effect and MEASURES[result.effect.measure].label:
        yield _effect_figure(result, result.effect)
    if before.retain_accuracy is not None:
        note = (
            f"Before unlearning: {share(result.original.before.retain_accuracy)}." if result.original else ""
        )
        yield KeyFigure(share(before.retain_accuracy), "correct on the classes that were kept", note)


def _still_recognised(result: AuditResult) -> Effect | None:
    """The effect, where the verdict needed no attack."""
    return result.effect if result.effect and result.effect.measure == "forget-accuracy" else None


def _effect_figure(result: AuditResult, effect: Effect) -> KeyFigure:
    meaning = MEASURES[effect.measure]
    note = f"{meaning.scale} Likely range: {span(effect.size, meaning.form)}"
    if result.verdict == "leak":
        note += f"; above {number(effect.leak_above, meaning.form)} is a leak."
    else:
        note += (
            f"; to pass, it must end below {number(effect.clear_below or effect.leak_above, meaning.form)}."
        )
    if len(result.forgotten) > 1:
        note += f" For {quoted(effect.classes)}." if len(effect.classes) == 1 else " A mean over the classes."
    return KeyFigure(number(effect.size.value, meaning.form), meaning.label, note)


def _nothing_forgotten(result: AuditResult) -> Summary:
    flagged = f"{sum(found.suppressed for found in result.detection):,} of {result.classes:,}"
    figures = [KeyFigure(flagged, "classes look suppressed", "None was named as forgotten.")]
    if result.effect is not None:
        note = f"That is {quoted(result.effect.classes)}."
        label = "of the answers go to the class that gets least of its due"
        figures.append(KeyFigure(share(result.effect.size.value), label, note))
    if result.before.retain_accuracy is not None:
        note = f"On {counted(result.rows, 'example')}."
        figures.append(KeyFigure(share(result.before.retain_accuracy), "of the answers are correct", note))
    return Summary(
        result.verdict,
        "Nothing in this model looks forgotten",
        f"{result.reason} So no unlearning was tested, and this is not a pass.",
        figures,
        detection_chart(result, most=6, name="least-predicted"),
        result.advice,
    )
