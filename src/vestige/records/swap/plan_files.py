"""The small CSV files of the SWAP test, which hold one value for each id: plans and weights."""

import csv
import filecmp
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from vestige.errors import InputError
from vestige.files import check_targets, replacing
from vestige.outputs.evidence import Outputs
from vestige.records.swap.pairs import ROLES
from vestige.records.swap.splits import Split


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
    roles, name = _column(path, "split"), outputs.source.name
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
    weights = {}
    for row, text in _column(path, "weight").items():
        try:
            weights[row] = float(text)
        except ValueError:
            raise InputError(f"{path}: the weight of id {row!r} is {text!r}, which is no number.") from None
    return weights


def _column(path: Path, name: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for row, value in _cells(path, name):
        if row in values:
            raise InputError(f"{path}: id {row!r} occurs twice, as {values[row]!r} and as {value!r}.")
        values[row] = value
    return values


def _cells(path: Path, name: str) -> Iterator[tuple[str, str]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            table = csv.DictReader(file, restval="", skipinitialspace=True)
            if not {"id", name} <= set(table.fieldnames or ()):
                raise InputError(f"{path}: must be a CSV file with the columns id and {name}.")
            for cells in table:
                if None in cells:
                    raise InputError(f"{path}: line {table.line_num} has more cells than the header.")
                yield cells["id"].strip(), cells[name].strip()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path}: is not a CSV file in UTF-8: {error}.") from error
