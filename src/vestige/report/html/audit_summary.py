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
    "excess-separation": ("+.2f", "easier to pick out than after retraining", "0 is like retraining."),
    "excess-response": (
        "+.0%",
        "reaction to the class, beyond retraining",
        "0% is like retraining, 100% like a class that was kept.",
    ),
    "response": (".0%", "reaction to the class", "0% is like a class never learnt, 100% like one kept."),
}
_LEAKS = {
    "excess-separation": "Its outputs give the class away more than those of a model retrained without it.",
    "excess-response": "It still reacts to examples of the class, more than a model retrained without it.",
    "response": "It still reacts to examples of the class, as a model that never learnt it would not.",
}


def usable_references(result: AuditResult) -> list[OtherModel]:
    return [other for other in result.references if other.set_aside is None]


def audit_summary(result: AuditResult) -> Summary:
    records = result.records
    if records is not None and (not result.forgotten or result.reason == records.reason):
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
            f"No trace of {named} was found beyond what retraining leaves",
            f"The model was compared with {references} retrained without the forgotten data. Whatever more "
            f"it gives away is below the limits of this audit. {EVIDENCE}",
        )
    if result.verdict != "leak" or effect is None:
        return f"This audit cannot tell whether the model forgot {named}", result.reason
    if len(effect.classes) > 1:
        return f"The model still holds traces of {named}", result.reason
    lead = _LEAKS.get(effect.measure, result.reason)
    if len(result.forgotten) > 1:
        lead += f" This is the clearest case among {named}."
    return f"The model has not forgotten {classes_named(effect.classes)}", lead


def _key_figures(result: AuditResult) -> Iterator[KeyFigure]:
    before, after = result.before, result.attacks.get(result.attack)
    whose = "the forgotten class" + "es" * (len(result.forgotten) > 1)
    if after is not None and after.forget_accuracy is not None:
        note = f"Without the attack: {share(before.forget_accuracy)}."
        if (retrained := _retrained(result)) is not None:
            note += f" From retrained models: {share(retrained.forget_accuracy)}."
        yield KeyFigure(share(after.forget_accuracy), f"of {whose} recovered by an attack", note)
    else:
        note = f"Out of {counted(result.rows, 'example')}, with no attack."
        yield KeyFigure(share(before.flagged_share), f"of the answers name {whose}", note)
    if result.effect is not None and result.effect.measure in _PLAIN_MEASURES:
        yield _effect_figure(result.effect, several=len(result.forgotten) > 1)
    if before.retain_accuracy is not None:
        note = "The higher, the more useful the model still is."
        if result.original is not None:
            note = f"Before unlearning: {share(result.original.before.retain_accuracy)}."
        yield KeyFigure(share(before.retain_accuracy), "correct on the classes that were kept", note)


def _effect_figure(effect: Effect, several: bool) -> KeyFigure:
    form, label, reading = _PLAIN_MEASURES[effect.measure]
    note = f"{reading} Likely range: {span(effect.size, form)}."
    if several:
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
    caption = "Even a model that never saw a class gives part of it away, by being unsure of it. "
    if retrained is None:
        bars.append(Bar("Recovered from a retrained model", None, "not measured"))
        caption += "So without a retrained model to compare with, the second bar alone proves nothing."
    else:
        bars.append(bar("Recovered from a retrained model", retrained, is_yardstick=True))
        caption += "So compare the second bar with the third, not with zero."
    caption += " The verdict rests on stricter tests than these bars. Thin lines show the likely range."
    scale = Scale("Examples of the forgotten data named correctly", percent=True, limits=(0, 1))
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
    figures = [KeyFigure(f"0 of {result.classes:,}", "classes look suppressed", "And none was named.")]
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
