"""A result as one HTML file that needs no network and no script."""

import uuid
from dataclasses import replace
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from vestige.report.charts.canvas import house_style
from vestige.report.charts.export import inline_svg
from vestige.report.html.audit import audit_document
from vestige.report.html.column import column_document
from vestige.report.html.document import Chart, Document
from vestige.report.html.folders import without_folders
from vestige.report.html.probe import probe_document
from vestige.report.html.provenance import filing
from vestige.report.html.study import study_document
from vestige.report.html.swap import swap_document
from vestige.report.html.wording import VERDICTS
from vestige.report.text import printable
from vestige.results.audit import AuditResult
from vestige.results.base import Result
from vestige.results.column import ColumnResult
from vestige.results.probe import ProbeResult
from vestige.results.study import StudyResult
from vestige.results.swap import SwapResult


def page(result: Result) -> str:
    """The whole file. The same result always gives the same text."""
    return _render("page.html", result, prefix="figure")


def embedded(result: Result) -> str:
    """A fragment for a notebook: the first screen, with the rest folded. Its styles touch nothing else."""
    return _render("embedded.html", result, prefix=f"vestige-{uuid.uuid4().hex[:8]}")


def figures(result: Result) -> dict[str, Figure]:
    """The page's pictures in order, by names that are safe as file names."""
    return {chart.name: _drawn(chart) for chart in _document(result).charts}


def _document(result: Result) -> Document:
    return replace(_of_its_kind(without_folders(result)), filing=filing(result.provenance))


def _of_its_kind(result: Result) -> Document:
    match result:
        case AuditResult():
            return audit_document(result)
        case SwapResult():
            return swap_document(result)
        case ProbeResult():
            return probe_document(result)
        case ColumnResult():
            return column_document(result)
        case StudyResult():
            return study_document(result)
    raise TypeError(f"there is no report for a {type(result).__name__}")


def _drawn(chart: Chart) -> Figure:
    with house_style():
        return chart.draw()


def _render(template: str, result: Result, prefix: str) -> str:
    document = _document(result)
    pictures = {
        chart.name: Markup(inline_svg(_drawn(chart), f"{prefix}-{number}"))
        for number, chart in enumerate(document.charts, 1)
    }
    return _templates().get_template(template).render(document=document, pictures=pictures, verdicts=VERDICTS)


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
