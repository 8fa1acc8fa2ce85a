"""Reads a study file or a preset, and names the place of any mistake in it. It needs no PyTorch."""

import hashlib
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import ValidationError

from vestige.errors import InputError, unknown_name
from vestige.files import PathLike
from vestige.study.spec.schema import FORMAT, StudyFile
from vestige.tables.messages import blaming
from vestige.tables.opening import to_text

Place = Sequence[str | int]
_PRESETS = Path(__file__).with_name("preset_files")
_DEEPEST = 32  # levels of tables and lists; far deeper ones would overflow the stack of whatever walks them
_TOO_DEEP = f"its tables or lists are nested more than {_DEEPEST} deep."


@dataclass(frozen=True)
class Origin:
    """Where a study came from. Its own modules and data are looked for in `folder`."""

    name: str
    folder: Path
    text: str = ""
    sha256: str | None = None

    def error(self, place: Place, message: str) -> InputError:
        keys = [key for key in place if isinstance(key, str)]
        line = _line_of(keys, self.text)
        where = self.name + (f", line {line}" if line else "") + (f", {'.'.join(keys)}" if keys else "")
        return InputError(f"{where}: {message}")

    @contextmanager
    def at(self, *place: str) -> Iterator[None]:
        """Add this place to any complaint from the block."""
        try:
            yield
        except InputError as error:
            raise self.error(place, str(error)) from error


def preset_paths() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_PRESETS.glob("*.toml"))}


def preset_descriptions() -> dict[str, str]:
    paths = preset_paths()
    return {name: tomllib.loads(path.read_text("utf-8"))["description"] for name, path in paths.items()}


def read_study(study: PathLike | Mapping[str, object]) -> tuple[StudyFile, Origin]:
    """Accept a file, a preset's name, or the file's tables as a dictionary."""
    if isinstance(study, Mapping):
        origin = Origin("study", Path.cwd())
        return _validated(dict(study), origin), origin
    path = _find(study)
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"{study}: cannot be read: {error.strerror}.") from error
    name = path.stem if path in preset_paths().values() else path.name
    with blaming(name):
        text = re.sub(r"\r+\n?", "\n", to_text(raw))
    origin = Origin(name, path.resolve().parent, text, hashlib.sha256(raw).hexdigest())
    try:
        tables = tomllib.loads(origin.text)
    except RecursionError:
        raise origin.error([], _TOO_DEEP) from None
    except tomllib.TOMLDecodeError as error:
        bare = re.search(r"(?m)^\s*\[methods\.([\w.]+:\w+)\]", origin.text)
        advice = f' A name with a colon needs quotes: [methods."{bare[1]}"].' if bare else ""
        raise InputError(f"{name}: is not valid TOML: {error}.{advice}") from error
    return _validated(tables, origin), origin


def _find(study: PathLike) -> Path:
    path, presets = Path(study), preset_paths()
    if str(study) in presets and not path.is_file():
        return presets[str(study)]
    if path.exists() or path.suffix or len(path.parts) > 1:
        return path
    raise unknown_name("study file or preset", str(study), presets)


def _nests_beyond(value: object, depth: int) -> bool:
    if not isinstance(value, dict | list | tuple):
        return False
    parts = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_nests_beyond(part, depth - 1) for part in parts)


def _validated(tables: dict[str, object], origin: Origin) -> StudyFile:
    if _nests_beyond(tables, _DEEPEST):
        raise origin.error([], _TOO_DEEP)
    if isinstance(number := tables.get("format"), int) and number > FORMAT:
        raise origin.error(["format"], f"this Vestige reads format {FORMAT}, not {number}. Upgrade it.")
    try:
        return StudyFile.model_validate(tables)
    except ValidationError as invalid:
        # A misspelt key also shows as a missing one, but the misspelling says more.
        first = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        place = first["loc"]
        if first["type"] == "extra_forbidden":
            message = str(unknown_name("key", str(place[-1]), _keys_of(place[:-1])))
        elif first["type"] == "missing":
            message = "is missing."
        elif first["type"] == "value_error":
            message = f"{first['ctx']['error']}."
        elif first["type"] in ("model_type", "dict_type"):
            message = f"must be a table, [{'.'.join(map(str, place))}], not {first['input']!r}."
        else:
            message = f"cannot be {first['input']!r}. {first['msg']}."
        raise origin.error(place, message) from None


def _keys_of(place: Place) -> list[str]:
    kind: Any = StudyFile
    for key in place:
        # Under a table of tables, such as [requests], the key is the user's own name.
        kind = get_args(kind)[1] if get_origin(kind) is dict else kind.model_fields[key].annotation
        kind = kind if get_origin(kind) in (dict, None) else get_args(kind)[0]
    return list(kind.model_fields)


def _line_of(keys: Sequence[str], text: str) -> int | None:
    """The first line that spells out most of this dotted key. `tomllib` keeps no positions."""
    best, found = 0, None
    table: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        if header := re.match(r"\s*\[([^\[\],]+)\]\s*(#|$)", line):
            path = table = _parts(header[1])
        elif assignment := re.match(r"\s*([^#=]+)=", line):
            path = table + _parts(assignment[1])
        else:
            continue
        depth = min(len(path), len(keys))
        if depth > best and path[:depth] == list(keys[:depth]):
            best, found = depth, number
    return found


def _parts(dotted: str) -> list[str]:
    return [part.strip("\"'") for part in re.findall(r"\"[^\"]*\"|'[^']*'|[\w-]+", dotted)]
