"""From a table's columns to the parts of an outputs file."""

from collections.abc import Sequence

import numpy as np

from vestige.errors import InputError
from vestige.evidence.writing import PRECISION_KEY
from vestige.readers import headers
from vestige.readers.features import FeatureColumns, find_features
from vestige.readers.layout import roles
from vestige.readers.layout.bare import guesses
from vestige.readers.layout.keys import find_keys, group_hints, title
from vestige.readers.layout.matrix import with_matrix
from vestige.readers.layout.pooled import refuse_pooled
from vestige.readers.layout.ranked import with_classes_paired
from vestige.readers.layout.scores import ClassColumns, flagged_scores, guess_scores
from vestige.readers.layout.totals import sum_to_one
from vestige.readers.layout.truth import find_truth
from vestige.readers.options import Options
from vestige.readers.parts import Parts
from vestige.tables.columns import Column, Table
from vestige.tables.messages import some
from vestige.tables.names import locate

_MOST_LISTED = 12


def arrange(table: Table, options: Options, *, needs_labels: bool, known: Sequence[str] = ()) -> Parts:
    """Give each column its role.

    Args:
        needs_labels: False where labels come from elsewhere, so that doubt about them does not matter.
        known: Class names from those labels, or from the model that this one is compared with.
    """
    record = next((column for column in table.columns if column.name == PRECISION_KEY), None)
    chosen = roles.flagged_roles(table, options)
    free = [column for column in table.columns if column is not record and column not in chosen.values()]
    free = with_classes_paired(free, table)
    scores = flagged_scores(table, free, options)
    free = _without(free, scores.columns if scores else [])

    class_names = options.class_names or table.metadata.get("class_names")
    named = free if table.headed else []
    candidates = [chosen["label"]] if "label" in chosen else roles.label_candidates(named)
    labels = [column for column in candidates if column is not None]
    hints = [*(class_names or ()), *_label_texts(labels)]
    # A class can be called "name" or "set". Labels that say so keep its column from another role.
    is_class = locate([column.name for column in named], list(dict.fromkeys(hints)))
    named = _without(
        [c for c, at in zip(named, is_class, strict=True) if at is None or not c.is_number], labels
    )
    keys = find_keys(named, chosen)
    one_hot = roles.one_hot_columns(named)
    if one_hot and not any(column.is_fractional for column in free) and scores is None:
        one_hot = []
    free = _without(free, [*keys.columns, *labels, *one_hot])
    features = _features(free, hints, scores) if table.headed else None
    free = _without(free, features.columns if features else [])
    scores = scores or guess_scores(table, free, hints, options, known)
    free = _without(free, [*scores.columns, *scores.copies])

    parts = with_matrix(scores, table, options)
    if scores.bare:
        parts.guesses = guesses(scores.columns, free if table.headed else [], bool(class_names))
    if table.headed and len(table.columns) > 1:
        parts.notes.append(_origin(scores.columns, parts))
    if scores.copies:
        parts.notes.append(f"class names from their copies, {some([c.name for c in scores.copies], 3)}")
    if (
        "id" not in chosen
        and keys.ids is None
        and table.columns[0] in free
        and _is_id(table.columns[0], parts)
    ):
        keys.ids = free.pop(0)
    if not needs_labels or "label" in chosen:
        label = chosen.get("label") if needs_labels else None
    elif one_hot and not labels:
        label = roles.merge_one_hot(one_hot, table)
    else:
        label = find_truth(labels, free, parts, table, options)
    refuse_pooled(free, keys, label, len(parts.matrix))
    parts.keys, parts.labels = keys.stored(), None if label is None else label.stored
    parts.label_origin = "" if label is None else f" from {title(label, table)}"
    parts.saved_precision = None if record is None else "".join(map(str, record.stored[:1].tolist()))
    parts.notes += keys.notes(table, free)
    parts.warnings += group_hints(keys, free, options.group_column)
    if features:
        features.add_to(parts)
    return parts


def _without(columns: list[Column], taken: list[Column] | list[Column | None]) -> list[Column]:
    gone = set(taken)
    return [column for column in columns if column not in gone]


def _features(
    free: list[Column], class_hints: list[str], scores: ClassColumns | None
) -> FeatureColumns | None:
    if (features := find_features(free)) is None:
        return None
    names = [column.name for column in features.columns]
    if scores is not None or any(
        c.is_measure or c.is_list or headers.split_affix(c.name) for c in _without(free, features.columns)
    ):
        return features
    if sum_to_one(features.columns) or set(names) & set(class_hints):
        return None  # the classes happen to have such names
    raise InputError(
        f"has features ({some(names, 2)}), but no logits or probabilities beside them. "
        "If those columns are the outputs, name them with --columns."
    )


def _label_texts(labels: list[Column]) -> list[str]:
    texts = [column.texts for column in labels if column.numbers is None and not column.is_list]
    return [name for column in texts for name in np.unique(column[:10_000]).tolist()]


def _origin(columns: list[Column], parts: Parts) -> str:
    """Where nothing marks the classes, the user must be able to see one that does not belong."""
    names = [column.name for column in columns]
    if len(parts.guesses.unconfirmed) == len(names) <= _MOST_LISTED:
        return f"values from {some(names, _MOST_LISTED)}"
    return f"values from {some(names[:1])}" + (f" to {some(names[-1:])}" if len(names) > 1 else "")


def _is_id(column: Column, parts: Parts) -> bool:
    """Whether it has no repeats, in more rows than class names or indices could fill."""
    rows, classes = parts.matrix.shape
    return not column.is_fractional and column.is_unique and len(column) == rows > classes + 1
