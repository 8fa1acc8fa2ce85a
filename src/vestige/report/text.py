"""Numbers and names as text. Anything a user named goes through `printable`, or `plain` for Rich."""

import math
import re
from collections.abc import Sequence
from unicodedata import east_asian_width

from rich import box
from rich.table import Table
from rich.text import Text

from vestige.stats.intervals import Estimate

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out control characters, which could otherwise rewrite the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def plain(text: str, style: str = "") -> Text:
    """Text that Rich will not read as markup."""
    return Text(printable(text), style=style)


def table(first: str, *figures: str, title: str | None = None) -> Table:
    """A table with one column of names and some right-aligned columns of figures."""
    heading = None if title is None else plain(title, "bold")
    made = Table(box=box.SIMPLE_HEAD, title=heading, title_justify="left", pad_edge=False, show_edge=False)
    made.add_column(plain(first), overflow="fold")
    for name in figures:
        made.add_column(plain(name), justify="right", overflow="fold")
    return made


def quoted(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(f"“{name}”" for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def shortened(name: str, most: int = 28) -> str:
    """Long names lose their middle, as it is often the end that tells them apart."""
    shown = name = printable(name)
    kept = most // 2
    while width(shown) > most:
        shown, kept = f"{name[:kept]}…{name[-kept:]}", kept - 1
    return shown


def width(text: str) -> float:
    """Roughly, in ordinary letters."""
    return sum(
        1.8 if c in "MWmw@%" or east_asian_width(c) in "WF" else 1.2 if c.isupper() else 1 for c in text
    )


def number(value: float | None, form: str = ".2f") -> str:
    """With a true minus sign, and never −0."""
    if value is None:
        return "–"
    sign = "+" if form.startswith("+") else ""
    return format(value, f"{sign}z{form.removeprefix('+')}").replace("-", "−")


def percent(value: float | None) -> str:
    """It reads 0 or 100 only when it is."""
    if value is not None and 0 < value < 0.0005:
        return "<0.1%"
    if value is not None and 0.9995 <= value < 1:
        return ">99.9%"
    return number(value, ".1%")


def at_least(bound: float, decimals: int) -> str:
    """A lower bound, rounded down so that it still holds."""
    return number(math.floor(round(bound * 10**decimals, 9)) / 10**decimals, f".{decimals}f")


def span(size: Estimate, form: str = ".2f") -> str:
    if size.low is None or size.high is None:
        return ""
    return f"{number(size.low, form)} to {number(size.high, form)}"


def with_interval(size: Estimate | None, form: str = ".2f") -> str:
    """With hyphens for minus signs, so that it may be copied into a table."""
    if size is None:
        return "–"
    value, ends = number(size.value, form), span(size, form)
    return (f"{value} ({ends})" if ends else value).replace("−", "-")
