"""Refusing a table that holds several models' rows, which would be judged as one model."""

import numpy as np

from vestige.errors import InputError
from vestige.readers import headers
from vestige.readers.layout.keys import KeyColumns
from vestige.stats.arrays import Ints
from vestige.tables.columns import Column
from vestige.tables.messages import some

_FEWEST_ROWS = 10  # of each model
_MOST_COLUMNS = 12
_ONE_MODEL = ("epoch", "checkpoint", "ckpt")  # these never vary among one model's rows


def refuse_pooled(ignored: list[Column], keys: KeyColumns, label: Column | None, rows: int) -> None:
    """The sign is that the same examples come again, once for each value of another column."""
    if not ignored:
        return
    ids, labels = _fitting([keys.ids], rows), [_codes(column) for column in _fitting([label], rows)]
    plain = [column for column in _fitting([*ignored], rows) if not headers.is_predicted_class(column.name)]
    plain = sorted(plain, key=lambda c: not (headers.is_run(c.name) or _is_id(c)))[:_MOST_COLUMNS]
    runs = [column for column in plain if 1 < column.distinct <= rows // _FEWEST_ROWS]
    for example in (*ids, *plain):
        if example.is_fractional or not _FEWEST_ROWS <= example.distinct <= 0.75 * rows:
            continue
        codes = _codes(example)
        if any(_pairs(codes, each) > example.distinct for each in labels):
            continue  # one example has one label
        is_even = len(set(np.bincount(codes))) == 1
        shown = some([example.name]) if example.name else "the index"
        remedy = f"If they are one model's rows, name {shown} with --group-column."
        for run in runs:
            is_telling = (
                headers.is_run(run.name)
                or _is_id(example)
                or (is_even and bool(labels) and not headers.is_person(example.name))
            )
            if run is not example and is_telling and _pairs(codes, _codes(run)) == rows:
                raise InputError(
                    f"{_several(run)}, as {shown} repeats. Keep one of them in each file. {remedy}"
                )
        if (
            is_even
            and _is_id(example)
            and example not in ids
            and keys.groups is None
            and example.distinct > rows / 5
        ):
            raise InputError(
                f"has each {shown} {rows // example.distinct} times, as if it held several models or epochs. "
                f"Keep one of them in each file. {remedy}"
            )
    if keys.groups is None and not any(not headers.is_index(column.name) for column in ids):
        _refuse_without_ids(runs, labels)


def _refuse_without_ids(runs: list[Column], labels: list[Ints]) -> None:
    for run in runs:
        if headers.plainly(run.name).startswith(_ONE_MODEL) or (
            headers.is_run(run.name) and any(_repeats(each, _codes(run)) for each in labels)
        ):
            raise InputError(f"{_several(run)}. Keep one of them in each file, or remove that column.")


def _repeats(labels: Ints, runs: Ints) -> bool:
    """Whether every run has the same labels in the same order, and they are not all one class."""
    if len(set(sizes := np.bincount(runs))) > 1:
        return False
    by_run = labels[np.argsort(runs, kind="stable")].reshape(len(sizes), -1)
    return bool((by_run == by_run[0]).all()) and len(set(by_run[0])) > 1


def _fitting(columns: list[Column | None], rows: int) -> list[Column]:
    return [column for column in columns if column is not None and not column.is_list and len(column) == rows]


def _several(run: Column) -> str:
    values = np.unique(run.texts).tolist()
    return f"seems to hold several models or epochs, one for each {some([run.name])} ({some(values)})"


def _is_id(column: Column) -> bool:
    return headers.role_rank("id", column.name) in (0, 1)


def _codes(column: Column) -> Ints:
    return np.unique(
        column.texts if column.numbers is None or column.spelling else column.numbers, return_inverse=True
    )[1]


def _pairs(first: Ints, second: Ints) -> int:
    return len(np.unique(first * (second.max() + 1) + second))
