"""Figures as SVG inside a page, and as files."""

import io
import re
import warnings
from pathlib import Path

from matplotlib.figure import Figure

from vestige.files import replacing
from vestige.report.charts.canvas import house_style

# Matplotlib escapes the angle brackets in text, so a tag is never part of a name.
_TAG = re.compile(r"<[^>]+>")
_ID = re.compile(r'( id="|href="#|url\(#)')
_NOT_INLINE = re.compile(r'<g id="[^"]*"|<style.*?</style>|<metadata>.*?</metadata>', re.DOTALL)


def inline_svg(figure: Figure, prefix: str) -> str:
    """The `svg` element alone. Its ids start with `prefix`, as all of a page's figures share one space."""
    buffer = io.StringIO()
    with house_style(), warnings.catch_warnings():
        # The browser draws the text, with fonts that Matplotlib may lack.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format="svg")
    svg = buffer.getvalue()
    svg = _NOT_INLINE.sub(lambda found: "<g" if found[0].startswith("<g") else "", svg[svg.index("<svg") :])
    return _TAG.sub(lambda tag: _ID.sub(rf"\g<1>{prefix}-", " ".join(tag[0].split())), svg)


def save_figure(figure: Figure, path: Path) -> None:
    """In the format that the suffix names."""
    with house_style(), replacing(path) as staged:
        figure.savefig(staged, dpi=300)
