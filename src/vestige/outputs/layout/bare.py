"""Telling classes from other numeric columns where no prefix marks them."""

import numpy as np

from vestige.errors import InputError
from vestige.outputs import headers
from vestige.outputs.columns import Column, Table
from vestige.outputs.names import loosely
from vestige.outputs.parts import some
from vestige.stats.arrays import Floats

_SAMPLE_ROWS = 200


def bare_columns(table: Table, free: list[Column], class_hints: list[str]) -> list[Column]:
    hints = set(map(loosely, class_hints)) if table.headed else set()
    known = {column for column in free if not column.is_list and loosely(column.name) in hints}
    numeric = [
        column
        for column in free
        if column in known
        or (column.is_number and (column.is_fractional or not _is_named_extra(column, table)))
    ]
    if len({len(column) for column in numeric}) > 1:
        raise InputError(
            f"{some([column.name for column in numeric])} differ in length. Name the outputs with --columns."
        )
    fractional = any(column.is_fractional for column in numeric)
    counts = {column for column in numeric if column not in known and _is_count(column, fractional)}
    rest = [column for column in numeric if column not in counts]
    summaries = {column for column in rest if column not in known and headers.is_summary(column.name)}
    plain = [column for column in rest if column not in summaries]
    filled = [column for column in plain if column in known or not _is_empty(column)]

    # Probabilities settle it, as only the right columns sum to 1.
    for choice in (numeric, rest, plain, filled):
        if sum_to_one(choice):
            return choice
    if (odd := _odd_one_out(filled)) is not None and odd not in known:
        return [column for column in filled if column is not odd]
    if len(rest) <= 1 or len(plain) == 1:
        return plain or rest or _no_classes(table)
    doubtful = [
        column
        for column in rest
        if column not in known and (column in summaries or _stands_out(column, rest, table))
    ]
    if doubtful:
        raise InputError(
            f"it is unclear whether {some([column.name for column in doubtful])} is a class. "
            "Name the classes' columns with --columns, such as --columns cat,dog or --columns 2..11."
        )
    return rest


def _no_classes(table: Table) -> list[Column]:
    raise InputError(
        f"has no logits or probabilities among {some([column.name for column in table.columns], 8)}. "
        "One number for each class is needed; if they are there, name them with --columns."
    )


def _is_named_extra(column: Column, table: Table) -> bool:
    """A second id or label, or the predicted class. A constant may be a masked class with such a name."""
    name = column.name
    has_role = any(headers.role_rank(role, name) is not None for role in ("id", "label"))
    return table.headed and (headers.is_predicted_class(name) or (has_role and column.distinct > 1))


def _is_empty(column: Column) -> bool:
    return column.numbers is not None and bool(np.isnan(column.numbers).all())


def _is_count(column: Column, others_are_fractional: bool) -> bool:
    """Whole numbers that vary, beside fractions or without a repeat, are an id, a class index or a count."""
    if column.is_fractional or column.numbers is None or _is_empty(column) or column.distinct == 1:
        return False
    if others_are_fractional:
        return bool(np.nanmin(column.numbers) >= 0) or len(column) >= 20
    return len(column) >= 20 and column.is_unique


def _stands_out(column: Column, columns: list[Column], table: Table) -> bool:
    """Logits take both signs. A column that does not, among others that do, is probably something else."""
    if column.numbers is None or _is_empty(column):
        return False  # reported as missing values
    if len(column) < 10 or not np.nanmin(column.numbers) >= 0:
        return False
    signed = sum(other.numbers is not None and bool((other.numbers < 0).any()) for other in columns)
    at_edge = column in (columns[0], columns[-1])
    return signed >= max(2, len(columns) / 2) and (table.headed or (at_edge and column.distinct > 1))


def _sample(columns: list[Column]) -> Floats | None:
    if len(columns) < 2 or not all(column.is_number and len(column) == len(columns[0]) for column in columns):
        return None
    step = max(1, len(columns[0]) // _SAMPLE_ROWS)
    return np.column_stack([np.asarray(column.numbers)[::step] for column in columns]).astype(np.float64)


def _shares(sample: Floats) -> list[Floats]:
    """The values as probabilities, under each thing that they might be."""
    with np.errstate(all="ignore"):
        return [np.where(shares >= 0, shares, np.nan) for shares in (sample, sample / 100, np.exp(sample))]


def sum_to_one(columns: list[Column]) -> bool:
    """Whether most rows are probabilities, percentages or log-probabilities. The others are refused later."""
    sample = _sample(columns)
    return sample is not None and any(
        np.mean(np.abs(each.sum(axis=1) - 1) < 0.025) > 0.8 for each in _shares(sample)
    )


def _odd_one_out(columns: list[Column]) -> Column | None:
    """The only column without which the others sum to 1."""
    sample = _sample(columns)
    if sample is None or len(columns) < 3:
        return None
    for shares in _shares(sample):
        capped = np.nan_to_num(shares, nan=10).clip(max=10)
        fits = (np.abs(capped.sum(axis=1, keepdims=True) - capped - 1) < 0.025).all(axis=0)
        if fits.sum() == 1:
            return columns[int(fits.argmax())]
    return None
