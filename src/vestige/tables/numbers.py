"""Reading cells of text as numbers, however their locale writes them."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from vestige.stats.arrays import Floats
from vestige.tables.columns import Column
from vestige.tables.lists import list_column, parse_list
from vestige.tables.messages import Places
from vestige.tables.names import MISSING, Array, text_array

LIST_START = re.compile(r"[\[{]|tensor\(|array\(|\w+\(\[")

_CELLS_AT_ONCE = 2**20  # Polars is slow to give back the memory of its working copies
_GROUPED = r"^[+-]?[1-9][0-9]{0,2}(MARK[0-9]{3})+$"  # 1,234: a decimal, or a thousand and more
THOUSANDS = _GROUPED.replace("MARK", ",")
_FRACTION = r"^[+\-−]?[0-9]*MARK[0-9]+([eE][+-]?[0-9]+)?\s?%?$"


@dataclass(frozen=True)
class Numbers:
    values: Floats  # NaN where a cell is not a number
    decimal_comma: bool


def parse_numbers(cells: pl.Series) -> Numbers:
    """All cells share one decimal mark. Where it is a point, 1,234 has two readings and is given neither."""
    sample = cells.gather_every(max(1, len(cells) // 50_000) | 1).extend(cells.head(5000))
    (commas, sure_commas), (_, sure_points) = (_count_fractions(sample, mark) for mark in (",", r"\."))
    comma = sure_commas > sure_points or (commas > 0 and not sample.str.contains(r"[0-9]\.[0-9]").any())
    numbers = np.empty(len(cells))
    for start in range(0, len(cells), _CELLS_AT_ONCE):
        numbers[start : start + _CELLS_AT_ONCE] = _parse(cells.slice(start, _CELLS_AT_ONCE), comma)
    return Numbers(numbers, comma)


def _parse(cells: pl.Series, comma: bool) -> Floats:
    values = cells.cast(pl.Float64, strict=False)
    if comma:
        values = values.set(cells.str.contains(_GROUPED.replace("MARK", r"\.")), None)
    doubtful = (values.is_null() & cells.str.contains(r"^[-+−–(]?\s?[0-9.,∞]|^[−–](?i:inf)")).arg_true()
    numbers = values.to_numpy(writable=True)
    if len(doubtful):
        numbers[doubtful.to_numpy()] = _parse_decorated(cells.gather(doubtful), comma)
    return numbers


def _count_fractions(cells: pl.Series, mark: str) -> tuple[int, int]:
    fractions = cells.str.contains(_FRACTION.replace("MARK", mark))
    return int(fractions.sum()), int((fractions & ~cells.str.contains(_GROUPED.replace("MARK", mark))).sum())


def _parse_decorated(cells: pl.Series, comma: bool) -> Array:
    """Numbers with a decimal comma, grouped thousands, a typographic minus, brackets or a percent sign."""
    group, mark = (r".", ",") if comma else (",", ".")
    text = cells.str.replace_many(["−", "–", "∞"], ["-", "-", "inf"]).str.replace(r"^\((.*)\)$", "-$1")
    percent = text.str.ends_with("%").to_numpy()
    text = text.str.strip_suffix("%").str.strip_chars()
    grouped = text.str.contains(
        rf"^[+-]?[0-9]{{1,3}}(([{group}'’\s][0-9]{{3}})+[{mark}][0-9]+|(['’\s][0-9]{{3}})+)$"
    )
    if grouped.any():
        text = text.str.replace_all(rf"[{group}'’\s]", "").zip_with(grouped, text)
    two_readings = text.str.contains(_GROUPED.replace("MARK", re.escape(group)))
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).to_numpy()
    return np.where(two_readings.to_numpy(), np.nan, np.where(percent, numbers / 100, numbers))


def cell_column(name: str, cells: pl.Series, numbers: Floats, places: Places) -> Column:
    """A column of numbers, even if some cells are not, so that a bad cell cannot make a class vanish."""
    head = [cell for cell in cells.head(20).to_list() if cell]
    if head and 2 * sum(bool(LIST_START.match(cell)) for cell in head) > len(head):
        column = list_column(name, [parse_list(cell) for cell in cells], places)
        if column.fault is None or any(re.search(r"[0-9]\.[0-9]", cell) for cell in head):
            return column

    def spelling() -> Array:
        return text_array(cells.to_list())

    count = np.count_nonzero(~np.isnan(numbers))
    if count < len(cells):
        filled = len(cells) - int(cells.str.to_lowercase().is_in(list(MISSING)).sum())
        if count < 0.3 * filled:
            return Column(name, None, spelling)
    return Column(name, numbers, spelling)


def parsed_column(name: str, texts: list[str], places: Places) -> Column:
    cells = pl.Series(texts, dtype=pl.String)
    return cell_column(name, cells, parse_numbers(cells).values, places)
