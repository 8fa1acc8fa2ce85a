"""A user's modules beside the study file. They travel with each task, and are part of its key."""

import importlib
import inspect
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Any

from vestige.errors import InputError
from vestige.files import sha256

Sources = Mapping[str, bytes]  # by path within the study's folder


@dataclass(frozen=True)
class Code:
    """A method or attack by name. `installed` is a digest of its file where it is not among `sources`."""

    name: str
    sources: Sources
    installed: str = ""


def code_of(name: str, folder: Path, define: Callable[[str], Any]) -> Code:
    """`define` gives the class or function behind the name."""
    sources = _collect(name.partition(":")[0], folder) if ":" in name else {}
    with importable(sources):
        try:
            module = inspect.getmodule(define(name))
        except InputError as error:
            if ":" in name and not sources:
                raise InputError(f"{error} Write module:Name for a file module.py in {folder}.") from error
            raise
        except Exception as error:  # importing runs the user's code
            raise InputError(f"{name} cannot be imported: {type(error).__name__}: {error}") from error
        file = getattr(module, "__file__", None)
        if sources or not file or Path(file).is_relative_to(Path(__file__).parents[2]):
            return Code(name, sources)
        return Code(name, sources, sha256(file))


def _collect(module: str, folder: Path) -> Sources:
    """The module and all that it imports from the same folder. Empty if it is installed elsewhere."""
    finder = ModuleFinder(path=[str(folder)], excludes=["vestige"])
    try:
        finder.import_hook(module)
    except ImportError:
        return {}
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{module} cannot be imported: {error}.") from error
    files = [Path(file) for found in finder.modules.values() if (file := getattr(found, "__file__", None))]
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in sorted(files)}


@contextmanager
def importable(sources: Sources) -> Iterator[None]:
    """Import exactly these sources within the block, whatever has been edited or imported before."""
    if not sources:
        yield
        return
    tops = {Path(path).parts[0].removesuffix(".py") for path in sources}

    def take_out() -> dict[str, object]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in tops}

    with tempfile.TemporaryDirectory() as folder:
        for path, source in sources.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(source)
        before = take_out()
        sys.path.insert(0, folder)
        importlib.invalidate_caches()
        try:
            yield
        finally:
            sys.path.remove(folder)
            sys.path_importer_cache.pop(folder, None)
            take_out()
            sys.modules.update(before)  # type: ignore[arg-type]
