"""Finding the user's code by its name."""

import importlib
import pkgutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import entry_points
from pathlib import Path

from vestige.errors import InputError, unknown_name

_searched: list[Path] = []


@contextmanager
def searching(folder: Path) -> Iterator[None]:
    """Within the block, modules are looked for in this folder first, and not in the working folder."""
    entry = str(folder.resolve())
    sys.path.insert(0, entry)
    _searched.append(folder)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        _searched.pop()
        sys.path.remove(entry)
        sys.path_importer_cache.pop(entry, None)


def import_object(reference: str) -> object:
    """What `module:name` or `path/file.py:name` refers to. The working folder is searched first."""
    module, _, name = reference.rpartition(":")
    if not module:
        raise InputError(f"{reference} cannot be imported. Write it as module:name.")
    file = Path(module).parent.resolve() / Path(module).name if module.endswith(".py") else None
    folder = file.parent if file else _searched[-1] if _searched else Path()
    with _importing(reference), searching(folder):
        if file and Path(importlib.import_module(file.stem).__file__ or "") != file:
            raise ImportError(f"another module named {file.stem} is in the way; rename the file")
        return pkgutil.resolve_name(f"{file.stem if file else module}:{name}")


def find_named(what: str, name: str, built_in: Mapping[str, object], group: str) -> object:
    """A built-in object, one that a package publishes under this entry point group, or `module:name`."""
    if name in built_in:
        return built_in[name]
    published = entry_points(group=group, name=name)
    if len({entry.value for entry in published}) > 1:
        raise InputError(f"several installed packages publish the {what} {name!r}. Name it as module:Name.")
    if published:
        with _importing(name):
            return next(iter(published)).load()
    if ":" not in name:
        raise unknown_name(what, name, known_names(built_in, group))
    return import_object(name)


def known_names(built_in: Mapping[str, object], group: str) -> list[str]:
    """The built-in names, then those that installed packages publish. A built-in name always wins."""
    return [*built_in, *sorted(entry_points(group=group).names - set(built_in))]


@contextmanager
def _importing(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # importing runs the user's code
        raise InputError(f"{name} cannot be imported: {type(error).__name__}: {error}.") from error
