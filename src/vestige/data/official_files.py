"""Reading the files in which MNIST, Fashion-MNIST and CIFAR are published."""

import hashlib
import io
import math
import pickletools
import tarfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from vestige.data.catalogue import Official
from vestige.data.dataset import Labelled
from vestige.errors import InputError
from vestige.tables.messages import blaming
from vestige.tables.opening import gunzip, opened

_LARGEST_FILE = 200 << 20  # bytes; the largest official file has 170 MB


def holds(folder: Path, official: Official) -> bool:
    """Whether the folder has every file of one of the data set's published forms."""
    names = [*official.train, *official.test]
    if official.form == "idx":
        return all((folder / name).is_file() or (folder / f"{name}.gz").is_file() for name in names)
    forms = [names, [f"{name}.bin" for name in names], *([name] for name in _archives(official))]
    return any(_has(folder, form) for form in forms)


def read_official(folder: Path, official: Official) -> tuple[Labelled, Labelled]:
    """The training and test rows, from a folder that `holds` them."""
    if official.form == "idx":
        return _idx(folder, official.train, official), _idx(folder, official.test, official)
    files = _cifar_files(folder, official)

    def batch(name: str) -> Labelled:
        if name in files:
            return _python_batch(files.pop(name))
        return _binary_batch(files.pop(f"{name}.bin"), folder / name, official)

    train, test = (
        _cifar_images([batch(name) for name in names], rows, folder, official)
        for names, rows in zip((official.train, official.test), official.rows, strict=True)
    )
    return train, test


def _archives(official: Official) -> dict[str, str]:
    return {**official.downloads, **official.also_packed}


def _has(folder: Path, names: Iterable[str]) -> bool:
    return all((folder / name).is_file() for name in names)


def _contents(path: Path, *, unpack: bool = False) -> bytes:
    with blaming(str(path)), opened(path, _LARGEST_FILE) as file:
        return (gunzip(file, _LARGEST_FILE) if unpack else file).read()


def _verified(path: Path, md5: str, *, unpack: bool = False) -> bytes:
    contents = _contents(path, unpack=unpack)
    if hashlib.md5(contents, usedforsecurity=False).hexdigest() != md5:
        raise InputError(
            f"{path}: its checksum is not the official one, so it is truncated, damaged or from another "
            "data set. Fetch it again, or name another folder with --data-dir."
        )
    return contents


def _idx(folder: Path, checksums: Mapping[str, str], official: Official) -> Labelled:
    # The unpacked contents are checked: Debian packs them anew, and the two data sets share file names.
    images, labels = (
        _verified(folder / name, md5)
        if (folder / name).is_file()
        else _verified(folder / f"{name}.gz", md5, unpack=True)
        for name, md5 in checksums.items()
    )
    x = np.frombuffer(images, np.uint8, offset=16).reshape(-1, *official.shape)
    return x.copy(), np.frombuffer(labels, np.uint8, offset=8).astype(np.intp)


def _python_batch(contents: bytes) -> Labelled:
    """Pick the pixels and labels out of the pickle's listing. Nothing in it is run."""
    pixels, key, labels = "", "", []
    for opcode, value, _ in pickletools.genops(contents):
        if opcode.name in ("SHORT_BINSTRING", "BINSTRING") and isinstance(value, str):
            key, pixels = value, max(pixels, value, key=len)
        elif opcode.name == "BININT1" and key in ("labels", "fine_labels"):
            labels.append(value)
    return np.frombuffer(pixels.encode("latin-1"), np.uint8), np.array(labels, np.intp)


def _cifar_files(folder: Path, official: Official) -> dict[str, bytes]:
    """The batches by their file names, Python's or binary, from the folder or from an archive in it."""
    checksums = {**official.train, **official.test}
    if _has(folder, checksums):
        return {name: _verified(folder / name, md5) for name, md5 in checksums.items()}
    binary = [f"{name}.bin" for name in checksums]
    if _has(folder, binary):
        return {name: _contents(folder / name) for name in binary}
    archive, md5 = next(item for item in _archives(official).items() if (folder / item[0]).is_file())
    with tarfile.open(fileobj=io.BytesIO(_verified(folder / archive, md5))) as tar:
        files = ((Path(member.name).name, tar.extractfile(member)) for member in tar)
        return {name: file.read() for name, file in files if file and name in (*checksums, *binary)}


def _binary_batch(contents: bytes, path: Path, official: Official) -> Labelled:
    label_bytes = 2 if len(official.class_names) == 100 else 1  # CIFAR-100 has a coarse label first
    width = label_bytes + math.prod(official.shape)
    if len(contents) % width:
        raise InputError(f"{path}.bin: ends in the middle of an image, so it is truncated. Fetch it again.")
    records = np.frombuffer(contents, np.uint8).reshape(-1, width)
    return records[:, label_bytes:].ravel(), records[:, label_bytes - 1].astype(np.intp)


def _cifar_images(batches: list[Labelled], rows: int, folder: Path, official: Official) -> Labelled:
    pixels, labels = (np.concatenate(part) for part in zip(*batches, strict=True))
    classes = len(official.class_names)
    height, width, channels = official.shape
    balanced = np.array_equal(np.bincount(labels, minlength=classes), np.full(classes, rows // classes))
    if not balanced or len(pixels) != rows * height * width * channels:
        raise InputError(
            f"{folder}: does not hold {rows // classes:,} images of each class, as the official files do. "
            "Fetch them again."
        )
    return np.ascontiguousarray(pixels.reshape(rows, channels, height, width).transpose(0, 2, 3, 1)), labels
