"""The `Examples` type: a user's examples as they were stored, before any split or preprocessing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vestige.errors import InputError
from vestige.stats.arrays import Floats, Ints, Texts

_WHOLE = re.compile(r"-?\d+")


@dataclass(frozen=True)
class ColumnChoice:
    """The columns that the user named, and what the model needs of the others.

    Attributes:
        text: One column of texts, or two for pairs.
        features: The columns that the model was fitted on, in its order.
        texts: Whether the model takes texts, even if their column is not named.
        regression: Whether the label is a number to predict, and no class.
    """

    label: str | None = None
    text: tuple[str, ...] = ()
    group: str | None = None
    features: tuple[str, ...] = ()
    texts: bool = False
    regression: bool = False

    @property
    def names_any(self) -> bool:
        return bool(self.text) or (self.label, self.group) != (None, None)


@dataclass(frozen=True)
class IdColumns:
    """The name of the column that the rows' ids are from, and of the others that look like ids."""

    used: str | None = None
    others: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Examples:
    """Examples, with whatever the source says about them.

    Attributes:
        x: An array or list with one example a row, or something that is indexed like one.
        labels: Indices into `class_names`, or None.
        split: Each row's part, such as "train" or "test", in lower case.
        features: A table's column names.
        notes: What was left out.
        groups: The person, or other group, that each row belongs to.
        targets: The numbers that a regressor should predict, in place of labels.
    """

    source: str
    x: Any
    labels: Ints | None = None
    class_names: tuple[str, ...] = ()
    ids: Texts | None = None
    split: Texts | None = None
    features: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    groups: Texts | None = None
    targets: Floats | None = None
    id_columns: IdColumns = IdColumns()

    def __post_init__(self) -> None:
        if len(self.x) == 0:
            raise InputError(f"{self.source}: has no rows.")
        for name in ("labels", "ids", "split", "groups", "targets"):
            column = getattr(self, name)
            if column is not None and column.shape[: 1 if name == "targets" else None] != (len(self.x),):
                raise InputError(f"{self.source}: has {len(self.x):,} rows but {len(column):,} {name}.")


def are_numbers(names: Sequence[str]) -> bool:
    return all(_WHOLE.fullmatch(name) for name in names)


def as_targets(values: ArrayLike, source: str) -> Floats:
    """A regressor's targets, as (rows, outputs)."""
    given = np.asarray(values)
    if given.dtype.kind not in "biuf" or given.ndim not in (1, 2):
        raise InputError(f"{source}: a regressor's targets must be numbers, not {given.dtype} {given.shape}.")
    targets = given.astype(np.float64).reshape(len(given), -1)
    if not (finite := np.isfinite(targets).all(axis=1)).all():
        raise InputError(f"{source}: row {finite.argmin() + 1} has no number as its target.")
    return targets


def index_labels(labels: ArrayLike, names: Sequence[str] | None, source: str) -> tuple[Ints, tuple[str, ...]]:
    """Labels as indices, and the class names. Without `names`, the classes are the sorted labels."""
    values = _one_per_row(np.asarray(labels), source)
    found, indices = np.unique(values, return_inverse=True)
    texts = [str(value) for value in found]
    if "" in texts:
        raise InputError(f"{source}: row {int(np.argmax(values == '')) + 1} has no label.")
    if names is None:
        names = sorted(texts, key=int) if are_numbers(texts) else texts
    elif len(set(names)) < len(names):
        raise InputError(f"{source}: class_names has the same name twice.")
    elif values.dtype.kind in "iu" and ((found >= 0) & (found < len(names))).all():
        return values.astype(np.intp), tuple(names)
    position = {name: index for index, name in enumerate(names)}
    if unknown := [text for text in texts if text not in position]:
        stray = max(unknown, key=lambda text: values.dtype.kind in "iu" and not 0 <= int(text) < len(names))
        raise InputError(
            f"{source}: the label {stray!r} is neither a class name nor a position among the "
            f"{len(names)} class names, counted from 0."
        )
    return np.array([position[text] for text in texts], np.intp)[indices], tuple(names)


def _one_per_row(values: NDArray[Any], source: str) -> NDArray[Any]:
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    elif values.ndim == 2 and np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all():
        values = values.argmax(axis=1)
    if values.ndim != 1:
        raise InputError(f"{source}: the labels have shape {values.shape}; give one label a row, or one-hot.")
    if values.dtype.kind == "O":
        if missing := [row for row, value in enumerate(values) if value is None or value != value]:
            raise InputError(f"{source}: row {missing[0] + 1} has no label.")
        values = np.array(values.tolist())
    if values.dtype.kind == "f":
        whole = np.isfinite(values) & (values == np.round(values))
        if not whole.all():
            row = int(np.argmin(whole))
            raise InputError(f"{source}: row {row + 1} has the label {values[row]}, which is not a class.")
        return values.astype(np.int64)
    return values if values.dtype.kind in "iu" else values.astype(np.str_)
