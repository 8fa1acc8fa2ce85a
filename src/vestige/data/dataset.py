"""`DataSet`: rows as a study trains on them, in arrays of a training and a test part, with a digest."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vestige.data.ids import Keys, candidates
from vestige.data.images import Framing, ImageFiles
from vestige.data.rows import Rows
from vestige.errors import InputError
from vestige.evidence.classes import Classes
from vestige.stats.arrays import Ints, Mask
from vestige.tables.names import Array

Labelled = tuple[Array, Ints]  # inputs, and their labels as indices

_TEST_SHARE = 0.2
# Constants rather than statistics, which would carry a trace of forgotten rows into retrained models.
_IMAGE_MEAN, _IMAGE_STD = 0.5, 0.25


@dataclass(frozen=True, eq=False)
class DataSet:
    """Images are uint8 (rows, height, width, channels); tables are float32 (rows, features).

    Attributes:
        name: What was really read: "cifar10-subset" where a subset stood in for "cifar10".
        source: Where it was read from, and how.
        ids, groups: Those of the training rows, followed by those of the test rows.
        y_train, y_test: Indices into `class_names`. A language model's texts have no classes, and zeros here.
        mean, std: Per channel, of pixels scaled to [0, 1]; per feature for a table.
        subset: Whether this is only a part of the official data set that was asked for.
    """

    name: str
    source: str
    ids: Keys | None
    groups: Keys | None
    x_train: Array
    y_train: Ints
    x_test: Array
    y_test: Ints
    class_names: Classes
    mean: tuple[float, ...]
    std: tuple[float, ...]
    subset: bool = False

    @classmethod
    def of(cls, rows: Rows, name: str, image_size: int | None = None) -> "DataSet":
        """Where no rows are held out, a fifth of each class is."""
        if (labels := rows.labels) is None:
            raise InputError(
                f"{rows.source}: has no labels. An .npz needs the key y, a table a column named label (or "
                "label_column), and images a folder for each class."
            )
        train, test = _parts(rows, labels)
        x = np.array(rows.x) if isinstance(rows.x, list) else _inputs(rows, Framing(image_size, image_size))
        order, x_train = np.r_[np.flatnonzero(train), np.flatnonzero(test)], x[train]
        parts = x_train, labels[train], x[test], labels[test]
        options = candidates(rows, people=False)
        ids = next((keys.take(order) for keys in options if keys.kind != "people"), None)
        groups = None if rows.groups is None else Keys("people", rows.group_column, rows.groups[order])
        return cls(
            name, "; ".join([rows.source, *rows.notes]), ids, groups, *parts, rows.classes, *_scaling(x_train)
        )

    def keeping(self, kept: Mask) -> "DataSet":
        """`kept` marks training rows, and then test rows."""
        train, test = np.split(kept, [len(self.y_train)])
        ids, groups = (keys and keys.take(np.flatnonzero(kept)) for keys in (self.ids, self.groups))
        data = replace(self, ids=ids, groups=groups, x_train=self.x_train[train], y_train=self.y_train[train])
        return replace(data, x_test=self.x_test[test], y_test=self.y_test[test])

    @property
    def has_classes(self) -> bool:
        return bool(self.class_names)

    @property
    def input_shape(self) -> tuple[int, ...]:
        """One row's shape as a network takes it: (channels, height, width) or (features,)."""
        shape = self.x_train.shape[1:]
        return (shape[2], shape[0], shape[1]) if len(shape) == 3 else shape

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the contents. The same rows give the same digest from any file or folder."""
        arrays = (self.x_train, self.y_train.astype("<i8"), self.x_test, self.y_test.astype("<i8"))
        header = [self.class_names, self.mean, self.std, [(a.shape, a.dtype.str) for a in arrays]]
        digest = hashlib.sha256(json.dumps(header).encode())
        for array in arrays:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def __str__(self) -> str:
        part = " (not the whole data set)" if self.subset else ""
        classes = f" in {len(self.class_names)} classes" if self.has_classes else ""
        return (
            f"{self.name}{part}: {len(self.y_train):,} training and {len(self.y_test):,} test rows"
            f"{classes}, from {self.source}"
        )


def _scaling(x: Array) -> tuple[tuple[float, ...], tuple[float, ...]]:
    if x.dtype.kind == "U":
        return (), ()
    if x.ndim == 4:
        return (_IMAGE_MEAN,) * x.shape[3], (_IMAGE_STD,) * x.shape[3]
    spread = x.std(axis=0, dtype=np.float64)
    return tuple(x.mean(axis=0, dtype=np.float64).tolist()), tuple(np.where(spread > 0, spread, 1.0).tolist())


def _inputs(rows: Rows, framing: Framing) -> Array:
    if isinstance(rows.x, ImageFiles):
        return rows.x.framed(framing)[np.arange(len(rows.x))]
    x: Array = rows.x
    if x.ndim == 4 and x.dtype == np.uint8:
        return x if framing == Framing() else np.stack([framing(image) for image in x])
    if x.ndim != 2 or x.dtype.kind not in "biuf" or x.shape[1] == 0:
        raise InputError(
            f"{rows.source}: x is {x.dtype} of shape {x.shape}. Images must be uint8, from 0 to 255, as "
            "(rows, height, width[, channels]); tables must be numbers, as (rows, features)."
        )
    if framing != Framing():
        raise InputError(f"{rows.source}: is a table, so image_size does not apply.")
    with np.errstate(over="ignore"):
        x = x.astype(np.float32)
    if not (finite := np.isfinite(x).all(axis=1)).all():
        raise InputError(f"{rows.source}: row {np.argmin(finite) + 1} holds a missing or infinite value.")
    return x


def _parts(rows: Rows, labels: Ints) -> tuple[Mask, Mask]:
    if rows.marked("forget").any():
        raise InputError(
            f"{rows.source}: marks rows forget. A study names its own requests: mark them train."
        )
    test = rows.held_out if rows.held_out.any() else draw_test_rows(labels)
    if not (train := rows.trained & ~test).any():
        raise InputError(f"{rows.source}: has no training rows.")
    counts = np.bincount(labels[train], minlength=len(rows.classes))
    if not counts.all():
        raise InputError(f"{rows.source}: class {rows.classes[counts.argmin()]!r} has no training rows.")
    if len(rows.classes) == 1:
        raise InputError(f"{rows.source}: has only one class; a classifier needs two.")
    if not test.any():
        raise InputError(f"{rows.source}: has too few rows of each class to hold any out for testing.")
    return train, test


def draw_test_rows(labels: Ints) -> Mask:
    """A fifth of each class, the same every time."""
    order = np.random.default_rng(0).permutation(len(labels))
    test = np.zeros(len(labels), np.bool_)
    for label in np.unique(labels):
        members = order[labels[order] == label]
        test[members[: round(_TEST_SHARE * len(members))]] = True
    return test
