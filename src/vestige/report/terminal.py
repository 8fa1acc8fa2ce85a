"""A document in the terminal. The first screen comes last, so that it stays in view."""

import io
from collections.abc import Iterator

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from vestige.report.document import ROWS_SHOWN, Block, Chart, Document, Entry, Facts, Gauge, Paragraph, Table
from vestige.report.text import plain, table

_COLOURS = {"leak": "red", "no-leak-found": "green", "inconclusive": "yellow"}
_TRACK = 61  # characters


def view(document: Document, *, details: bool = False) -> RenderableType:
    """The blocks that are marked for the terminal, and the first screen. With `details`, the others too."""
    parts: list[RenderableType] = []
    for section in document.sections if details else ():
        blocks = [block for block in section.blocks if not block.terminal and not isinstance(block, Chart)]
        if blocks:
            parts += [plain(section.title, "bold underline"), *map(_block, blocks), ""]
    parts += [_block(block) for section in document.sections for block in section.blocks if block.terminal]
    return Group(*parts, *([""] if parts else []), *_first_screen(document))


def as_string(renderable: RenderableType) -> str:
    buffer = io.StringIO()
    Console(file=buffer, width=100, color_system=None, force_jupyter=False).print(renderable)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def _first_screen(document: Document) -> Iterator[RenderableType]:
    first = document.summary
    headline = plain(f"{first.headline}.", "bold")
    if first.verdict is not None:
        style = f"bold {_COLOURS.get(first.verdict, '')}"
        headline = Text.assemble("Verdict: ", (first.verdict, style), ". ", headline)
    yield from (headline, plain(first.reason))
    if first.gauge is not None:
        yield from _gauge(first.gauge)
    for each in first.figures:
        line = Text.assemble(plain(each.value, "bold"), plain(f" {each.label}. "), plain(each.note, "dim"))
        yield Padding(line, (0, 0, 0, 2), expand=False)
    yield _fact("Evidence", first.rests_on)
    yield _fact("Not tested", document.not_tested)
    yield _fact("Next", first.advice)
    yield from (plain(f"Warning: {warning}", "yellow") for warning in document.warnings)


def _block(block: Block) -> RenderableType:
    match block:
        case Paragraph():
            return plain(block.text)
        case Facts():
            return Group(*_heading(block.title), *(_fact(term, text) for term, text in block.items))
        case Table():
            return Group(*_heading(block.title), *_table(block))
        case Chart():
            return Group()


def _heading(title: str) -> list[RenderableType]:
    return ["", plain(title, "bold")] if title else []


def _entry(entry: Entry | str) -> Text:
    if isinstance(entry, str):
        return plain(entry)
    small = (plain(f" ({text})", "dim") for text in (entry.small, entry.verbatim) if text)
    return Text.assemble(plain(entry.text), *small)


def _fact(term: str, text: Entry | str) -> Text:
    return Text.assemble(plain(f"{term}: ", "bold"), _entry(text))


def _table(block: Table) -> Iterator[RenderableType]:
    made = table(*block.header)
    made.padding = (0, 0, 0, 1)  # so that more fit 80 columns
    for position in block.worded:
        made.columns[position].justify = "left"
    shown = block.rows if block.terminal else block.rows[:ROWS_SHOWN]
    for row in shown:
        made.add_row(*map(_entry, row))
    yield made
    if len(block.rows) > len(shown):
        yield plain(f"{len(block.rows) - ROWS_SHOWN:,} more, in the HTML file and the saved result.", "dim")
    if block.note:
        yield plain(block.note, "dim")


def _gauge(gauge: Gauge) -> Iterator[Text]:
    """In ASCII, which keeps its width in every encoding."""

    def column(value: float) -> int:
        return round(gauge.place(value) * (_TRACK - 1))

    yield _fact(gauge.label, gauge.reading)
    if (size := gauge.size) is None:
        return
    track = ["-"] * _TRACK
    if size.low is not None and size.high is not None:
        for position in range(column(size.low), column(size.high) + 1):
            track[position] = "="
    for value, sign in ((gauge.limit, ":"), (0, "|"), (1, "|"), (size.value, "O")):
        if value is not None:
            track[column(value)] = sign
    yield plain("".join(track))
    start = "retraining".center(2 * column(0)).ljust(column(1) - len(gauge.end) // 2)
    yield plain(start + gauge.end.lower(), "dim")
    if gauge.legend:
        yield plain(gauge.legend, "dim")
