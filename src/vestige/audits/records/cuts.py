"""What an attacker is asked about an input column: on which side of one cut each row lies."""

from typing import NamedTuple

import numpy as np
import polars as pl

from vestige.errors import InputError
from vestige.stats.arrays import Mask, Texts
from vestige.tables.messages import some
from vestige.tables.names import MISSING, Array
from vestige.tables.numbers import THOUSANDS, parse_numbers

_LEAST_COMMON = 0.1


class Cut(NamedTuple):
    high: Mask
    known: Mask
    """The rows that have a value."""
    question: str
    is_narrow: bool = False
    """It asks about one rare name of many, and so says little of the column."""


def cut_column(values: Texts) -> Cut:
    """Numbers and dates are cut as evenly as ties allow. Of names, the commonest is set against the rest."""
    known = ~np.isin(np.strings.lower(values), [*MISSING, "nat"])
    ordered = _ordered(pl.Series(values[known])) if known.any() else None
    if ordered is None:  # among names, None and NA are names too
        names, counts = np.unique(values, return_counts=True)
        commonest, is_narrow = names[counts.argmax()], counts.max() < _LEAST_COMMON * len(values)
        cut = Cut(values == commonest, np.ones_like(known), f"“{commonest}”", is_narrow)
    else:
        levels, first, counts = np.unique(ordered, return_index=True, return_counts=True)
        middle, high = np.abs(counts.cumsum() - len(ordered) / 2).argmin(), np.zeros_like(known)
        high[known] = ordered > levels[middle]
        is_date = ordered.dtype.kind == "M"
        question = f"after {values[known][first[middle]]}" if is_date else f"above {levels[middle]:g}"
        cut = Cut(high, known, question)
    if not np.ptp(cut.high[cut.known].astype(int)):
        raise InputError("has one value in every row, so shuffling it shows nothing.")
    return cut


def _ordered(cells: pl.Series) -> Array | None:
    """The numbers or dates, if most cells are such."""
    dates = cells.str.head(10).str.to_date("%Y-%m-%d", strict=False)
    numbers, with_comma = parse_numbers(cells).values, cells.filter(cells.str.contains(",", literal=True))
    if len(with_comma) and with_comma.str.contains(THOUSANDS).all():
        raise InputError(f"{some(with_comma.head(1).to_list())} has two readings. Save it without commas.")
    for what, parsed in (("number", numbers), ("date", dates.to_numpy())):
        odd = np.isnan(parsed)
        if not odd.any():
            return parsed
        if odd.mean() < 0.5:
            raise InputError(
                f"most values are {what}s, but not {some(cells.filter(odd).unique().sort().to_list())}. "
                f"Give a {what} there, or leave the cell empty."
            )
    return None
