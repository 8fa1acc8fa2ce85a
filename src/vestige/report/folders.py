"""A report is passed on, so it names files without the folders that they were in."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PureWindowsPath
from typing import TypeVar

from pydantic import JsonValue

from vestige.results.base import Result

Kind = TypeVar("Kind", bound=Result)

_PATH_SETTINGS = {"class_names", "ids_file", "name", "pretrained", "trigger", "use", "weights"}


def without_folders(result: Kind) -> Kind:
    """The result with each path cut to a name, in sentences and labels too."""
    provenance = result.provenance
    paths = [*(source.name for source in provenance.inputs), *_paths_in(provenance.settings)]
    names = {_in_json(path): _in_json(name) for path, name in short_names(paths).items() if name != path}
    if not names:
        return result
    pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return result.model_validate_json(re.sub(pattern, lambda found: names[found[0]], result.to_json()))


def short_names(paths: Sequence[str]) -> dict[str, str]:
    """Where only the folders told files apart, a number does."""
    names = {path: PureWindowsPath(path).name or path for path in paths}  # it splits at either slash
    counts, seen = Counter(names.values()), Counter[str]()
    for path, name in names.items():
        seen[name] += 1
        if counts[name] > 1 and name != path:
            names[path] = f"{name} ({seen[name]})"
    return names


def _paths_in(settings: Mapping[str, JsonValue]) -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _paths_in(value)
        elif name in _PATH_SETTINGS and isinstance(value, str):
            lists_names = name == "class_names" and "," in value
            yield from [] if lists_names else [value]


def _in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]
