"""Labels that come apart from the outputs, joined by id or by position. Predictions have no say in that."""

from dataclasses import dataclass, replace

import numpy as np

from vestige.errors import InputError
from vestige.evidence.outputs import Outputs, RowEvidence
from vestige.evidence.rows import RowKeys, checked_ids, one_per_row, rows_by_id
from vestige.readers import headers
from vestige.readers.assembly import renamed, with_labels
from vestige.readers.layout import roles
from vestige.readers.options import Options
from vestige.readers.sources import load_source, source_table
from vestige.stats.arrays import Ints
from vestige.tables.columns import Column, Table
from vestige.tables.messages import Places, some
from vestige.tables.names import Array, as_texts, locate, whole_number, whole_numbers


@dataclass(frozen=True)
class Labels:
    """As stored, with the id, split and group columns that came with them."""

    table: Table
    values: Array
    names: Array  # other than `values` where the file has both indices and names
    places: Places
    ids: Column | None
    split: Array | None
    groups: Array | None
    others: list[Column]  # the other named columns, ids first, which the outputs may have too
    joined_by: str | None = None  # the key that has put them in the outputs' order

    def take(self, rows: Ints, joined_by: str) -> "Labels":
        count, numbers = len(self.values), self.places.numbers
        return replace(
            self,
            values=self.values[rows],
            names=self.names[rows],
            split=None if self.split is None else one_per_row(self.split, "split values", count)[rows],
            groups=None if self.groups is None else one_per_row(self.groups, "groups", count)[rows],
            places=Places(self.places.unit, rows + 1 if numbers is None else numbers[rows]),
            joined_by=joined_by,
        )


def read_labels(source: object, options: Options) -> tuple[Labels, Options]:
    """The labels, and the options for the outputs: a column that the labels have need not be there too."""
    lenient = replace(options, columns=(), header=None, required=frozenset())
    table = source_table(load_source(source, lenient), lenient)
    wanted = {f"{role}_column": name for role, name in options.roles.items() if name}
    served = {key for key, name in wanted.items() if roles.named_column(table, name) is not None}
    if len(table.columns) == 1:  # a position such as 1 was meant for the outputs
        lenient, served = Options(), set()
    found = find_labels(table, replace(lenient, required=frozenset({"label_column"})))
    return found, replace(options, required=options.required - served - {"label_column"})


def find_labels(table: Table, options: Options) -> Labels:
    chosen = roles.flagged_roles(table, options)
    free = roles.without(table.columns, chosen.values())
    named = free if table.headed and len(table.columns) > 1 else []
    label = names = chosen.get("label")
    if label is None:
        candidates = roles.label_candidates(named, weakest=True)
        label, names = (roles.choose_label(candidates, prefer_text=text) for text in (False, True))
    keys = roles.find_keys(roles.without(named, [label]), chosen)
    free = roles.without(free, [label, names, *keys.columns])
    if keys.ids is None and "id" not in chosen and len(free) + (label is not None) > 1:
        unique = [column for column in free if not column.is_fractional and column.is_unique]
        if unique and (len(unique) == 1 or unique[0] is free[0]) and not all(map(roles.is_indicator, free)):
            keys.ids = unique[0]
            free.remove(keys.ids)
    label = label or _sole_labels(free, table, options)
    others = sorted(
        roles.without(named, [label, names, keys.split, keys.groups]), key=lambda c: c is not keys.ids
    )
    stored = keys.stored()
    return Labels(
        table,
        label.stored,
        (names or label).stored,
        table.places,
        keys.ids,
        stored.split,
        stored.groups,
        others,
    )


