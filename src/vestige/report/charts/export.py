"""The house style, and figures as SVG inside a page or as files."""

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure

from vestige.files import replacing
from vestige.report.charts.canvas import GREY, INK

# Matplotlib escapes the angle brackets in text, so a tag is never part of a name.
_TAG = re.compile(r"<[^>]+>")
_ID = re.compile(r'( id="|href="#|url\(#)')
_NOT_INLINE = re.compile(r'<g id="[^"]*"|<style.*?</style>|<metadata>.*?</metadata>', re.DOTALL)
_STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "grid.color": "#e9ecef",
    "hatch.linewidth": 0.6,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 6,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",  # text stays text, which a reader can search and copy
    "svg.hashsalt": "vestige",  # the same result gives the same file
    "text.color": INK,
    "text.parse_math": False,  # a class may be named $x_1$
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
}
_STYLE_LOCK = threading.RLock()


@contextmanager
def house_style() -> Iterator[None]:
    """Set the caller's Matplotlib settings aside, and restore them afterwards. Draw and save inside it."""
    with _STYLE_LOCK, matplotlib.style.context(["default", _STYLE]):
        yield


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
