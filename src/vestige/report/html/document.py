"""What a report says, apart from how it is typeset. Every string is plain text; the templates escape it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import ClassVar

from matplotlib.figure import Figure

from vestige.results.base import Verdict


@dataclass(frozen=True)
class Paragraph:
    kind: ClassVar[str] = "paragraph"
    text: str


@dataclass(frozen=True)
class Entry:
    """A table's cell or a fact's text, with smaller print such as an interval."""

    text: str
    small: str = ""
    verbatim: str = ""
    """For a hash, which is set in fixed width."""


@dataclass(frozen=True)
class Facts:
    kind: ClassVar[str] = "facts"
    title: str
    items: Sequence[tuple[str, Entry | str]]


@dataclass(frozen=True)
class TableBlock:
    kind: ClassVar[str] = "table"
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Entry | str]]
    """The most important first, as a long table's tail is folded away."""
    note: str = ""
    """What the columns mean."""
    worded: Collection[int] = ()
    """The columns, besides the first, that hold words and not numbers."""


@dataclass(frozen=True)
class Chart:
    kind: ClassVar[str] = "chart"
    name: str
    title: str
    caption: str
    """How to read it."""
    draw: Callable[[], Figure]


Block = Paragraph | Facts | TableBlock | Chart


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    """A section without any is left out."""


@dataclass(frozen=True)
class KeyFigure:
    value: str
    label: str
    note: str


@dataclass(frozen=True)
class Summary:
    """The first screen, for a reader who knows no statistics."""

    verdict: Verdict | None
    """None for a study, which has one for each run."""
    headline: str
    lead: str
    figures: Sequence[KeyFigure]
    chart: Chart | None
    advice: str


@dataclass(frozen=True)
class Document:
    title: str
    subject: str
    summary: Summary
    warnings: Sequence[str]
    sections: Sequence[Section]
    filing: Sequence[tuple[str, str]] = ()

    @property
    def charts(self) -> list[Chart]:
        blocks = [self.summary.chart, *(block for section in self.sections for block in section.blocks)]
        return [block for block in blocks if isinstance(block, Chart)]
