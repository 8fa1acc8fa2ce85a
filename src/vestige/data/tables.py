"""A table of examples, with a header: numeric features or texts, and their labels, ids, split and groups."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from vestige.data.rows import ColumnChoice, Examples, IdColumns, as_targets, index_labels
from vestige.errors import InputError, unknown_name
from vestige.stats.arrays import Floats, Texts
from vestige.tables.columns import Column, Table
from vestige.tables.hints import Hints, expecting
from vestige.tables.messages import blaming, some
from vestige.tables.names import MISSING
from vestige.tables.opening import read_table

_LABEL_HEADERS = ("label", "labels", "target", "class", "y")
_TEXT_HEADERS = ("text", "texts", "sentence", "utterance", "review", "content", "message")
_PAIR_HEADERS = ("prompt", "question"), ("answer", "completion", "response")
_ID_HEADER = re.compile(r"(.*[ _.-])?ids?", re.IGNORECASE)
_INDEX_HEADERS = ("", "unnamed: 0", "index")
_PARTS = {"train", "test", "val", "valid", "validation", "dev", "retain", "forget", "calibration"}
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_NAME_THE_LABEL = "with --label-column (label_column, in a study)"


def read_example_table(path: Path, choice: ColumnChoice) -> Examples:
    with blaming(str(path)):
        table = read_table(path, hints_for(choice))
    return examples_of(table, choice, str(path))


def hints_for(choice: ColumnChoice) -> Hints:
    named = filter(None, (choice.label, choice.group, *choice.text))
    return expecting(*_LABEL_HEADERS, *_TEXT_HEADERS[:1], *named, header=True)


def examples_of(table: Table, choice: ColumnChoice, source: str, x: Any = None) -> Examples:
    """The inputs are `x`, or the texts, or the model's features, or else every column that has no role."""
    with blaming(source):
        _check_header([column.name for column in table.columns])
        inputs = [_column(table, name) for name in choice.text or choice.features]
        label = _label_column(table, choice.label, inputs)
        group = None if choice.group is None else _column(table, choice.group)
        free = [column for column in table.columns if column not in (label, *inputs)]
        splits = _named(free, ("split",)) or [column for column in free if _holds_parts(column)]
        named_ids = [column for column in free if _ID_HEADER.fullmatch(column.name)]
        keys = named_ids + _named(free, _INDEX_HEADERS)
        free = [column for column in free if column not in (*splits, *keys, group)]
        notes = [] if label is None else [f"labels from {label.name!r}"]
        if x is None and (choice.texts or choice.text):
            inputs = inputs or _text_columns(free, table)
            x = _texts(inputs, table)
            notes.insert(0, f"texts from {some([column.name for column in inputs])}")
        elif x is None:
            inputs = inputs or free
            x = _features(inputs, table, gaps=bool(choice.features))
        group = group or next(iter(_named([c for c in free if c not in inputs], ("group", "groups"))), None)
        texts = None if label is None or choice.regression else _label_texts(label, table)
    ids = next((key for key in keys if key.is_unique), None)
    notes += [f"taken for ids, not features: {', '.join(repr(key.name) for key in keys)}"] if keys else []
    notes += [] if group is None else [f"groups from {group.name!r}"]
    if group is None and (repeated := [key.name for key in keys if not key.is_unique]):
        notes.append(f"if {repeated[0]!r} says whose each row is, name it with --group-column")
    examples = Examples(
        source,
        x,
        ids=None if ids is None else ids.texts,
        split=np.strings.lower(splits[0].texts) if splits else None,
        features=tuple(column.name for column in inputs if not (choice.texts or choice.text)),
        notes=(*notes, *table.warnings),
        groups=None if group is None else group.texts,
        targets=as_targets(_numbers(label), source) if label is not None and choice.regression else None,
        id_columns=IdColumns(
            None if ids is None else ids.name, tuple(key.name for key in named_ids if key is not ids)
        ),
    )
    labels, names = (None, ()) if texts is None else index_labels(texts, None, source)
    return replace(examples, labels=labels, class_names=names)


def _check_header(names: list[str]) -> None:
    if all(map(_NUMBER.fullmatch, names)) and names != [str(n) for n in range(len(names))]:
        raise InputError("its first row holds numbers. Add a header that names the columns.")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"has two columns named {twice[0]!r}.")


