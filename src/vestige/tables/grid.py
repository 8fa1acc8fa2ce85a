"""From a rectangle of cells, as in a CSV file or a sheet, to columns: titles, the header and blank rows."""

import re

import numpy as np
import polars as pl

from vestige.errors import InputError
from vestige.plurals import counted
from vestige.stats.arrays import Floats, Ints, Mask
from vestige.tables.columns import Table
from vestige.tables.header_row import Head, find_header
from vestige.tables.hints import Hints
from vestige.tables.messages import Places
from vestige.tables.numbers import cell_column, parse_numbers

_HEAD_ROWS = 60
_PADDING = " \t\r\n\xa0\u202f\u2009\u3000\u200b\ufeff"
_ESCAPED = r"^'('*[=+@\t\r-])"  # the apostrophe that keeps a spreadsheet from running a cell
_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average|avg):?", re.IGNORECASE)


class _Grid:
    """Cells without their padding. They are held in one series, so that each step is one operation."""

    def __init__(self, cells: pl.Series, lengths: Ints, places: Places) -> None:
        self.cells = cells.fill_null("") if cells.has_nulls() else cells
        if self.cells.str.contains(f"^[{_PADDING}]|[{_PADDING}]$").any():
            self.cells = self.cells.str.strip_chars(_PADDING)
        if self.cells.str.starts_with("'").any():
            self.cells = self.cells.str.replace(_ESCAPED, "$1")
        self.lengths, self.places, self.height = lengths, places, len(lengths)
        numbers = parse_numbers(self.cells)
        self.decimal_comma = numbers.decimal_comma
        self.numbers = numbers.values.reshape(-1, self.height).T
        self.filled: Mask = (self.cells != "").to_numpy().reshape(-1, self.height).T

    def row(self, index: int) -> list[str]:
        return self.cells.gather(np.arange(index, len(self.cells), self.height)).to_list()

    def column(self, index: int, rows: Ints) -> pl.Series:
        return self.cells.slice(index * self.height, self.height)[_compact(rows)]

    def numbers_in(self, index: int, rows: Ints) -> Floats:
        return self.numbers[_compact(rows), index]


def _compact(rows: Ints) -> Ints | slice:
    """A run of rows as a slice, which copies nothing."""
    return (
        slice(int(rows[0]), int(rows[-1]) + 1) if len(rows) and rows[-1] - rows[0] + 1 == len(rows) else rows
    )


def grid_table(
    cells: pl.Series, lengths: Ints, places: Places, kind: str, details: list[str], hints: Hints
) -> Table:
    """`cells` run column after column, and `lengths` says how many of them each row really has."""
    grid = _Grid(cells, lengths, places)
    rows = np.flatnonzero(grid.filled.any(axis=1))
    if not rows.size:
        raise InputError("is empty.")
    top = rows[:_HEAD_ROWS]
    head = Head([grid.row(row) for row in top], grid.numbers[top], hints.is_heading)
    start, headed = find_header(head, hints)
    header = head.texts[start][: lengths[top[start]]] if headed else None
    rows, warnings = _without_footer(grid, rows[start + 1 if headed else start :], head)
    if header is not None:
        rows = _without_repeated_headers(grid, rows, head.texts[start])
    if not rows.size:
        raise InputError("has a header but no rows.")

    row_places = Places(places.unit, np.asarray(places.numbers)[rows])
    first, last = (head.numeric[0], head.numeric[-1]) if head.numeric else (-2, -2)
    columns = []
    for index, name in enumerate(_column_names(grid, rows, header, last)):
        if name or grid.filled[rows, index].any() or (not headed and first < index < last):
            title = name if headed else str(index + 1)
            columns.append(
                cell_column(title, grid.column(index, rows), grid.numbers_in(index, rows), row_places)
            )
        elif not headed and index in (first - 1, last + 1):
            # A separator that ends every line looks the same as a last class that was saved as NaN.
            warnings.append(
                f"Column {index + 1} is empty and was left out. If it is a class, its values are missing."
            )
    findings = {
        "decimal commas": grid.decimal_comma,
        "no header": not headed,
        "numbers as the header": header is not None and all(map(str.isdigit, header)),
        f"from {places(top[start])}": start > 0,
    }
    details = details + [finding for finding, holds in findings.items() if holds]
    description = f"{kind} ({', '.join(details)})" if details else kind
    return Table(columns, description, headed, row_places, warnings=warnings)


def _without_footer(grid: _Grid, rows: Ints, head: Head) -> tuple[Ints, list[str]]:
    """Leave out a closing remark or a row of totals, and say so.

    Only a table of numbers has either. In a list of people, such a line is a person.
    """
    warnings: list[str] = []
    has_fractions = head.is_fraction[head.body].any()
    while head.numeric and len(head.texts[0]) > 1 and len(rows) > 2 and len(warnings) < 10:
        first, *others = filter(None, grid.row(last := rows[-1]))
        stands_apart = grid.lengths[last] == 1 or not grid.filled[last - 1].any()
        is_remark = has_fractions and not others and stands_apart and re.match(r"#|\D.*\s", first, re.DOTALL)
        is_total = _TOTAL.fullmatch(first) and (grid.cells == first).sum() == 1
        if not (is_remark or is_total):
            break
        warnings.append(f"{grid.places(last).capitalize()} is a remark or a total, and was left out.")
        rows = rows[:-1]
    return rows, warnings


def _without_repeated_headers(grid: _Grid, rows: Ints, header: list[str]) -> Ints:
    """Files that were joined end to end repeat their header."""
    if len(header) == 1 or (len(header) == 2 and all(map(str.isdigit, header))):
        return rows
    alike = rows
    for index, name in enumerate(header):
        if not (alike := alike[(grid.column(index, alike) == name).to_numpy()]).size:
            break
    return np.setdiff1d(rows, alike)


def _column_names(grid: _Grid, rows: Ints, header: list[str] | None, last_number: int) -> list[str]:
    """A name, or "", for every column. Refuses a row whose cells may have slipped sideways."""
    lengths = grid.lengths[rows]
    reach = grid.filled.shape[1] - grid.filled[rows, ::-1].argmax(axis=1)  # without empty cells at the end
    names = header or [""] * int(np.bincount(lengths).argmax())
    if header is not None and reach.min() == reach.max() == len(header) + 1:
        names = ["", *header]  # R writes no name, not even an empty one, above its row names
    named = max((index + 1 for index, name in enumerate(names) if name), default=0)
    usual = min(len(names), max(int(np.bincount(reach).argmax()), named))
    if (wrong := (reach > usual) | (lengths <= min(last_number, len(names) - 1))).any():
        row = wrong.argmax()
        count = max(reach[row], min(lengths[row], usual))
        raise InputError(
            f"{grid.places(rows[row])} has {counted(count, 'cell')}, but "
            f"{'the header has' if header else 'most rows have'} {usual}."
        )
    return names
