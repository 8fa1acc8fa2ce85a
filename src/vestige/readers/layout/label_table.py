"""Labels that come apart from the outputs, joined by id or by position."""

from dataclasses import dataclass, replace

import numpy as np

from vestige.errors import InputError
from vestige.evidence.outputs import Outputs, RowEvidence
from vestige.evidence.rows import checked_ids, one_per_row, rows_by_id
from vestige.readers import headers
from vestige.readers.layout import roles
from vestige.readers.layout.totals import as_shares
from vestige.readers.options import Options
from vestige.stats.arrays import Texts
from vestige.tables.columns import Column, Table
from vestige.tables.messages import Places, some
from vestige.tables.names import Array, as_texts, locate, whole_number


@dataclass(frozen=True)
class Labels:
    """As stored, with the id, split and group columns that came with them."""

    values: Array
    names: Array | None  # where the file has both indices, which are `values`, and names
    places: Places
    ids: Column | None
    split: Array | None
    groups: Array | None
    class_names: tuple[str, ...] | None
    keys: list[Column]  # the other named columns, ids first, which the outputs may have too
    index: Texts | None = None  # of a pandas object
    joined_by: str | None = None  # the key that has put them in the outputs' order


def find_labels(table: Table, options: Options) -> Labels:
    chosen = roles.flagged_roles(table, options)
    free = [column for column in table.columns if column not in chosen.values()]
    named = free if table.headed and len(table.columns) > 1 else []
    label = names = chosen.get("label")
    if label is None:
        candidates = roles.label_candidates(named, weakest=True)
        label, names = (roles.choose_label(candidates, prefer_text=text) for text in (False, True))
    ids = (
        chosen["id"]
        if "id" in chosen
        else roles.guess_id([column for column in named if column is not label])
    )
    split = chosen["split"] if "split" in chosen else roles.guess_split(named)
    groups = chosen["group"] if "group" in chosen else roles.guess_groups(named)
    free = [column for column in free if column not in (label, names, ids, split, groups)]
    if ids is None and "id" not in chosen and len(free) + (label is not None) > 1:
        unique = [column for column in free if not column.is_fractional and column.is_unique]
        if unique and (len(unique) == 1 or unique[0] is free[0]) and not all(map(roles.is_indicator, free)):
            ids = unique[0]
            free.remove(ids)
    if label is None:
        label = _sole_labels(free, table, options)
    if label.fault is not None:
        raise InputError(label.fault)
    return Labels(
        label.stored,
        None if names is None or names is label else names.stored,
        table.places,
        ids,
        None if split is None else split.stored,
        None if groups is None else groups.stored,
        table.metadata.get("class_names"),
        sorted(
            (c for c in named if c not in (label, names, split, groups)), key=lambda column: column is not ids
        ),
        table.metadata.get("index"),
    )


def _sole_labels(free: list[Column], table: Table, options: Options) -> Column:
    if options.id_column == "":
        free = [column for column in free if headers.role_rank("id", column.name) is None] or free
    if len(free) == 1:
        return free[0]
    if len(free) > 1 and all(map(roles.is_indicator, free)) and len({len(column) for column in free}) == 1:
        return roles.merge_one_hot(free, table)
    names = some([column.name for column in table.columns], 8)
    raise InputError(
        f"it is unclear which of its columns ({names}) holds the labels. Say with --label-column."
    )


def by_shared_column(labels: Labels, table: Table) -> Labels:
    """Join on a column without repeats that both files have, such as patient, unless both have real ids.

    A row counter is no real id: it may have been reset after a shuffle.
    """
    if not table.headed or (_is_real_id(labels.ids) and _is_real_id(roles.guess_id(table.columns))):
        return labels
    found = locate([key.name for key in labels.keys], [column.name for column in table.columns])
    for key, at in zip(labels.keys, found, strict=True):
        if at is None or len(key) != len(labels.values):
            continue
        own = table.columns[at]
        if any(column.is_fractional or not column.is_unique for column in (key, own)):
            continue
        if (_is_real_id(key) or _is_real_id(own)) and set(own.texts.tolist()) <= set(key.texts.tolist()):
            rows = rows_by_id(key.texts, own.texts, "the outputs")
            return replace(_taken(labels, rows), joined_by="id" if key is labels.ids else some([key.name]))
    return labels


