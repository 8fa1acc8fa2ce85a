"""Refusing one number a row, or a few unrelated ones, that would pass for a classifier's outputs."""

import re

import numpy as np

from vestige.errors import InputError
from vestige.readers import headers
from vestige.readers.layout.totals import sum_to_one
from vestige.readers.options import Options
from vestige.readers.parts import Parts
from vestige.tables.columns import Column
from vestige.tables.messages import NAME_THE_COLUMNS, some

_UNNAMED = re.compile(r"arr_[0-9]+")  # what numpy.savez calls them


def refuse_vectors(columns: list[Column], free: list[Column], options: Options) -> None:
    """One number a row is a classifier only if nothing points to more than two classes."""
    others = [c for c in free if c not in columns and not c.is_list and not c.is_fractional]
    if len(columns) == 1 and options.values is None:
        is_named = headers.rank_within(columns[0].name) is not None
        for other in others:
            may_be_classes = headers.is_predicted_class(other.name) or (other.is_number and not is_named)
            if may_be_classes and 2 < other.distinct <= len(other) / 2:
                raise InputError(
                    f"has one score a row ({columns[0].name!r}), but {other.name!r} looks like "
                    f"{other.distinct:,} classes. An audit needs each class's probability or logit. "
                    "If this is the positive one of two classes, name it with --columns."
                )
    if len(columns) == 1:
        _refuse_top_score(columns[0], options)
    amounts = [column.name for column in columns if headers.is_amount(column.name)]
    if len(columns) > 1 and amounts:
        raise InputError(
            f"{amounts[0]!r} is no class's name, so this looks like a regressor's table. Name the target "
            "with --label-column and the prediction with --columns."
        )
    if len(columns) > 1 and all(_UNNAMED.fullmatch(c.name) for c in columns) and not sum_to_one(columns):
        raise InputError(
            f"has unnamed vectors ({some([column.name for column in columns])}), not a matrix with each "
            "class's probability or logit. If each is a class, name them with --columns."
        )


def refuse_two_vectors(column: Column, parts: Parts) -> None:
    """Two unmarked columns, with no labels to confirm them, beside what looks like more than two classes."""
    vectors, values = list(parts.guesses.unconfirmed.values()), np.asarray(column.numbers)
    is_counted = values.min() in (0, 1) and values.max() <= 2 * column.distinct
    if len(vectors) == parts.matrix.shape[1] == 2 and is_counted and 2 < column.distinct <= len(column) / 10:
        raise InputError(
            f"has two scores a row ({some(vectors)}), but {column.name!r} looks like "
            f"{column.distinct:,} classes. An audit needs each class's probability or logit. "
            + NAME_THE_COLUMNS
        )


def _refuse_top_score(column: Column, options: Options) -> None:
    values = column.numbers
    if values is None or values.size == 0:
        return  # refused later, for that
    if options.values is None and (
        headers.is_summary(column.name) or 0.5 <= values.min() <= values.max() <= 1
    ):
        raise InputError(
            f"its only score, {column.name!r}, looks like the predicted class's confidence, and an audit "
            "needs every class's. If it is the positive class's, say so with --values probabilities."
        )
