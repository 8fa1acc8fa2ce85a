"""From a table's columns to the parts of an outputs file."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vestige.errors import InputError
from vestige.evidence.naming import checked_names
from vestige.evidence.writing import PRECISION_KEY
from vestige.readers import headers
from vestige.readers.layout import roles
from vestige.readers.layout.ranked import with_classes_paired
from vestige.readers.layout.refusals import refuse_pooled
from vestige.readers.layout.roles import without
from vestige.readers.layout.scores import ClassColumns, flagged_scores, guess_scores
from vestige.readers.layout.totals import sum_to_one
from vestige.readers.layout.truth import find_truth
from vestige.readers.options import Options
from vestige.readers.parts import Parts
from vestige.tables.columns import Column, Table
from vestige.tables.messages import NAME_THE_COLUMNS, some
from vestige.tables.names import Array, locate, positions


def arrange(table: Table, options: Options, *, needs_labels: bool, known: Sequence[str] = ()) -> Parts:
    """Give each column its role.

    Args:
        needs_labels: False where labels come from elsewhere, so that doubt about them does not matter.
        known: Class names from those labels, or from the model that this one is compared with.
    """
    record = next((column for column in table.columns if column.name == PRECISION_KEY), None)
    chosen = roles.flagged_roles(table, options)
    free = with_classes_paired(without(table.columns, [record, *chosen.values()]), table)
    scores = flagged_scores(table, free, options)
    free = without(free, scores.columns if scores else [])

    named = free if table.headed else []
    candidates = [chosen["label"]] if "label" in chosen else roles.label_candidates(named)
    labels = [column for column in candidates if column is not None]
    one_hot = roles.one_hot_columns(named) if scores or any(c.is_fractional for c in free) else []
    class_names = options.class_names or table.class_names or ()
    known = [*class_names, *known, *(name for column in labels for name in roles.classes_in(column))]
    known = list(dict.fromkeys(filter(None, known)))
    # A class can be called "name" or "set". Labels that say so keep its column from another role.
    found = zip(named, locate([column.name for column in named], known), strict=True)
    keys = roles.find_keys(without([c for c, at in found if at is None or not c.is_number], labels), chosen)
    free = without(free, [*keys.columns, *labels, *one_hot])
    features = roles.find_features(free) if table.headed else []
    rest = without(free, features)
    if not (scores or any(c.is_measure or c.is_list or headers.split_affix(c.name) for c in rest)):
        features, rest = [], free  # they are the only numbers, so they may be classes with such names
    scores = scores or guess_scores(table, rest, known, options)
    free = without(rest, [*scores.columns, *scores.copies])

    parts = _with_class_names(_parts(scores, table), table, options)
    # An id has no repeats in more rows than class names or indices could fill.
    if "id" not in chosen and len(parts.matrix) > parts.matrix.shape[1] + 1:
        keys.take_first_as_ids(table, free, len(parts.matrix))
    if not needs_labels or "label" in chosen:
        label = chosen.get("label") if needs_labels else None
    elif one_hot and not labels:
        label = roles.merge_one_hot(one_hot, table)
    else:
        label = find_truth(labels, free, parts, table, options)
    refuse_pooled(free, keys, label, len(parts.matrix))
    parts.keys, parts.labels = keys.stored(), None if label is None else label.stored
    parts.label_origin = "" if label is None else f" from {roles.title(label, table)}"
    parts.saved_precision = None if record is None else "".join(map(str, record.stored[:1].tolist()))
    parts.notes += keys.notes(table, free)
    if features:
        _add_features(features, parts)
    return parts


def _parts(scores: ClassColumns, table: Table) -> Parts:
    columns, first = scores.columns, scores.columns[0]
    arrays = [_numbers(column, table, alone=len(columns) == 1, rows=first) for column in columns]
    matrix = arrays[0] if first.is_list else np.stack(arrays).T
    classes = first.keys or (None if scores.classes is None else checked_names(scores.classes))
    parts = Parts(matrix, scores.declared, classes, first.ordered, first.listed, dtype=first.dtype)
    parts.places, parts.warnings = table.places, [*table.warnings]
    if table.headed and len(table.columns) > 1:
        parts.headers = tuple(column.name for column in columns) if len(columns) > 1 else ()
        names = [column.name for column in columns]
        # Where nothing marks the classes, the user must be able to see one that does not belong.
        is_bare = scores.classes == names and len(names) <= 12 and not sum_to_one(columns)
        parts.notes.append(f"values from {some(names, 12) if is_bare else _span(columns)}")
    if scores.copies:
        parts.notes.append(f"class names from their copies, {some([c.name for c in scores.copies], 3)}")
    return parts


def _span(columns: list[Column]) -> str:
    return some([columns[0].name]) + (f" to {some([columns[-1].name])}" if len(columns) > 1 else "")


def _numbers(column: Column, table: Table, *, alone: bool, rows: Column) -> Array:
    if column.fault is not None:
        raise InputError(column.fault)
    if column.is_list and not alone:
        raise InputError(f"{column.name!r} holds lists, so it must be the only one in --columns.")
    if column.numbers is not None and column.numbers.ndim > 2:
        raise InputError(f"the outputs have shape {column.numbers.shape}; (rows, classes) is needed.")
    is_empty = not alone and column.numbers is not None and np.isnan(column.numbers).all()
    return table.numbers_in(column, rows, f" So is the whole column. {NAME_THE_COLUMNS}" if is_empty else "")


def _with_class_names(parts: Parts, table: Table, options: Options) -> Parts:
    """Use the class names that the source lists beside its columns."""
    names, width = table.class_names, parts.matrix.shape[1]
    if names is None:
        return parts
    if options.class_names is not None:
        return replace(parts, classes=parts.classes or (names if len(names) == width else None))
    if parts.classes is None and not (width == 1 and len(names) == 2):
        return replace(parts, classes=names, class_names=names if len(names) > 1 else None)
    if parts.classes == positions(width) and len(names) == width:
        return replace(parts, classes=names, ordered=True)
    return replace(parts, class_names=names)


def _add_features(columns: list[Column], parts: Parts) -> None:
    """Files often carry a model's inputs along, under names like feature_0 and with text among them."""
    arrays = [column.numbers for column in columns if column.numbers is not None and column.numbers.ndim < 3]
    is_matrix = len(arrays) == len(columns) and len({array.shape for array in arrays}) == 1
    if is_matrix and columns[0].name.casefold().startswith("features"):
        parts.features = arrays[0] if len(arrays) == 1 else np.column_stack(arrays)
        parts.notes.append(f"{parts.features.shape[1]:,} features from {_span(columns)}")
    else:
        parts.warnings.append(
            f"{_span(columns)} may be the model's inputs, and was ignored. Its last layer's input must be "
            "numbers, named features or features_0, features_1 and so on."
        )
