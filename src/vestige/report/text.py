"""Pieces of terminal output. Anything a user named goes through `plain`, so it is never markup."""

import io
import re

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from vestige.results.base import Verdict
from vestige.stats.intervals import Estimate

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_VERDICT_COLOURS = {"leak": "red", "no-leak-found": "green", "inconclusive": "yellow"}


def printable(text: str) -> str:
    """Spell out control characters, which could otherwise rewrite the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)


def percent(value: float | None) -> str:
    return "–" if value is None else f"{100 * value:.1f}%"


def with_interval(estimate: Estimate | None, form: str = ".2f", scale: float = 1) -> str:
    if estimate is None:
        return "–"
    value = format(scale * estimate.value, form)
    if estimate.low is None or estimate.high is None:
        return value
    return f"{value} ({scale * estimate.low:{form}} to {scale * estimate.high:{form}})"


def verdict_line(verdict: Verdict, reason: str) -> Text:
    style = f"bold {_VERDICT_COLOURS.get(verdict, '')}"
    return Text.assemble("Verdict: ", (verdict, style), ". ", plain(reason))


def table(first: str, *figures: str, title: str | None = None) -> Table:
    """A table with one column of names and some right-aligned columns of figures."""
    heading = None if title is None else plain(title, "bold")
    made = Table(box=box.SIMPLE_HEAD, title=heading, title_justify="left", pad_edge=False, show_edge=False)
    made.add_column(plain(first), overflow="fold")
    for name in figures:
        made.add_column(plain(name), justify="right", overflow="fold")
    return made


def as_string(renderable: RenderableType) -> str:
    buffer = io.StringIO()
    Console(file=buffer, width=100, color_system=None, force_jupyter=False).print(renderable)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())
