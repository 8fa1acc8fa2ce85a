"""An audit: its check of classes, its check of single records, or both."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from vestige.plurals import counted, noun_for
from vestige.report.document import VERDICTS, Document, Fact, Gauge, KeyFigure, Section, Summary
from vestige.report.kinds import class_attacks, class_evidence, common, records
from vestige.report.text import percent, quoted
from vestige.results.audit import AuditResult

_LONGEST_NAME = 60  # in a headline


def audit_document(
    result: AuditResult, weights: tuple[str, str] = common.WEIGHTS, *, brief: bool = False
) -> Document:
    """A `brief` one leaves out the attacks, which are only run to be shown."""
    finding, sections = result.records, list[Section]()
    if finding is None:
        summary = _class_summary(result, brief)
    elif result.forgotten and result.reason != finding.reason:
        summary = _class_summary(result, brief)
        also = f"Single records: {VERDICTS[finding.verdict].lower()}. {finding.reason}"
        summary = replace(summary, reason=f"{summary.reason} {also}")
    else:
        summary = records.summary(result, finding)
    if finding is not None:
        sections.append(records.section(finding, with_attacks=not brief))
    if not brief:
        sections += class_evidence.sections(result) + class_attacks.sections(result, summary.chart)
    return common.document(
        result,
        "Unlearning audit",
        ", ".join(source.name for source in result.provenance.inputs if source.role == "outputs"),
        summary,
        tested=_tested(result),
        untested=[*_untested(result), weights, common.OTHER_ATTACKS],
        skipped=result.skipped,
        sections=sections,
    )


def _class_summary(result: AuditResult, brief: bool) -> Summary:
    effect, is_leak = result.effect, result.verdict == "leak"
    named = _named(effect.classes if effect and is_leak else result.forgotten)
    shows_recovery = is_leak and not brief and class_attacks.recovers_more_than_retraining(result)
    chart = class_attacks.recovery_chart(result) if shows_recovery else None
    return common.summary(result, named, _gauge(result), _key_figures(result), chart)


def _named(names: Sequence[str]) -> str:
    if len(names) != 1:
        return f"the {len(names):,} classes"
    return f"class “{names[0]}”" if len(names[0]) <= _LONGEST_NAME else "the class"


def _gauge(result: AuditResult) -> Gauge:
    effect, remaining = result.effect, result.remaining
    if effect and effect.measure == "forget-accuracy" and remaining is None:
        return Gauge(effect.size, "Recognised with no attack", end="Always")
    # Under any other basis the effect decided nothing, and a small one would read as a pass.
    if effect is None or effect.unit is None or result.basis != "statistics":
        return Gauge(remaining)
    size, limit = effect.scaled, effect.clear_below and effect.clear_below / effect.unit
    if remaining is None:
        return Gauge(size, end="Usual original", limit=limit)
    if result.verdict == "inconclusive":
        return Gauge(size, limit=limit)
    if result.verdict == "no-leak-found" and round(size.high or 0, 2) > round(remaining.high or 0, 2):
        return Gauge(remaining, note=f"By the least precise measure, the range ends at {size.high:.0%}.")
    return Gauge(remaining)


def _key_figures(result: AuditResult) -> Iterator[KeyFigure]:
    before, whose = result.before, noun_for(len(result.forgotten), "the forgotten class")
    if before.forget_accuracy is not None and (rows := result.forget_rows):
        named = f"The model gets {percent(before.forget_accuracy)} of them right."
        yield KeyFigure.count(rows, "example", f"of {whose} {{}} tested", named)
    elif result.forgotten and result.classes:
        yield KeyFigure(percent(before.flagged_share), f"of the model's answers name {whose}")
    if before.retain_accuracy is not None:
        cost = result.retain_cost
        was = "" if cost is None else f"Before unlearning it was {percent(before.retain_accuracy + cost)}."
        yield KeyFigure(percent(before.retain_accuracy), "of its answers on retained classes are right", was)


def _tested(result: AuditResult) -> Iterator[Fact]:
    if result.classes:
        labelled = "with" if any(each.rows is not None for each in result.detection) else "without"
        scores = f"Its scores for {counted(result.classes, 'class')} on {counted(result.rows, 'example')}"
        yield "The model's outputs", f"{scores}, {labelled} their true classes."
    if result.features is not None:
        yield "Its features", f"The input of its last layer: {counted(result.features, 'number')} a row."
    if result.people is not None:
        yield "People", f"The rows belong to {result.people:,}, and each counts once in every interval."
    if result.forgotten:
        how = "named by whoever ran the audit" if result.named else "not named, but detected as suppressed"
        yield "To be forgotten", f"{quoted(result.forgotten, 20)}: {how}."
    if result.has_power is not None:
        found = "find" if result.has_power else "do not find"
        yield "A control", f"The same tests {found} what was to be forgotten in the model before unlearning."
    if result.records is not None:
        yield from records.tested(result.records)


def _untested(result: AuditResult) -> Iterator[tuple[str, str]]:
    if result.records is None:
        yield "Single records", "The rows were not marked as forgotten and as unseen records."
    elif missed := result.records.could_miss:
        few = counted(missed, records.unit_of(result.records))
        yield f"Whether {few} or fewer remain", "Even trained on, so few may not show among the others."
