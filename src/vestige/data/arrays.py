"""Rows in NumPy's .npz and .npy files. Nothing is unpickled."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from vestige.data.rows import Rows, as_split
from vestige.errors import InputError
from vestige.evidence.classes import Classes
from vestige.tables import limits
from vestige.tables.messages import blaming
from vestige.tables.names import Array, as_texts
from vestige.tables.opening import opened
from vestige.tables.tensors import read_numpy

_PARTED = ("x_train", "y_train", "x_test", "y_test")
_KEYS = ("x", "y", "labels", "ids", "split", "groups", "class_names", *_PARTED)

Arrays = Mapping[str, Array]


def read_arrays(path: Path, *, regression: bool = False) -> Rows:
    with blaming(str(path)), opened(path, limits.MAX_INPUT_BYTES) as file:
        loaded = read_numpy(file, limits.MAX_INPUT_BYTES, _known_keys)
    named = loaded if isinstance(loaded, dict) else {"x": loaded}
    arrays = {Path(key).name.lower(): array for key, array in named.items()}
    return rows_of_arrays(arrays, str(path), regression=regression)


def _known_keys(keys: list[str]) -> list[str]:
    names = {Path(key).name.lower(): key for key in keys}
    if not {"x", "x_train", "x_test"} & set(names):
        raise InputError(
            f"has the keys {', '.join(names) or 'none'}. Name the inputs x and the labels y, "
            "or use x_train, y_train, x_test and y_test."
        )
    return [key for name, key in names.items() if name in _KEYS]


def rows_of_arrays(arrays: Arrays, source: str, *, regression: bool = False) -> Rows:
    """Rows from the keys of an .npz file."""
    if scalars := [key for key, array in arrays.items() if array.ndim == 0]:
        raise InputError(f"{source}: {scalars[0]} is a single value, not an array of rows.")
    if "x" not in arrays:
        arrays = {**arrays, **_joined(arrays, source)}
    elif "x_train" in arrays or "x_test" in arrays:
        raise InputError(f"{source}: has both x and x_train or x_test; keep one of the two forms.")
    if "y" in arrays and "labels" in arrays:
        raise InputError(f"{source}: has both y and labels; keep one.")
    y = arrays.get("y", arrays.get("labels"))
    names = as_texts(arrays["class_names"].ravel()).tolist() if "class_names" in arrays else None
    ids, groups = (as_texts(arrays[key]) if key in arrays else None for key in ("ids", "groups"))
    split = as_split(arrays["split"]) if "split" in arrays else None
    x = channels_last(arrays["x"])
    rows = Rows(source, x, classes=Classes(names or ()), ids=ids, groups=groups, split=split)
    return rows if y is None else rows.with_labels(y, regression=regression, names=names)


def _joined(arrays: Arrays, source: str) -> Arrays:
    """x, y and split from x_train, y_train, x_test and y_test."""
    parts = [part for part in ("train", "test") if f"x_{part}" in arrays]
    xs = [arrays[f"x_{part}"] for part in parts]
    if len({(x.shape[1:], x.dtype == np.uint8) for x in xs}) > 1:
        shown = " and ".join(f"{x.dtype} {x.shape}" for x in xs)
        raise InputError(f"{source}: x_train and x_test hold different kinds of rows: {shown}.")
    joined = {"x": np.concatenate(xs), "split": np.repeat(parts, [len(x) for x in xs])}
    if not any(f"y_{part}" in arrays for part in parts):
        return joined
    ys = [arrays.get(f"y_{part}", np.empty(0)) for part in parts]
    for part, x, y in zip(parts, xs, ys, strict=True):
        if len(x) != len(y):
            raise InputError(f"{source}: x_{part} has {len(x):,} rows but y_{part} has {len(y):,}.")
    if len({(y.shape[1:], y.dtype.kind in "US") for y in ys}) > 1:
        raise InputError(f"{source}: y_train and y_test hold different kinds of labels.")
    return {**joined, "y": np.concatenate(ys)}


def channels_last(x: Array) -> Array:
    """Give uint8 images the one layout that the rest expects. Other arrays stay as they are."""
    if x.dtype != np.uint8:
        return x
    if x.ndim == 3:
        return x[..., None]
    if x.ndim == 4 and x.shape[3] not in (1, 3, 4) and x.shape[1] in (1, 3, 4):
        return np.ascontiguousarray(x.transpose(0, 2, 3, 1))
    return x
