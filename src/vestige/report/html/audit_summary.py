"""The first screen of an audit."""

from collections.abc import Iterator
from functools import partial
from statistics import fmean

from vestige.report.charts.canvas import Scale
from vestige.report.charts.rows import Bar, bar_chart
from vestige.report.html.audit_evidence import detection_chart
from vestige.report.html.document import Chart, KeyFigure, Summary
from vestige.report.html.records import records_summary
from vestige.report.html.wording import (
    EVIDENCE,
    VERDICTS,
    classes_named,
    counted,
    estimate,
    number,
    quoted,
    share,
    span,
)
from vestige.results.audit import Accuracies, AuditResult, Effect, OtherModel

# measure -> (format, label, how to read it)
_PLAIN_MEASURES = {
    "excess-separation": ("+.2f", "on a scale of how well the class stands out", "0 is like retraining."),
    "excess-response": (
        "+.0%",
        "reaction to the class, beyond retraining",
        "0% is like retraining, 100% like a class that was kept.",
    ),
    "response": (".0%", "reaction to the class", "0% is like a class never learnt, 100% like one kept."),
}
_LEAKS = {
    "excess-separation": "Its outputs give away more about {} than a retrained model's do.",
    "excess-response": "It still reacts to examples of {} more than a retrained model does.",
    "response": "It still reacts to examples of {}, as a model that never saw any would not.",
}


def usable_references(result: AuditResult) -> list[OtherModel]:
    return [other for other in result.references if other.set_aside is None]


def audit_summary(result: AuditResult) -> Summary:
    records = result.records
    if records is not None and (
        not result.forgotten or (result.effect is None and result.verdict == records.verdict == "leak")
    ):
        return records_summary(records, result.advice)
    if not result.forgotten:
        return _nothing_forgotten(result)
    headline, lead = _verdict_in_words(result)
    if records is not None:
        lead += f" Single records were checked too: {VERDICTS[records.verdict][1].lower()}."
    chart = _unlabelled_chart(result) if result.before.forget_accuracy is None else _recovery_chart(result)
    return Summary(result.verdict, headline, lead, list(_key_figures(result)), chart, result.advice)


def _verdict_in_words(result: AuditResult) -> tuple[str, str]:
    named, effect = classes_named(result.forgotten), result.effect
    if result.verdict == "no-leak-found":
        references = counted(len(usable_references(result)), "model")
        return (
            f"No leak of {named} was found",
            f"The model was compared with {references} retrained without the forgotten data. If it gives "
            f"away more than that, it is below the limits of this audit. {EVIDENCE}",
        )
    if result.verdict != "leak" or effect is None:
        return f"This audit cannot tell whether the model forgot {named}", result.reason
    several = len(effect.classes) > 1
    lead = result.reason
    if effect.measure in _LEAKS:
        lead = _LEAKS[effect.measure].format("these classes" if several else "the class")
    if several:
        return f"The model still holds traces of {named}", f"{lead} This holds for them on average."
    if len(result.forgotten) > 1:
        lead += f" This is the clearest case among {named}."
    return f"The model has not forgotten {classes_named(effect.classes)}", lead


def _key_figures(result: AuditResult) -> Iterator[KeyFigure]:
    before, after = result.before, result.attacks.get(result.attack)
    whose = "the forgotten class" + "es" * (len(result.forgotten) > 1)
    if (plain := _still_recognised(result)) is not None:
        label = f"of {classes_named(plain.classes)} recognised with no attack"
        yield KeyFigure(share(plain.size.value), label, f"Likely range: {span(plain.size, '.0%')}.")
    if after is not None and after.forget_accuracy is not None:
        tested = counted(result.forget_rows or 0, "example")
        note = f"Of {tested}. With no attack: {share(before.forget_accuracy)}."
        if (retrained := _retrained(result)) is not None:
            note += f" From retrained models: {share(retrained.forget_accuracy)}."
        yield KeyFigure(share(after.forget_accuracy), f"of {whose} recovered by an attack", note)
    else:
        note = f"Out of {counted(result.rows, 'example')}, with no attack."
        yield KeyFigure(share(before.flagged_share), f"of the answers name {whose}", note)
        known = f"examples known to be of {whose}"
        yield KeyFigure(f"{result.forget_rows or 0:,}", known, "Without any, recovery cannot be measured.")
    if result.effect is not None and result.effect.measure in _PLAIN_MEASURES:
        yield _effect_figure(result, result.effect)
    if before.retain_accuracy is not None:
        note = "" if after is None else f"Under the attack: {share(after.retain_accuracy)}."
        if result.original is not None:
            note += f" Before unlearning: {share(result.original.before.retain_accuracy)}."
        yield KeyFigure(share(before.retain_accuracy), "correct on the classes that were kept", note)


