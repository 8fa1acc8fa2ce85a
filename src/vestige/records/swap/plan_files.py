"""The small tables of the SWAP test, which hold one value for each id: plans and weights."""

import filecmp
from dataclasses import replace
from pathlib import Path

import numpy as np

from vestige.errors import InputError
from vestige.files import check_targets, replacing
from vestige.outputs.evidence import Outputs
from vestige.records.swap.pairs import ROLES
from vestige.records.swap.splits import Split
from vestige.tables.columns import Column
from vestige.tables.hints import expecting
from vestige.tables.messages import blaming, some
from vestige.tables.opening import read_table


def plan_files(folder: Path) -> tuple[Path, Path]:
    return folder / "first.csv", folder / "second.csv"


def write_plan(split: Split, folder: Path) -> None:
    """Write the split and its swap, with row numbers from 0 as ids."""
    first, second = plan_files(folder)
    check_targets([first, second], [])
    with replacing(first) as staged_first, replacing(second) as staged_second:
        for path, staged, half in ((first, staged_first, split), (second, staged_second, split.swapped())):
            lines = (f"{row},{role}\n" for row, role in enumerate(half.roles().tolist()))
            staged.write_text("id,split\n" + "".join(lines), encoding="utf-8", newline="")
            # Models scored against a plan that they did not follow show no leak, whatever they remember.
            if path.exists() and not filecmp.cmp(path, staged, shallow=False):
                raise InputError(
                    f"{path}: holds another plan, which models may have followed. "
                    "Delete it, or name another folder with --out."
                )


def with_planned_split(outputs: Outputs, path: Path) -> Outputs:
    """Mark the rows as a plan file does. Rows without ids must be all of the plan's, in its order."""
    ids, column = _by_id(path, "split")
    roles = dict(zip(ids, np.strings.lower(column.texts).tolist(), strict=True))
    name = outputs.source.name
    if unknown := sorted(set(roles.values()) - set(ROLES)):
        raise InputError(f"{path}: has the split {unknown[0]!r}; use {', '.join(ROLES)}.")
    if outputs.ids is None and len(outputs) != len(roles):
        raise InputError(f"{name}: has {len(outputs)} rows and no ids, but {path} has {len(roles)} rows.")
    ids = outputs.row_ids().tolist()
    if missing := [row for row in ids if row not in roles]:
        raise InputError(f"{path}: lacks {len(missing)} ids of {name}, such as {missing[0]!r}.")
    split = np.array([roles[row] for row in ids])
    if outputs.split is not None and (outputs.split != split).any():
        raise InputError(f"{name}: its own split differs from {path}. Are the files in the plan's order?")
    return replace(outputs, split=split)


def read_weights(path: Path) -> dict[str, float]:
    ids, column = _by_id(path, "weight")
    weights = np.full(len(ids), np.nan) if column.numbers is None else column.numbers
    if np.isnan(weights).any():
        row = np.isnan(weights).argmax()
        raise InputError(
            f"{path}: the weight of id {ids[row]!r} is {some([column.texts[row]])}, which is no number."
        )
    return dict(zip(ids, weights.astype(float).tolist(), strict=True))


def _by_id(path: Path, name: str) -> tuple[list[str], Column]:
    with blaming(str(path)):
        table = read_table(path, expecting("id", name))
        ids, column = table.named("id"), table.named(name)
        if ids is None or column is None or ids.is_list or column.is_list or len(ids) != len(column):
            raise InputError(f"must be a table with the columns id and {name}.")
        first: dict[str, int] = {}
        for row, key in enumerate(ids.texts.tolist()):
            if first.setdefault(key, row) != row:
                one, other = column.texts[[first[key], row]].tolist()
                raise InputError(f"id {key!r} occurs twice, as {one!r} and as {other!r}.")
    return list(first), column
