"""Checking the reading arguments, which may be Python values or the text of a flag."""

import csv
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from vestige.errors import InputError, unknown_name
from vestige.readers.classes import listed_names
from vestige.readers.options import Options, Values
from vestige.tables.json_text import parse_json
from vestige.tables.messages import blaming
from vestige.tables.names import as_text
from vestige.tables.opening import read_text

Names = str | os.PathLike[str] | Iterable[Any]

_RANGE = re.compile(r"([0-9]{1,6})\.\.([0-9]{1,6})")
_SHORT: dict[str, Values] = {"probs": "probabilities", "log-probs": "log-probabilities"}


def _checked_values(values: str | None) -> Values | None:
    if values is None:
        return None
    kinds: dict[str, Values] = {kind: kind for kind in get_args(Values)} | _SHORT
    if (word := str(values).lower().replace("_", "-")) not in kinds:
        raise unknown_name("--values", values, [*get_args(Values), "losses"])
    return kinds[word]


def _one_or_many(names: Any) -> tuple[str, ...]:
    many = isinstance(names, Iterable) and not isinstance(names, str)
    return () if names is None else tuple(map(as_text, names if many else [names]))


def _split_names(names: Any) -> tuple[str, ...]:
    """Text is split at commas, as a CSV line is, and 0..9 stands for ten names."""
    if not isinstance(names, str):
        return _one_or_many(names)
    expanded = []
    for word in map(str.strip, next(csv.reader([" ".join(names.splitlines())], skipinitialspace=True), [])):
        found = _RANGE.fullmatch(word)
        expanded += [str(number) for number in range(int(found[1]), int(found[2]) + 1)] if found else [word]
    return tuple(expanded)


def _checked_class_names(names: Names | None) -> tuple[str, ...] | None:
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


def _names_in_file(path: Path) -> Any:
    """One name a line, or JSON: a list, an index-to-name mapping, or a model's configuration with one."""
    with blaming(str(path)):
        text = read_text(path)
        if path.suffix.lower() != ".json":
            lines = [line for line in text.splitlines() if line.strip()]
            return _split_names(lines[0]) if len(lines) == 1 else lines
        content = parse_json(text)
    return content.get("id2label", content) if isinstance(content, Mapping) else content


def checked_options(
    values: str | None = None,
    class_names: Names | None = None,
    dropped: Any = (),
    one_based: bool = False,
    columns: Any = None,
    id_column: str | int | None = None,
    label_column: str | int | None = None,
    split_column: str | int | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    group_column: str | int | None = None,
) -> Options:
    if _one_or_many(dropped) and class_names is None:
        raise InputError("--dropped needs the list of all classes too, such as --class-names 0..9.")
    ids, label, split, group = (
        None if name is None else str(name) for name in (id_column, label_column, split_column, group_column)
    )
    losses = str(values).lower() in ("loss", "losses")
    return Options(
        values=None if losses else _checked_values(values),
        losses=losses,
        class_names=_checked_class_names(class_names),
        dropped=_one_or_many(dropped),
        one_based=one_based,
        columns=_split_names(columns),
        id_column=ids,
        label_column=label,
        split_column=split,
        group_column=group,
        header=header,
        sheet=sheet,
    )
