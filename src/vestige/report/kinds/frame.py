"""What every report has: the first screen's words, what was and was not tested, and the provenance."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from pydantic import JsonValue

from vestige.report.document import (
    Block,
    Chart,
    Document,
    Entry,
    Fact,
    Facts,
    Gauge,
    KeyFigure,
    Paragraph,
    Section,
    Summary,
)
from vestige.results.base import Basis, Result, Skipped, Verdict

RESTS_ON: dict[Basis | None, str] = {
    "replay": "Replay. The model was trained again by its recipe, and the two were compared.",
    "plain-sight": "Plain sight. The model shows it directly.",
    "statistics": "Statistics, measured against retraining. That is evidence, not a certificate.",
    None: "No evidence that could decide, so this is not a pass.",
}
WEIGHTS = ("The model's weights", "They were not read. Whoever holds them may find more.")
OTHER_ATTACKS = ("Other attacks and data", "A stronger attack, or other examples, could find more.")
_HEADLINES: dict[Verdict, str] = {
    "leak": "The model still holds traces of {}",
    "no-leak-found": "No leak of {} was found",
    "inconclusive": "This test cannot tell whether the model forgot {}",
    "nothing-forgotten": "Nothing in this model looks forgotten",
}
_MODELS = {
    "outputs": "Audited model",
    "shuffled": "With the column shuffled",
    "first": "After unlearning, first half",
    "second": "After unlearning, second half",
    "original": "Before unlearning",
    "reference": "Given as retrained",
    "shadow": "Shadow model",
    "u-lira shadow": "Shadow models for U-LiRA",
}


class Judged(Protocol):
    @property
    def verdict(self) -> Verdict: ...
    @property
    def basis(self) -> Basis | None: ...
    @property
    def reason(self) -> str: ...
    @property
    def advice(self) -> str: ...


def summary(
    result: Judged,
    forgotten: str,
    figures: Iterable[KeyFigure] = (),
    chart: Chart | None = None,
    gauge: Gauge | None = None,
) -> Summary:
    """`forgotten` is what the request was about, such as "the 12 people"."""
    is_certain = result.verdict == "leak" and result.basis != "statistics"
    headline = ("The model has not forgotten {}" if is_certain else _HEADLINES[result.verdict]).format(
        forgotten
    )
    rests_on = RESTS_ON[result.basis]
    return Summary(
        result.verdict, headline, result.reason, rests_on, result.advice, gauge, list(figures), chart
    )


def document(
    result: Result,
    title: str,
    subject: str,
    first_screen: Summary,
    *,
    tested: Iterable[Fact],
    untested: Sequence[tuple[str, str]],
    sections: Sequence[Section] = (),
    lists_ids: bool = False,
) -> Document:
    """`untested` gives each check that was not made, and why; there is always one.

    `sections` are for the expert.
    """
    provenance = result.provenance
    fields = {"date": provenance.date, **dict(provenance.filing)}
    filing = [(name.replace("_", " ").capitalize(), str(value)) for name, value in fields.items() if value]
    scope = [Facts("", [*tested, *_models(result)]), Facts("Not tested, and why", untested)]
    whole = [Section("What was tested", scope), *sections, _provenance(result, lists_ids)]
    sections = [Section(each.title, list(filter(_has_content, each.blocks))) for each in whole]
    checks = [check for check, _ in untested]
    lowered = (check if check[:2].isupper() else check[0].lower() + check[1:] for check in checks[1:])
    not_tested = "; ".join([*checks[:1], *lowered]) + "."
    return Document(title, subject, filing, first_screen, not_tested, result.warnings, sections)


def _has_content(block: Block) -> bool:
    return not isinstance(block, Facts) or bool(block.items)


def skipped_checks(skipped: Sequence[Skipped]) -> list[tuple[str, str]]:
    def heading(check: str) -> str:
        """A single word is an attack's name, which keeps its case."""
        return check[0].upper() + check[1:] if " " in check else f"The {check} attack"

    return [(heading(each.check), f"Skipped: {each.reason}.") for each in skipped]


def _models(result: Result) -> Iterator[Fact]:
    for role, heading in _MODELS.items():
        if names := [each.name for each in result.provenance.inputs if each.role == role]:
            yield heading, "; ".join(names)


def _provenance(result: Result, lists_ids: bool) -> Section:
    provenance = result.provenance
    inputs, readings = [], []
    for source in provenance.inputs:
        digest = f"SHA-256 {source.sha256}" if source.sha256 else "No hash: it was not read from a file."
        inputs.append((source.role.capitalize(), Entry(source.name, verbatim=digest)))
        if source.reading:
            readings.append((f"Read {source.name}", source.reading))
    made = [("Vestige version", provenance.version), ("Result format", str(result.format))]
    made += [] if provenance.seed is None else [("Seed", str(provenance.seed))]
    tables = {name: value for name, value in provenance.settings.items() if isinstance(value, dict)}
    loose = {name: value for name, value in provenance.settings.items() if name not in tables}
    made.append(("Settings", settings_line(loose)))
    made += [(f"Settings: {name}", settings_line(table)) for name, table in tables.items()]
    listed = (
        "As asked, it lists the most exposed by their ids." if lists_ids else "It lists no single record."
    )
    blocks: list[Block] = [
        Facts("Inputs", inputs),
        Facts("", readings[:1], terminal=True),  # so that a misread file is noticed
        Facts("", readings[1:]),
        Facts("Made with", made),
        Paragraph(f"The HTML report holds totals, and names of files and classes, but no folder. {listed}"),
    ]
    return Section("Provenance", blocks)


def settings_line(settings: Mapping[str, JsonValue]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in _flattened(settings)) or "none"


def _flattened(settings: Mapping[str, JsonValue]) -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, dict) and value:
            yield from ((f"{name}.{inner}", text) for inner, text in _flattened(value))
        elif value is not None:
            yield name, json.dumps(value, ensure_ascii=False)