def _named(columns: list[Column], names: tuple[str, ...]) -> list[Column]:
    return [column for column in columns if column.name.lower() in names]


def _column(table: Table, name: str) -> Column:
    if (column := table.named(name)) is None:
        raise unknown_name("column", name, [column.name for column in table.columns])
    return column


def _holds_parts(column: Column) -> bool:
    """A column of words such as train and test is the split, whatever its name."""
    if column.is_list or column.texts[0].lower() not in _PARTS:
        return False
    return set(np.strings.lower(np.unique(column.texts)).tolist()) <= _PARTS


def _label_column(table: Table, name: str | None, inputs: list[Column]) -> Column | None:
    if name is not None:
        return _column(table, name)
    found = _named([column for column in table.columns if column not in inputs], _LABEL_HEADERS)
    if len(found) > 1:
        raise InputError(
            f"both {found[0].name!r} and {found[1].name!r} could be the label. Name it {_NAME_THE_LABEL}."
        )
    return found[0] if found else None


def _label_texts(column: Column, table: Table) -> Texts:
    if column.is_list:
        raise InputError(f"column {column.name!r} holds lists. One label a row is needed.")
    # A frame that has held a gap writes 3 as 3.0.
    cells = [re.sub(r"^(-?\d+)[.,]0+$", r"\1", cell) for cell in column.texts.tolist()]
    gaps = [cell.lower() in MISSING for cell in cells]
    # Among names, NA or none may be a class. Among numbers it is not.
    if (
        any(gaps)
        and not all(gaps)
        and all(re.fullmatch(r"-?\d+", c) for c in cells if c.lower() not in MISSING)
    ):
        raise InputError(f"{table.places(gaps.index(True))} has no label.")
    fraction = next((cell for cell in cells if re.fullmatch(r"-?\d*[.,]\d+", cell)), None)
    if fraction and 2 * len(set(cells)) > len(cells):
        raise InputError(
            f"column {column.name!r} holds measurements such as {fraction!r}, not classes. "
            f"Name the label {_NAME_THE_LABEL}, or rename this one. For a regressor, use --regression."
        )
    return np.array(cells)


def _text_columns(free: list[Column], table: Table) -> list[Column]:
    found = _named(free, _TEXT_HEADERS)
    prompts, answers = (_named(free, names) for names in _PAIR_HEADERS)
    if not found and len(prompts) == len(answers) == 1:
        return [*prompts, *answers]
    if not found and len(table.columns) == 1:  # its first line may be a text
        raise InputError("needs a first line that says text, or --text-column with what its header says.")
    found = found or free
    if len(found) != 1:
        names = some([column.name for column in found]) if found else "no other column"
        raise InputError(f"name the column of texts with --text-column. It has {names}.")
    return found


def _texts(columns: list[Column], table: Table) -> list[Any]:
    """Strings, or pairs of them."""
    if len(columns) > 2:
        raise InputError("--text-column is given once, or twice for pairs of texts.")
    for column in columns:
        if (empty := column.texts == "").any():
            raise InputError(f"{table.places(empty.argmax())} has no text in column {column.name!r}.")
    sides = [column.texts.tolist() for column in columns]
    return sides[0] if len(sides) == 1 else list(zip(*sides, strict=True))


def _features(columns: list[Column], table: Table, *, gaps: bool) -> Floats:
    """With `gaps`, an empty cell is NaN, and the model decides what to make of it."""
    if not columns:
        raise InputError("has no feature columns.")
    x = np.column_stack([_numbers(column) for column in columns])
    for row, at in np.argwhere(~np.isfinite(x)):
        text = None if columns[at].is_list else str(columns[at].texts[row])
        if text is None or not (gaps and text.lower() in MISSING):
            raise InputError(
                f"{table.places(row)} has {'a list' if text is None else repr(text)} in column "
                f"{columns[at].name!r}. Features must be plain numbers, with no gaps. If this column is the "
                f"label, name it {_NAME_THE_LABEL}."
            )
    return x.astype(np.float64, copy=False)


def _numbers(column: Column) -> Floats:
    return column.numbers if column.numbers is not None and column.is_number else np.full(len(column), np.nan)
