"""Finding the rows of the people, or records, that a request lists."""

import csv
import json
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from vestige.data.digests import contents
from vestige.data.rows import Rows, factorize
from vestige.errors import InputError
from vestige.files import PathLike
from vestige.readers.layout.roles import taken_for_people, unnamed_people
from vestige.stats.arrays import Ints, Mask, Texts
from vestige.tables.hints import expecting
from vestige.tables.messages import blaming, some
from vestige.tables.names import as_text, as_texts, locate, text_array
from vestige.tables.opening import read_table, read_text

Listed = PathLike | Iterable[object]
"""A file of ids, or the ids themselves."""
Kind = Literal["people", "records", "contents"]

_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_FLOATED = re.compile(r"(-?[0-9]+)[.,]00?")  # an integer that passed through a column of floats
_EXPONENT = re.compile(r"[0-9]([.,][0-9]+)?E\+[0-9]{2}")
_CODE = re.compile(r"[A-Za-z0-9_-]+")
_SEPARATORS = ",;\t|"
_NOT_TEXT = (".xlsx", ".xls", ".parquet", ".json", ".jsonl", ".npy", ".npz", ".gz")
_TITLE_LINES = 5


def spelling(text: str) -> str:
    """An id without what never tells two people apart: spacing, Unicode's forms, and 500.0 for 500."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))
    text = " ".join(text.split())
    return found[1] if text.endswith("0") and (found := _FLOATED.fullmatch(text)) else text


def canonical(text: str) -> str:
    """An id without letter case and leading zeros either. Ledgers hash this form, so it must not change."""
    text = spelling(text).casefold()
    return text.lstrip("0") or "0" if text.isdigit() else text


@dataclass(frozen=True, eq=False)
class Keys:
    """What ids are looked up in: a text for each row. `column` is None where the data is no table."""

    kind: Kind
    column: str | None
    texts: Texts

    @cached_property
    def _distinct(self) -> tuple[list[str], Ints]:
        return factorize(self.texts)

    @cached_property
    def ids(self) -> list[str]:
        """Each distinct text's canonical form."""
        if cut := [text for text in self._distinct[0] if "E+" in text and _EXPONENT.fullmatch(text)]:
            raise InputError(
                f"the {self} include {some(cut[:1])}: a spreadsheet has cut their digits, so people cannot "
                "be told apart. Export that column as text."
            )
        return [canonical(text) for text in self._distinct[0]]

    @cached_property
    def known(self) -> frozenset[str]:
        return frozenset(self.ids)

    @property
    def codes(self) -> Ints:
        """Each row's place in `ids`."""
        return self._distinct[1]

    def __str__(self) -> str:
        if self.column == "":
            return "index labels"
        if self.column is not None:
            return f"values of {self.column!r}"
        return {"people": "groups", "records": "ids", "contents": "row numbers, counted from 0"}[self.kind]

    def take(self, rows: Ints) -> "Keys":
        return Keys(self.kind, self.column, self.texts[rows])

    def rows_of(self, listed: Sequence[str]) -> Mask:
        """The rows of these ids, in every spelling."""
        wanted = set(map(canonical, listed))
        chosen = np.fromiter((each in wanted for each in self.ids), np.bool_, len(self.ids))
        self._check_spellings(np.flatnonzero(chosen), set(map(spelling, listed)))
        rows: Mask = chosen[self.codes]
        return rows

    def _check_spellings(self, chosen: Ints, listed: set[str]) -> None:
        """Letter case or zeros can tell codes apart, such as aB3 and Ab3, but not names or addresses."""
        forms = defaultdict(set)
        for at in chosen:
            forms[self.ids[at]].add(spelling(self._distinct[0][at]))
        for key, own in forms.items():
            if len(own) > 1 and _CODE.fullmatch(key) and not own <= listed:
                raise InputError(
                    f"the data has {some(sorted(own))}, which may be one person or several. If they are one, "
                    "list each spelling. If not, give them ids that differ by more than case and zeros."
                )

    def unified(self) -> Texts:
        """The texts with one spelling for each person."""
        first: dict[str, str] = {}
        spelt = [first.setdefault(key, text) for key, text in zip(self.ids, self._distinct[0], strict=True)]
        return text_array(spelt)[self.codes]


def column_keys(rows: Rows, kind: Kind, column: str | None) -> Keys | None:
    """The keys that an earlier request went by, if the rows still have them.

    For contents, `column` is a JSON list of those that were digested.
    """
    if kind == "contents":
        texts = contents(rows, json.loads(column or "[]"))
        return None if texts is None else Keys(kind, column, texts)
    if column is not None and rows.table is not None:
        return None if (found := rows.table.named(column)) is None else Keys(kind, found.name, found.texts)
    texts = rows.groups if kind == "people" else rows.ids
    return None if texts is None else Keys(kind, None, texts)


def with_people(rows: Rows) -> Rows:
    """For an audit of records, a column that is plainly of people counts even if nobody named it."""
    is_open = rows.groups is None and rows.group_column is None and rows.marked("forget").any()
    if rows.table is None or not is_open:
        return rows
    columns = {column.name: column for column in rows.table.columns if column.name in rows.id_columns}
    if (name := unnamed_people(columns.values())) is None:
        return rows
    return replace(rows, groups=columns[name].texts, group_column=name, warnings=(taken_for_people(name),))


