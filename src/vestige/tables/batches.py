"""Arrays that a loop collected a batch at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vestige.errors import InputError
from vestige.tables.cells import as_array, is_array, is_collection
from vestige.tables.names import Array, as_text


def without_batches(entries: dict[str, Any]) -> dict[str, Any]:
    """Join lists of matrices, and with them the lists of labels or ids that came in the same batches."""
    lists = {
        key: value
        for key, value in entries.items()
        if isinstance(value, list | tuple)
        and value
        and all(is_array(c) or isinstance(c, list | tuple) for c in value)
    }
    sizes = [
        [len(cell) for cell in cells]
        for cells in lists.values()
        if all(is_array(cell) and cell.ndim == 2 and cell.shape[1] == cells[0].shape[1] for cell in cells)
    ]
    batched = [key for key, cells in lists.items() if [len(cell) for cell in cells] in sizes]
    return entries | {key: joined_batches(lists[key]) for key in batched}


def joined_batches(batches: Sequence[Any]) -> Array:
    arrays = [as_array(batch)[0] for batch in batches]
    if len({array.shape[1:] for array in arrays}) > 1:
        raise InputError("its batches differ in shape.")
    return np.concatenate(arrays)


def from_batch_records(records: list[Any], matrix: Any) -> dict[str, Any]:
    """Each record is a batch. What it says once, such as its epoch, holds for each of its rows."""

    def rows(record: Any, key: Any) -> Any:
        value = record.get(key)
        return value if is_collection(value) else [as_text(value)] * len(record.get(matrix, ()))

    return {key: [rows(record, key) for record in records] for key in records[0]}
