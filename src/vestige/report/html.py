"""A document as one HTML file that needs no network and no script."""

import uuid
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from vestige.report.charts.export import house_style, inline_svg
from vestige.report.document import ROWS_SHOWN, VERDICTS, Document
from vestige.report.text import printable


def page(document: Document) -> str:
    """The whole file. The same document always gives the same text."""
    return _render("page.html", document, prefix="figure")


def embedded(document: Document) -> str:
    """A fragment for a notebook: the first screen, with the rest folded. Its styles touch nothing else."""
    return _render("embedded.html", document, prefix=f"vestige-{uuid.uuid4().hex[:8]}")


def figures(document: Document) -> dict[str, Figure]:
    """The page's pictures in order, by names that are safe as file names."""
    with house_style():
        return {chart.name: chart.draw() for chart in document.charts}


def _render(template: str, document: Document, prefix: str) -> str:
    pictures = {
        name: Markup(inline_svg(figure, f"{prefix}-{number}"))
        for number, (name, figure) in enumerate(figures(document).items(), 1)
    }
    shared = {"verdicts": VERDICTS, "rows_shown": ROWS_SHOWN}
    return _templates().get_template(template).render(shared, document=document, pictures=pictures)


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader("vestige.report"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