def candidates(rows: Rows, *, people: bool) -> list[Keys]:
    """What a list could mean, the likeliest first. With `people`, the user has named their column."""
    groups = [] if rows.groups is None else [Keys("people", rows.group_column, rows.groups)]
    if people and groups:
        return groups
    ids = [] if rows.ids is None else [Keys("records", rows.id_column, rows.ids)]
    names = [name for name in rows.id_columns if name not in (rows.id_column, rows.group_column)]
    others = [keys for name in names if (keys := column_keys(rows, "people", name))]
    numbers = [] if ids or others else [Keys("contents", None, as_texts(np.arange(len(rows))))]
    return [*ids, *groups, *others, *numbers]


def read_list(listed: Listed, options: Sequence[Keys]) -> tuple[list[str], Keys]:
    """The ids, and the one of the `options` that they are values of."""
    if isinstance(listed, str | os.PathLike):
        with blaming(os.fspath(listed)):
            return _chosen(*_from_file(Path(listed), options))
    with blaming("forget_ids"):
        if isinstance(listed, Mapping) or not isinstance(listed, Iterable) or getattr(listed, "ndim", 1) > 1:
            raise InputError("must be a list of ids, or the path of a file that lists them.")
        return _chosen([as_text(each) for each in listed], options)


def _chosen(ids: list[str], options: Sequence[Keys]) -> tuple[list[str], Keys]:
    if not (ids := list(dict.fromkeys(filter(spelling, ids)))):
        raise InputError("lists no ids.")
    wanted = set(map(canonical, ids))
    fitting = options[:1] if len(options) == 1 else [keys for keys in options if wanted & keys.known]
    if len(fitting) > 1:
        raise InputError(
            f"could list {' or '.join(map(str, fitting))}. Put the column's name on its first line "
            "(for row numbers, the word row), or name the column of people with --group-column."
        )
    return ids, (fitting or options)[0]


def _from_file(path: Path, options: Sequence[Keys]) -> tuple[list[str], Sequence[Keys]]:
    """Every line is an id, unless a heading names their column. Nothing below a heading is left out."""
    if path.suffix.lower() in _NOT_TEXT:
        table = read_table(path, expecting(header=False))
        lines = [list(row) for row in zip(*(column.texts.tolist() for column in table.columns), strict=True)]
        if table.headed:
            lines.insert(0, [column.name for column in table.columns])
        whole = [", ".join(filter(None, cells)) for cells in lines]
        splits = [lines]
    else:
        text = read_text(path).splitlines()
        whole = [_unquoted(line.strip().rstrip(_SEPARATORS)) for line in text]
        splits = [list(csv.reader(text, delimiter=each, skipinitialspace=True)) for each in _SEPARATORS]
    for top, line in enumerate(whole[:_TITLE_LINES]):
        if any(canonical(line) in keys.known for keys in options):
            break
        if named := _named([line], options, alone=True):
            return whole[top + 1 :], named[1]
        for cells in splits:
            if named := _named(cells[top], options, alone=False):
                return _column(cells, top, named[0]), named[1]
    return whole, options


def _unquoted(line: str) -> str:
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', line)
    return line if quoted is None else quoted[1].replace('""', '"')


def _named(cells: list[str], options: Sequence[Keys], *, alone: bool) -> tuple[int, Sequence[Keys]] | None:
    """Where these cells name a column of ids, and which. Beside others, `id` could be a ticket's number."""
    plain = {"people": "groups", "records": "id", "contents": "row"}
    for keys in options:
        if (at := locate([keys.column or plain[keys.kind]], cells)[0]) is not None:
            return at, [keys]
    found = [at for at in locate(["id", "ids"], cells) if at is not None]
    return (found[0], options) if found and (alone or options[0].kind != "people") else None


def _column(lines: list[list[str]], top: int, at: int) -> list[str]:
    rows = [(number, cells) for number, cells in enumerate(lines[top + 1 :], top + 2) if any(cells)]
    for number, cells in rows:
        if not "".join(cells[at : at + 1]).strip() or any(cells[len(lines[top]) :]):
            raise InputError(f"line {number} does not fit the heading, so its id is unclear.")
    return [cells[at] for _, cells in rows]


def check_unmatched(ids: Sequence[str], keys: Keys, rows: Rows) -> None:
    """An id that matches no row may be of someone whose rows are gone, unless it is plainly misread."""
    for text in ids:
        if found := [part for part in re.split(f"[{_SEPARATORS}]", text) if canonical(part) in keys.known]:
            raise InputError(
                f"{some([text])} is no id, though {some(found[:1])} is. List one id on each line, or put the "
                "column's name above it."
            )
    wanted = set(map(canonical, ids))
    for column in () if rows.table is None else rows.table.columns:
        is_text = not column.is_number and not column.is_list and column.name != keys.column
        if is_text and wanted & Keys("people", column.name, column.texts).known:
            raise InputError(f"the ids are values of {column.name!r}. Name that column with --group-column.")
