"""The one loader of rows: from a data set's name, a path, or whatever the caller holds in memory."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from vestige.data.arrays import read_arrays
from vestige.data.catalogue import OFFICIAL, Official
from vestige.data.conversations import lines_of
from vestige.data.dataset import DataSet, draw_test_rows
from vestige.data.download import cache_folder
from vestige.data.download import download as fetch
from vestige.data.images import read_image_folder
from vestige.data.memory import rows_in_memory
from vestige.data.official_files import holds, read_official
from vestige.data.rows import Inputs, Rows, Schema
from vestige.errors import InputError, unknown_name
from vestige.evidence.classes import Classes
from vestige.files import PathLike
from vestige.tables.messages import blaming
from vestige.tables.opening import read_table

NAMES = ("digits", *OFFICIAL)

_SUBSET = "-subset"
_SYSTEM_FOLDER = Path("/usr/share/datasets")  # where Debian's packages install theirs
_TABLES = (".csv", ".tsv", ".txt", ".parquet", ".jsonl", ".json", ".xlsx")
_AS_THEY_ARE = Schema()


def load_rows(
    data: Inputs,
    schema: Schema = _AS_THEY_ARE,
    data_dir: PathLike | None = None,
    *,
    labelled: bool = False,
    download: bool = True,
    progress: bool = True,
) -> Rows:
    """Rows from one of `NAMES`, an .npz or .npy file, a table, a folder of images, or memory.

    Args:
        data_dir: Where to look for a named data set, and where a download goes. A relative path that is
            not in the working folder is looked for here too.
        labelled: Whether the caller has the labels apart.
        download: Whether to fetch an official data set that is nowhere to be found.
    """
    if not isinstance(data, str | os.PathLike):
        return rows_in_memory(data, schema, labelled=labelled)
    place = locate_dataset(data, data_dir, download=download)
    if not is_named(data):
        assert place is not None
        return _read(place, schema)
    if schema.names_any:
        raise InputError(f"{data} is no table of your own, so it has no columns to name.")
    if data == "digits":
        return _digits()
    name = str(data).removesuffix(_SUBSET)
    official = OFFICIAL[name]
    if place is None:
        place = _home(data_dir) / name
        fetch(official, place, progress=progress)
    if place.is_file():
        return _stand_in(place, name, official)
    (x_train, y_train), (x_test, y_test) = read_official(place, official)
    x, labels = np.concatenate([x_train, x_test]), np.concatenate([y_train, y_test])
    split = np.repeat(["train", "test"], [len(y_train), len(y_test)])
    return Rows(name, x, labels, Classes(official.class_names), split=split, notes=(f"read from {place}",))


def load_dataset(
    name_or_path: PathLike, data_dir: PathLike | None = None, *, download: bool = True
) -> DataSet:
    return as_dataset(
        load_rows(name_or_path, data_dir=data_dir, download=download), named=is_named(name_or_path)
    )


def as_dataset(rows: Rows, image_size: int | None = None, *, named: bool = False) -> DataSet:
    """The rows as a study trains on them. `image_size` resizes and crops the user's images to squares."""
    if not named:
        return DataSet.of(rows, Path(rows.source).resolve().stem, image_size)
    if image_size is not None:
        raise InputError(f"image_size is for your own files, not for {rows.source}.")
    official = OFFICIAL.get(rows.source.removesuffix(_SUBSET))
    mean, std = ((0.0,), (1.0,)) if official is None else (official.mean, official.std)
    return replace(DataSet.of(rows, rows.source), mean=mean, std=std, subset=rows.source.endswith(_SUBSET))


def _read(path: Path, schema: Schema = _AS_THEY_ARE) -> Rows:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _TABLES and not path.is_dir():
        from vestige.data.tables import hints_for, rows_of_table  # imports Polars

        with blaming(str(path)):
            has_lines = schema.prompts and path.suffix.lower() == ".txt" and not schema.names_any
            table = (lines_of(path) if has_lines else None) or read_table(path, hints_for(schema))
        return rows_of_table(table, schema, str(path))
    if schema.names_any:
        raise InputError(f"{path}: is not a table, so it has no label column, or any other, to name.")
    if path.is_dir():
        return read_image_folder(path)
    if suffix in (".npz", ".npy"):
        return read_arrays(path, regression=schema.regression)
    raise InputError(
        f"{path}: data must be an .npz or .npy file, a folder of images, or a table ({', '.join(_TABLES)})."
    )