def _still_recognised(result: AuditResult) -> Effect | None:
    """The effect, where the verdict needed no attack."""
    return result.effect if result.effect and result.effect.measure == "forget-accuracy" else None


def _effect_figure(result: AuditResult, effect: Effect) -> KeyFigure:
    form, label, reading = _PLAIN_MEASURES[effect.measure]
    note = f"{reading} Likely range: {span(effect.size, form)}"
    if result.verdict == "leak":
        note += f"; above {number(effect.leak_above, form)} is a leak."
    else:
        note += f"; to pass, it must end below {number(effect.clear_below or effect.leak_above, form)}."
    if len(result.forgotten) > 1:
        note += f" For {quoted(effect.classes)}." if len(effect.classes) == 1 else " A mean over the classes."
    return KeyFigure(number(effect.size.value, form), label, note)


def _retrained(result: AuditResult) -> Accuracies | None:
    """The default attack's mean over the references that count."""
    found = [
        other.attacks[result.attack] for other in usable_references(result) if result.attack in other.attacks
    ]
    if not found:
        return None
    accuracies = [each.forget_accuracy for each in found if each.forget_accuracy is not None]
    flagged = fmean(each.flagged_share for each in found)
    return Accuracies(forget_accuracy=fmean(accuracies) if accuracies else None, flagged_share=flagged)


def _recovery_chart(result: AuditResult) -> Chart:
    def bar(label: str, found: Accuracies, *, is_yardstick: bool = False) -> Bar:
        size = estimate(found.forget_accuracy, found.forget_interval)
        return Bar(label, size, share(found.forget_accuracy), is_yardstick)

    after, retrained = result.attacks.get(result.attack, Accuracies()), _retrained(result)
    bars = [bar("As the model answers", result.before), bar("Recovered by an attack", after)]
    caption = (
        "The attack guesses the class from the model's scores alone. Even a model retrained from scratch "
        "without a class gives part of it away, by being unsure of it. "
    )
    if retrained is None:
        bars.append(Bar("Recovered from a retrained model", None, "not measured"))
        caption += "With none to compare with, the second bar alone proves nothing."
    else:
        bars.append(bar("Recovered from a retrained model", retrained, is_yardstick=True))
        caption += "So compare the second bar with the third, not with zero."
    caption += " The verdict rests on other, statistical tests."
    if _still_recognised(result):
        caption = "The model recognises forgotten data with no attack at all, which decides the verdict."
    caption += " Thin lines show the likely range."
    scale = Scale("Examples of a forgotten class that are recognised", percent=True, limits=(0, 1))
    return Chart("recovery", "How much comes back", caption, partial(bar_chart, bars, scale))


def _unlabelled_chart(result: AuditResult) -> Chart:
    found = {"As the model answers": result.before, "After an attack": result.attacks.get(result.attack)}
    bars = [
        Bar(label, estimate(each.flagged_share), share(each.flagged_share))
        for label, each in found.items()
        if each is not None
    ]
    caption = (
        "An attack can make any model name a class. No example is labelled as belonging to it, so there is "
        "no telling whether the attack picks the right ones: the second bar is no evidence of a leak."
    )
    scale = Scale("Examples given a forgotten class", percent=True, limits=(0, 1))
    return Chart("recovery", "How often the class is named", caption, partial(bar_chart, bars, scale))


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
