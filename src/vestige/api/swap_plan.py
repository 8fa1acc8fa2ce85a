"""`vestige.swap_plan`: the splits of a SWAP test, for models that are trained elsewhere."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vestige.audits.records.limits import LEAST_UNITS
from vestige.audits.records.swap.plan_files import Roster, plan_files, read_roster, write_plan
from vestige.audits.records.swap.splits import ALPHA, Owners
from vestige.data.ids import Keys, Listed, canonical, read_list
from vestige.errors import InputError
from vestige.files import PathLike, check_targets
from vestige.report.text import printable
from vestige.stats.arrays import Mask
from vestige.tables.messages import some

_MOST_ROWS = 10**8


@dataclass(frozen=True, repr=False)
class Plan:
    """What was written. `counts` has the people of each part of the split or, without groups, the rows."""

    files: tuple[Path, Path]
    counts: dict[str, int]
    rows: int
    has_groups: bool
    warnings: list[str]

    def __repr__(self) -> str:
        first, second, folder = (printable(str(path)) for path in (*self.files, self.files[0].parent))
        counts = ", ".join(f"{count:,} {part}" for part, count in self.counts.items() if count)
        unit = f" people, with {self.rows:,} rows" if self.has_groups else ". Ids are row numbers from 0"
        return (
            f"Wrote {first} and {second}: {counts}{unit}.\n"
            "For each file: train on its retain and forget rows, unlearn its forget rows, and save the\n"
            "unlearned model's logits and the labels, or its losses, for all rows. Then run:\n"
            f"  vestige swap score FIRST SECOND --plan {folder}"
        )


def swap_plan(
    out: PathLike,
    *,
    rows: int | None = None,
    groups: PathLike | None = None,
    group_column: str | None = None,
    within: Listed | None = None,
    alpha: float = ALPHA,
    calibration: float = 0.0,
    seed: int = 0,
) -> Plan:
    """Write a random split and its swap, as first.csv and second.csv in the folder `out`, for `swap_score`.

    Args:
        rows: How many rows the data has.
        groups: Or a file that says whose each row is: one group a line, or a table with `group_column`.
        within: A request's people or ids, or a file of them. Half are forgotten, in place of `alpha`.
        alpha: The share of the training rows that is forgotten.
        calibration: The share of the rows to keep from both models, for fitting attacks.
        seed: Another seed gives another pair.
    """
    check_targets(files := plan_files(out), [groups, within])
    roster = _roster(rows, groups, group_column)
    owners = Owners(len(roster.ids), roster.groups, None if within is None else _requested(within, roster))
    split = owners.draw(alpha, calibration, seed)
    write_plan(owners.rows_of(split), roster, out)
    warnings = []
    if len(split.forget) < LEAST_UNITS:
        unit = "rows" if groups is None else "people"
        step = "Raise --alpha, or add" if within is None else "Add"
        warnings.append(f"a verdict seldom comes from fewer than {LEAST_UNITS} forget {unit}. {step} pairs.")
    counts = {part: len(members) for part, members in vars(split).items()}
    return Plan(files, counts, len(roster.ids), groups is not None, warnings)


def _requested(within: Listed, roster: Roster) -> Mask:
    people = None if roster.groups is None else Keys("people", roster.heading, roster.groups)
    listed, keys = read_list(within, [people or Keys("records", None, roster.ids)])
    if unknown := [each for each in listed if canonical(each) not in keys.known]:
        raise InputError(f"--within lists {some(unknown)}, which the data does not have.")
    return keys.rows_of(listed)


def _roster(rows: int | None, groups: PathLike | None, group_column: str | None) -> Roster:
    if groups is not None:
        roster = read_roster(groups, group_column)
        if rows not in (None, len(roster.ids)):
            raise InputError(f"{groups}: has {len(roster.ids):,} rows, but --rows says {rows:,}.")
        return roster
    if rows is None or group_column is not None:
        raise InputError("give the number of rows with --rows, or whose each row is with --groups FILE.")
    if not 0 < rows <= _MOST_ROWS:
        raise InputError(f"--rows must be from 1 to {_MOST_ROWS:,}, not {rows:,}.")
    return Roster(np.arange(rows).astype(np.str_))
