"""A source as a table, read with what is known of outputs files."""

import itertools
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from vestige.errors import InputError
from vestige.evidence.naming import listed_names
from vestige.evidence.precision import HALVES, storage
from vestige.evidence.saved import checked_format, unpacked
from vestige.evidence.writing import FORMAT_KEY, PRECISION_KEY
from vestige.readers import headers
from vestige.readers.options import Options
from vestige.readers.token_losses import with_token_scores
from vestige.tables.cells import is_collection, is_matrix
from vestige.tables.columns import Column, Table
from vestige.tables.hints import Hints
from vestige.tables.limits import check_table
from vestige.tables.lists import list_column, parse_list
from vestige.tables.messages import Places, some
from vestige.tables.names import Array, as_text
from vestige.tables.opening import Loaded, load

_UNBRACKETED = re.compile(r"[-+0-9.eE]+([ ,;|]+[-+0-9.eE]+)+")
_BFLOAT16_WHOLE = 128  # from here up, bfloat16 has no fractions


def load_source(source: object, options: Options) -> Loaded:
    return load(source, _hints(options)) if isinstance(source, str | os.PathLike) else Loaded(source)


def source_table(loaded: Loaded, options: Options) -> Table:
    version = None
    if isinstance(entries := loaded.content, Mapping) and FORMAT_KEY in entries:
        version = checked_format(entries[FORMAT_KEY])
        entries = {
            key: unpacked(each) if isinstance(each, np.ndarray) else each for key, each in entries.items()
        }
        if PRECISION_KEY in entries:
            entries[PRECISION_KEY] = np.ravel(entries[PRECISION_KEY])  # as a column
        loaded = replace(loaded, content=entries)
    table = loaded.table(_hints(options))
    mark = next((column for column in table.columns if column.name == FORMAT_KEY), None)
    table.version = version if mark is None else checked_format(mark.stored)
    table.columns = [_as_list(column, table.places) for column in table.columns if column is not mark]
    if not table.columns:
        raise InputError("is empty.")
    if not table.headed and len(table.columns) == 1:
        table.columns = _unstacked(table.columns[0], options)
    return with_token_scores(table)


def _hints(options: Options) -> Hints:
    return Hints(
        options.header,
        options.sheet,
        options.required,
        headers.is_heading,
        headers.is_known,
        is_vector=lambda name: headers.values_rank(name) is not None,
        is_needed=lambda name: headers.is_needed(name) or name in (*options.columns, *options.roles.values()),
        take_class_names=_take_class_names,
    )


def _as_list(column: Column, places: Places) -> Column:
    """Cells like "0.1 0.9", under a name like probs, are lists that lack their brackets."""
    is_number = column.numbers is not None and not np.isnan(column.numbers[:1]).any()
    if is_number or column.is_list or headers.values_rank(column.name) is None:
        return column
    head = list(filter(None, column.texts[:20]))
    if not head or not all(map(_UNBRACKETED.fullmatch, head)):
        return column
    return list_column(column.name, [parse_list(f"[{c.replace('|', ' ')}]") for c in column.texts], places)


def _unstacked(column: Column, options: Options) -> list[Column]:
    """A matrix stays whole, unless a flag picks from its columns or ids or labels were stacked beside it."""
    matrix = column.numbers
    if matrix is None or matrix.ndim != 2 or not matrix.size or column.keys is not None:
        return [column]
    if any(map(str.isdigit, (*options.columns, *options.roles.values()))) or _has_whole_edge(matrix):
        check_table(*matrix.shape)
        return [Column(str(index + 1), each, dtype=column.dtype) for index, each in enumerate(matrix.T)]
    return [column]


def _has_whole_edge(matrix: Array) -> bool:
    if matrix.dtype == np.float16 or not Column("", matrix[:200]).is_fractional:
        return False
    edges = [Column("", matrix[:, index]) for index in (0, -1)]
    whole = [e for e in edges if not e.is_measure and not np.isnan(e.stored).any() and e.distinct > 1]
    return any(edge.stored.min() < _BFLOAT16_WHOLE or storage(matrix)[0] not in HALVES for edge in whole)


def _take_class_names(entries: dict[str, object]) -> tuple[str, ...] | None:
    _refuse_mapping(entries)
    keys = [key for key, value in entries.items() if headers.is_class_list(key) and is_collection(value)]
    lists = [listed_names(entries.pop(key)) for key in keys if _lists_classes(key, entries)]
    return lists[0] if lists and lists[0] else None


def _lists_classes(key: str, entries: dict[str, object]) -> bool:
    """Under most names for a list of classes, a file may instead hold one class a row."""
    value = entries[key]
    if not isinstance(value, Collection) or getattr(value, "ndim", 1) > 1:
        return False
    names = list(value.values() if isinstance(value, Mapping) else value)
    if any(isinstance(name, list | Mapping) for name in names):
        return False
    others = [other for other in entries.values() if other is not value and is_collection(other)]
    has_one_a_row = any(isinstance(other, Collection) and len(other) == len(names) for other in others)
    is_unique = len(set(map(as_text, names))) == len(names)
    return headers.plainly(key) == "class names" or is_unique or not has_one_a_row


def _refuse_mapping(entries: dict[str, object]) -> None:
    """Refuse what would pass for one model's table, but is not."""
    has_layer = any(
        key.endswith("state_dict") or (key.endswith("weight") and getattr(value, "ndim", 0) > 1)
        for key, value in entries.items()
    )
    if has_layer and all(headers.values_rank(key) is None for key in entries):
        raise InputError("holds a model's weights, not its outputs. Make those with `vestige predict`.")
    if len(sets := [key for key, value in entries.items() if _holds_outputs(value)]) > 1:
        raise InputError(f"holds several sets of outputs, under {some(sets)}. Keep one of them in each file.")
    # Entries are joined by position, which pandas objects in two orders do not survive.
    indexes = [
        (key, each.index) for key, each in entries.items() if hasattr(each, "iloc") and hasattr(each, "index")
    ]
    for (key, index), (other_key, other) in itertools.pairwise(indexes):
        if not index.equals(other) and set(index) == set(other):
            raise InputError(
                f"{key!r} and {other_key!r} have their index in different orders. Put them in one order, "
                "or give them as arrays if their rows already match."
            )


def _holds_outputs(value: object) -> bool:
    return isinstance(value, Mapping) and any(
        is_matrix(each) and len(each) > 1 and headers.kind_of(headers.values_rank(as_text(key)))
        for key, each in value.items()
    )
