"""Rows from a table with a header: features or texts, and their labels, ids, split and groups."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vestige.data.conversations import (
    HEADERS,
    after_earlier_turns,
    conversations_in,
    earlier_columns,
    has_turns,
    prompt_columns,
    refuse_unused_context,
)
from vestige.data.rows import INDEX_HEADERS, Inputs, Rows, Schema, as_split, factorize
from vestige.errors import InputError, unknown_name
from vestige.evidence.rows import PART_OF
from vestige.readers.headers import is_person, role_rank
from vestige.readers.layout.roles import without
from vestige.stats.arrays import Floats, Texts
from vestige.tables.columns import Column, Table
from vestige.tables.hints import Hints, expecting
from vestige.tables.messages import blaming, some
from vestige.tables.names import MISSING, text_array
from vestige.training.turns import TextRow

_LABEL_HEADERS = ("label", "labels", "target", "class", "y")
_TEXT_HEADERS = ("text", "texts", "sentence", "utterance", "review", "content", "message")
_PAIR_HEADERS = ("prompt", "question"), ("answer", "completion", "response")
_ID_HEADER = re.compile(r"(.*[ _.-])?ids?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_NAME_THE_LABEL = "with --label-column (label_column, in a study)"


def hints_for(schema: Schema) -> Hints:
    named = filter(None, (schema.label, schema.group, *schema.text, *(HEADERS if schema.prompts else ())))
    return expecting(*_LABEL_HEADERS, *_TEXT_HEADERS[:1], *named, header=True)


def is_label(name: str) -> bool:
    return name.lower() in _LABEL_HEADERS or role_rank("label", name) == 0


def rows_of_table(table: Table, schema: Schema, source: str, x: Inputs = None) -> Rows:
    """The inputs are `x`, or the texts, or the model's features, or else every column that has no role."""
    with blaming(source):
        if schema.prompts and not table.headed and len(table.columns) == 1:
            table = replace(table, columns=[replace(table.columns[0], name="text")])
        _check_header([column.name for column in table.columns])
        inputs = [_column(table, name) for name in schema.text or schema.features]
        label = _label_column(table, schema.label, inputs) if schema.labels else None
        free = without(table.columns, [label, *inputs])
        groups = _named(free, ("group", "groups")) if schema.group is None else []
        groups += [_column(table, schema.group)] if schema.group else []
        splits = _named(free, ("split",)) or [column for column in free if _holds_parts(column)]
        keys = [c for c in free if _ID_HEADER.fullmatch(c.name)] + _named(free, INDEX_HEADERS)
        people = [column for column in free if column in keys or is_person(column.name)]
        free = [column for column in free if column not in (*splits, *keys, *groups)]
        notes = [] if label is None else [f"labels from {label.name!r}"]
        if x is None and (schema.texts or schema.text):
            inputs = inputs or (prompt_columns(free) if schema.prompts else []) or _text_columns(free, table)
            x = _prompts(inputs, table) if schema.prompts else _texts(inputs, table)
            is_prompted = schema.prompts and not isinstance(x[0], str)
            earlier = earlier_columns(free) if is_prompted else []
            if is_prompted and not schema.text:
                refuse_unused_context(without(free, [*earlier, *inputs]))
            x = after_earlier_turns(x, earlier, table.places) if earlier else x
            notes.insert(0, f"texts from {some([column.name for column in (*earlier, *inputs)])}")
        elif x is None:
            if not (inputs := inputs or free):
                raise InputError("has no feature columns.")
            features = replace(table, columns=inputs)
            x = features if schema.typed else numbers_of(features, gaps=False)
        labels = (
            None if label is None else _numbers(label) if schema.regression else _label_texts(label, table)
        )
    ids = next((key for key in keys if key.is_unique), None)
    notes += [f"taken for ids, not features: {', '.join(repr(key.name) for key in keys)}"] if keys else []
    if groups:
        notes.append(f"groups from {groups[0].name!r}")
    elif repeated := [key.name for key in keys if not key.is_unique]:
        notes.append(f"if {repeated[0]!r} says whose each row is, name it with --group-column")
    rows = Rows(
        source,
        x,
        ids=None if ids is None else ids.texts,
        groups=groups[0].texts if groups else None,
        split=as_split(splits[0].texts) if splits else None,
        table=table,
        features=tuple(column.name for column in inputs),
        id_columns=tuple(column.name for column in people if column.name.lower() not in INDEX_HEADERS),
        id_column=None if ids is None else ids.name,
        group_column=groups[0].name if groups else schema.group,
        notes=(*notes, *table.warnings),
    )
    return rows if labels is None else rows.with_labels(labels, regression=schema.regression)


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
    """A column of words such as train and test is the split, whatever its name, and despite some strays."""
    if column.is_list or column.is_number:
        return False
    words = [text.lower() for text in column.texts[:: 1 + len(column) // 1000].tolist()]
    return 2 * sum(word in PART_OF for word in words) > len(words)


def _label_column(table: Table, name: str | None, inputs: list[Column]) -> Column | None:
    if name is not None:
        return _column(table, name)
    found = [column for column in table.columns if is_label(column.name) and column not in inputs]
    if len(found) > 1:
        raise InputError(
            f"both {found[0].name!r} and {found[1].name!r} could be the label. Name it {_NAME_THE_LABEL}."
        )
    return found[0] if found else None


def _label_texts(column: Column, table: Table) -> Texts:
    if column.is_list:
        raise InputError(f"column {column.name!r} holds lists. One label a row is needed.")
    written, codes = factorize(column.texts)
    # A frame that has held a gap writes 3 as 3.0.
    names = [re.sub(r"^(-?\d+)[.,]0+$", r"\1", name) for name in written]
    gaps = np.array([name.lower() in MISSING for name in names])
    present = [name for name, gap in zip(names, gaps, strict=True) if not gap]
    # Among names, NA or none may be a class. Among numbers it is not.
    if gaps.any() and present and all(re.fullmatch(r"-?\d+", name) for name in present):
        raise InputError(f"{table.places(gaps[codes].argmax())} has no label.")
    fraction = next((name for name in names if re.fullmatch(r"-?\d*[.,]\d+", name)), None)
    if fraction and 2 * len(names) > len(codes):
        raise InputError(
            f"column {column.name!r} holds measurements such as {fraction!r}, not classes. "
            f"Name the label {_NAME_THE_LABEL}, or rename this one. For a regressor, use --regression."
        )
    return text_array(names)[codes]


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


def _prompts(columns: list[Column], table: Table) -> Sequence[TextRow | tuple[str, ...]]:
    """Of three columns, the second holds what the task is about, and may be empty."""
    if has_turns(columns[0]):
        return conversations_in(columns, table.places)
    if len(columns) != 3:
        return _texts(columns, table)
    pairs = zip(_texts(columns[::2], table), columns[1].texts.tolist(), strict=True)
    return [(f"{pair[0]}\n\n{about}" if about else pair[0], pair[1]) for pair, about in pairs]


def _texts(columns: list[Column], table: Table) -> list[str] | list[tuple[str, ...]]:
    if len(columns) > 2:
        raise InputError("--text-column is given once, or twice for pairs of texts.")
    for column in columns:
        if column.is_list:
            raise InputError(f"column {column.name!r} holds lists, where one text a row is needed.")
        if (empty := column.texts == "").any():
            raise InputError(f"{table.places(empty.argmax())} has no text in column {column.name!r}.")
    sides: list[list[str]] = [column.texts.tolist() for column in columns]
    return sides[0] if len(sides) == 1 else list(zip(*sides, strict=True))


def numbers_of(table: Table, *, gaps: bool) -> Floats:
    """The columns as a matrix.

    With `gaps`, an empty cell is NaN, and the model decides what to make of it.
    """
    return np.column_stack([column_numbers(column, table, gaps=gaps) for column in table.columns])


def column_numbers(column: Column, table: Table, *, gaps: bool) -> Floats:
    values = _numbers(column).astype(np.float64, copy=False)
    if (odd := np.flatnonzero(~np.isfinite(values))).size == 0:
        return values
    values = values.copy()
    for row, text in zip(odd, [None] if column.is_list else column.texts[odd].tolist(), strict=False):
        if text is not None and text.lower() in ("true", "false"):
            values[row] = text.lower() == "true"
        elif text is None or not (gaps and (text.lower() in MISSING or np.isinf(values[row]))):
            raise InputError(
                f"{table.places(row)} has {'a list' if text is None else some([text])} in column "
                f"{column.name!r}, where the model takes a number. If this column is the label, name it "
                f"{_NAME_THE_LABEL}."
            )
    return values


def _numbers(column: Column) -> Floats:
    return column.numbers if column.numbers is not None and column.is_number else np.full(len(column), np.nan)
