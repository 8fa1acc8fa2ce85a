"""An audit: its check of classes, its check of single records, or both."""

from collections.abc import Iterator
from dataclasses import replace

from vestige.plurals import counted
from vestige.report.document import VERDICTS, Document, Fact, Section, Summary
from vestige.report.kinds import class_attacks, class_evidence, frame
from vestige.report.kinds.class_summary import class_summary
from vestige.report.kinds.records import records_section, records_summary, records_tested
from vestige.report.text import quoted
from vestige.results.audit import AuditResult


def audit_document(
    result: AuditResult, weights: tuple[str, str] = frame.WEIGHTS, *, brief: bool = False
) -> Document:
    """A `brief` one leaves out the attacks, which are only run to be shown."""
    records = result.records
    if records is None:
        summary = class_summary(result, brief=brief)
    elif result.forgotten and result.reason != records.reason:
        summary = class_summary(result, brief=brief)
        also = f"Single records: {VERDICTS[records.verdict].lower()}. {records.reason}"
        summary = replace(summary, reason=f"{summary.reason} {also}")
    else:
        summary = records_summary(result, records)
    return frame.document(
        result,
        "Unlearning audit",
        ", ".join(source.name for source in result.provenance.inputs if source.role == "outputs"),
        summary,
        tested=[] if brief else _tested(result),
        untested=[*_untested(result), weights, frame.OTHER_ATTACKS],
        sections=_sections(result, summary, brief),
        lists_ids=bool(records and records.exposure and records.exposure.show_ids),
    )


def _sections(result: AuditResult, summary: Summary, brief: bool) -> list[Section]:
    records = [] if result.records is None else [records_section(result.records, with_attacks=not brief)]
    if brief:
        return records
    return [
        class_evidence.effects_section(result),
        class_evidence.original_section(result),
        *records,
        class_evidence.detection_section(result),
        class_attacks.attacks_section(result, summary.chart),
        class_attacks.rescaling_section(result),
        class_attacks.restrictions_section(result),
    ]


def _tested(result: AuditResult) -> Iterator[Fact]:
    rows = counted(result.rows, "example")
    if result.classes:
        labelled = "with" if any(each.rows is not None for each in result.detection) else "without"
        scores = f"Its scores for {counted(result.classes, 'class')} on {rows}"
        yield "The model's outputs", f"{scores}, {labelled} their true classes."
    elif result.rows and not (result.records and result.records.recited and result.records.recited.alone):
        yield "The model's outputs", f"Its loss on each of {rows}."
    if result.features is not None:
        yield "Its features", f"The input of its last layer: {counted(result.features, 'number')} a row."
    if result.people is not None:
        yield "People", f"The rows belong to {result.people:,}, and each counts once in every interval."
    if result.forgotten:
        how = "Named by whoever ran the audit." if result.named else "Not named, but detected as suppressed."
        tested = "" if result.forget_rows is None else f" {counted(result.forget_rows, 'example')} tested."
        yield "To be forgotten", f"{quoted(result.forgotten, 20)}. {how}{tested}"
    if result.attacks:
        ways = f"{counted(len(result.attacks), 'way')} of bringing a forgotten class back"
        yield "Attacks", f"{ways}, from the outputs alone and never the true classes."
    if aside := [other.name for other in result.references if other.set_aside]:
        yield "Set aside for classes", "; ".join(aside)
    if result.has_power is not None:
        found = "find" if result.has_power else "do not find"
        yield "A control", f"The same tests {found} the forgotten classes in the model before unlearning."
    if result.records is not None:
        yield from records_tested(result.records)


def _untested(result: AuditResult) -> Iterator[tuple[str, str]]:
    yield from frame.skipped_checks(result.skipped)
    if result.classes and not result.forgotten:
        yield "Recovery of a class", "No class was named as forgotten, and none looks suppressed."
    if result.records is None:
        yield "Single records", "The rows were not marked as forgotten and as unseen records."
