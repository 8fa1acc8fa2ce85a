"""Columns from arrays, tensors and lists of Python values."""

import re
import sys
from collections.abc import Mapping, Sequence
from decimal import Decimal

import numpy as np

from vestige.errors import InputError
from vestige.tables.columns import Column, text_column
from vestige.tables.hints import Hints
from vestige.tables.limits import check_cells, check_table
from vestige.tables.lists import list_column
from vestige.tables.messages import Places
from vestige.tables.names import Array, as_text, text_array

_MAY_HOLD_NUMBERS = re.compile(
    r"[-+−]?[0-9]*[.,][0-9]|[-+]?[0-9.]+(e[-+]?[0-9]+|\s?%|$)|-inf|[\[{]|\w+\(", re.IGNORECASE
)
_DEEPEST = 4


def is_array(value: object) -> bool:
    """Whether it is an array or a tensor, of any framework, and not a single number."""
    return hasattr(value, "__array__") and getattr(value, "ndim", 1) > 0


def is_collection(value: object) -> bool:
    return isinstance(value, Mapping | list | tuple | range) or is_array(value)


def is_matrix(value: object) -> bool:
    is_nested = isinstance(value, list) and bool(value) and isinstance(value[0], list)
    return is_nested or getattr(value, "ndim", 0) == 2


def as_array(value: object) -> tuple[Array, str | None]:
    """An array of any framework as NumPy's, and its type's name if NumPy has no such type."""
    check_cells([int(length) for length in getattr(value, "shape", ())])
    name = str(getattr(value, "dtype", "")).removeprefix("torch.")
    narrow = name if name.startswith(("bfloat16", "float8")) else None
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        tensor = value.detach().cpu().to_dense()
        return (tensor.float() if narrow else tensor).numpy(), narrow
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        return np.where(np.ma.getmaskarray(value), np.nan, np.ma.getdata(value)), None
    return np.asarray(value, np.float32 if narrow else None), narrow


def array_column(name: str, value: object) -> Column:
    array, dtype = as_array(value)
    if array.ndim > 1:  # batches of one and convolutions give (rows, 1, k) and (rows, k, 1, 1)
        array = array.reshape(len(array), *(length for length in array.shape[1:] if length != 1))
    if array.dtype.kind in "biuf":
        return Column(name, array, dtype=dtype)
    if array.dtype.kind in "cV":
        return Column(name, fault=f"{name!r} must hold real numbers, not {array.dtype.name}.")
    if array.dtype.kind == "O" or array.ndim > 1:
        return object_column(name, array.tolist(), Places())
    return text_column(name, array)


def object_columns(
    name: str, cells: Sequence[object], places: Places, hints: Hints, depth: int = 0
) -> list[Column]:
    """One column, or one for each field where the cells are records."""
    first = next((cell for cell in cells if cell is not None), None)
    if not isinstance(first, Mapping) or depth == _DEEPEST:
        return [object_column(name, cells, places)]
    if hints.is_vector(own := name.rpartition(".")[2]) and all(map(_is_score, first, first.values())):
        return [list_column(own, cells, places)]
    return record_columns(cells, places, hints, f"{name}.", depth + 1)


def _is_score(key: object, value: object) -> bool:
    is_word = isinstance(value, str) and not _MAY_HOLD_NUMBERS.match(value.strip())
    return not (is_word or isinstance(value, list | Mapping) or key in ("label", "class_id"))


def record_columns(
    cells: Sequence[object], places: Places, hints: Hints, prefix: str = "", depth: int = 0
) -> list[Column]:
    records = [cell if isinstance(cell, Mapping) else {} for cell in cells]
    keys = dict.fromkeys(key for record in records for key in record)
    check_table(len(records), len(keys))
    fields = ((prefix + as_text(key), [record.get(key) for record in records]) for key in keys)
    return [
        column for name, values in fields for column in object_columns(name, values, places, hints, depth)
    ]


def object_column(name: str, cells: Sequence[object], places: Places) -> Column:
    kinds = {type(cell) for cell in cells} - {type(None)}
    first = next((cell for cell in cells if cell is not None), None)
    if is_collection(first) or kinds & {list, dict}:
        return list_column(name, cells, places)
    if all(issubclass(kind, int | float | Decimal | np.integer | np.floating) for kind in kinds):
        try:
            numbers = np.array([np.nan if cell is None else cell for cell in cells], np.float64)
        except OverflowError:
            raise InputError(f"{name!r} holds a number too large to be an id or a score.") from None
        return Column(name, numbers, lambda: text_array([as_text(cell) for cell in cells]))
    texts = [as_text(cell) for cell in cells]
    if not any(map(_MAY_HOLD_NUMBERS.match, texts[:100])):
        return Column(name, None, lambda: text_array(texts))
    from vestige.tables.numbers import parsed_column  # imports Polars

    return parsed_column(name, texts, places)
