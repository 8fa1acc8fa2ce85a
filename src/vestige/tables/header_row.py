"""Finding where a table starts, and whether its first row is names or data."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from vestige.errors import InputError
from vestige.tables.hints import Hints
from vestige.tables.numbers import LIST_START, MISSING


@dataclass(frozen=True)
class Head:
    """A file's first rows that are not blank. `values` is NaN where a cell is not a number."""

    texts: list[list[str]]
    values: list[list[float]]
    is_heading: Callable[[str], bool]

    def cell(self, row: int, column: int) -> str:
        return self.texts[row][column] if column < len(self.texts[row]) else ""

    def is_value(self, row: int, column: int) -> bool:
        cell = self.cell(row, column)
        return bool(cell) and (not math.isnan(self.values[row][column]) or bool(LIST_START.match(cell)))

    def is_fraction(self, row: int, column: int) -> bool:
        return self.is_value(row, column) and not self.values[row][column].is_integer()

    def is_name(self, row: int, column: int) -> bool:
        return not self.is_value(row, column) and self.cell(row, column).casefold() not in MISSING

    @cached_property
    def body(self) -> range:
        """Rows that are surely below any title."""
        return range(len(self.texts) // 2, len(self.texts))

    @cached_property
    def numeric(self) -> list[int]:
        width = max(len(self.texts[row]) for row in self.body)
        return [
            c for c in range(width) if 2 * sum(self.is_value(row, c) for row in self.body) >= len(self.body)
        ]

    @cached_property
    def fractional(self) -> list[int]:
        return [column for column in self.numeric if any(self.is_fraction(row, column) for row in self.body)]

    def filled(self, row: int) -> int:
        return sum(map(bool, self.texts[row]))


def find_header(head: Head, hints: Hints) -> tuple[int, bool]:
    """The table's first row, and whether that is a header."""
    start, headed = _guess(head, hints.header)
    if hints.header is None:
        return start, headed
    has_names = any(head.is_name(start, column) for column in head.numeric) or any(
        map(head.is_heading, head.texts[start])
    )
    if "header" not in hints.required and (
        has_names or any(head.is_fraction(start, c) for c in head.numeric)
    ):
        return start, headed  # the flag was meant for another file
    return start, hints.header


def _guess(head: Head, asked: bool | None) -> tuple[int, bool]:
    usual = sorted(map(head.filled, head.body))[len(head.body) // 2]
    wide = [row for row in range(len(head.texts)) if 2 * head.filled(row) > usual]
    if _tops_an_index(head):
        return 0, True
    columns = head.fractional or head.numeric
    if not columns:
        headings = [row for row in wide[:10] if _has_heading(head, row)]
        return (headings[0], True) if headings else (wide[0], False)
    is_data = [
        2 * sum(head.is_value(row, c) for c in columns) > len(columns) for row in range(len(head.texts))
    ]
    first = next((row for row in wide if is_data[row]), len(head.texts))
    for row in wide:
        if row <= first and _has_heading(head, row):
            return row, True
    above = [
        row for row in wide if row < first and 2 * sum(head.is_name(row, c) for c in columns) >= len(columns)
    ]
    names_above = bool(above) and above[-1] == first - 1 and all(head.cell(first - 1, c) for c in columns)
    if first < len(head.texts) and not names_above and _numbers_the_columns(head, first, columns, asked):
        return first, True
    if above:
        return above[-1], True
    return wide[0], False  # a wide row above `first` is data with its values missing


def _tops_an_index(head: Head) -> bool:
    """Whether only the first row's first cell is empty, as above the unnamed index of a data frame."""
    first, *others = head.texts
    return (
        not first[0]
        and all(first[1:])
        and len(set(first)) == len(first)
        and all(len(cells) == len(first) and cells[0] for cells in others)
        and not any(head.is_fraction(0, column) for column in range(len(first)))
        and not (others and _has_heading(head, 1))
    )


def _has_heading(head: Head, row: int) -> bool:
    """A usual column name that is not also a value further down, as the label "target" might be."""
    cells = head.texts[row]
    below = [
        other for other in range(row + 1, len(head.texts)) if len(cells) == 1 or head.texts[other] != cells
    ]
    like_data = any(head.is_fraction(row, column) for column in head.numeric)
    return any(
        (cell.casefold() in ("id", "label") if like_data else head.is_heading(cell))
        and all(head.cell(other, column) != cell for other in below)
        for column, cell in enumerate(cells)
    )


def _numbers_the_columns(head: Head, row: int, columns: list[int], asked: bool | None) -> bool:
    """Whether a row of numbers is a header like 0,1,2, which is what pandas writes for an array."""
    if any(head.is_fraction(row, column) for column in columns) or row == len(head.texts) - 1:
        return False
    numbers = [head.values[row][column] for column in columns if head.is_value(row, column)]
    if len(set(numbers)) < len(numbers) or min(numbers) < 0:
        return False
    if not head.fractional:
        return len(numbers) > 2 and numbers in ([*range(len(numbers))], [*range(1, len(numbers) + 1)])
    has_point = any(re.search("[.,]", head.cell(row, column)) for column in columns)
    if sum(numbers) not in (1, 100) and numbers != [0]:
        return not has_point or numbers == sorted(numbers)
    # 0,1 could also be a row of probabilities. How the other rows are written may tell.
    others_whole = any(
        re.fullmatch("[0-9]+", head.cell(other, column))
        for other in range(row + 1, len(head.texts))
        for column in columns
    )
    if numbers not in ([0], [0, 1]):
        return False
    if asked is None and (has_point or others_whole):
        raise InputError(
            f"its first row ({', '.join(head.texts[row][:6])}) could be the classes' names or an example. "
            "Say which with --header or --no-header."
        )
    return True
