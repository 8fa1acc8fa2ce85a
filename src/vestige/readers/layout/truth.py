"""Choosing the column of true classes. A prediction taken for the truth hides a suppressed class's rows."""

import numpy as np

from vestige.errors import InputError
from vestige.readers import headers
from vestige.readers.layout import roles
from vestige.readers.layout.roles import title
from vestige.readers.layout.totals import as_shares
from vestige.readers.options import Options
from vestige.readers.parts import Parts
from vestige.tables.columns import Column, Table
from vestige.tables.names import as_texts, locate, whole_numbers

_FEWEST_ROWS = 20
_SAMPLE_ROWS = 5000
_SURPRISE = 8  # expected errors; a calibrated model then makes none once in 3,000 files


def find_truth(
    candidates: list[Column], free: list[Column], parts: Parts, table: Table, options: Options
) -> Column | None:
    """`candidates` have the surest names for labels, and `free` are the columns that have no role."""
    rejected = [column for column in candidates if _is_prediction(column, free, parts, table)]
    candidates = [column for column in candidates if column not in rejected]
    if rejected and not candidates:
        candidates = [c for c in roles.label_candidates(free) if not _is_prediction(c, free, parts, table)]
    truth = roles.choose_label(candidates, prefer_text=whole_numbers(parts.classes or ()) is None)
    truth = truth or _unnamed_labels(free, parts, table, options)
    if rejected and truth is None:
        parts.warnings.append(
            f"{title(rejected[0], table)} is the best class on every row, so it was taken for the "
            "prediction. Give the true classes with --labels, or with --label-column if it holds them."
        )
    free += rejected
    return truth


def _is_prediction(column: Column, free: list[Column], parts: Parts, table: Table) -> bool:
    """A perfect model's labels look the same, so the name and the model's confidence count too."""
    words = headers.plainly(column.name)
    has_two_meanings = words.startswith(("label", "class", "category")) and words != "labels"
    # In memory, the caller has just said that these are the labels.
    is_sure = table.sha256 is None or table.version is not None
    if headers.role_rank("label", column.name) == 0 or (is_sure and not has_two_meanings):
        return False
    if len(column) < _FEWEST_ROWS or column.stored.size > len(column) or not _is_best_class(column, parts):
        return False
    if any(headers.is_predicted_class(c.name) and not c.is_list and _is_best_class(c, parts) for c in free):
        return False  # the prediction has a column of its own
    shares = as_shares(parts.matrix[:_SAMPLE_ROWS])
    lacks_a_class = column.distinct < shares.shape[1]
    # Vestige's own tables have no mark, and some of them have the truth as label beside such columns.
    may_be_ours = any(c.name.startswith(("logit_", "logprob_")) for c in table.columns)
    is_surprising = (1 - shares.max(axis=1)).sum() > _SURPRISE and not may_be_ours
    if not has_two_meanings:
        return bool(lacks_a_class and is_surprising)
    return lacks_a_class or is_surprising or not words.startswith("label")


def _is_best_class(column: Column, parts: Parts) -> bool:
    """Whether each value stands for one class, which is the best, or tied for best, in all its rows."""
    if len(column) != len(parts.matrix):
        return False
    for rows in (slice(_SAMPLE_ROWS), slice(None)):  # the first rows settle most files
        shares = as_shares(parts.matrix[rows])
        values, own = np.unique(as_texts(column.stored[rows]).ravel(), return_inverse=True)
        always = np.ones((len(values), shares.shape[1]), bool)
        np.logical_and.at(always, own, shares == shares.max(axis=1, keepdims=True))
        if not always.any(axis=1).all() or np.count_nonzero(always.any(axis=0)) < len(values):
            return False
    return True


def _unnamed_labels(free: list[Column], parts: Parts, table: Table, options: Options) -> Column | None:
    """A column that holds classes is the truth only if its name suggests so. It could be the prediction."""
    classes = options.class_names or parts.classes
    count = max(2, parts.matrix.shape[1])
    for column in sorted(free, key=lambda c: headers.role_rank("label", c.name) != headers.WEAKEST_LABEL):
        if column.is_list or column.is_fractional or len(column) != len(parts.matrix):
            continue
        if headers.is_predicted_class(column.name) or headers.is_summary(column.name):
            continue
        if column.numbers is not None:
            fits = column.distinct > 1 and column.numbers.min() >= 0 and column.numbers.max() <= count
        elif classes is not None:
            fits = any(at is not None for at in locate(np.unique(column.texts[:100]).tolist(), classes))
        else:
            fits = not table.headed and 1 < column.distinct <= count + 1
        if fits and table.headed and headers.role_rank("label", column.name) == headers.WEAKEST_LABEL:
            free.remove(column)
            return column
        if fits and not table.headed and "label_column" in options.required:
            raise InputError(
                f"column {column.name} holds classes, but no header says whether they are the true ones. "
                f"Use --label-column {column.name} if they are, or --label-column '' if not."
            )
        if fits:
            parts.warnings.append(
                f"If {title(column, table)} holds the true classes, name it with --label-column."
            )
            break
    return None
