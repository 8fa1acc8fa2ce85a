"""The small tables of the SWAP test, which hold a value for each id: plans, groups and weights."""

import filecmp
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vestige.audits.records.scores import AnyOutputs
from vestige.audits.records.swap.splits import Split
from vestige.errors import InputError, unknown_name
from vestige.evidence.rows import ROLES, checked_ids, checked_keys, rows_by_id
from vestige.files import PathLike, replacing
from vestige.readers import headers
from vestige.readers.layout import roles
from vestige.stats.arrays import Texts
from vestige.tables.columns import Column, Table
from vestige.tables.hints import Hints, expecting
from vestige.tables.messages import blaming, some
from vestige.tables.opening import read_table
from vestige.tables.writing import csv_text


@dataclass(frozen=True, eq=False)
class Roster:
    """The rows that a plan deals out."""

    ids: Texts
    groups: Texts | None = None
    heading: str | None = None  # of the groups


def plan_files(folder: PathLike) -> tuple[Path, Path]:
    return Path(folder, "first.csv"), Path(folder, "second.csv")


def read_roster(path: PathLike, group_column: str | None) -> Roster:
    """From one group a row, alone or in a wider table. Without an id column, rows count from 0."""
    with blaming(str(path)):
        table = _keyed_table(path, group_column)
        named = table.columns if table.headed else []
        if group_column is not None and table.named(group_column) is None:
            raise unknown_name("column", group_column, [column.name for column in table.columns])
        groups = table.named(group_column) if group_column else roles.guess_groups(named)
        others = [column for column in table.columns if column is not groups]
        ids = roles.guess_id(others) if table.headed and len(table.columns) > 1 else None
        if groups is None and len(left := [column for column in others if column is not ids]) == 1:
            groups = left[0]
        if groups is None:
            names = some([column.name for column in table.columns], 8)
            raise InputError(
                f"it is unclear which column ({names}) holds the groups. Say with --group-column."
            )
        rows, texts = len(groups), groups.texts
        values, counts = np.unique(texts, return_counts=True)
        if not (table.headed or groups.is_number) and values[counts == 1].tolist() == [texts[0]]:
            raise InputError(
                f"its first line, {some([texts[0]])}, may be a heading or a group. If it is a heading, "
                "give it with --group-column; if not, add the line groups above it."
            )
        return Roster(
            np.arange(rows).astype(np.str_) if ids is None else checked_ids(ids.stored, rows, table.places),
            checked_keys(groups.stored, "value", rows, table.places),
            groups.name if table.headed else None,
        )


def _keyed_table(path: PathLike, group_column: str | None) -> Table:
    def is_key(name: str) -> bool:
        is_usual = any(headers.role_rank(role, name) is not None for role in ("id", "group"))
        is_word = not any(map(str.isdigit, name))  # customer_17 is a value
        return name == group_column or (is_word and (is_usual or headers.is_person(name)))

    table = read_table(path, Hints(is_heading=is_key, is_column=is_key))
    if (
        len(table.columns) == 1
        and table.headed
        and not (is_key(table.columns[0].name) or table.columns[0].is_number)
    ):
        # In a column of text, an unknown heading cannot be told from a first value that occurs once.
        return read_table(path, Hints(header=False, required=frozenset()))
    return table


def write_plan(split: Split, roster: Roster, folder: PathLike) -> None:
    """Write the split and its swap."""
    first, second = plan_files(folder)
    groups = {} if roster.groups is None else {"groups": roster.groups}
    with replacing(first, private=True) as staged_first, replacing(second, private=True) as staged_second:
        for path, staged, half in ((first, staged_first, split), (second, staged_second, split.swapped())):
            columns = {"id": roster.ids, "split": half.roles(), **groups}
            rows = zip(*(column.tolist() for column in columns.values()), strict=True)
            staged.write_text(csv_text([columns, *rows]), encoding="utf-8", newline="")
            # Models scored against a plan that they did not follow show no leak, whatever they remember.
            if path.exists() and not filecmp.cmp(path, staged, shallow=False):
                raise InputError(
                    f"{path}: holds another plan, which models may have followed. "
                    "Delete it, or name another folder with --out."
                )


def with_planned_split(outputs: AnyOutputs, path: PathLike) -> AnyOutputs:
    """Give the rows a plan's split and groups. Rows without ids must be all of the plan's, in its order."""
    name = outputs.source.name
    with blaming(str(path)):
        table, ids, column = _by_id(path, "split")
        planned, groups = np.strings.lower(column.texts), table.named("groups")
        if unknown := np.setdiff1d(planned, ROLES).tolist():
            raise InputError(f"has the split {unknown[0]!r}; use {', '.join(ROLES)}.")
        if outputs.ids is None and len(outputs) != len(ids):
            raise InputError(f"has {len(ids)} rows, but {name} has {len(outputs)} and no ids.")
        by_position = outputs.ids is None and set(outputs.row_ids().tolist()) != set(ids.tolist())
        rows = np.arange(len(ids)) if by_position else rows_by_id(ids, outputs.row_ids(), name)
    if outputs.split is not None and (outputs.split != planned[rows]).any():
        raise InputError(f"{name}: its own split differs from {path}. Are the files in the plan's order?")
    return replace(
        outputs, split=planned[rows], groups=outputs.groups if groups is None else groups.texts[rows]
    )


def read_weights(path: PathLike) -> dict[str, float]:
    with blaming(str(path)):
        table, ids, column = _by_id(path, "weight")
        return dict(zip(ids.tolist(), table.numbers_in(column, column).astype(float).tolist(), strict=True))


def _by_id(path: PathLike, name: str) -> tuple[Table, Texts, Column]:
    table = read_table(path, expecting("id", name))
    ids, column = table.named("id"), table.named(name)
    if ids is None or column is None or column.is_list:
        raise InputError(f"must be a table with the columns id and {name}.")
    return table, checked_ids(ids.stored, len(column), table.places, remedy="Keep one of them."), column
