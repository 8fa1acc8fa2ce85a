"""From rows of cells, as in a CSV file or a sheet, to columns: titles, the header and blank rows."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from vestige.errors import InputError
from vestige.stats.arrays import Ints, Mask
from vestige.tables.columns import Table
from vestige.tables.header_row import Head, find_header
from vestige.tables.hints import Hints
from vestige.tables.limits import check_cells
from vestige.tables.messages import Places, some
from vestige.tables.numbers import cell_column, parse_numbers

_HEAD_ROWS = 60
_PADDING = " \t\r\n\xa0\u202f\u2009\u3000\u200b\ufeff"
_ESCAPED = r"^'('*[=+@\t\r-])"  # the apostrophe that keeps a spreadsheet from running a cell
_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average|avg):?", re.IGNORECASE)


@dataclass(frozen=True)
class Grid:
    """Rows of any lengths. Their cells are held end to end, so that each step is one operation."""

    cells: pl.Series
    lengths: Ints
    places: Places


class _TrimmedGrid:
    """A grid's cells without their padding, and which rows are still in use."""

    def __init__(self, grid: Grid) -> None:
        self.cells = grid.cells.fill_null("").str.strip_chars(_PADDING)
        if self.cells.str.starts_with("'").any():
            self.cells = self.cells.str.replace(_ESCAPED, "$1")
        self.numbers = parse_numbers(self.cells)
        self.lengths = grid.lengths
        self.starts = np.cumsum(grid.lengths) - grid.lengths
        self.place = grid.places
        self.filled: Mask = (self.cells != "").to_numpy()
        self.counts = np.add.reduceat(self.filled, self.starts, dtype=np.intp)
        self.kept: Ints = np.flatnonzero(self.counts)

    def texts(self, row: int) -> list[str]:
        return self.cells.slice(int(self.starts[row]), int(self.lengths[row])).to_list()

    def values(self, row: int) -> list[float]:
        values: list[float] = self.numbers.values[self.starts[row] :][: self.lengths[row]].tolist()
        return values


def grid_table(grid: Grid, kind: str, details: list[str], hints: Hints) -> Table:
    if len(grid.lengths) == 0 or len((rows := _TrimmedGrid(grid)).kept) == 0:
        raise InputError("is empty.")
    top = rows.kept[:_HEAD_ROWS].tolist()
    head = Head([rows.texts(row) for row in top], [rows.values(row) for row in top], hints.is_heading)
    start, headed = find_header(head, hints)
    names = head.texts[start] if headed else None
    rows.kept = rows.kept[start + headed :]
    warnings = _drop_footer(rows)
    if names is not None:
        _drop_repeated_headers(rows, names)
    if len(rows.kept) == 0:
        raise InputError("has a header but no rows.")
    names = _column_names(rows, names, head.numeric)
    details = details + ["decimal commas"] * rows.numbers.decimal_comma + ["no header"] * (not headed)
    if headed and all(name.isdigit() for name in names):
        details.append("numbers as the header")
    if start:
        details.append(f"from {rows.place(top[start])}")

    check_cells((len(rows.kept), len(names)))
    places = Places(grid.places.unit, np.asarray(grid.places.numbers)[rows.kept])
    starts, lengths = rows.starts[rows.kept], rows.lengths[rows.kept]
    columns = []
    for index, name in enumerate(names):
        present = index < lengths
        at = np.where(present, starts + index, 0)
        is_empty = not name and not (rows.filled[at] & present).any()
        if is_empty and (headed or not _is_inside(index, head.numeric)):
            warnings += [] if headed else _lost_class(index, head.numeric)
            continue
        cells, numbers = rows.cells.gather(at), rows.numbers.values[at]
        if not present.all():
            cells, numbers = cells.set(pl.Series(~present), ""), np.where(present, numbers, np.nan)
        columns.append(cell_column(name if headed else str(index + 1), cells, numbers, places))
    description = f"{kind} ({', '.join(details)})" if details else kind
    return Table(columns, description, headed, places, warnings=warnings)


def _is_inside(index: int, numeric: list[int]) -> bool:
    return bool(numeric) and numeric[0] < index < numeric[-1]


def _lost_class(index: int, numeric: list[int]) -> list[str]:
    """A separator that ends every line looks the same as a last class that was saved as NaN."""
    if not numeric or index not in (numeric[0] - 1, numeric[-1] + 1):
        return []
    return [f"Column {index + 1} is empty and was left out. If it is a class, its values are missing."]


def _drop_footer(rows: _TrimmedGrid) -> list[str]:
    """Leave out a closing remark or a row of totals, and say so."""
    warnings = []
    while len(rows.kept) > 2 and np.median(rows.counts[rows.kept[:_HEAD_ROWS]]) > 1:
        last = int(rows.kept[-1])
        first = next(cell for cell in rows.texts(last) if cell)
        is_remark = rows.counts[last] == 1 and re.match(r"#|\D.*\s", first, re.DOTALL)
        if not (is_remark or (_TOTAL.fullmatch(first) and (rows.cells == first).sum() == 1)):
            break
        warnings.append(
            f"{rows.place(last).capitalize()} ({some([first])}) is not an example and was left out."
        )
        rows.kept = rows.kept[:-1]
        if len(warnings) == 10:
            break
    return warnings


def _drop_repeated_headers(rows: _TrimmedGrid, names: list[str]) -> None:
    """Files that were joined end to end repeat their header."""
    column = next(index for index, name in enumerate(names) if name)
    alike = rows.kept[rows.lengths[rows.kept] == len(names)]
    alike = alike[(rows.cells.gather(rows.starts[alike] + column) == names[column]).to_numpy()]
    if len(names) > 2 or (len(names) == 2 and not all(name.isdigit() for name in names)):
        rows.kept = rows.kept[~np.isin(rows.kept, [row for row in alike[:1000] if rows.texts(row) == names])]


def _column_names(rows: _TrimmedGrid, header: list[str] | None, numeric: list[int]) -> list[str]:
    """A name, or "", for every column. Refuses a row whose cells may have slipped sideways."""
    lengths = rows.lengths[rows.kept]
    # How far each row reaches, without empty cells at its end.
    last_filled = np.maximum.accumulate(np.where(rows.filled, np.arange(len(rows.filled)), 0))
    reach = last_filled[rows.starts[rows.kept] + lengths - 1] - rows.starts[rows.kept] + 1
    names = header or [""] * int(np.bincount(lengths).argmax())
    if header is not None and reach.min() == reach.max() == len(header) + 1:
        names = ["", *header]  # R writes no name, not even an empty one, above its row names
    usual = max(
        int(np.bincount(reach).argmax()), max((i + 1 for i, name in enumerate(names) if name), default=0)
    )
    wrong = (reach > min(usual, len(names))) | (
        lengths <= max((i for i in numeric if i < len(names)), default=-1)
    )
    if wrong.any():
        row = int(wrong.argmax())
        count = int(max(reach[row], min(lengths[row], usual)))
        raise InputError(
            f"{rows.place(rows.kept[row])} has {count} cell{'' if count == 1 else 's'}, but "
            f"{'the header has' if header else 'most rows have'} {min(usual, len(names))}."
        )
    return names
