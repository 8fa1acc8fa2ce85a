"""A user's modules beside the study file. They travel with each task, and are part of its key."""

import inspect
import io
import pickle
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from modulefinder import ModuleFinder
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from vestige.errors import InputError
from vestige.files import sha256
from vestige.importing import import_object, searching
from vestige.study.engine.keys import Key, digest, if_set
from vestige.unlearning.registry import definition_of

Sources = Mapping[str, bytes]  # by path within the study's folder
_CLASS_ID = re.compile(rb"\x8c\x20[0-9a-f]{32}")  # cloudpickle draws one for each class, in each process
_NOT_THE_USERS = {*sys.stdlib_module_names, "vestige", "__main__"}
_importable: list[Sources] = []


@dataclass(frozen=True)
class Code:
    """A method, attack, metric or network, by its name or as a Python object.

    Attributes:
        installed: A digest of the files that it stands on, where those are not among `sources`.
        fingerprint: A digest of `pickled`, which is the object.
    """

    name: str
    sources: Sources
    installed: str = ""
    fingerprint: str = ""
    pickled: bytes = b""

    def key(self) -> Key:
        return {
            "name": self.name,
            "sources": self.sources,
            "installed": self.installed,
            **if_set(fingerprint=self.fingerprint),
        }

    def load(self, find: Callable[[str], object] = import_object) -> Any:
        """Call this where the sources are `importable`."""
        return pickle.loads(self.pickled) if self.pickled else find(self.name)


def code_of(given: object, folder: Path, find: Callable[[str], object] = import_object) -> Code:
    """`given` is a class, function or instance, or else a name that `find` turns into one."""
    if isinstance(given, str):
        return _named(given, folder, find)
    if not callable(given):
        raise InputError(f"must be a name such as module:Name, a class or a function, not {given!r}.")
    definition = definition_of(given)
    pickler = _Pickler(stream := io.BytesIO())
    try:
        pickler.dump(given)
    except Exception as error:  # whatever the object holds decides the type
        raise InputError(f"{definition.__qualname__} cannot be sent to a worker: {error}.") from error
    # What a script or notebook defines is in the pickle itself. Of a module, only its name is.
    module, pickled = definition.__module__, stream.getvalue()
    is_module = module != "__main__" and module in sys.modules
    home = _named(f"{module}:", folder, import_object) if is_module else Code("", {})
    used = {path: text for each in pickler.modules for path, text in _editable(each).items()}
    others = {} if is_module and used == _editable(sys.modules[module]) else used
    installed = digest([home.installed, others]) if others else home.installed
    fingerprint = digest(_CLASS_ID.sub(b"", pickled))
    return Code(definition.__qualname__, home.sources, installed, fingerprint, pickled)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Notes the modules that the pickle refers to."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[ModuleType] = set()

    def persistent_id(self, part: object) -> None:
        if isinstance(part, ModuleType | FunctionType | type) and (module := inspect.getmodule(part)):
            self.modules.add(module)


def _named(name: str, folder: Path, find: Callable[[str], object]) -> Code:
    sources = _collect(name.partition(":")[0], folder) if ":" in name else {}
    with importable(sources):
        try:
            found = find(name)
        except InputError as error:
            if sources or ":" not in name:
                raise
            raise InputError(f"{error} Write module:Name for a file module.py in {folder}.") from error
        module = found if inspect.ismodule(found) else inspect.getmodule(definition_of(found))
        file = getattr(module, "__file__", None)
        if sources or not module or not file or module.__name__.partition(".")[0] == "vestige":
            return Code(name, sources)
        files = _editable(module)
        return Code(name, sources, digest(files) if len(files) > 1 else sha256(file))


def _editable(module: ModuleType) -> Sources:
    """A module of the user's own, such as one installed with -e, and what it imports from the same place."""
    file, parts = Path(getattr(module, "__file__", None) or ""), module.__name__.split(".")
    roots = file.parents[len(parts) - (file.stem != "__init__") :]
    if parts[0] in _NOT_THE_USERS or not roots or not file.is_file():
        return {}
    is_library = roots[0].name.endswith("-packages") or any(roots[0].glob("*.dist-info"))
    return {} if is_library else _collect(module.__name__, roots[0])


class _Finder(ModuleFinder):
    """Also follows imports into a folder without an __init__.py, on which `ModuleFinder` crashes."""

    def find_module(self, name: str, path: Any, parent: Any = None) -> Any:
        folder = Path((path or self.path)[0], name)
        regular = (folder / "__init__.py", folder.with_suffix(".py"))
        if folder.is_dir() and not any(file.exists() for file in regular):
            return None, str(folder), None
        return super().find_module(name, path, parent)

    def load_module(self, fqname: str, fp: Any, pathname: str, file_info: Any) -> Any:
        if file_info is not None:
            return super().load_module(fqname, fp, pathname, file_info)
        package: Any = self.add_module(fqname)
        package.__path__ = [pathname]
        return package


def _collect(module: str, folder: Path) -> Sources:
    """The module and all that it imports from the same folder. Empty if it is installed elsewhere."""
    finder = _Finder(path=[str(folder)], excludes=["vestige"])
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
    if not sources or any(sources.items() <= outer.items() for outer in _importable):
        yield
        return
    tops = {Path(path).parts[0].removesuffix(".py") for path in sources}

    def take_out() -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in tops}

    with tempfile.TemporaryDirectory() as folder:
        for path, source in sources.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(source)
        before = take_out()
        _importable.append(sources)
        try:
            with searching(Path(folder)):
                yield
        finally:
            _importable.pop()
            take_out()
            sys.modules.update(before)
