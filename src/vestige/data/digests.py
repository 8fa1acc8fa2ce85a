"""Digests of rows: one for a whole table, and one for each row that has no id to be known by."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from vestige.data.memory import as_table
from vestige.data.rows import Inputs, Rows, as_numpy, count, take
from vestige.files import sha256
from vestige.stats.arrays import Texts
from vestige.tables.columns import Column, Table
from vestige.tables.names import Array, as_texts, text_array


def digest(rows: Rows) -> str:
    """SHA-256 of the file that the rows are from, or else of the rows themselves."""
    if rows.table is not None and rows.table.sha256:
        return rows.table.sha256
    if rows.table is None and rows.source != "data" and Path(rows.source).is_file():
        return sha256(rows.source)
    whole = hashlib.sha256()
    if rows.table is not None:
        parts = [_cells(column) for column in rows.table.columns if not column.is_list]
    else:
        x = rows.x if isinstance(rows.x, np.ndarray) else np.array(row_digests(rows.x))
        parts = [
            x,
            *(
                each
                for each in (rows.labels, rows.targets, rows.ids, rows.groups, rows.split)
                if each is not None
            ),
        ]
    for part in parts:
        is_text = part.dtype.kind not in "biuf"
        whole.update(
            "\0".join(map(str, part.tolist())).encode() if is_text else np.ascontiguousarray(part).data
        )
    return whole.hexdigest()


def row_digests(x: Inputs) -> list[str]:
    """They are the same for a file and a frame of the same table."""
    if isinstance(x, Table):
        each: Iterable[object] = zip(*map(_cells, x.columns), strict=True)
    elif hasattr(x, "columns"):
        each = x.to_numpy()
    else:
        each = (take(x, np.array([row]))[0] for row in range(count(x)))
    return [hashlib.sha256(_bytes(row)).hexdigest()[:32] for row in each]


def contents(rows: Rows, columns: Sequence[str] = ()) -> Texts | None:
    """What a row without an id is known by, wherever it moves: as "inputs:label row", in digests.

    In a table, the inputs are these columns. None if it lacks one.
    """
    x = rows.x
    if columns and (table := rows.table or as_table(x)) is not None:
        found = [column for name in columns if (column := table.named(name)) is not None]
        if len(found) < len(columns):
            return None
        x = replace(table, columns=found)
    pairs = zip(row_digests(x), row_digests(_label_texts(rows)), strict=True)
    return text_array([f"{inputs}:{label} {row}" for row, (inputs, label) in enumerate(pairs)])


def _label_texts(rows: Rows) -> list[str]:
    """The same whatever a model calls the classes, and whether it takes them for classes at all."""
    if rows.targets is not None:
        return [" ".join(f"{value:.7g}" for value in row) for row in rows.targets.astype(np.float32).tolist()]
    if rows.labels is None:
        return [""] * len(rows)
    cells = text_array(rows.classes)[rows.labels] if rows.label_cells is None else rows.label_cells
    return list(as_texts(cells))


def _cells(column: Column) -> Array:
    return column.numbers if column.numbers is not None and column.is_number else column.texts


def _bytes(value: Inputs) -> bytes:
    if isinstance(value, str):
        return value.encode(errors="backslashreplace") + b"\0"
    if isinstance(value, Mapping):
        return _bytes(list(value.values()))
    if isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.dtype.kind in "OUT"):
        return b"".join(map(_bytes, value))
    values = as_numpy(value.toarray() if hasattr(value, "toarray") else value)
    # In single precision, so that a number is the same after a trip through text.
    return (
        values.astype(np.float32).tobytes() if values.dtype.kind in "biuf" else str(values.tolist()).encode()
    )