def is_named(name_or_path: object) -> bool:
    """A name wins over a folder of that name, which is written ./mnist."""
    names = (*NAMES, *(name + _SUBSET for name in OFFICIAL))
    return isinstance(name_or_path, str) and name_or_path in names


def locate_dataset(
    name_or_path: PathLike, data_dir: PathLike | None = None, *, download: bool = True
) -> Path | None:
    """The file or folder that would be read, without reading it; None for digits or a download.

    Raises:
        InputError: The data is not there. The message says where to put it.
    """
    if not is_named(name_or_path):
        return _own_path(name_or_path, data_dir)
    if name_or_path == "digits":
        return None
    name, home = str(name_or_path), _home(data_dir)
    if name.endswith(_SUBSET):
        if not (home / f"{name}.npz").is_file():
            raise InputError(f"{home}: has no {name}.npz. Name the folder that holds it with --data-dir.")
        return home / f"{name}.npz"
    official = OFFICIAL[name]
    # Whatever is in the user's folder comes first, and the whole comes before a part.
    places = [*_folders(home, name, official), home / f"{name}.npz", home / f"{name}{_SUBSET}.npz"]
    for place in [*places, cache_folder() / name, _SYSTEM_FOLDER / name]:
        if place.is_file() if place.suffix == ".npz" else holds(place, official):
            return place
    if download:
        return None
    raise InputError(
        f"{name} is not in {home}, and downloading is off. Put {', '.join(official.downloads)} from "
        f"{official.url} in {home / name}, or name the folder that holds them with --data-dir."
    )


def _home(data_dir: PathLike | None) -> Path:
    return cache_folder() if data_dir is None else Path(data_dir).expanduser()


def _folders(home: Path, name: str, official: Official) -> list[Path]:
    return [root / inner for root in (home / name, home) for inner in (*official.folders, ".")]


def _own_path(given: PathLike, data_dir: PathLike | None) -> Path:
    path = Path(given).expanduser()
    for place in [path] if data_dir is None else [path, _home(data_dir) / path]:
        if place.exists():
            return place
    if str(given) == path.stem:
        raise unknown_name("data set", path.stem, NAMES)
    raise InputError(f"{given}: no such file or folder.")


def _stand_in(path: Path, name: str, official: Official) -> Rows:
    """An .npz file in place of the official files. With fewer rows it is a subset, whatever its name."""
    rows = _read(path)
    if rows.x.shape[1:] != official.shape or rows.x.dtype != np.uint8:
        raise InputError(f"{path}: is not {name}, whose images are uint8 of shape {official.shape}.")
    if rows.classes not in (Classes.numbered(len(official.class_names)), official.class_names):
        raise InputError(f"{path}: does not have the classes of {name}, in their order. Give it by its path.")
    rows = _in_parts(rows)
    subset = path.stem.endswith(_SUBSET) or (rows.trained.sum(), rows.held_out.sum()) != official.rows
    source = name + _SUBSET if subset else name
    return replace(rows, source=source, classes=Classes(official.class_names), notes=(f"read from {path}",))


def _digits() -> Rows:
    from sklearn.datasets import load_digits

    digits = load_digits()
    pixels = np.round(digits.images[..., None] * (255 / 16)).astype(np.uint8)
    return _in_parts(Rows("digits", pixels, digits.target, Classes.numbered(10)))


def _in_parts(rows: Rows) -> Rows:
    """A named data set's rows are numbered through its training part, and then its test part."""
    if rows.labels is None:
        raise InputError(f"{rows.source}: has no labels.")
    test = rows.held_out if rows.held_out.any() else draw_test_rows(rows.labels)
    order = np.r_[np.flatnonzero(rows.trained & ~test), np.flatnonzero(test)]
    split = np.where(test[order], "test", "train")
    return Rows(rows.source, rows.x[order], rows.labels[order], rows.classes, split=split)
