"""Tables from Python objects, which are also what JSON and the array formats hold."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vestige.errors import InputError
from vestige.tables.batches import from_batch_records, without_batches
from vestige.tables.cells import (
    array_column,
    as_array,
    is_array,
    is_collection,
    is_matrix,
    object_column,
    object_columns,
    record_columns,
)
from vestige.tables.columns import Column, Table
from vestige.tables.hints import Hints
from vestige.tables.lists import list_column
from vestige.tables.messages import Places, some
from vestige.tables.names import as_text

_ROWS = Places()


def object_table(source: Any, hints: Hints, places: Places = _ROWS) -> Table:
    library = type(source).__module__.partition(".")[0]
    if library == "polars" or (library == "pandas" and hasattr(source, "index")):
        from vestige.tables import frames  # imports Polars

        return (frames.polars_table if library == "polars" else frames.pandas_table)(source, hints)
    if isinstance(source, tuple) and (fields := getattr(source, "__match_args__", None)):
        source = dict(zip(fields, source, strict=True))  # as torch.topk and Hugging Face's Trainer return
    if isinstance(source, Mapping):
        return _from_mapping(source, hints)
    if is_array(source):
        return _from_array(source, hints)
    if (
        isinstance(source, Iterable)
        and not isinstance(source, str | bytes | set)
        and not hasattr(source, "ndim")
    ):
        return _from_rows(list(source), hints, places)
    raise InputError(f"is a single {type(source).__name__}, not a table, an array or a path.")


def _from_array(source: Any, hints: Hints) -> Table:
    array, dtype = as_array(source)
    if len(array) == 0:
        raise InputError("has no rows.")
    if array.dtype.names:
        return Table([array_column(name, array[name]) for name in array.dtype.names], "array")
    if array.dtype.kind == "O" or (array.dtype.kind in "SUT" and array.ndim == 2):
        return replace(_from_rows(array.tolist(), hints, _ROWS), description="array")
    column = array_column("1", array[0] if array.ndim == 3 and len(array) == 1 else array)
    column.dtype = dtype
    return Table([column], "array", headed=False)


def _from_rows(rows: list[Any], hints: Hints, places: Places) -> Table:
    if not rows:
        raise InputError("has no rows.")
    first = rows[0]
    if isinstance(first, Mapping):
        return _from_records(rows, hints, places)
    if all(is_array(row) and row.shape[1:] == first.shape[1:] for row in rows):
        arrays = [as_array(row)[0] for row in rows]
        if first.ndim > 1:  # a list of batches
            return _from_array(np.concatenate(arrays), hints)
        if all(len(array) == len(first) for array in arrays):
            return _from_array(np.stack(arrays), hints)
    if isinstance(first, list | tuple) and any(isinstance(cell, str) for cell in first):
        _check_widths(rows, len(first), places)
        if all(isinstance(cell, str) for cell in first) and not all(
            isinstance(cell, str) for cell in rows[-1]
        ):
            return _from_header_and_rows(first, rows[1:], "rows")
        return replace(_from_header_and_rows(range(1, len(first) + 1), rows, "rows"), headed=False)
    return Table([object_column("1", rows, places)], "list", headed=False, places=places)


def _from_records(rows: list[Any], hints: Hints, places: Places) -> Table:
    for row, cell in enumerate(rows):
        if not isinstance(cell, Mapping):
            raise InputError(f"{places(row)} is not a record like the others.")
    for key, value in rows[0].items():
        if getattr(value, "ndim", 0) == 2 and len(value) > 1 and hints.is_vector(as_text(key)):
            return _from_mapping(from_batch_records(rows, key), hints)
    return Table(record_columns(rows, places, hints), "records", places=places)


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


def _from_mapping(source: Mapping[Any, Any], hints: Hints) -> Table:
    entries = {as_text(key): value for key, value in source.items() if value is not None}
    metadata = hints.take_metadata(entries)
    if not entries:
        raise InputError("is empty.")
    return replace(table := _from_entries(entries, hints), metadata=table.metadata | metadata)


def _from_entries(entries: dict[str, Any], hints: Hints) -> Table:
    if isinstance(entries.get("columns"), list) and isinstance(entries.get("data"), list):  # pandas' "split"
        table = _from_header_and_rows(entries["columns"], entries["data"], "mapping")
        if isinstance(entries.get("index"), list):
            table.columns.insert(0, object_column("", entries["index"], _ROWS))
        return table
    collections = {key: value for key, value in entries.items() if is_collection(value)}
    if not collections:
        return _keyed_by_id(entries, [object_column("value", list(entries.values()), _ROWS)])
    if len(collections) == len(entries) > 1 and (two_way := _from_two_way(collections, hints)):
        return two_way
    if (inner := _wrapped(collections, hints)) is not None:
        return object_table(inner, hints)
    columns = [c for key, value in without_batches(collections).items() for c in _entry(key, value, hints)]
    if not columns:
        raise InputError(f"has no rows under {some(list(collections))}.")
    return Table(columns, "arrays")


def _entry(key: str, value: Any, hints: Hints) -> list[Column]:
    if isinstance(value, Mapping):  # such as {"shape": …, "data": rows}
        matrices = [each for each in value.values() if is_matrix(each)]
        return _entry(key, matrices[0], hints) if len(matrices) == 1 and hints.is_vector(key) else []
    if is_array(value):
        return [array_column(key, value)]
    return object_columns(key, list(value), _ROWS, hints) if len(value) or hints.is_column(key) else []


def _wrapped(collections: dict[str, Any], hints: Hints) -> Any:
    """The table inside an envelope such as {"model": …, "results": [records]}."""
    inner = [
        value
        for value in collections.values()
        if (isinstance(value, list) and value and isinstance(value[0], Mapping))
        or (isinstance(value, Mapping) and any(map(is_collection, value.values())))
    ]
    if len(inner) > 1:
        inner = [value for value in inner if isinstance(value, list)]
    others = [key for key, value in collections.items() if all(value is not each for each in inner)]
    return inner[0] if len(inner) == 1 and not any(map(hints.is_column, others)) else None


def _from_two_way(entries: dict[str, Any], hints: Hints) -> Table | None:
    """{id: row} or {column: {id: value}}. Known names decide which; otherwise rows outnumber columns."""
    values = list(entries.values())
    first = values[0]
    outer_known = any(map(hints.is_column, entries))
    if all(isinstance(value, Mapping) for value in values) and any(
        set(value) & set(first) for value in values[1:]
    ):
        inner_known = any(hints.is_column(as_text(key)) for key in first)
        if not outer_known and (inner_known or len(entries) > len(first)):
            return _keyed_by_id(entries, record_columns(values, _ROWS, hints))
        ids = dict.fromkeys(key for value in values for key in value)
        records = [{name: value.get(key) for name, value in entries.items()} for key in ids]
        return Table([object_column("", list(ids), _ROWS), *record_columns(records, _ROWS, hints)], "mapping")
    is_flat = all(isinstance(value, list) for value in values)
    if is_flat and not outer_known and len(entries) > len(first) > 0:
        return _keyed_by_id(entries, [list_column("values", values, _ROWS)])
    return None


def _keyed_by_id(entries: dict[str, Any], columns: list[Column]) -> Table:
    return Table([*columns, object_column("key", list(entries), _ROWS)], "mapping by id")
