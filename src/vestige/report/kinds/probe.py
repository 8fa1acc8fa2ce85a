"""A probe: the audit of the models' outputs and features, with the probes of their weights."""

from dataclasses import replace

from vestige.report.document import Block, Document, Paragraph, Section, Table
from vestige.report.kinds.audit import audit_document
from vestige.report.text import percent, with_interval
from vestige.results.probe import ProbeResult


def probe_document(result: ProbeResult) -> Document:
    ours, audited = result.provenance, result.audit.provenance
    provenance = ours.model_copy(
        update={"inputs": audited.inputs, "settings": ours.settings | audited.settings}
    )
    audit = result.audit.model_copy(update={"provenance": provenance, "warnings": result.warnings})
    document = audit_document(audit, weights=("The weights, beyond two probes", "Others may find more."))
    first, *rest = document.sections
    sections = [first, Section("Probes of the weights", _probes(result)), *rest]
    return replace(document, title="Probe of the weights", sections=sections)


def _probes(result: ProbeResult) -> list[Block]:
    rows = [
        [
            result.name_of(each),
            percent(each.forget_accuracy),
            percent(each.retain_accuracy),
            result.steps_of(each),
        ]
        for each in result.models
    ]
    steps = "Steps to relearn" if result.target is None else f"Steps back to {percent(result.target)}"
    note = (
        "A new linear head is fitted on each model's features, and scored on the forgotten and on the other "
        "classes. Steps: how much fine-tuning brings the classes back. Retrained models score well on both, "
        "so read the first row against theirs. Neither figure decides the verdict."
    )
    lines = []
    if result.excess is not None:
        lines.append(f"Probe excess over retraining: {with_interval(result.excess, '+.1%')}.")
    if (index := result.anamnesis_index) is not None:
        lines.append(f"Relearning takes {index:.2f} times the retrained steps; far below 1 is suspect.")
    table = Table("", ["Model", "Probe, forgotten", "Probe, retained", steps], rows, note, terminal=True)
    return [table, *(Paragraph(line, terminal=True) for line in lines)]
