"""A probe's report: the audit of the models' outputs and features, with the probes of their weights."""

from dataclasses import replace

from vestige.errors import InputError
from vestige.report.html.audit import audit_document
from vestige.report.html.document import Document, Section, TableBlock
from vestige.report.html.wording import share
from vestige.results.probe import ProbeResult


def probe_document(result: ProbeResult) -> Document:
    if result.audit is None:
        raise InputError("this probe was saved without a verdict, so it has no report. Run it again.")
    rows = [
        [
            result.name_of(each),
            share(each.forget_accuracy),
            share(each.retain_accuracy),
            result.steps_of(each),
        ]
        for each in result.models
    ]
    note = (
        "A new linear head is fitted on each model's features, and scored on the forgotten and on the other "
        "classes. Steps: how much fine-tuning brings the classes back. Retrained models score well on both, "
        "so read the first row against theirs. Neither figure decides the verdict."
    )
    table = TableBlock("", ["Model", "Probe, forgotten", "Probe, retained", "Steps to relearn"], rows, note)
    ours, audited = result.provenance, result.audit.provenance
    provenance = ours.model_copy(
        update={"inputs": audited.inputs, "settings": ours.settings | audited.settings}
    )
    document = audit_document(result.audit.model_copy(update={"provenance": provenance}))
    first, *rest = document.sections
    sections = [first, Section("Probes of the weights", [table]), *rest]
    return replace(document, title="Probe of the weights", warnings=result.warnings, sections=sections)
