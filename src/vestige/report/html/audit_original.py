"""The audited model beside the original: its fingerprint, and how far it and the references have moved."""

from functools import partial

from vestige.report.charts.canvas import RETRAINED, SUBJECT, Scale
from vestige.report.charts.plots import Line, line_chart
from vestige.report.charts.rows import Bar, bar_chart
from vestige.report.html.document import Block, Chart, Entry, Section, TableBlock
from vestige.report.html.wording import estimate, number
from vestige.results.audit import AuditResult, Change, Fingerprint


def original_section(result: AuditResult) -> Section:
    blocks: list[Block] = []
    if result.fingerprint is not None and result.code != "resemblance":  # else it is on the first screen
        blocks.append(fingerprint_chart(result.fingerprint))
    if result.change is not None or any(other.feature_cka is not None for other in result.references):
        blocks.append(_changes_table(result))
    return Section("Beside the original and the references", blocks)


def fingerprint_chart(fingerprint: Fingerprint) -> Chart:
    def line(places: list[float]) -> tuple[list[float], list[float]]:
        return [(step + 0.5) / len(places) for step in range(len(places))], places

    lines = [Line("this model", SUBJECT, *line(fingerprint.model))]
    lines += [Line("retrained", RETRAINED, *line(places)) for places in fingerprint.references]
    if not fingerprint.references:
        lines.append(Line("no memory of the class", RETRAINED, [0.05, 0.95], [0.5, 0.5]))
    caption = (
        f"Examples of other classes are ranked by how much they look like class “{fingerprint.name}” to the "
        "original, beyond what its other answers imply. A model that never learnt the class does not share "
        "that view, and its line is nearly level. A steep line means that the view was kept."
    )
    x = Scale("Likeness to the class before unlearning (rank)", percent=True, limits=(0, 1))
    y = Scale("Likeness now (mean rank)", percent=True, limits=(0, 1))
    return Chart("fingerprint", "What still looks like the class", caption, partial(line_chart, lines, x, y))


def change_chart(result: AuditResult, *, of_features: bool) -> Chart:
    def bar(label: str, change: Change | None, *, is_yardstick: bool = False) -> Bar:
        size = None if change is None else change.outputs
        if of_features and change is not None:
            size = None if change.feature_cka is None else 1 - change.feature_cka
        return Bar(
            label, estimate(size), "not measured" if size is None else number(size, ".1%"), is_yardstick
        )

    changes = [other.change for other in result.references if other.set_aside is None] or [None]
    bars = [bar("This model", result.change)]
    bars += [bar("A retrained model", change, is_yardstick=True) for change in changes[:3]]
    what = "features" if of_features else "scores for the other classes"
    top = max([0.1, *(1.05 * each.size.value for each in bars if each.size)])
    scale = Scale(f"Change in the {what} since the original", percent=True, limits=(0, top))
    caption = f"Removing a class changes the {what} too. Covering it up leaves them exactly as they were."
    return Chart("change", "How much has changed", caption, partial(bar_chart, bars, scale))


def _changes_table(result: AuditResult) -> TableBlock:
    def cells(change: Change | None) -> list[str]:
        sizes = (change.outputs, change.feature_cka) if change else (None, None)
        return [number(size, ".3f") for size in sizes]

    rows: list[list[Entry | str]] = [["This model", *cells(result.change), "–"]]
    for other in result.references:
        role = "retrained" if other.set_aside is None else "set aside"
        rows.append([Entry(other.name, role), *cells(other.change), number(other.feature_cka, ".3f")])
    note = (
        "Outputs moved: the largest change in a retained logit since the original, as a share of the logits' "
        "spread. CKA is debiased, on up to 500 rows: 1 for the same features, near 0 for unrelated ones."
    )
    return TableBlock(
        "", ["Model", "Outputs moved", "CKA with the original", "CKA with this model"], rows, note
    )
