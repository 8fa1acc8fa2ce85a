"""What every report has: the first screen's words, what was and was not tested, and the provenance."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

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
    Section,
    Summary,
)
from vestige.results.base import Basis, Judged, Result, Skipped, Verdict

RESTS_ON: dict[Basis | None, str] = {
    "replay": "Replay. The model was trained again by its recipe, and the two were compared.",
    "plain-sight": "Plain sight. The model shows it directly.",
    "statistics": "Statistics. They show a leak or put a bound on one, but are no certificate.",
    None: "Too little to decide, so this is not a pass.",
}
WEIGHTS = ("The model's weights", "Whoever holds them may find more than the outputs show.")
OTHER_ATTACKS = ("Other attacks and data", "A stronger attack, or other examples, could find more.")
_HEADLINES: dict[Verdict, str] = {
    "leak": "The model still holds traces of {}",
    "no-leak-found": "No leak of {} was found",
    "inconclusive": "This test cannot tell whether the model forgot {}",
    "nothing-forgotten": "Nothing in this model looks forgotten",
}
_ROLES = {
    "outputs": "Audited model",
    "shuffled": "With the column shuffled",
    "first": "After unlearning, first half",
    "second": "After unlearning, second half",
    "original": "Before unlearning",
    "reference": "Given as retrained",
    "shadow": "Shadow model",
    "u-lira shadow": "Shadow model for U-LiRA",
}


def summary(
    result: Judged,
    forgotten: str,
    gauge: Gauge,
    figures: Iterable[KeyFigure] = (),
    chart: Chart | None = None,
) -> Summary:
    """`forgotten` is what the request was about, such as "the 12 people"."""
    headline = _HEADLINES[result.verdict].format(forgotten)
    if result.verdict == "leak" and result.basis != "statistics":
        headline = f"The model has not forgotten {forgotten}"
    if result.basis is None and gauge.size is not None:
        gauge = replace(gauge, limit=None, note="However low this is, it clears nothing here.")
    elif result.verdict == "leak":
        gauge = replace(gauge, limit=None)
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
    skipped: Sequence[Skipped] = (),
    sections: Sequence[Section] = (),
) -> Document:
    """`untested` gives what such a report never covers, and why. `sections` are for the expert."""
    provenance = result.provenance
    fields = {"date": provenance.date, **dict(provenance.filing)}
    filing = [(name.replace("_", " ").capitalize(), str(value)) for name, value in fields.items() if value]
    # A single word is an attack's name. Those decide nothing, so the first screen leaves them out.
    checks = [each.check for each in skipped if " " in each.check]
    checks += [check[0].lower() + check[1:] for check, _ in untested]
    not_tested = _capitalised("; ".join(checks)) + "."
    scope = [Facts("", list(tested)), Facts("Not tested, and why", [*_by_reason(skipped), *untested])]
    whole = [Section("What was tested", scope), *sections, Section("Provenance", _provenance(result))]
    sections = [Section(each.title, list(filter(_has_content, each.blocks))) for each in whole]
    return Document(title, subject, filing, first_screen, not_tested, result.warnings, sections)


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def _has_content(block: Block) -> bool:
    return not isinstance(block, Facts) or bool(block.items)


def _by_reason(skipped: Sequence[Skipped]) -> Iterator[Fact]:
    for reason in dict.fromkeys(each.reason for each in skipped):
        checks = [each.check for each in skipped if each.reason == reason]
        named = "; ".join(check if " " in check else f"the {check} attack" for check in checks)
        yield _capitalised(named), f"Skipped: {reason}."


def _provenance(result: Result) -> list[Block]:
    provenance = result.provenance
    inputs, readings = [], dict[str, str]()
    for source in provenance.inputs:
        digest = f"SHA-256 {source.sha256}" if source.sha256 else ""
        inputs.append((_ROLES.get(source.role, source.role.capitalize()), Entry(source.name, "", digest)))
        if source.reading:
            readings.setdefault(source.reading, source.name)
    read = [(f"Read {name}", reading) for reading, name in readings.items()]
    made = [("Vestige version", provenance.version), ("Settings", settings_line(provenance.settings))]
    made += [] if provenance.seed is None else [("Seed", str(provenance.seed))]
    return [
        Facts("Inputs", inputs),
        Facts("", read[:1], terminal=True),  # so that a misread file is noticed
        Facts("", read[1:]),
        Facts("Made with", made),
    ]


def settings_line(settings: Mapping[str, JsonValue]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in _flattened(settings)) or "none"


def _flattened(settings: Mapping[str, JsonValue]) -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, dict) and value:
            yield from ((f"{name}.{inner}", text) for inner, text in _flattened(value))
        elif value is not None:
            yield name, json.dumps(value, ensure_ascii=False)
