"""Writing a folder whole or not at all, and never over anything."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vestige.errors import InputError


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder that becomes `path` if the block succeeds."""
    target = path.resolve()
    staged = target.with_name(f".{uuid.uuid4().hex}")
    try:
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InputError(f"{path}: exists already, and nothing is overwritten. Name a new folder.")
        staged.mkdir(parents=True)
        yield staged
        if target.exists():
            target.rmdir()
        staged.rename(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(staged, ignore_errors=True)
