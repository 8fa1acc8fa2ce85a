"""The rows to predict on, from any form of data."""

import importlib.util
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vestige.data.arrays import rows_of_arrays
from vestige.data.loading import is_named, load_dataset, locate_dataset
from vestige.data.names import names_in
from vestige.data.own import read_rows
from vestige.data.rows import ColumnChoice, Examples, as_targets, index_labels
from vestige.errors import InputError, unknown_name
from vestige.files import PathLike
from vestige.prediction.fields import FieldRows, examples_with_fields, with_class_names
from vestige.prediction.runner import Runner, as_numpy
from vestige.stats.arrays import Ints
from vestige.tables.names import as_texts, locate


def gather(
    data: Any,
    choice: ColumnChoice,
    runner: Runner,
    data_dir: PathLike | None = None,
    *,
    progress: bool = True,
    class_names: Sequence[str] = (),
) -> Examples:
    """`class_names` are those that the caller gave to the model's columns."""
    choice = replace(choice, features=runner.columns, texts=runner.texts, regression=runner.regression)
    if is_named(data):
        whole = load_dataset(data, data_dir, label_column=choice.label, progress=progress)
        x, y = np.concatenate([whole.x_train, whole.x_test]), np.concatenate([whole.y_train, whole.y_test])
        split = np.repeat(["train", "test"], [len(whole.y_train), len(whole.y_test)])
        return Examples(whole.name, x, y, whole.class_names, split=split)
    if isinstance(data, str | os.PathLike):
        path = locate_dataset(data, data_dir)
        assert path is not None
        return _as_frame(read_rows(path, choice), runner.columns)
    if isinstance(data, Mapping) and {"x", "x_train", "x_test"} & data.keys() and not choice.names_any:
        arrays = {key: as_numpy(value) for key, value in data.items()}
        return rows_of_arrays(arrays, "data", regression=choice.regression)
    if runner.fields or choice.names_any:
        labelled = runner.prepares is not None and runner.language is None  # else a prompt and its answer
        found = examples_with_fields(data, choice, pairs=labelled)
        if found is not None:
            return _as_frame(found, runner.columns)
    if choice.names_any:
        raise InputError("label_column and the like are for tables. For other rows in memory, give labels=.")
    if isinstance(data, Mapping):
        raise InputError("a mapping of data needs the key x, or x_train and x_test, as an .npz file does.")
    rows = _in_memory(data, choice)
    # Labels stay positions among the model's columns unless those have names to be matched with.
    if _is_torch_data(data) and (class_names or runner.classes()):
        names = names_in(data, unwrap=True)
        if not class_names or any(place is not None for place in locate(names, class_names)):
            return with_class_names(rows, names)
    return rows


def _in_memory(data: Any, choice: ColumnChoice) -> Examples:
    if _is_torch_data(data):
        from vestige.training.data import as_data

        rows = as_data(data)
        return with_columns(Examples("data", _Served(rows)), labels=rows.labels, regression=choice.regression)
    if hasattr(data, "tocsr"):
        return Examples("data", _Sparse(data.tocsr()))
    if not hasattr(data, "__len__") or not hasattr(data, "__getitem__") or getattr(data, "ndim", 1) == 0:
        raise InputError(f"cannot take rows from a {type(data).__name__}. Give an array, a list or a path.")
    if choice.features and hasattr(data, "columns"):  # a booster would take them in any order
        found = locate(choice.features, [str(name) for name in data.columns])
        if None in found:
            raise InputError(
                f"data: has no column {choice.features[found.index(None)]!r}, which the model needs."
            )
        data = data[[data.columns[at] for at in found]]
    return Examples("data", as_numpy(data) if hasattr(data, "detach") else data)


def without_labels(data: Any, labels: Any) -> tuple[Any, Any]:
    """The two halves of an (inputs, labels) pair. Labels that were given apart come first."""
    if not isinstance(data, tuple):
        return data, labels
    if len(data) != 2:
        raise InputError("a tuple of data must be (inputs, labels). Give other sequences as a list.")
    return data[0], data[1] if labels is None else labels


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

    def __getitem__(self, rows: Ints) -> Any:
        x = self.data.take(rows).x
        return FieldRows(x)[:] if isinstance(x, Mapping) else as_numpy(x)


@dataclass(frozen=True)
class _Sparse:
    """A sparse matrix, which has no length of its own, made dense a batch at a time."""

    matrix: Any

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def __getitem__(self, rows: Ints) -> Any:
        return self.matrix[rows].toarray()


def with_columns(
    rows: Examples,
    *,
    labels: Any = None,
    ids: Any = None,
    split: Any = None,
    groups: Any = None,
    regression: bool = False,
) -> Examples:
    """The rows with these in place of their own."""
    if labels is not None and regression:
        rows = replace(rows, targets=as_targets(as_numpy(labels), rows.source))
    elif labels is not None:
        indices, names = index_labels(as_numpy(labels), None, rows.source)
        rows = replace(rows, labels=indices, class_names=names)
    if groups is not None:
        rows = replace(rows, groups=as_texts(as_numpy(groups)))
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


def _as_frame(rows: Examples, fitted_on: tuple[str, ...]) -> Examples:
    """A model that was fitted on named columns gets them under those names."""
    if not fitted_on or not rows.features:
        return rows
    # The boosters take a Polars frame only with PyArrow.
    frames = importlib.import_module("pandas" if importlib.util.find_spec("pandas") else "polars")
    return replace(rows, x=frames.DataFrame(dict(zip(fitted_on, rows.x.T, strict=True))))
