"""Tables from Python objects, which are also what JSON and the array formats hold."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vestige.errors import InputError
from vestige.tables import cells
from vestige.tables.columns import Column, Table
from vestige.tables.hints import Hints
from vestige.tables.limits import check_table
from vestige.tables.lists import list_column
from vestige.tables.messages import Places, some
from vestige.tables.names import as_text

_ROWS = Places()


def object_table(source: Any, hints: Hints, places: Places = _ROWS) -> Table:
    library = type(source).__module__.partition(".")[0]
    if library == "polars" or (library == "pandas" and hasattr(source, "index")):
        from vestige.tables import frames  # imports Polars

        return (frames.polars_table if library == "polars" else frames.pandas_table)(source, hints)
    if isinstance(source, Table):
        return source
    if isinstance(source, tuple) and (fields := getattr(source, "__match_args__", None)):
        source = dict(zip(fields, source, strict=True))  # as torch.topk and Hugging Face's Trainer return
    if isinstance(source, Mapping):
        entries = {as_text(key): value for key, value in source.items() if value is not None}
        class_names = hints.take_class_names(entries)
        table = _from_mapping(entries, hints)
        return replace(table, class_names=class_names or table.class_names)
    if cells.is_array(source):
        return _from_array(source, hints)
    if not isinstance(source, Iterable) or isinstance(source, str | bytes | set) or hasattr(source, "ndim"):
        raise InputError(f"is a single {type(source).__name__}, not a table, an array or a path.")
    return _from_rows(list(source), hints, places)


def _from_array(source: object, hints: Hints) -> Table:
    array, dtype = cells.as_array(source)
    if len(array) == 0:
        raise InputError("has no rows.")
    if array.dtype.names:
        return Table([cells.array_column(name, array[name]) for name in array.dtype.names], "array")
    if array.dtype.kind == "O" or (array.dtype.kind in "SUT" and array.ndim == 2):
        return replace(_from_rows(array.tolist(), hints, _ROWS), description="array")
    column = cells.array_column("1", array[0] if array.ndim == 3 and len(array) == 1 else array)
    column.dtype = dtype
    return Table([column], "array", headed=False)


def _from_rows(rows: list[object], hints: Hints, places: Places) -> Table:
    if not rows:
        raise InputError("has no rows.")
    first, last = rows[0], rows[-1]
    if isinstance(first, Mapping):
        if (odd := next((n for n, row in enumerate(rows) if not isinstance(row, Mapping)), None)) is not None:
            raise InputError(f"{places(odd)} is not a record like the others.")
        return Table(cells.record_columns(rows, places, hints), "records", places=places)
    if all(map(cells.is_array, rows)):
        arrays = [cells.as_array(row)[0] for row in rows]
        if arrays[0].ndim > 1 and len({array.shape[1:] for array in arrays}) == 1:  # a list of batches
            return _from_array(np.concatenate(arrays), hints)
        if len({array.shape for array in arrays}) == 1:
            return _from_array(np.stack(arrays), hints)
    if isinstance(first, list | tuple) and any(isinstance(cell, str) for cell in first):
        if _are_texts(first) and not _are_texts(last):
            return _from_lists(first, rows[1:], "rows")
        return replace(_from_lists(range(1, len(first) + 1), rows, "rows", places), headed=False)
    return Table([cells.object_column("1", rows, places)], "list", headed=False, places=places)


def _are_texts(row: object) -> bool:
    return isinstance(row, list | tuple) and all(isinstance(cell, str) for cell in row)


def _from_lists(
    names: Sequence[object], rows: Sequence[object], description: str, places: Places = _ROWS
) -> Table:
    if not rows:
        raise InputError("has no rows.")
    check_table(len(rows), len(names))
    lists = []
    for index, row in enumerate(rows):
        if not isinstance(row, list | tuple) or len(row) != len(names):
            raise InputError(f"{places(index)} is not a list of {len(names)} values like the others.")
        lists.append(row)
    columns = zip(map(as_text, names), zip(*lists, strict=True), strict=True)
    return Table([cells.object_column(name, values, _ROWS) for name, values in columns], description)


def _from_mapping(entries: dict[str, object], hints: Hints) -> Table:
    if not entries:
        raise InputError("is empty.")
    names, rows, index = (entries.get(key) for key in ("columns", "data", "index"))
    if isinstance(names, list) and isinstance(rows, list):  # pandas' "split"
        table = _from_lists(names, rows, "mapping")
        if isinstance(index, list):
            table.columns.insert(0, cells.object_column("", index, _ROWS))
        return table
    collections = {key: value for key, value in entries.items() if cells.is_collection(value)}
    if not collections:
        return _keyed_by_id(entries, [cells.object_column("value", list(entries.values()), _ROWS)])
    if len(collections) == len(entries) > 1 and (two_way := _from_two_way(collections, hints)):
        return two_way
    if (inner := _wrapped(collections, hints)) is not None:
        return object_table(inner, hints)
    check_table(1, len(collections))
    columns = [column for key, value in collections.items() for column in _entry(key, value, hints)]
    if not columns:
        raise InputError(f"has no rows under {some(list(collections))}.")
    return Table(columns, "arrays")


def _entry(key: str, value: object, hints: Hints) -> list[Column]:
    if isinstance(value, Mapping):  # such as {"shape": …, "data": rows}
        matrices = [each for each in value.values() if cells.is_matrix(each)]
        return _entry(key, matrices[0], hints) if len(matrices) == 1 and hints.is_vector(key) else []
    if isinstance(value, list | tuple | range):
        return cells.object_columns(key, list(value), _ROWS, hints) if value or hints.is_column(key) else []
    return [cells.array_column(key, value)]


def _wrapped(collections: dict[str, object], hints: Hints) -> object:
    """The table inside an envelope such as {"model": …, "results": [records]}, or None."""
    inner = [
        key
        for key, value in collections.items()
        if (isinstance(value, list) and value and isinstance(value[0], Mapping))
        or (isinstance(value, Mapping) and any(map(cells.is_collection, value.values())))
    ]
    if len(inner) > 1:
        inner = [key for key in inner if isinstance(collections[key], list)]
    is_alone = len(inner) == 1 and not any(hints.is_column(key) for key in collections if key != inner[0])
    return collections[inner[0]] if is_alone else None


def _from_two_way(entries: dict[str, object], hints: Hints) -> Table | None:
    """{id: row} or {column: {id: value}}. Known names decide which; otherwise rows outnumber columns."""
    are_ids = not any(map(hints.is_column, entries))
    lists = [value for value in entries.values() if isinstance(value, list)]
    if are_ids and len(lists) == len(entries) > len(lists[0]) > 0:
        return _keyed_by_id(entries, [list_column("values", lists, _ROWS)])
    mappings = [value for value in entries.values() if isinstance(value, Mapping)]
    if len(mappings) < len(entries) or not any(mappings[0].keys() & other.keys() for other in mappings[1:]):
        return None
    if are_ids and (len(entries) > len(mappings[0]) or any(map(hints.is_column, map(as_text, mappings[0])))):
        return _keyed_by_id(entries, cells.record_columns(mappings, _ROWS, hints))
    ids = list(dict.fromkeys(key for mapping in mappings for key in mapping))
    records = [{name: each.get(key) for name, each in zip(entries, mappings, strict=True)} for key in ids]
    return Table(
        [cells.object_column("", ids, _ROWS), *cells.record_columns(records, _ROWS, hints)], "mapping"
    )


def _keyed_by_id(entries: dict[str, object], columns: list[Column]) -> Table:
    return Table([*columns, cells.object_column("key", list(entries), _ROWS)], "mapping by id")
