"""Image folders, and resizing. Files are decoded only when their rows are asked for."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from vestige.data.rows import Rows
from vestige.errors import InputError, require_extra
from vestige.evidence.classes import Classes
from vestige.stats.arrays import Ints
from vestige.tables.messages import some

if TYPE_CHECKING:
    from PIL.Image import Image

Pixels = NDArray[np.uint8]

_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")  # Pillow hands some others to programs
_TEST_FOLDERS = ("test", "val", "valid", "validation")
_LIKE_TRAIN = re.compile(r"(?<![a-z])train(ing|set)?(?![a-z])")
_LIKE_TEST = re.compile(r"(?<![a-z])(test(ing|set)?|e?val(id(ation)?)?|dev)(?![a-z])")


@dataclass(frozen=True)
class Framing:
    """Resize bilinearly, then cut out the centre.

    Attributes:
        resize: The length of the shorter side, or the exact (height, width).
        crop: The side of the central square.
    """

    resize: int | tuple[int, int] | None = None
    crop: int | None = None

    def __post_init__(self) -> None:
        for name, size in (("resize", self.resize), ("crop", self.crop)):
            if size is not None and not 1 <= np.min(size) <= np.max(size) <= 8192:
                raise InputError(f"--{name} is {size}; it must lie between 1 and 8192 pixels.")

    def __call__(self, pixels: Pixels) -> Pixels:
        if self.resize is not None:
            pixels = _resized(pixels, self.resize)
        if self.crop is None:
            return pixels
        height, width = pixels.shape[:2]
        if self.crop > min(height, width):
            raise InputError(f"--crop {self.crop} is larger than an image of {height}×{width}; use --resize.")
        top, left = round((height - self.crop) / 2), round((width - self.crop) / 2)
        return pixels[top : top + self.crop, left : left + self.crop]


def _resized(pixels: Pixels, size: int | tuple[int, int]) -> Pixels:
    require_extra("PIL", "train", "Resizing images")
    from PIL import Image

    height, width, channels = pixels.shape
    if isinstance(size, int):
        size = (size * height // min(height, width), size * width // min(height, width))
    image = Image.fromarray(pixels[:, :, 0] if channels == 1 else pixels)
    return np.array(image.resize((size[1], size[0]), Image.Resampling.BILINEAR)).reshape(*size, channels)


@dataclass(frozen=True)
class ImageFiles:
    """Files that are indexed like a uint8 array of (rows, height, width, channels)."""

    paths: tuple[Path, ...]
    grey: bool
    framing: Framing

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, rows: Ints) -> Pixels:
        first = self._decoded(self.paths[0])
        images = np.empty((len(rows), *first.shape), np.uint8)
        for place, row in enumerate(rows):
            image = self._decoded(self.paths[row])
            if image.shape != first.shape:
                raise InputError(
                    f"{self.paths[row]}: is {image.shape[0]}×{image.shape[1]} pixels, but {self.paths[0]} is "
                    f"{first.shape[0]}×{first.shape[1]}. Give them one size with --resize and --crop "
                    "(image_size, in a study)."
                )
            images[place] = image
        return images

    def framed(self, framing: Framing) -> "ImageFiles":
        return replace(self, framing=framing)

    def pictures(self, rows: Ints) -> list["Image"]:
        """The images at their own sizes, for a model that has its own processor."""
        pictures = []
        for row in rows:
            with _opened(self.paths[row]) as image:
                pictures.append(image.copy())
        return pictures

    def _decoded(self, path: Path) -> Pixels:
        with _opened(path) as image:
            pixels = np.atleast_3d(np.array(image.convert("L" if self.grey else "RGB")))
        return self.framing(pixels)


@contextmanager
def _opened(path: Path) -> Iterator["Image"]:
    from PIL import Image

    try:
        with Image.open(path, formats=_FORMATS) as image:
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: cannot be read as an image ({error}).") from error


def check_depth(mode: str, source: str) -> None:
    if mode.startswith(("I", "F")):  # converting these would clip every bright pixel to 255
        raise InputError(f"{source}: has more than 8 bits a pixel. Scale such images to 8 bits first.")


def _is_grey(path: Path) -> bool:
    with _opened(path) as image:
        mode = image.mode
    check_depth(mode, str(path))
    return mode in ("1", "L", "LA")


def read_image_folder(root: Path) -> Rows:
    """Read ROOT/CLASS/…, ROOT/train/CLASS/… with ROOT/test/CLASS/…, or unlabelled images in ROOT."""
    require_extra("PIL", "train", "Reading images")
    from PIL import Image

    files = _visible_files(root)
    suffixes = {suffix for suffix, kind in Image.registered_extensions().items() if kind in _FORMATS}
    images = [path for path in files if path.suffix.lower() in suffixes]
    if not images:
        raise InputError(f"{root}: holds no images ({', '.join(_FORMATS)}).")
    notes = [f"files that are not images were left out: {n:,}"] if (n := len(files) - len(images)) else []
    parts = _parts(root, images)
    if parts:
        notes += [f"the folder {top} was left out" for top in sorted({p.parts[0] for p in images} - {*parts})]
        images = [path for path in images if path.parts[0] in parts]
    paths = tuple(root / path for path in images)
    grey = [_is_grey(path) for path in paths]
    rows = Rows(
        str(root),
        ImageFiles(paths, all(grey), Framing()),
        ids=np.array([path.as_posix() for path in images]),
        split=np.array([parts[path.parts[0]] for path in images]) if parts else None,
        notes=tuple(notes),
    )
    depth = 1 if parts else 0
    loose = [path for path in images if len(path.parts) == depth + 1]
    if len(loose) == len(images):
        return rows
    if loose:
        raise InputError(f"{root / loose[0]}: is in no class's folder, though other images are. Move it.")
    # Sorted as text, "10" before "2", as torchvision's ImageFolder numbers its classes.
    names, labels = np.unique([path.parts[depth] for path in images], return_inverse=True)
    return replace(rows, labels=labels, classes=Classes(map(str, names)))


def _visible_files(root: Path) -> list[Path]:
    """Paths relative to the root, sorted. Links to folders are followed, but not in a circle."""

    def walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
        for path in sorted(folder.iterdir()):
            if path.name.startswith((".", "__MACOSX")):
                continue
            if not path.is_dir():
                yield path.relative_to(root)
            elif path.resolve() not in above:
                yield from walk(path, above | {path.resolve()})

    try:
        return list(walk(root, frozenset({root.resolve()})))
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}.") from error


def _parts(root: Path, images: list[Path]) -> dict[str, str]:
    """The top folders that are the training and test parts; none where the top folders are classes."""
    tops = {path.parts[0].lower(): path.parts[0] for path in images}
    if others := [top for name, top in tops.items() if name not in ("train", *_TEST_FOLDERS)]:
        # A class may be named train, but would hardly hold folders and have a neighbour named test.
        nested = {path.parts[0].lower() for path in images if len(path.parts) > 2}
        if any(map(_LIKE_TRAIN.search, nested)) and any(map(_LIKE_TEST.search, tops)):
            raise InputError(
                f"{root}: seems to hold a training and a test part, but {some(others)} cannot be one. Name "
                "the parts train and test (or val), and move any other images out."
            )
        return {}
    parts = {tops["train"]: "train"} if "train" in tops else {}
    tests = [tops[name] for name in _TEST_FOLDERS if name in tops]
    return parts | dict.fromkeys(tests[:1], "test")
