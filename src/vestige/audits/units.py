"""Which rows count as one observation: those of one person, or the copies of one row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vestige.stats.arrays import Floats, Ints, Texts

_COARSE_FROM = 0.25  # the share of tied values that also occur under another label or role
_LEAST_VALUES = 10  # with fewer, counts have a common divisor by chance
_WARN_FROM = 0.02  # of the rows; fewer copies change no interval, and may be chance ties


def units_of(groups: Texts | None, keys: Sequence[Floats], strata: Ints) -> Ints:
    """Each row's unit, numbered from 0: its group or, without groups, the row that it repeats.

    Rows repeat each other where they agree in every key and in their stratum. But a forest's or a rounded
    model's outputs tie honestly. Such ties also join rows of different strata, or lie at the end of the
    scale, and there only a factor that all the counts share is taken for repetition.

    Args:
        keys: For each model at hand, one or more numbers that sum up a row's outputs.
        strata: What a row's copies share besides, such as its label and its role.
    """
    if groups is not None:
        return _numbered([groups])
    values = _numbered(keys)
    if len(values) == 0 or values.max() + 1 == len(values):
        return values
    cells = _numbered([values, strata])
    sizes = np.bincount(cells)
    shared = np.bincount(values)[values] > sizes[cells]
    tied = np.unique(values[np.bincount(values)[values] > 1])
    if len(sizes) < _LEAST_VALUES:
        return np.arange(len(cells))
    if len(np.unique(values[shared])) > _COARSE_FROM * len(tied):
        honest, copies = np.ones(len(cells), dtype=np.bool_), int(np.gcd.reduce(sizes))
    else:
        honest = shared | np.all([(key == key.max()) | (key == key.min()) for key in keys], axis=0)
        copies = 1 if honest.all() else int(np.median(sizes[np.unique(cells[~honest])]))
    place = np.empty(len(cells), dtype=np.intp)
    place[np.argsort(cells, kind="stable")] = np.arange(len(cells)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return _numbered([cells, np.where(honest, place // copies, 0)])


def repeated_rows(units: Ints) -> int:
    """How many rows are copies of others, or 0 if too few to speak of."""
    copies = len(units) - int(np.count_nonzero(np.bincount(units)))
    return copies if copies > _WARN_FROM * len(units) else 0


def _numbered(columns: Sequence[NDArray[Any]]) -> Ints:
    """Equal numbers for the rows that agree in every column."""
    order = np.lexsort(columns)
    starts = np.zeros(len(order), dtype=np.bool_)
    for column in columns:
        ranked = column[order]
        starts[1:] |= ranked[1:] != ranked[:-1]
    numbers = np.empty(len(order), dtype=np.intp)
    numbers[order] = starts.cumsum()
    return numbers
