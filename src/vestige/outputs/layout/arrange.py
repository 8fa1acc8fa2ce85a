"""From a table's columns to the parts of an outputs file."""

from dataclasses import replace

import numpy as np

from vestige.errors import InputError
from vestige.outputs import headers
from vestige.outputs.classes import checked_names
from vestige.outputs.features import FeatureColumns, find_features
from vestige.outputs.layout import roles
from vestige.outputs.layout.bare import guesses
from vestige.outputs.layout.keys import find_keys, group_hints, title
from vestige.outputs.layout.scores import ClassColumns, flagged_scores, guess_scores
from vestige.outputs.layout.totals import sum_to_one
from vestige.outputs.options import Options
from vestige.outputs.parts import NAME_THE_COLUMNS, Parts
from vestige.outputs.writing import PRECISION_KEY
from vestige.tables.columns import Column, Table
from vestige.tables.limits import check_cells
from vestige.tables.lists import paired_column
from vestige.tables.messages import some
from vestige.tables.names import locate, positions, whole_numbers

_MOST_LISTED = 12
_TOP_CLASSES = ("indices", "idx", "index", "classes", "labels", "class ids", "class names", "ids", "names")


def arrange(table: Table, options: Options, *, needs_labels: bool) -> Parts:
    """`needs_labels` is False where labels come from elsewhere, so that doubt about them does not matter."""
    record = next((column for column in table.columns if column.name == PRECISION_KEY), None)
    chosen = roles.flagged_roles(table, options)
    free = _pair_top_k([c for c in table.columns if c is not record and c not in chosen.values()], table)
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
    scores = scores or guess_scores(table, free, hints, options)
    free = _without(free, scores.columns)

    parts = _with_matrix(scores, table, options)
    if scores.bare:
        parts.guesses = guesses(scores.columns, free if table.headed else [], bool(class_names))
    if table.headed and len(table.columns) > 1:
        parts.notes.append(_origin(scores.columns, parts))
    if (
        "id" not in chosen
        and keys.ids is None
        and table.columns[0] in free
        and _is_id(table.columns[0], parts)
    ):
        keys.ids = free.pop(0)
    label = None
    if needs_labels:
        label = roles.choose_label(labels, prefer_text=whole_numbers(parts.classes or ()) is None)
        if label is None and "label" not in chosen:
            label = roles.merge_one_hot(one_hot, table) if one_hot else None
            if label is None:
                _mind_unnamed_labels(free, parts, table, options)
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


def _pair_top_k(columns: list[Column], table: Table) -> list[Column]:
    """Join a list of best scores with the list that says whose they are, as `topk` returns them."""
    lists = [c for c in columns if c.is_list and c.fault is None and c.keys is None and c.stored.ndim == 2]
    for names in lists:
        if (
            names.is_fractional
            or names.stored.shape[1] == 1
            or not headers.plainly(names.name).endswith(_TOP_CLASSES)
        ):
            continue
        if _is_one_hot(names):
            continue
        for scores in lists:
            if scores.is_fractional and scores.stored.shape == names.stored.shape:
                paired = paired_column(scores.name, names.stored, scores.stored, table.places)
                return [paired if column is scores else column for column in columns if column is not names]
    return columns


def _is_one_hot(column: Column) -> bool:
    """The best two of two classes, such as [1, 0], look one-hot too. Only the name tells."""
    if column.numbers is None or not np.isin(column.numbers, (0, 1)).all():
        return False
    return column.numbers.shape[1] > 2 or headers.role_rank("label", column.name) is not None


def _with_matrix(scores: ClassColumns, table: Table, options: Options) -> Parts:
    first = scores.columns[0]
    for column in scores.columns:
        _check_numbers(column, table, alone=len(scores.columns) == 1, rows=first)
    if len(scores.columns) == 1:
        matrix = np.asarray(first.numbers)
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    else:
        check_cells((len(first), len(scores.columns)))
        matrix = np.stack([np.asarray(column.numbers) for column in scores.columns]).T
    classes = first.keys or (None if scores.classes is None else checked_names(scores.classes))
    parts = Parts(
        matrix, scores.declared, classes, first.ordered, first.listed, dtype=first.dtype, places=table.places
    )
    parts.warnings += table.warnings
    listed = table.metadata.get("class_names")
    if listed is not None and options.class_names is None:
        parts = _with_listed_names(parts, listed)
    elif classes is None and listed is not None and len(listed) == matrix.shape[1]:
        parts.classes = listed
    return parts


def _origin(columns: list[Column], parts: Parts) -> str:
    """Where nothing marks the classes, the user must be able to see one that does not belong."""
    names = [column.name for column in columns]
    if len(parts.guesses.unconfirmed) == len(names) <= _MOST_LISTED:
        return f"values from {some(names, _MOST_LISTED)}"
    return f"values from {some(names[:1])}" + (f" to {some(names[-1:])}" if len(names) > 1 else "")


def _with_listed_names(parts: Parts, names: tuple[str, ...]) -> Parts:
    """Use the class names that the source lists beside its columns."""
    if parts.classes is None and not (parts.matrix.shape[1] == 1 and len(names) == 2):
        return replace(parts, classes=names, class_names=names if len(names) > 1 else None)
    if parts.classes == positions(len(parts.classes or ())) and len(names) == parts.matrix.shape[1]:
        return replace(parts, classes=names, ordered=True)
    return replace(parts, class_names=names)


def _check_numbers(column: Column, table: Table, *, alone: bool, rows: Column) -> None:
    if column.fault is not None:
        raise InputError(column.fault)
    if column.is_list and not alone:
        raise InputError(f"{column.name!r} holds lists, so it must be the only one in --columns.")
    if len(column) != len(rows):
        raise InputError(f"{column.name!r} has {len(column):,} values, but {rows.name!r} has {len(rows):,}.")
    if column.numbers is not None and column.numbers.ndim > 2:
        raise InputError(f"the outputs have shape {column.numbers.shape}; (rows, classes) is needed.")
    if column.numbers is None or (column.spelling is not None and np.isnan(column.numbers).any()):
        row = 0 if column.numbers is None else int(np.isnan(column.numbers).argmax())
        cell = str(column.stored[row] if column.is_list else column.texts[row]) if len(column) else ""
        is_missing = cell.casefold() in ("", "nan")
        fault = "the value is missing or NaN" if is_missing else f"{some([cell])} is not a number"
        is_empty = not alone and column.numbers is not None and np.isnan(column.numbers).all()
        remedy = f" So is the whole column. {NAME_THE_COLUMNS}" if is_missing and is_empty else ""
        raise InputError(f"{table.places(row)}, column {some([column.name])}: {fault}.{remedy}")


def _is_id(column: Column, parts: Parts) -> bool:
    """Whether it has no repeats, in more rows than class names or indices could fill."""
    rows, classes = parts.matrix.shape
    return not column.is_fractional and column.is_unique and len(column) == rows > classes + 1


def _mind_unnamed_labels(free: list[Column], parts: Parts, table: Table, options: Options) -> None:
    """Say so where an ignored column could be the labels. It could as well be the predictions."""
    classes = options.class_names or parts.classes
    count = max(2, parts.matrix.shape[1])
    for column in free:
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
        if fits and not table.headed and "label_column" in options.required:
            raise InputError(
                f"column {column.name} holds classes, but no header says whether they are the true ones. "
                f"Use --label-column {column.name} if they are, or --label-column '' if not."
            )
        if fits:
            parts.warnings.append(
                f"If {title(column, table)} holds the true classes, name it with --label-column."
            )
            return
