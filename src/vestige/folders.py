"""Writing a model's folder and its private twin: whole or not at all, and never over anything."""

import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType

from filelock import FileLock

from vestige.errors import InputError
from vestige.files import PathLike, publish, writing

_UNFINISHED = ".vestige-unfinished-"


def private_twin(folder: PathLike) -> Path:
    """Where all that is private about the model in this folder is kept."""
    path = Path(folder).resolve()
    return path.with_name(f"{path.name}-audit")


@contextmanager
def new_folders(path: PathLike) -> Iterator[tuple[Path, Path]]:
    """Yield two temporary folders that become `path` and, unless it stays empty, its private twin."""
    target, twin = Path(path).resolve(), private_twin(path)
    for name, each in ((path, target), (twin, twin)):
        if each.exists() and (not each.is_dir() or any(each.iterdir())):
            raise InputError(f"{name}: exists already, and nothing is overwritten. Name a new folder.")
    with _workplace(target) as place:
        public, private = place / "model", place / "audit"
        public.mkdir()
        private.mkdir(0o700)
        yield public, private
        with writing(path):
            for file in private.iterdir():
                file.chmod(0o600)
            for file in filter(Path.is_file, public.iterdir()):  # safetensors writes for the owner alone
                file.chmod(public.stat().st_mode & 0o666)
            # The ledger comes first, so that no model is ever without it.
            for staged, final in ((private, twin), (public, target)):
                if any(staged.iterdir()):
                    with suppress(FileNotFoundError):
                        final.rmdir()
                    publish(staged, final)


@contextmanager
def _workplace(target: Path) -> Iterator[Path]:
    """A private folder beside the target.

    It goes when the block or the process ends, or else on the next run.
    """
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        for left in target.parent.glob(f"{_UNFINISHED}*/model"):
            with suppress(OSError), FileLock(left.parent / "lock", timeout=0):  # a live run holds its lock
                shutil.rmtree(left.parent)
        place = Path(tempfile.mkdtemp(prefix=_UNFINISHED, dir=target.parent))
    try:
        with _ending_gently(), FileLock(place / "lock"):
            yield place
    except BrokenPipeError:
        raise
    except OSError:
        with writing(target):
            raise
    finally:
        shutil.rmtree(place, ignore_errors=True)


@contextmanager
def _ending_gently() -> Iterator[None]:
    """Turn the signals that would end the process at once into an exception, so that it cleans up."""

    def leave(number: int, _: FrameType | None) -> None:
        raise SystemExit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    known = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if is_main and hasattr(signal, name)]
    fatal = [number for number in known if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, leave)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