def _sole_labels(free: list[Column], table: Table, options: Options) -> Column:
    if options.roles.get("id") == "":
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
    if not table.headed or _both_have_ids(labels, table):
        return labels
    found = locate([key.name for key in labels.others], [column.name for column in table.columns])
    for key, at in zip(labels.others, found, strict=True):
        if at is None or any(c.is_fractional or not c.is_unique for c in (key, table.columns[at])):
            continue
        own = table.columns[at]
        is_real = len(key) == len(labels.values) and (_is_real_id(key) or _is_real_id(own))
        if is_real and set(own.texts.tolist()) <= set(key.texts.tolist()):
            rows = rows_by_id(key.texts, own.texts, "the outputs")
            return labels.take(rows, "id" if key is labels.ids else some([key.name]))
    return labels


def by_index(labels: Labels, table: Table) -> Labels:
    """Join two pandas objects on their index, unless one of them may have been numbered afresh."""
    own, theirs = table.index, labels.table.index
    if own is None or theirs is None or labels.joined_by or np.array_equal(own, theirs):
        return labels
    keys = set(theirs.tolist())
    if _both_have_ids(labels, table) or len(keys) < len(theirs) or not keys.issuperset(own.tolist()):
        return labels
    own_counts, theirs_counts = (
        np.array_equal(each, np.arange(len(each)).astype(str)) for each in (own, theirs)
    )
    if len(own) == len(theirs) and (own_counts or theirs_counts):
        raise InputError(
            "its index and the labels' are in different orders, and one of them is 0, 1, 2, … as if it had "
            "been reset. To match rows by position, pass id_column=''. To match them by index, pass "
            "labels=labels.loc[outputs.index]."
        )
    return labels if own_counts else labels.take(rows_by_id(theirs, own, "the outputs"), "the index")


def _both_have_ids(labels: Labels, table: Table) -> bool:
    return _is_real_id(labels.ids) and _is_real_id(roles.guess_id(table.columns))


def _is_real_id(column: Column | None) -> bool:
    if column is None or headers.is_index(column.name):
        return False
    return column.numbers is None or not (np.diff(column.numbers.astype(np.float64)) == 1).all()


def in_order_of(labels: Labels, outputs: RowEvidence, header: bool | None) -> tuple[Labels, list[str]]:
    """The labels in the outputs' order, and a warning if that is in doubt."""
    count, ids = len(labels.values), labels.ids
    if labels.joined_by is not None:
        return labels, []
    if ids is not None and outputs.ids is not None:
        keys = checked_ids(ids.stored, count, labels.places)
        # A data frame's index may have nothing to do with the outputs' ids.
        if (
            not headers.is_index(ids.name)
            or count != len(outputs)
            or {*keys.tolist()} == {*outputs.ids.tolist()}
        ):
            return labels.take(rows_by_id(keys, outputs.ids, outputs.source.name), "id"), []
    if count == len(outputs) + 1 and labels.places.unit == "line" and labels.values.ndim == 1:
        first, *rest = as_texts(labels.values).tolist()
        if header or (header is None and whole_number(first) is None and first not in rest):
            return labels.take(np.arange(1, count), "position, under a header"), []
    if ids is not None and outputs.ids is None and not headers.is_index(ids.name):
        return labels, ["The labels have ids and the outputs do not, so they were matched by position."]
    return labels, []


def join(outputs: Outputs, labels: Labels, name: str, options: Options) -> Outputs:
    """The outputs with these labels, and with their split and groups if they have none of their own."""
    labels, warnings = in_order_of(labels, outputs, options.header)
    if options.class_names is None:
        outputs = renamed(outputs, replace(options, class_names=labels.table.class_names))
    values = labels.names if whole_numbers(outputs.classes) is None else labels.values
    origin = f" from {name}, by {labels.joined_by or 'position'}"
    outputs = with_labels(outputs, values, labels.places, origin, options)
    keys = RowKeys(
        split=labels.split if outputs.split is None else outputs.split,
        groups=labels.groups if outputs.groups is None else outputs.groups,
    ).checked(len(outputs), labels.places, warnings)
    return replace(outputs, split=keys.split, groups=keys.groups, warnings=(*outputs.warnings, *warnings))
