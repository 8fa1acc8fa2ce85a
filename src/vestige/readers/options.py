"""What a user can say about how to read a file, as Python values or as the text of a flag."""

import csv
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypedDict, Unpack, get_args

from vestige.errors import InputError, unknown_name
from vestige.evidence.classes import listed
from vestige.evidence.naming import listed_names
from vestige.evidence.precision import Values
from vestige.tables.json_text import parse_json
from vestige.tables.messages import blaming, decoding
from vestige.tables.opening import read_text

Role = Literal["id", "label", "split", "group"]

_RANGE = re.compile(r"([0-9]{1,6})\.\.([0-9]{1,6})")
_KINDS: dict[str, Values] = {kind: kind for kind in get_args(Values)}
_KINDS |= {"probs": "probabilities", "log-probs": "log-probabilities"}


class Reading(TypedDict, total=False):
    """The keyword arguments of `read_outputs`, which documents them."""

    values: str | None
    class_names: str | os.PathLike[str] | Iterable[object] | None
    dropped: Iterable[str | int] | str | int
    one_based: bool
    columns: Iterable[str | int] | str | None
    id_column: str | int | None
    label_column: str | int | None
    split_column: str | int | None
    group_column: str | int | None
    header: bool | None
    sheet: str | None


@dataclass(frozen=True)
class Options:
    """A `Reading`, once checked. Each setting overrides a guess."""

    values: Values | None = None
    losses: bool = False  # said with --values
    class_names: tuple[str, ...] | None = None
    dropped: tuple[str, ...] = ()
    one_based: bool = False
    columns: tuple[str, ...] = ()
    roles: Mapping[Role, str] = field(default_factory=dict)  # each one's column, or "" for none
    header: bool | None = None
    sheet: str | None = None
    # The settings above whose column or sheet must exist. One command line serves several files.
    required: frozenset[str] = frozenset()


def checked_options(**reading: Unpack[Reading]) -> Options:
    values, class_names = reading.get("values"), _class_names(reading.get("class_names"))
    kind = str(values).lower().replace("_", "-")
    if values is not None and kind not in (*_KINDS, "loss", "losses"):
        raise unknown_name("--values", values, [*get_args(Values), "losses"])
    if (dropped := _one_or_many(reading.get("dropped"))) and class_names is None:
        raise InputError("--dropped needs the list of all classes too, such as --class-names 0..9.")
    names = {role: reading.get(f"{role}_column") for role in get_args(Role)}
    return Options(
        values=_KINDS.get(kind),
        losses=kind in ("loss", "losses"),
        class_names=class_names,
        dropped=dropped,
        one_based=reading.get("one_based", False),
        columns=_split_names(reading.get("columns")),
        roles={role: str(name) for role, name in names.items() if name is not None},
        header=reading.get("header"),
        sheet=reading.get("sheet"),
    )


def _one_or_many(names: object) -> tuple[str, ...]:
    return () if names is None else tuple(listed(names))


def _split_names(names: object) -> tuple[str, ...]:
    """Text is split at commas, as a CSV line is, and 0..9 stands for ten names."""
    if not isinstance(names, str):
        return _one_or_many(names)
    with decoding("a list of names"):
        words = next(csv.reader([" ".join(names.splitlines())], skipinitialspace=True), [])
    expanded = []
    for word in map(str.strip, words):
        found = _RANGE.fullmatch(word)
        expanded += [str(number) for number in range(int(found[1]), int(found[2]) + 1)] if found else [word]
    return tuple(expanded)


def _class_names(names: object) -> tuple[str, ...] | None:
    if names is None:
        return None
    with blaming("--class-names"):
        if isinstance(names, os.PathLike) or (isinstance(names, str) and os.path.isfile(names)):  # noqa: PTH113
            found = listed_names(_names_in_file(Path(names)))
        else:
            found = listed_names(_split_names(names) if isinstance(names, str) else names)
        if len(found) < 2:
            raise InputError(f"{names!r} is neither a file nor a list of two or more names.")
    return found


def _names_in_file(path: Path) -> object:
    """One name a line, or JSON: a list, an index-to-name mapping, or a model's configuration with one."""
    with blaming(str(path)):
        text = read_text(path)
        if path.suffix.lower() != ".json":
            lines = [line for line in text.splitlines() if line.strip()]
            return _split_names(lines[0]) if len(lines) == 1 else lines
        content = parse_json(text)
    return content.get("id2label", content) if isinstance(content, Mapping) else content
