"""Words and number formats that all reports share."""

import math
from collections.abc import Sequence

from vestige.report.html.document import Entry, Facts
from vestige.results.base import Skipped, Verdict
from vestige.stats.intervals import Estimate

# A sign goes with each verdict's colour, so that it survives grey print.
VERDICTS: dict[Verdict, tuple[str, str]] = {
    "leak": ("✕", "Leak"),
    "no-leak-found": ("✓", "No leak found"),
    "inconclusive": ("?", "Inconclusive"),
    "nothing-forgotten": ("–", "Nothing forgotten"),
}
EVIDENCE = "This is evidence, not a certificate."
_LONGEST_NAME = 60


def counted(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def quoted(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(f"“{name}”" for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def classes_named(names: Sequence[str]) -> str:
    """Short enough for a headline."""
    if len(names) > 1:
        return f"the {len(names):,} forgotten classes"
    return f"class “{names[0]}”" if names and len(names[0]) <= _LONGEST_NAME else "the forgotten class"


def at_least(bound: float, decimals: int) -> str:
    """A lower bound, rounded down so that it still holds."""
    return number(math.floor(round(bound * 10**decimals, 9)) / 10**decimals, f".{decimals}f")


def number(value: float | None, form: str = ".2f") -> str:
    """With a true minus sign, and never −0."""
    if value is None:
        return "–"
    sign = "+" if form.startswith("+") else ""
    return format(value, f"{sign}z{form.removeprefix('+')}").replace("-", "−")


def share(value: float | None) -> str:
    """A percentage that reads 0 or 100 only when it is."""
    if value is not None and 0 < value < 0.0005:
        return "<0.1%"
    if value is not None and 0.9995 <= value < 1:
        return ">99.9%"
    return number(value, ".1%")


def span(size: Estimate, form: str = ".2f") -> str:
    if size.low is None or size.high is None:
        return ""
    return f"{number(size.low, form)} to {number(size.high, form)}"


def entry(size: Estimate | None, form: str = ".2f") -> Entry:
    return Entry("–") if size is None else Entry(number(size.value, form), span(size, form))


def estimate(value: float | None, ends: tuple[float, float] | None = None) -> Estimate | None:
    return None if value is None else Estimate(value, *(ends or ()))


def not_tested(skipped: Sequence[Skipped], always: Sequence[tuple[str, str]]) -> Facts:
    """The checks that were skipped this time, and then those that this kind of test never makes."""
    items = [(_heading(each.check), f"Skipped: {each.reason}.") for each in skipped]
    return Facts("Not tested, and why", [*items, *always])


def _heading(check: str) -> str:
    """A single word is an attack's name, which keeps its case."""
    return check[0].upper() + check[1:] if " " in check else f"The {check} attack"
