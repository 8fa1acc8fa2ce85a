"""The rows to predict on, from any form of data."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vestige.datasets.arrays import rows_of_arrays
from vestige.datasets.loading import is_named, load_dataset, locate_dataset
from vestige.datasets.own import read_rows
from vestige.datasets.rows import Examples, index_labels
from vestige.errors import InputError, unknown_name
from vestige.files import PathLike
from vestige.prediction.runner import as_numpy
from vestige.stats.arrays import Ints


def gather(data: Any, data_dir: PathLike | None, label_column: str | None, *, progress: bool) -> Examples:
    if is_named(data):
        whole = load_dataset(data, data_dir, label_column=label_column, progress=progress)
        x, y = np.concatenate([whole.x_train, whole.x_test]), np.concatenate([whole.y_train, whole.y_test])
        split = np.repeat(["train", "test"], [len(whole.y_train), len(whole.y_test)])
        return Examples(whole.name, x, y, whole.class_names, split=split)
    if isinstance(data, str | os.PathLike):
        path = locate_dataset(data, data_dir)
        assert path is not None
        return read_rows(path, label_column)
    if label_column is not None:
        raise InputError("label_column is for CSV files. For rows in memory, give labels=.")
    if isinstance(data, Mapping):
        if not {"x", "x_train", "x_test"} & data.keys():
            raise InputError(
                "a mapping of data needs the key x, or x_train and x_test, as an .npz file does."
            )
        return rows_of_arrays({key: as_numpy(value) for key, value in data.items()}, "data")
    return _in_memory(data)


def _in_memory(data: Any) -> Examples:
    if isinstance(data, tuple):
        if len(data) != 2:
            raise InputError("a tuple of data must be (inputs, labels). Give other sequences as a list.")
        return with_columns(_in_memory(data[0]), labels=data[1])
    if _is_torch_data(data):
        from vestige.training.data import as_data

        rows = as_data(data)
        return with_columns(Examples("data", _Served(rows)), labels=rows.labels)
    if hasattr(data, "tocsr"):
        return Examples("data", _Sparse(data.tocsr()))
    if not hasattr(data, "__len__") or not hasattr(data, "__getitem__") or getattr(data, "ndim", 1) == 0:
        raise InputError(f"cannot take rows from a {type(data).__name__}. Give an array, a list or a path.")
    return Examples("data", as_numpy(data) if hasattr(data, "detach") else data)


def _is_torch_data(data: Any) -> bool:
    if sys.modules.get("torch") is None:
        return False
    from torch.utils.data import DataLoader, Dataset

    from vestige.training.data import Data

    return isinstance(data, Data | DataLoader | Dataset)


@dataclass(frozen=True)
class _Served:
    """A Dataset's inputs, which its own transforms have prepared."""

    data: Any

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, rows: Ints) -> NDArray[Any]:
        return as_numpy(self.data.take(rows).x)


@dataclass(frozen=True)
class _Sparse:
    """A sparse matrix, which has no length of its own, made dense a batch at a time."""

    matrix: Any

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def __getitem__(self, rows: Ints) -> Any:
        return self.matrix[rows].toarray()


def with_columns(rows: Examples, *, labels: Any = None, ids: Any = None, split: Any = None) -> Examples:
    """The rows with these in place of their own."""
    if labels is not None:
        indices, names = index_labels(as_numpy(labels), None, rows.source)
        rows = replace(rows, labels=indices, class_names=names)
    if ids is not None:
        rows = replace(rows, ids=as_numpy(ids).astype(np.str_))
    if split is not None:
        rows = replace(rows, split=np.strings.lower(as_numpy(split).astype(np.str_)))
    return rows


def choose_part(rows: Examples, part: str | None) -> tuple[Ints, str]:
    """The positions to predict on, and the part's name. Data in train and test parts gives its test rows."""
    parts = [] if rows.split is None else np.unique(rows.split).tolist()
    if part is None:
        part = "test" if {"train", "test"} <= set(parts) and "forget" not in parts else "all"
    if part == "all":
        return np.arange(len(rows.x)), part
    if part not in parts:
        raise InputError(f"{rows.source}: {unknown_name('part', part, [*parts, 'all'])}")
    return np.flatnonzero(rows.split == part), part


def take(x: Any, rows: Ints) -> Any:
    """These rows, in the same kind of container."""
    if hasattr(x, "iloc"):
        return x.iloc[rows]
    return [x[row] for row in rows] if isinstance(x, Sequence) else x[rows]


def by_feature_names(rows: Examples, wanted: tuple[str, ...]) -> Examples:
    """A CSV table as a frame of the columns that a scikit-learn model was fitted on, in its order."""
    if not wanted or not rows.features:
        return rows
    if lacking := [name for name in wanted if name not in rows.features]:
        raise InputError(f"{rows.source}: has no feature {lacking[0]!r}, which the model was fitted on.")
    import polars as pl

    return replace(rows, x=pl.DataFrame({name: rows.x[:, rows.features.index(name)] for name in wanted}))
