"""Named columns: the form that every format is read into, before anything is known of their roles."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from vestige.errors import InputError
from vestige.stats.arrays import Texts
from vestige.tables.messages import Places, some
from vestige.tables.names import Array, as_texts, locate


@dataclass(eq=False)
class Column:
    """One value a row, or one list a row.

    Attributes:
        numbers: (rows,) or (rows, k), with NaN where a cell is not a number. None for a column of text.
        spelling: Gives the cells as written, where reading them as numbers would change an id like 007.
        dtype: The stored type, where `numbers` had to be widened.
        keys: The class of each of the k entries, where the lists name them.
        ordered: False where the lists name their classes in no fixed order.
        listed: The lists leave out some classes, which are NaN in `numbers`.
        fault: Why the lists form no matrix. It matters only if the column turns out to be needed.
        cells: Those lists, as they were.
    """

    name: str
    numbers: Array | None = None
    spelling: Callable[[], Array] | None = None
    dtype: str | None = None
    keys: tuple[str, ...] | None = None
    ordered: bool = True
    listed: bool = False
    fault: str | None = None
    cells: list[object] | None = None

    @cached_property
    def stored(self) -> Array:
        if self.spelling is not None:
            return self.spelling()
        if self.numbers is None:
            raise InputError(self.fault or f"{self.name!r} holds nothing that can be read.")
        return self.numbers

    @cached_property
    def texts(self) -> Texts:
        texts = as_texts(self.stored)
        is_same = texts.dtype == self.stored.dtype and np.array_equal(texts, self.stored)
        return self.stored if is_same else texts  # a million ids are held once

    @cached_property
    def is_list(self) -> bool:
        values = self.stored if self.numbers is None and self.fault is None else self.numbers
        return values is None or values.ndim > 1

    @property
    def is_number(self) -> bool:
        return self.numbers is not None and self.numbers.ndim == 1

    @cached_property
    def is_fractional(self) -> bool:
        values = self.numbers
        if values is None or values.dtype.kind != "f":
            return False
        return any((np.isinf(part) | (part > np.floor(part))).any() for part in (values[:20], values))

    @cached_property
    def is_below_minus_one(self) -> bool:
        """No count is that low. A mask, or half precision, makes such a logit a whole number."""
        return self.numbers is not None and self.numbers.size > 0 and bool((self.numbers < -1).all())

    @property
    def is_measure(self) -> bool:
        """Whether the values may be a class's, and so cannot be guessed to be ids, labels or counts."""
        return self.is_fractional or self.is_below_minus_one

    @cached_property
    def distinct(self) -> int:
        is_exact = self.numbers is not None and bool((np.abs(self.numbers) < 2**53).all())
        return len(np.unique(self.numbers if self.numbers is not None and is_exact else self.texts))

    @property
    def is_unique(self) -> bool:
        return not self.is_list and self.distinct == len(self)

    def __len__(self) -> int:
        return len(self.stored if self.numbers is None else self.numbers)


@dataclass
class Table:
    """Columns, with what the source says about them as a whole."""

    columns: list[Column]
    description: str  # such as "CSV (semicolons, decimal commas)"
    headed: bool = True  # False where the columns' names are only their positions, from 1
    places: Places = field(default_factory=Places)
    class_names: tuple[str, ...] | None = None  # listed beside the columns
    index: Texts | None = None  # of a pandas object
    version: int | None = None  # of Vestige's format, where the source states it
    sha256: str | None = None  # of the file
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def named(self, name: str) -> Column | None:
        """The column of this name. Letter case and spacing may differ."""
        if name in self._by_name:  # a model may ask for thousands of features, one by one
            return self._by_name[name]
        (index,) = locate([name], [column.name for column in self.columns])
        return None if index is None else self.columns[index]

    def numbers_in(self, column: Column, like: Column, if_missing: str = "") -> Array:
        """The column's numbers. It must be as long as `like`, and have one in every cell."""
        if len(column) != len(like):
            raise InputError(
                f"{column.name!r} has {len(column):,} values, but {like.name!r} has {len(like):,}."
            )
        if column.numbers is not None and (column.is_list or not np.isnan(column.numbers).any()):
            return column.numbers
        row = 0 if column.numbers is None else int(np.isnan(column.numbers).argmax())
        cell = str(column.texts[row]) if len(column) else ""
        is_missing = cell.casefold() in ("", "nan")
        fault = (
            f"the value is missing or NaN.{if_missing}" if is_missing else f"{some([cell])} is not a number."
        )
        raise InputError(f"{self.places(row)}, column {some([column.name])}: {fault}")


def text_column(name: str, texts: Array) -> Column:
    return Column(name, spelling=lambda: texts)
