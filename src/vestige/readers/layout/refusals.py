"""Refusing tables that would pass for one classifier's outputs: several models, or one score of many."""

import re

import numpy as np

from vestige.errors import InputError
from vestige.readers import headers
from vestige.readers.layout.roles import KeyColumns, is_id_name
from vestige.readers.layout.totals import sum_to_one
from vestige.stats.arrays import Ints
from vestige.tables.columns import Column
from vestige.tables.messages import NAME_THE_COLUMNS, some
from vestige.tables.names import locate

_FEWEST_ROWS = 10  # of each model
_MOST_COLUMNS = 12
_KEEP_ONE = "Keep one of them in each file"
_ONE_MODEL = ("epoch", "checkpoint", "ckpt")  # these never vary among one model's rows


def refuse_one_score_of_many(score: Column, free: list[Column]) -> None:
    """One number a row is a classifier only if nothing points to more than two classes."""
    is_named = headers.rank_within(score.name) is not None
    for other in free:
        may_be_classes = headers.is_predicted_class(other.name) or (other.is_number and not is_named)
        is_plain = other is not score and not (other.is_list or other.is_fractional)
        if may_be_classes and is_plain and 2 < other.distinct <= len(other) / 2:
            raise InputError(
                f"has one score a row ({score.name!r}), but {other.name!r} looks like "
                f"{other.distinct:,} classes. An audit needs each class's probability or logit. "
                "If this is the positive one of two classes, name it with --columns."
            )
    values = np.empty(0) if score.numbers is None else score.numbers
    if values.size and (headers.is_summary(score.name) or 0.5 <= values.min() <= values.max() <= 1):
        raise InputError(
            f"its only score, {score.name!r}, looks like the predicted class's confidence, and an audit "
            "needs every class's. If it is the positive class's, say so with --values probabilities."
        )


def refuse_side_by_side(columns: list[Column], names: list[str], known: list[str]) -> None:
    """Names like before_0, before_1, after_0 and after_1 are two models' classes."""
    if len(names) < 4 or sum_to_one(columns) or any(at is not None for at in locate(known, names)):
        return
    for pattern in (r"(.+?)[\W_]+(.+)", r"(.*[^\W_])[\W_]+(.+)"):
        cuts = [found.groups() for name in names if (found := re.fullmatch(pattern, name))]
        firsts, lasts = {cut[0] for cut in cuts}, {cut[1] for cut in cuts}
        if min(len(firsts), len(lasts)) > 1 and len(firsts) * len(lasts) == len(cuts) == len(names):
            raise InputError(
                f"its columns ({some([column.name for column in columns], 6)}) seem to hold the same classes "
                f"for several models. {NAME_THE_COLUMNS}"
            )


def refuse_pooled(ignored: list[Column], keys: KeyColumns, label: Column | None, rows: int) -> None:
    """Several models' rows in one table: the same examples return for each value of another column."""
    if not ignored:
        return
    ids, labels, plain = (
        [column for column in columns if column is not None and not column.is_list and len(column) == rows]
        for columns in ([keys.ids], [label], [c for c in ignored if not headers.is_predicted_class(c.name)])
    )
    plain = sorted(plain, key=lambda c: not (headers.is_run(c.name) or is_id_name(c)))[:_MOST_COLUMNS]
    runs = [column for column in plain if 1 < column.distinct <= rows // _FEWEST_ROWS]
    for example in (*ids, *plain):
        if example.is_fractional or not _FEWEST_ROWS <= example.distinct <= 0.75 * rows:
            continue
        if any(_pairs(example, each) > example.distinct for each in labels):
            continue  # one example has one label
        is_even = len(set(np.bincount(_codes(example)))) == 1
        is_example = is_id_name(example) or (is_even and labels and not headers.is_person(example.name))
        shown = some([example.name]) if example.name else "the index"
        remedy = f"{_KEEP_ONE}. If they are one model's rows, name {shown} with --group-column."
        for run in runs:
            if (
                run is not example
                and (is_example or headers.is_run(run.name))
                and _pairs(example, run) == rows
            ):
                raise InputError(f"{_several(run)}, as {shown} repeats. {remedy}")
        is_spare_id = is_id_name(example) and example not in ids and keys.groups is None
        if is_even and is_spare_id and (times := rows // example.distinct) < 5:
            raise InputError(
                f"has each {shown} {times} times, as if it held several models or epochs. {remedy}"
            )
    has_keys = keys.groups is not None or any(not headers.is_index(column.name) for column in ids)
    for run in [] if has_keys else runs:
        repeats_labels = headers.is_run(run.name) and any(_repeats(each, run) for each in labels)
        if repeats_labels or headers.plainly(run.name).startswith(_ONE_MODEL):
            raise InputError(f"{_several(run)}. {_KEEP_ONE}, or remove that column.")


def _repeats(labels: Column, run: Column) -> bool:
    """Whether every run has the same labels in the same order, and they are not all one class."""
    if len(set(np.bincount(runs := _codes(run)))) > 1:
        return False
    by_run = _codes(labels)[np.argsort(runs, kind="stable")].reshape(runs.max() + 1, -1)
    return bool((by_run == by_run[0]).all()) and len(set(by_run[0])) > 1


def _several(run: Column) -> str:
    values = np.unique(run.texts).tolist()
    return f"seems to hold several models or epochs, one for each {some([run.name])} ({some(values)})"


def _codes(column: Column) -> Ints:
    return np.unique(column.stored, return_inverse=True)[1]


def _pairs(first: Column, second: Column) -> int:
    """How many combinations of their values occur."""
    return len(np.unique(_codes(first) * len(second) + _codes(second)))
