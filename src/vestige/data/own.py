"""The user's own data: reading it by its form, and making a `DataSet` of it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vestige.data.arrays import read_arrays
from vestige.data.dataset import DataSet
from vestige.data.images import Framing, ImageFiles, read_image_folder
from vestige.data.rows import ColumnChoice, Examples
from vestige.errors import InputError
from vestige.stats.arrays import Ints, Mask

_TABLES = (".csv", ".tsv", ".txt", ".parquet", ".jsonl", ".json", ".xlsx")
_AS_THEY_ARE = ColumnChoice()
_TEST_SHARE = 0.2
# Constants rather than statistics, which would carry a trace of forgotten rows into retrained models.
_IMAGE_MEAN, _IMAGE_STD = 0.5, 0.25


def read_rows(path: Path, choice: ColumnChoice = _AS_THEY_ARE) -> Examples:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _TABLES and not path.is_dir():
        from vestige.data.tables import read_example_table

        return read_example_table(path, choice)
    if choice.names_any:
        raise InputError(f"{path}: is not a table, so it has no label column, or any other, to name.")
    if path.is_dir():
        return read_image_folder(path)
    if suffix in (".npz", ".npy"):
        return read_arrays(path, regression=choice.regression)
    raise InputError(
        f"{path}: data must be an .npz or .npy file, a folder of images, or a table ({', '.join(_TABLES)})."
    )


def without_classes(rows: Examples) -> Examples:
    """A language model's texts, in the form that `as_dataset` takes."""
    return replace(rows, labels=np.zeros(len(rows.x), np.intp), class_names=())


def as_dataset(rows: Examples, name: str, image_size: int | None = None) -> DataSet:
    if rows.labels is None:
        raise InputError(
            f"{rows.source}: has no labels. An .npz needs the key y, a table a column named label (or "
            "label_column), and images a folder for each class."
        )
    test = held_out_rows(rows, rows.labels)
    x = np.array(rows.x) if isinstance(rows.x, list) else _inputs(rows, Framing(image_size, image_size))
    train = x[~test]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    if x.dtype.kind == "U":
        mean, std = (), ()
    elif x.ndim == 4:
        mean, std = (_IMAGE_MEAN,) * x.shape[3], (_IMAGE_STD,) * x.shape[3]
    else:
        spread = train.std(axis=0, dtype=np.float64)
        mean = tuple(train.mean(axis=0, dtype=np.float64).tolist())
        std = tuple(np.where(spread > 0, spread, 1.0).tolist())
    source = rows.source + "".join(f"; {note}" for note in rows.notes)
    labels = rows.labels
    return DataSet(name, source, train, labels[~test], x[test], labels[test], rows.class_names, mean, std)


def _inputs(rows: Examples, framing: Framing) -> NDArray[Any]:
    if isinstance(rows.x, ImageFiles):
        return rows.x.framed(framing)[np.arange(len(rows.x))]
    x: NDArray[Any] = rows.x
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


def held_out_rows(rows: Examples, labels: Ints) -> Mask:
    if rows.split is None:
        test = draw_test_rows(labels)
    elif others := sorted(set(rows.split.tolist()) - {"train", "test"}):
        raise InputError(f"{rows.source}: the split has the value {others[0]!r}; use only train and test.")
    else:
        test = rows.split == "test"
        if not test.any():
            test = draw_test_rows(labels)
    if test.all():
        raise InputError(f"{rows.source}: has no training rows.")
    counts = np.bincount(labels[~test], minlength=len(rows.class_names))
    if not counts.all():
        raise InputError(f"{rows.source}: class {rows.class_names[counts.argmin()]!r} has no training rows.")
    if len(rows.class_names) == 1:
        raise InputError(f"{rows.source}: has only one class; a classifier needs two.")
    if not test.any():
        raise InputError(f"{rows.source}: has too few rows of each class to hold any out for testing.")
    return test


def draw_test_rows(labels: Ints) -> Mask:
    """A fifth of each class, the same every time."""
    order = np.random.default_rng(0).permutation(len(labels))
    test = np.zeros(len(labels), np.bool_)
    for label in np.unique(labels):
        members = order[labels[order] == label]
        test[members[: round(_TEST_SHARE * len(members))]] = True
    return test
