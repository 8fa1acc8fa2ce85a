"""Finding a data set by its name or path, and loading it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from vestige.data.catalogue import OFFICIAL, Official
from vestige.data.dataset import DataSet
from vestige.data.download import cache_folder
from vestige.data.download import download as fetch
from vestige.data.official_files import holds, read_official
from vestige.data.own import as_dataset, read_rows
from vestige.data.rows import ColumnChoice, Examples
from vestige.errors import InputError, unknown_name
from vestige.files import PathLike

NAMES = ("digits", *OFFICIAL)

_SUBSET = "-subset"
_SYSTEM_FOLDER = Path("/usr/share/datasets")  # where Debian's packages install theirs


def load_dataset(
    name_or_path: PathLike,
    data_dir: PathLike | None = None,
    *,
    download: bool = True,
    label_column: str | None = None,
    image_size: int | None = None,
    progress: bool = True,
) -> DataSet:
    """Load one of `NAMES`, or an .npz file, a CSV table or a folder of images.

    Args:
        data_dir: Where to look for a named data set, and where a download goes. A relative path that is
            not in the working folder is looked for here too.
        download: Whether to fetch an official data set that is nowhere to be found.
        label_column: A table's label, if it is not named label, target, class or y.
        image_size: Resize and crop the user's images to squares of this side.
    """
    place = locate_dataset(name_or_path, data_dir, download=download)
    if not is_named(name_or_path):
        assert place is not None
        return as_dataset(read_rows(place, ColumnChoice(label_column)), place.resolve().stem, image_size)
    if label_column is not None or image_size is not None:
        raise InputError(f"label_column and image_size are for your own files, not for {name_or_path}.")
    if name_or_path == "digits":
        return _digits()
    name = str(name_or_path).removesuffix(_SUBSET)
    official = OFFICIAL[name]
    if place is None:
        place = _home(data_dir) / name
        fetch(official, place, progress=progress)
    if place.is_file():
        return _stand_in(place, name, official)
    train, test = read_official(place, official)
    return DataSet(name, str(place), *train, *test, official.class_names, official.mean, official.std)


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


def _stand_in(path: Path, name: str, official: Official) -> DataSet:
    """An .npz file in place of the official files. With fewer rows it is a subset, whatever its name."""
    rows = read_rows(path)
    if rows.x.shape[1:] != official.shape or rows.x.dtype != np.uint8:
        raise InputError(f"{path}: is not {name}, whose images are uint8 of shape {official.shape}.")
    numbers = tuple(map(str, range(len(official.class_names))))
    if rows.class_names not in (numbers, official.class_names):
        raise InputError(f"{path}: does not have the classes of {name}, in their order. Give it by its path.")
    data = as_dataset(rows, name)
    subset = path.stem.endswith(_SUBSET) or (len(data.y_train), len(data.y_test)) != official.rows
    return replace(
        data,
        name=name + _SUBSET if subset else name,
        subset=subset,
        class_names=official.class_names,
        mean=official.mean,
        std=official.std,
    )


def _digits() -> DataSet:
    from sklearn.datasets import load_digits

    digits = load_digits()
    pixels = np.round(digits.images[..., None] * (255 / 16)).astype(np.uint8)
    data = as_dataset(Examples("scikit-learn", pixels, digits.target, tuple("0123456789")), "digits")
    return replace(data, mean=(0.0,), std=(1.0,))