def by_index(labels: Labels, table: Table, matrix: Array) -> Labels:
    """Join two pandas objects on their index, unless the predictions show that one of them was renumbered."""
    own, theirs = table.metadata.get("index"), labels.index
    if own is None or theirs is None or labels.joined_by or np.array_equal(own, theirs):
        return labels
    if _is_real_id(labels.ids) and _is_real_id(roles.guess_id(table.columns)):
        return labels
    if len(np.unique(theirs)) < len(theirs) or not np.isin(own, theirs).all():
        return labels
    joined = replace(_taken(labels, rows_by_id(theirs, own, "the outputs")), joined_by="the index")
    own_counts, theirs_counts = (
        np.array_equal(each, np.arange(len(each)).astype(str)) for each in (own, theirs)
    )
    if len(own) != len(theirs) or not (own_counts or theirs_counts):
        return labels if own_counts else joined
    best = as_shares(matrix).argmax(axis=1)
    gain = _agreement(joined.values, best) - _agreement(labels.values, best)
    keeps_places = gain < 0 if abs(gain) > 0.1 else own_counts
    return replace(labels, joined_by="position") if keeps_places else joined


def _agreement(labels: Array, best: Array) -> float:
    """The accuracy, if each predicted class stands for its most usual label."""
    codes = labels.argmax(axis=1) if labels.ndim > 1 else np.unique(as_texts(labels), return_inverse=True)[1]
    return sum(int(np.bincount(codes[best == each]).max()) for each in np.unique(best)) / len(best)


def label_names(labels: Labels) -> list[str]:
    values = labels.values if labels.names is None else labels.names
    return np.unique(values[:10_000]).tolist() if values.dtype.kind in "UT" and values.ndim == 1 else []


def _is_real_id(column: Column | None) -> bool:
    if column is None or headers.is_index(column.name):
        return False
    return column.numbers is None or not (np.diff(column.numbers.astype(np.float64)) == 1).all()


def in_order_of(labels: Labels, outputs: RowEvidence, options: Options) -> tuple[Labels, str, str | None]:
    """The labels in the outputs' order, how they were joined, and a warning if that is in doubt."""
    if labels.joined_by is not None:
        return labels, f"by {labels.joined_by}", None
    count = len(labels.values)
    if labels.ids is not None and outputs.ids is not None:
        ids = checked_ids(labels.ids.stored, count, labels.places)
        # A data frame's index may have nothing to do with the outputs' ids.
        if not headers.is_index(labels.ids.name) or count != len(outputs) or np.isin(outputs.ids, ids).all():
            return _taken(labels, rows_by_id(ids, outputs.ids, outputs.source.name)), "by id", None
    has_one_more = count == len(outputs) + 1
    if has_one_more and isinstance(outputs, Outputs) and _starts_with_header(labels, outputs, options):
        return _taken(labels, np.arange(1, count)), "by position, under a header", None
    warning = None
    if labels.ids is not None and outputs.ids is None and not headers.is_index(labels.ids.name):
        warning = "The labels have ids and the outputs do not, so they were matched by position."
    return labels, "by position", warning


def _starts_with_header(labels: Labels, outputs: Outputs, options: Options) -> bool:
    if labels.places.unit != "line" or labels.values.ndim > 1:
        return False
    if options.header is not None:
        return options.header
    texts = as_texts(labels.values)
    if texts[0] != "0":
        return whole_number(texts[0]) is None and texts[0] not in texts[1:]
    # pandas heads an unnamed column with 0, which is a label too. The predictions show which it is.
    forms = [outputs.predictions.astype(np.str_), np.array(outputs.classes)[outputs.predictions]]
    below, from_top = (max(np.mean(rows == form) for form in forms) for rows in (texts[1:], texts[:-1]))
    return bool(len(outputs) >= 20 and below >= 0.5 and below - from_top >= 0.25)


def _taken(labels: Labels, rows: Array) -> Labels:
    numbers = rows + 1 if labels.places.numbers is None else labels.places.numbers[rows]
    split, groups = (
        None if column is None else one_per_row(column, what, len(labels.values))[rows]
        for what, column in (("split values", labels.split), ("groups", labels.groups))
    )
    return replace(
        labels,
        values=labels.values[rows],
        names=None if labels.names is None else labels.names[rows],
        split=split,
        groups=groups,
        places=Places(labels.places.unit, numbers),
    )
