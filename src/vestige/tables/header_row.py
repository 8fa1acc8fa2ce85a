"""Finding where a table starts, and whether its first row is names or data."""

import re
from collections.abc import Callable

import numpy as np

from vestige.errors import InputError
from vestige.stats.arrays import Floats
from vestige.tables.hints import Hints
from vestige.tables.names import MISSING
from vestige.tables.numbers import LIST_START


class Head:
    """A file's first rows that are not blank. `numbers` is NaN where a cell is not a number."""

    def __init__(self, texts: list[list[str]], numbers: Floats, is_heading: Callable[[str], bool]) -> None:
        self.texts, self.numbers, self.is_heading = texts, numbers, is_heading
        self.is_value, self.is_name = ~np.isnan(numbers), np.zeros(numbers.shape, bool)
        for row, column in np.argwhere(np.isnan(numbers)).tolist():
            self.is_value[row, column] = is_list = bool(LIST_START.match(texts[row][column]))
            self.is_name[row, column] = not is_list and texts[row][column].casefold() not in MISSING
        self.is_fraction = self.is_value & ~(np.isfinite(numbers) & (numbers == np.floor(numbers)))
        self.body = slice(len(texts) // 2, None)  # rows that are surely below any title
        self.numeric: list[int] = np.flatnonzero(self.is_value[self.body].mean(axis=0) >= 0.5).tolist()

    def has_heading(self, row: int) -> bool:
        """A usual column name that is not also a value further down, as the label "target" might be."""
        cells = self.texts[row]
        below = [other for other in self.texts[row + 1 :] if len(cells) == 1 or other != cells]
        is_like_data = self.is_fraction[row, self.numeric].any()
        return any(
            (cell.casefold() in ("id", "label") if is_like_data else self.is_heading(cell))
            and all(other[column] != cell for other in below)
            for column, cell in enumerate(cells)
        )


def find_header(head: Head, hints: Hints) -> tuple[int, bool]:
    """The table's first row, and whether that is a header."""
    start, headed = (0, True) if _tops_an_index(head) else _guess(head, hints.header)
    if hints.header is None:
        return start, headed
    has_names = head.is_name[start, head.numeric].any() or any(map(head.is_heading, head.texts[start]))
    if "header" not in hints.required and (has_names or head.is_fraction[start, head.numeric].any()):
        return start, headed  # the flag was meant for another file
    return start, hints.header


def _guess(head: Head, asked: bool | None) -> tuple[int, bool]:
    filled = [sum(map(bool, cells)) for cells in head.texts]
    usual = np.quantile(filled[head.body], 0.5, method="higher")
    wide = [row for row, count in enumerate(filled) if 2 * count > usual]
    fractional = [column for column in head.numeric if head.is_fraction[head.body, column].any()]
    if not (columns := fractional or head.numeric):
        return next(((row, True) for row in wide[:10] if head.has_heading(row)), (wide[0], False))
    first = next((row for row in wide if head.is_value[row, columns].mean() > 0.5), len(head.texts))
    for row in wide:
        if row <= first and head.has_heading(row):
            return row, True
    above = [row for row in wide if row < first and head.is_name[row, columns].mean() >= 0.5]
    names_above = first - 1 in above and all(head.texts[first - 1][column] for column in columns)
    may_be_header = first < len(head.texts) - 1 and not head.is_fraction[first, columns].any()
    if may_be_header and not names_above and _numbers_the_columns(head, first, columns, asked):
        return first, True
    # With no names, a wide row above `first` is data with its values missing.
    return (above[-1], True) if above else (wide[0], False)


def _tops_an_index(head: Head) -> bool:
    """Whether only the first row's first cell is empty, as above the unnamed index of a data frame."""
    first, *others = head.texts
    return (
        not first[0]
        and len(set(first)) == len(first)
        and all(cells[0] for cells in others)
        and not head.is_fraction[0].any()
        and not (others and head.has_heading(1))
    )


def _numbers_the_columns(head: Head, row: int, columns: list[int], asked: bool | None) -> bool:
    """Whether a row of whole numbers is a header like 0,1,2, which is what pandas writes for an array."""
    numbers = head.numbers[row, columns][head.is_value[row, columns]].tolist()
    if len(set(numbers)) < len(numbers) or min(numbers) < 0:
        return False
    if not head.is_fraction[head.body, columns].any():
        return len(numbers) > 2 and numbers in ([*range(len(numbers))], [*range(1, len(numbers) + 1)])
    has_point = any(re.search("[.,]", head.texts[row][column]) for column in columns)
    if numbers not in ([0], [0, 1]):
        return sum(numbers) not in (1, 100) and (not has_point or numbers == sorted(numbers))
    # 0,1 could also be a row of probabilities. How the other rows are written may tell.
    others_whole = any(cells[column].isdigit() for cells in head.texts[row + 1 :] for column in columns)
    if asked is None and (has_point or others_whole):
        raise InputError(
            f"its first row ({', '.join(head.texts[row][:6])}) could be the classes' names or an example. "
            "Say which with --header or --no-header."
        )
    return True
