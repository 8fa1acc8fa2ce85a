"""The last section of every report: what it takes to repeat the work."""

import json
from collections.abc import Iterator, Mapping

from pydantic import JsonValue

from vestige.report.html.document import Entry, Facts, Paragraph, Section
from vestige.results.audit import AuditResult
from vestige.results.base import InputFile, Provenance, Result


def filing(provenance: Provenance) -> list[tuple[str, str]]:
    fields = {"date": provenance.date, **dict(provenance.filing)}
    return [(name.replace("_", " ").capitalize(), str(value)) for name, value in fields.items() if value]


def provenance_section(result: Result) -> Section:
    provenance = result.provenance
    made = [("Vestige version", provenance.version), ("Result format", str(result.format))]
    made += [] if provenance.seed is None else [("Seed", str(provenance.seed))]
    tables = {name: value for name, value in provenance.settings.items() if isinstance(value, dict)}
    loose = {name: value for name, value in provenance.settings.items() if name not in tables}
    made.append(("Settings", settings_line(loose)))
    made += [(f"Settings: {name}", settings_line(table)) for name, table in tables.items()]
    inputs = [(source.role.capitalize(), _input(source)) for source in provenance.inputs]
    records = result.records if isinstance(result, AuditResult) else None
    names_people = records and records.exposure and records.exposure.show_ids
    listed = (
        "As asked, it lists the most exposed by their ids." if names_people else "It lists no single record."
    )
    privacy = Paragraph(f"This report holds totals, and names of files and classes, but no folder. {listed}")
    return Section("Provenance", [Facts("Inputs", inputs), Facts("Made with", made), privacy])


def settings_line(settings: Mapping[str, JsonValue]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in _flattened(settings)) or "none"


def _flattened(settings: Mapping[str, JsonValue]) -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, dict) and value:
            yield from ((f"{name}.{inner}", text) for inner, text in _flattened(value))
        elif value is not None:
            yield name, json.dumps(value, ensure_ascii=False)


def _input(source: InputFile) -> Entry:
    digest = "No hash: it was not read from a file." if source.sha256 is None else f"SHA-256 {source.sha256}"
    return Entry(source.name, source.reading, digest)
