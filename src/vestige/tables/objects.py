"""Tables from Python objects, which are also what JSON and the array formats hold."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vestige.errors import InputError
from vestige.outputs import headers
from vestige.outputs.names import as_text, listed_names
from vestige.outputs.options import Options
from vestige.outputs.parts import Array, Places, some
from vestige.outputs.precision import HALVES, storage
from vestige.outputs.writing import FORMAT, FORMAT_KEY, PRECISION_KEY
from vestige.tables.cells import (
    array_column,
    as_array,
    is_array,
    object_column,
    object_columns,
    record_columns,
)
from vestige.tables.columns import Column, Table
from vestige.tables.lists import list_column

_CLASS_LISTS = (
    "class names",
    "classnames",
    "classes",
    "id2label",
    "class labels",
    "target names",
    "label names",
    "categories",
)
_ROWS = Places()
_BFLOAT16_WHOLE = 128  # from here up, bfloat16 has no fractions


def object_table(source: Any, options: Options, places: Places = _ROWS) -> Table:
    library = type(source).__module__.partition(".")[0]
    if library == "polars" or (library == "pandas" and hasattr(source, "index")):
        from vestige.tables import frames  # imports Polars

        return frames.polars_table(source) if library == "polars" else frames.pandas_table(source)
    if isinstance(source, tuple) and (fields := getattr(source, "__match_args__", None)):
        source = dict(zip(fields, source, strict=True))  # as torch.topk and Hugging Face's Trainer return
    if isinstance(source, Mapping):
        return _from_mapping(source, options)
    if is_array(source):
        return _from_array(source, options)
    if (
        isinstance(source, Iterable)
        and not isinstance(source, str | bytes | set)
        and not hasattr(source, "ndim")
    ):
        return _from_rows(list(source), options, places)
    raise InputError(f"is a single {type(source).__name__}, not a table, an array or a path.")


def _from_array(source: Any, options: Options) -> Table:
    array, dtype = as_array(source)
    if len(array) == 0:
        raise InputError("has no rows.")
    if array.dtype.names:
        return Table([array_column(name, array[name]) for name in array.dtype.names], "array")
    if array.dtype.kind == "O" or (array.dtype.kind in "SU" and array.ndim == 2):
        return replace(_from_rows(array.tolist(), options, _ROWS), description="array")
    column = array_column("1", array[0] if array.ndim == 3 and len(array) == 1 else array)
    column.dtype = dtype
    return _unnamed(column, "array", options, _ROWS)


def _unnamed(column: Column, description: str, options: Options, places: Places) -> Table:
    """A matrix stays whole, unless a flag picks from its columns or ids or labels were stacked beside it."""
    matrix = column.numbers
    columns = [column]
    if matrix is not None and matrix.ndim == 2 and matrix.size and column.keys is None:
        flags = [*options.columns, options.id_column, options.label_column, options.split_column]
        if any(flag and flag.isdigit() for flag in flags) or _has_whole_edge(matrix):
            columns = [
                Column(str(index + 1), each, dtype=column.dtype) for index, each in enumerate(matrix.T)
            ]
    return Table(columns, description, headed=False, places=places)


def _has_whole_edge(matrix: Array) -> bool:
    if matrix.dtype.kind != "f" or matrix.dtype == np.float16 or not Column("", matrix[:200]).is_fractional:
        return False
    edges = [Column("", matrix[:, index]) for index in (0, -1)]
    whole = [e for e in edges if not e.is_measure and not np.isnan(e.stored).any() and e.distinct > 1]
    return any(edge.stored.min() < _BFLOAT16_WHOLE or storage(matrix)[0] not in HALVES for edge in whole)


def _from_rows(rows: list[Any], options: Options, places: Places) -> Table:
    if not rows:
        raise InputError("has no rows.")
    first = rows[0]
    if isinstance(first, Mapping):
        if (
            odd := next((row for row, cell in enumerate(rows) if not isinstance(cell, Mapping)), None)
        ) is not None:
            raise InputError(f"{places(odd)} is not a record like the others.")
        return Table(record_columns(rows, places), "records", places=places)
    if all(is_array(row) and row.shape[1:] == first.shape[1:] for row in rows):
        arrays = [as_array(row)[0] for row in rows]
        if first.ndim > 1:  # a list of batches
            return _from_array(np.concatenate(arrays), options)
        if all(len(array) == len(first) for array in arrays):
            return _from_array(np.stack(arrays), options)
    if isinstance(first, list | tuple) and any(isinstance(cell, str) for cell in first):
        _check_widths(rows, len(first), places)
        if all(isinstance(cell, str) for cell in first) and not all(
            isinstance(cell, str) for cell in rows[-1]
        ):
            return _from_header_and_rows(first, rows[1:], "rows")
        return replace(_from_header_and_rows(range(1, len(first) + 1), rows, "rows"), headed=False)
    return _unnamed(object_column("1", rows, places), "list", options, places)


def _check_widths(rows: Sequence[Any], width: int, places: Places) -> None:
    for row, cells in enumerate(rows):
        if not isinstance(cells, list | tuple) or len(cells) != width:
            raise InputError(f"{places(row)} is not a list of {width} values like the others.")


def _from_header_and_rows(names: Sequence[Any], rows: Sequence[Any], description: str) -> Table:
    _check_widths(rows, len(names), _ROWS)
    if not rows:
        raise InputError("has no rows.")
    columns = zip(names, zip(*rows, strict=True), strict=True)
    return Table([object_column(as_text(name), cells, _ROWS) for name, cells in columns], description)


def _from_mapping(source: Mapping[Any, Any], options: Options) -> Table:
    entries = {as_text(key): value for key, value in source.items() if value is not None}
    _check_format(entries.pop(FORMAT_KEY, FORMAT))
    if PRECISION_KEY in entries and not _is_collection(entries[PRECISION_KEY]):
        entries[PRECISION_KEY] = np.array([as_text(entries[PRECISION_KEY])])
    lists = {
        key: listed_names(value) for key, value in entries.items() if _lists_classes(key, value, entries)
    }
    class_names = next(iter(lists.values()), None)
    entries = {key: value for key, value in entries.items() if key not in lists}
    if not entries:
        raise InputError("is empty.")
    return replace(table := _from_entries(entries, options), class_names=class_names or table.class_names)


def _check_format(stored: Any) -> None:
    if as_text(stored) != str(FORMAT):
        raise InputError(
            f"has format {some([as_text(stored)])}, but this Vestige reads format {FORMAT}. Upgrade Vestige."
        )


def _lists_classes(key: str, value: Any, entries: dict[str, Any]) -> bool:
    """Under most of these names, a file may instead hold one class a row."""
    words = headers.plainly(key)
    if words not in _CLASS_LISTS or not _is_collection(value) or getattr(value, "ndim", 1) > 1:
        return False
    lengths = [len(other) for other in entries.values() if other is not value and _is_collection(other)]
    names = list(value.values() if isinstance(value, Mapping) else value)
    if any(isinstance(name, list | Mapping) for name in names):
        return False
    return words == "class names" or len(value) not in lengths or len(set(map(as_text, names))) == len(names)


def _is_collection(value: Any) -> bool:
    return isinstance(value, Mapping | list | tuple | range) or is_array(value)


def _is_known(name: str) -> bool:
    ranks = [headers.values_rank(name), *(headers.role_rank(role, name) for role in ("id", "label", "split"))]
    return any(rank is not None for rank in ranks)


def _from_entries(entries: dict[str, Any], options: Options) -> Table:
    if isinstance(entries.get("columns"), list) and isinstance(entries.get("data"), list):  # pandas' "split"
        table = _from_header_and_rows(entries["columns"], entries["data"], "mapping")
        if isinstance(entries.get("index"), list):
            table.columns.insert(0, object_column("", entries["index"], _ROWS))
        return table
    collections = {key: value for key, value in entries.items() if _is_collection(value)}
    if not collections:
        return _keyed_by_id(entries, [object_column("value", list(entries.values()), _ROWS)])
    if len(collections) == len(entries) > 1 and (two_way := _from_two_way(collections)):
        return two_way
    if (inner := _wrapped(collections)) is not None:
        return object_table(inner, options)
    columns = []
    for key, value in collections.items():
        if is_array(value):
            columns.append(array_column(key, value))
        elif not isinstance(value, Mapping) and (len(value) or _is_known(key)):
            columns += _from_cells(key, list(value))
    if not columns:
        raise InputError(f"has no rows under {some(list(collections))}.")
    return Table(columns, "arrays")


def _from_cells(key: str, cells: list[Any]) -> list[Column]:
    if cells and all(
        is_array(cell) and cell.ndim == 2 and cell.shape[1] == cells[0].shape[1] for cell in cells
    ):
        return [array_column(key, np.concatenate([as_array(cell)[0] for cell in cells]))]
    return object_columns(key, cells, _ROWS)


def _wrapped(collections: dict[str, Any]) -> Any:
    """The table inside an envelope such as {"model": …, "results": [records]}."""
    inner = [
        value
        for value in collections.values()
        if (isinstance(value, list) and value and isinstance(value[0], Mapping))
        or (isinstance(value, Mapping) and any(map(_is_collection, value.values())))
    ]
    if len(inner) > 1:
        inner = [value for value in inner if isinstance(value, list)]
    others = [key for key, value in collections.items() if all(value is not each for each in inner)]
    return inner[0] if len(inner) == 1 and not any(map(_is_known, others)) else None


def _from_two_way(entries: dict[str, Any]) -> Table | None:
    """{id: row} or {column: {id: value}}. Known names decide which; otherwise rows outnumber columns."""
    values = list(entries.values())
    first = values[0]
    outer_known = any(map(_is_known, entries))
    if all(isinstance(value, Mapping) for value in values) and any(
        set(value) & set(first) for value in values[1:]
    ):
        inner_known = any(_is_known(as_text(key)) for key in first)
        if not outer_known and (inner_known or len(entries) > len(first)):
            return _keyed_by_id(entries, record_columns(values, _ROWS))
        ids = dict.fromkeys(key for value in values for key in value)
        records = [{name: value.get(key) for name, value in entries.items()} for key in ids]
        return Table([object_column("", list(ids), _ROWS), *record_columns(records, _ROWS)], "mapping")
    is_flat = all(isinstance(value, list) for value in values)
    if is_flat and not outer_known and len(entries) > len(first) > 0:
        return _keyed_by_id(entries, [list_column("values", values, _ROWS)])
    return None


def _keyed_by_id(entries: dict[str, Any], columns: list[Column]) -> Table:
    return Table([*columns, object_column("key", list(entries), _ROWS)], "mapping by id")
