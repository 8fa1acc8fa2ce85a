"""Evidence from the values about which columns belong together."""

import numpy as np

from vestige.stats.arrays import Floats
from vestige.tables.columns import Column
from vestige.tables.names import Array

_SAMPLE_ROWS = 200
_SLACK = 0.025
_ROUNDING = 0.006  # in a probability with two decimals


def _sample(columns: list[Column]) -> Floats | None:
    if len(columns) < 2 or not all(column.is_number and len(column) == len(columns[0]) for column in columns):
        return None
    if len(columns[0]) == 0:
        return None
    step = max(1, len(columns[0]) // _SAMPLE_ROWS)
    return np.column_stack([np.asarray(column.numbers)[::step] for column in columns]).astype(np.float64)


def _shares(sample: Floats) -> Floats:
    """The values as probabilities, if they were those, percentages or logarithms. Impossible ones are 10."""
    with np.errstate(all="ignore"):
        shares = np.stack([sample, sample / 100, np.exp(sample)])
    return np.where((shares >= 0) & (shares < 10), shares, 10)


def as_shares(matrix: Array) -> Floats:
    """Rough probabilities from values of any kind, before the kind is known. A lone column becomes two."""
    values = matrix.astype(np.float64)
    with np.errstate(all="ignore"):
        if values.shape[1] == 1:
            values = np.column_stack([1 - values if values.min() >= 0 else -values, values])
        if np.any(values < 0):
            values = np.exp(values - np.fmax.reduce(values, axis=1, keepdims=True))
        values = np.nan_to_num(values)
        shares: Floats = values / values.sum(axis=1, keepdims=True)
    return shares


def _typical_miss(totals: Floats) -> Floats:
    """How far from 1 most rows' totals are. A few bad rows are refused later, by their number."""
    miss: Floats = np.quantile(np.abs(totals - 1), 0.8, axis=1, method="lower").min(axis=0)
    return miss


def _miss(columns: list[Column]) -> float:
    sample = _sample(columns)
    return np.inf if sample is None else float(_typical_miss(_shares(sample).sum(axis=2)))


def sum_to_one(columns: list[Column]) -> bool:
    """Whether the rows are probabilities, percentages or log-probabilities."""
    return _miss(columns) < _SLACK


def _is_closer(miss: float, than: float) -> bool:
    # The margin keeps rounding from costing a suppressed class, which adds nearly nothing, its column.
    return miss < _SLACK and than > max(5 * miss, 1e-5)


def fits_better(columns: list[Column], than: list[Column]) -> bool:
    """Whether these columns sum to 1 and the others clearly less well."""
    return _is_closer(_miss(columns), _miss(than))


def odd_one_out(columns: list[Column]) -> Column | None:
    """The only column without which the others sum to 1."""
    sample = _sample(columns)
    if sample is None or len(columns) < 3:
        return None
    shares = _shares(sample)
    misses = _typical_miss(shares.sum(axis=2, keepdims=True) - shares)
    best, second = np.argsort(misses)[:2]
    return columns[best] if _is_closer(misses[best], min(misses[second], _miss(columns))) else None


def without_copies(columns: list[Column]) -> list[Column]:
    """Leave out a column that repeats one of the others on every row, such as the true class's logit."""
    sample = _sample(columns)
    if sample is None or len(sample) < 10 or len(columns) < 3 or sum_to_one(columns):
        return columns
    order = np.argsort(sample, axis=1)
    same = np.diff(np.nan_to_num(np.take_along_axis(sample, order, axis=1), neginf=-1e300), axis=1) == 0
    tied = np.empty(sample.shape, dtype=bool)
    np.put_along_axis(tied, order, np.pad(same, ((0, 0), (1, 0))) | np.pad(same, ((0, 0), (0, 1))), axis=1)
    copies = [
        index for index in np.flatnonzero(tied.all(axis=0)) if 2 * columns[index].distinct > len(sample)
    ]
    # Two classes that are always equal are not that, and neither are the ties of coarse rounding.
    is_pick = len(copies) == 1 and same.sum(axis=1).mean() < 1.2
    return [column for column in columns if column is not columns[copies[0]]] if is_pick else columns


def matching_columns(columns: list[Column], among: list[Column]) -> list[int] | None:
    """Where each class of `columns` is `among` others that hold the same outputs, as values of any kind."""
    own, other = (_head(each) for each in (columns, among))
    if own is None or other is None or len(own) != len(other) or own.shape[1] > other.shape[1]:
        return None
    shares = as_shares(own)
    # Among more columns than classes, a row's total means nothing, so the values are taken as they stand.
    forms = [as_shares(other)] if other.shape == own.shape else []
    for form in (*forms, other, other / 100):
        misses = [np.nan_to_num(np.abs(form - each[:, None]), nan=1).max(axis=0) for each in shares.T]
        in_place = form.shape == own.shape and all(miss[at] < _ROUNDING for at, miss in enumerate(misses))
        order = [at if in_place else int(miss.argmin()) for at, miss in enumerate(misses)]
        if len(set(order)) == len(order) and all(
            miss[at] < _ROUNDING for at, miss in zip(order, misses, strict=True)
        ):
            return order
    return None


def _head(columns: list[Column]) -> Floats | None:
    arrays = [column.numbers[:_SAMPLE_ROWS] for column in columns if column.numbers is not None]
    if (
        len(arrays) < len(columns)
        or len({a.shape for a in arrays}) != 1
        or arrays[0].ndim > 2
        or not arrays[0].size
    ):
        return None
    head: Floats = np.column_stack(arrays).astype(np.float64)
    return head if head.shape[1] > 1 else None
