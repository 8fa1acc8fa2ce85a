"""What a report says, apart from how it is rendered. Every string is plain text, escaped only then."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from vestige.plurals import noun_for
from vestige.report.text import number, span
from vestige.results.base import Verdict
from vestige.stats.intervals import Estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ROWS_SHOWN = 25  # of a table
VERDICTS: dict[Verdict, str] = {
    "leak": "Leak",
    "no-leak-found": "No leak found",
    "inconclusive": "Inconclusive",
    "nothing-forgotten": "Nothing forgotten",
}
_GAUGE_MARGIN = 0.25  # beyond retraining and the original, as either can be passed


@dataclass(frozen=True)
class Entry:
    """A table's cell or a fact's text, with smaller print such as an interval."""

    text: str
    small: str = ""
    verbatim: str = ""
    """For a hash, which is set in fixed width."""

    @classmethod
    def of(cls, size: Estimate | None, form: str = ".2f") -> "Entry":
        return cls("–") if size is None else cls(number(size.value, form), span(size, form))


Fact = tuple[str, Entry | str]
Row = Sequence[Entry | str]


@dataclass(frozen=True)
class _Block:
    terminal: bool = field(default=False, kw_only=True)
    """Whether the terminal shows it without being asked for details."""


@dataclass(frozen=True)
class Paragraph(_Block):
    text: str


@dataclass(frozen=True)
class Facts(_Block):
    title: str
    items: Sequence[Fact]


@dataclass(frozen=True)
class Table(_Block):
    title: str
    header: Sequence[str]
    rows: Sequence[Row]
    """The most important first, as a long table's tail is folded away."""
    note: str = ""
    """What the columns mean."""
    worded: Collection[int] = ()
    """The columns, besides the first, that hold words and not numbers."""


@dataclass(frozen=True)
class Gauge:
    """A size and its interval, on the scale where retraining is 0 and `end` is 1."""

    size: Estimate | None
    label: str = "Trace that remains"
    end: str = "Original"
    limit: float | None = None
    """What the interval must stay below for a pass."""
    note: str = ""

    @property
    def reading(self) -> Entry:
        return Entry("not measured") if self.size is None else Entry.of(self.size, ".0%")

    @property
    def legend(self) -> str:
        mark = "" if self.limit is None else f"The dotted mark is the limit for a pass, {self.limit:.0%}."
        return f"{mark} {self.note}".strip()

    @staticmethod
    def place(value: float) -> float:
        """From 0 at the left end of the track to 1 at the right. A value off the track is at its end."""
        return min(1.0, max(0.0, (value + _GAUGE_MARGIN) / (1 + 2 * _GAUGE_MARGIN)))


@dataclass(frozen=True)
class Chart(_Block):
    """Only the page draws it."""

    name: str
    title: str
    caption: str
    """How to read it."""
    draw: Callable[[], "Figure"]


Block = Paragraph | Facts | Table | Chart


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    """A section without any is left out."""


@dataclass(frozen=True)
class KeyFigure:
    value: str
    label: str
    """It makes a sentence of the value."""
    note: str = ""

    @classmethod
    def count(cls, count: int, noun: str, rest: str, note: str = "") -> "KeyFigure":
        """The last "{}" in `rest` becomes "was" or "were"."""
        before, _, after = rest.rpartition("{}")
        verb = "was" if count == 1 else "were"
        return cls(f"{count:,}", f"{noun_for(count, noun)} {before}{verb}{after}", note)


@dataclass(frozen=True)
class Summary:
    """The first screen, for a reader who knows no statistics."""

    verdict: Verdict | None
    """None for a study, which has one for each run."""
    headline: str
    reason: str
    rests_on: str
    advice: str
    gauge: Gauge | None = None
    figures: Sequence[KeyFigure] = ()
    chart: Chart | None = None


@dataclass(frozen=True)
class Document:
    title: str
    subject: str
    filing: Sequence[tuple[str, str]]
    summary: Summary
    not_tested: str
    warnings: Sequence[str]
    sections: Sequence[Section]

    @property
    def charts(self) -> list[Chart]:
        blocks = [self.summary.chart, *(block for section in self.sections for block in section.blocks)]
        return [block for block in blocks if isinstance(block, Chart)]
