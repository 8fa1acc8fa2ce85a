"""A source as a table, read with what is known of outputs files."""

import itertools
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from vestige.errors import InputError
from vestige.evidence.language_logs import is_log, read_log
from vestige.evidence.precision import HALVES, storage
from vestige.evidence.writing import FORMAT_KEY, LOSSES_FORMAT, OUTPUTS_FORMAT, PRECISION_KEY, unpacked
from vestige.readers import headers
from vestige.readers.classes import listed_names
from vestige.readers.options import Options
from vestige.readers.token_losses import with_token_scores
from vestige.tables.batches import joined_batches
from vestige.tables.cells import is_array, is_collection, is_matrix
from vestige.tables.columns import Column, Table
from vestige.tables.hints import Hints
from vestige.tables.lists import list_column, parse_list
from vestige.tables.messages import Places, some
from vestige.tables.names import Array, as_text
from vestige.tables.objects import object_table
from vestige.tables.opening import read_table

_UNBRACKETED = re.compile(r"[-+0-9.eE]+([ ,;|]+[-+0-9.eE]+)+")
_BFLOAT16_WHOLE = 128  # from here up, bfloat16 has no fractions


def source_table(source: Any, options: Options) -> Table:
    hints = Hints(
        options.header,
        options.sheet,
        options.required,
        headers.is_heading,
        headers.is_known,
        is_vector=lambda name: headers.values_rank(name) is not None,
        is_needed=lambda name: headers.is_needed(name) or name in _flags(options),
        take_metadata=_take_metadata,
    )
    table = (
        read_table(source, hints) if isinstance(source, str | os.PathLike) else object_table(source, hints)
    )
    if (number := table.named(FORMAT_KEY)) is not None:
        table.columns.remove(number)
        table.metadata["format"] = _checked_format(number.stored)
    table.columns = [_as_list(column, table.places) for column in table.columns]
    if not table.headed and len(table.columns) == 1:
        table.columns = _unstacked(table.columns[0], options)
    return with_token_scores(table)


def _flags(options: Options) -> list[str | None]:
    roles = [options.id_column, options.label_column, options.split_column, options.group_column]
    return [*options.columns, *roles]


def without_label_batches(labels: Any) -> Any:
    """Labels as a loop collects them, a batch at a time, in one array. One-hot rows stay as they are."""
    labels = list(labels) if isinstance(labels, Iterator) else labels
    if not isinstance(labels, list | tuple) or not labels:
        return labels
    if not all((is_array(b) and b.ndim == 1) or (isinstance(b, list) and _is_flat(b)) for b in labels):
        return labels
    joined, widths = joined_batches(labels), {len(batch) for batch in labels}
    # Short lists are rows, such as [id, label]. A batch of arrays can only be mistaken for one-hot rows.
    is_one_hot = joined.dtype.kind in "biuf" and np.isin(joined, (0, 1)).all() and joined.sum() == len(labels)
    are_rows = len(widths) == 1 and (is_one_hot or (isinstance(labels[0], list) and max(widths) <= 3))
    return labels if are_rows else joined


def _is_flat(values: list[Any]) -> bool:
    return len({type(value) for value in values}) == 1 and isinstance(values[0], int | str)


def _as_list(column: Column, places: Places) -> Column:
    """Cells like "0.1 0.9", under a name like probs, are lists that lack their brackets."""
    if headers.values_rank(column.name) is None or column.spelling is None or column.is_list:
        return column
    if column.numbers is not None and not np.isnan(column.numbers[:1]).any():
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
    if any(flag and flag.isdigit() for flag in _flags(options)) or _has_whole_edge(matrix):
        return [Column(str(index + 1), each, dtype=column.dtype) for index, each in enumerate(matrix.T)]
    return [column]


def _has_whole_edge(matrix: Array) -> bool:
    if matrix.dtype.kind != "f" or matrix.dtype == np.float16 or not Column("", matrix[:200]).is_fractional:
        return False
    edges = [Column("", matrix[:, index]) for index in (0, -1)]
    whole = [e for e in edges if not e.is_measure and not np.isnan(e.stored).any() and e.distinct > 1]
    return any(edge.stored.min() < _BFLOAT16_WHOLE or storage(matrix)[0] not in HALVES for edge in whole)


def _checked_format(stored: Any) -> int:
    number = as_text(next(iter(stored), "") if is_collection(stored) else stored)
    if number not in (str(OUTPUTS_FORMAT), str(LOSSES_FORMAT)):
        raise InputError(
            f"has format {some([number])}, but this Vestige reads up to format {LOSSES_FORMAT}. "
            "Upgrade Vestige."
        )
    return int(number)


def _take_metadata(entries: dict[str, Any]) -> dict[str, Any]:
    if is_log(entries):
        columns, logged = read_log(entries)
        entries.clear()
        entries.update(columns)
        return {"format": LOSSES_FORMAT, "logged": logged}
    metadata = {"format": _checked_format(entries.pop(FORMAT_KEY))} if FORMAT_KEY in entries else {}
    if metadata:
        entries |= {key: unpacked(value) for key, value in entries.items() if isinstance(value, np.ndarray)}
    if any(map(_is_layer, entries.items())) and all(headers.values_rank(key) is None for key in entries):
        raise InputError("holds a model's weights, not its outputs. Make those with `vestige predict`.")
    if len(sets := [key for key, value in entries.items() if _holds_outputs(value)]) > 1:
        raise InputError(f"holds several sets of outputs, under {some(sets)}. Keep one of them in each file.")
    _check_indexes(entries)
    if PRECISION_KEY in entries and not is_collection(entries[PRECISION_KEY]):
        entries[PRECISION_KEY] = np.array([as_text(entries[PRECISION_KEY])])
    keys = [key for key, value in entries.items() if _lists_classes(key, value, entries)]
    lists = [listed_names(entries.pop(key)) for key in keys]
    return {**metadata, "class_names": lists[0]} if lists and lists[0] else metadata


def _holds_outputs(value: Any) -> bool:
    inner = value.items() if isinstance(value, Mapping) else ()
    return any(
        headers.kind_of(headers.values_rank(as_text(key))) and is_matrix(each) and len(each) > 1
        for key, each in inner
    )


def _check_indexes(entries: dict[str, Any]) -> None:
    """A mapping's entries are joined by position, which pandas objects in two orders do not survive."""
    indexes = [(key, value.index) for key, value in entries.items() if hasattr(value, "iloc")]
    for (key, index), (other_key, other) in itertools.pairwise(indexes):
        if not index.equals(other) and set(index) == set(other):
            raise InputError(
                f"{key!r} and {other_key!r} have their index in different orders. Put them in one order, "
                "or give them as arrays if their rows already match."
            )


def _is_layer(entry: tuple[str, Any]) -> bool:
    key, value = entry
    return key.endswith("state_dict") or (key.endswith("weight") and getattr(value, "ndim", 0) > 1)


def _lists_classes(key: str, value: Any, entries: dict[str, Any]) -> bool:
    """Under most of these names, a file may instead hold one class a row."""
    words = headers.plainly(key)
    if not headers.is_class_list(key) or not is_collection(value) or getattr(value, "ndim", 1) > 1:
        return False
    lengths = [len(other) for other in entries.values() if other is not value and is_collection(other)]
    names = list(value.values() if isinstance(value, Mapping) else value)
    if any(isinstance(name, list | Mapping) for name in names):
        return False
    return words == "class names" or len(value) not in lengths or len(set(map(as_text, names))) == len(names)
