"""Writing files whole or not at all, and never over an input."""

import hashlib
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vestige.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def writing(path: PathLike, advice: str = "") -> Iterator[None]:
    """Report a full disk, a missing permission or the like as a failure to write `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}. {advice}".strip()) from error


@contextmanager
def replacing(path: PathLike, *, private: bool = False) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that becomes `path` if the block succeeds.

    A `private` file is its owner's alone, and a file that is replaced never gains readers.
    """
    target = Path(path)
    with writing(path):
        if target.is_char_device() or target.is_fifo():  # such as /dev/null, which must stay a device
            yield target
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        staged = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
        mode = (target.stat().st_mode if target.exists() else 0o666) & (0o600 if private else 0o666)
        try:
            staged.touch(mode | 0o600)
            yield staged
            publish(staged, target)
        finally:
            staged.unlink(missing_ok=True)


def publish(staged: Path, target: Path) -> None:
    """Give a finished file or folder its name. It is on the disk first, so a crash never leaves half."""
    for path in (staged, *staged.rglob("*")):
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
    staged.replace(target)


def write_text(path: PathLike, text: str, *, private: bool = False) -> None:
    with replacing(path, private=private) as staged:
        staged.write_text(text, encoding="utf-8", newline="")


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Keep others who lock this file waiting. The lock ends with its process, however that ends."""
    from filelock import FileLock

    target = Path(path).resolve()
    with writing(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(target.with_name(f".{target.name}.lock")).acquire()
    with lock:
        yield


def check_targets(targets: Iterable[PathLike | None], inputs: Iterable[object]) -> None:
    """Refuse, before any work, a target that is a folder, an input or another target.

    `inputs` are a call's arguments. Those that name a file count, also inside a list.
    """
    given = [each for value in inputs for each in (value if isinstance(value, list) else [value])]
    # Unlike Path.exists, this takes a text that is too long to be a name.
    sources = [p for p in given if isinstance(p, str | os.PathLike) and os.path.exists(p)]  # noqa: PTH110
    seen: set[Path] = set()
    for target in (Path(p) for p in targets if p is not None):
        with writing(target), suppress(FileNotFoundError):
            target.stat()  # fails on a name that is too long, or a loop of links
        if target.is_dir():
            raise InputError(f"{target}: is a folder; name a file to write.")
        if target.exists() and any(target.samefile(source) for source in sources):
            raise InputError(f"{target}: is also an input and would be overwritten; choose another name.")
        if target.resolve() in seen:
            raise InputError(f"{target}: is named for two different outputs; give each its own name.")
        seen.add(target.resolve())


def sha256(path: PathLike) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
