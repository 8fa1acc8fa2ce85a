"""An audit's report: the first screen, what was and was not tested, and the expert's sections."""

from collections.abc import Iterator

from vestige.report.html import audit_attacks, audit_evidence
from vestige.report.html.audit_original import original_section
from vestige.report.html.audit_summary import audit_summary
from vestige.report.html.document import Document, Facts, Section
from vestige.report.html.provenance import provenance_section
from vestige.report.html.records import records_section, records_tested
from vestige.report.html.wording import counted, not_tested, quoted
from vestige.report.records import models_compared
from vestige.results.audit import AuditResult


def audit_document(result: AuditResult) -> Document:
    summary = audit_summary(result)
    sections = [
        Section(
            "What was tested", [Facts("", list(_tested(result))), not_tested(result.skipped, _left(result))]
        ),
        audit_evidence.verdict_section(result),
        original_section(result),
        *([] if result.records is None else [records_section(result.records)]),
        audit_evidence.detection_section(result),
        audit_attacks.attacks_section(result, summary.chart),
        audit_attacks.rescaling_section(result),
        audit_attacks.restrictions_section(result),
        provenance_section(result),
    ]
    outputs = [source.name for source in result.provenance.inputs if source.role == "outputs"]
    subject = ", ".join(outputs)
    return Document("Unlearning audit", subject, summary, result.warnings, sections)


def _tested(result: AuditResult) -> Iterator[tuple[str, str]]:
    labelled = any(each.rows is not None for each in result.detection)
    rows = f"{counted(result.rows, 'example')} (rows)"
    yield (
        "The model's outputs",
        f"Its loss on each of {rows}."
        if not result.classes
        else f"Its scores for {counted(result.classes, 'class')} on {rows}, "
        f"{'with' if labelled else 'without'} their true classes.",
    )
    if result.features is not None:
        yield (
            "Its features",
            f"The input of its last layer: {counted(result.features, 'number')} a row.",
        )
    if result.people is not None:
        yield "People", f"The rows belong to {result.people:,}, and each counts once in every interval."
    if result.forgotten:
        how = "Named by whoever ran the audit." if result.named else "Not named, but detected as suppressed."
        rows = "" if result.forget_rows is None else f" {counted(result.forget_rows, 'example')} tested."
        yield "To be forgotten", f"{quoted(result.forgotten, 20)}. {how}{rows}"
    if result.attacks:
        yield (
            "Attacks",
            f"{counted(len(result.attacks), 'way')} of bringing a forgotten class back. They see only the "
            "outputs, as any user of the model could, and never the true classes.",
        )
    yield from models_compared(result.provenance.inputs)
    if aside := [other.name for other in result.references if other.set_aside]:
        yield "Set aside for classes", "; ".join(aside)
    if result.has_power is not None:
        found = "find" if result.has_power else "do not find"
        yield "A control", f"The same tests {found} the forgotten classes in the model before unlearning."
    if result.records is not None:
        yield from records_tested(result.records)


def _left(result: AuditResult) -> list[tuple[str, str]]:
    left = []
    if result.classes and not result.forgotten:
        left.append(("Recovery of a class", "No class was named as forgotten, and none looks suppressed."))
    if result.records is None:
        left.append(("Single records", "The rows were not marked as forgotten and as unseen records."))
    read = "outputs" if result.features is None else "outputs and features"
    left.append(("The model's weights", f"Only {read} were judged. Whoever holds these may recover more."))
    left.append(("Other attacks and data", "A stronger attack, or other examples, could find more."))
    return left
