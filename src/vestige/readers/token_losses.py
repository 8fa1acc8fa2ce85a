"""From a loss for each token to scores for each text. Rows are texts, and NaN marks an unscored place."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from vestige.errors import InputError
from vestige.evidence.recital import COLUMNS, Recital
from vestige.evidence.writing import LOSSES_FORMAT, SCORE_PREFIX
from vestige.readers.headers import is_loss, plainly
from vestige.stats.arrays import Floats
from vestige.tables.columns import Column, Table
from vestige.tables.limits import check_cells

_PER_TOKEN = re.compile(r"(per )?tokens? (loss|losses|nlls?|(?P<log>log ?probs?|log probabilities))")
_SHARE = 0.2  # the K of Min-K% (Shi et al. 2024)
_PADDED = 0.1  # of the rows: no model gives so many a loss of exactly zero at one end


def mean_of_largest(values: Floats) -> Floats:
    """Of each row's largest fifth, and of at least one value."""
    counts = np.maximum(1, (_SHARE * (~np.isnan(values)).sum(axis=1)).astype(np.intp))
    falling = -np.sort(-values, axis=1)
    means: Floats = falling.cumsum(axis=1)[np.arange(len(values)), counts - 1] / counts
    return means


def loss_scores(losses: Floats) -> dict[str, Floats]:
    """The mean, the hardest tokens' mean, and the easiest ones': unlearning may spoil only some tokens."""
    return {
        "loss": np.nanmean(losses, axis=1),
        "min-k": mean_of_largest(losses),
        "max-k": -mean_of_largest(-losses),
    }


def are_unattacked_texts(scores: Collection[str]) -> bool:
    """Whether these name a language model's scores, with none from an attack that trains it."""
    return "min-k" in scores and not any(name.startswith("after-tuning") for name in scores)


def with_token_scores(table: Table) -> Table:
    """The table with scores in place of its column of token losses, if it has one."""
    names = {column: _PER_TOKEN.fullmatch(plainly(column.name)) for column in table.columns if column.is_list}
    column, name = next(((column, name) for column, name in names.items() if name), (None, None))
    if column is None or name is None:
        return table
    losses = _matrix(column, table) * (-1 if name["log"] else 1)
    _check(losses, column, table)
    found = loss_scores(losses)
    scores = [Column("loss", found.pop("loss")), *(Column(SCORE_PREFIX + key, found[key]) for key in found)]
    taken = {score.name for score in scores}
    kept = [c for c in table.columns if not (c.is_list or is_loss(c.name) or c.name.casefold() in taken)]
    return replace(
        table,
        columns=[*kept, *scores],
        description=f"{table.description} with each token's figure in {column.name!r}",
        version=LOSSES_FORMAT,
    )


def without_recital(table: Table) -> tuple[Table, Recital | None]:
    """Takes out the columns that say which answers came out."""
    columns = {column.name: column.numbers for column in table.columns}
    if (recital := Recital.of_columns(columns, alone="loss" not in columns)) is None:
        return table, None
    kept = [column for column in table.columns if column.name not in COLUMNS]
    kept += [Column("loss", 1 - recital.said)] if recital.alone else []
    return replace(table, columns=kept, version=LOSSES_FORMAT), recital


def _matrix(column: Column, table: Table) -> Floats:
    if column.numbers is not None and column.numbers.ndim == 2 and column.keys is None:
        return column.numbers.astype(np.float64)
    cells = [cell if isinstance(cell, list | tuple) else [] for cell in column.cells or ()]
    if not cells:
        raise InputError(f"{column.name!r} must hold a list of numbers for each text.")
    shape = len(cells), max(1, *map(len, cells))
    check_cells(shape)
    matrix = np.full(shape, np.nan)
    for row, cell in enumerate(cells):
        try:
            matrix[row, : len(cell)] = np.array(cell, np.float64)
        except (ValueError, TypeError, OverflowError):
            raise InputError(f"{table.places(row)}: {column.name!r} must be a list of numbers.") from None
    return matrix


def _check(losses: Floats, column: Column, table: Table) -> None:
    faults = {
        "has no scored token": np.isnan(losses).all(axis=1),
        "has an infinite loss": np.isinf(losses).any(axis=1),
        "has a figure of the wrong sign. Name losses token_losses, and log-probabilities token_logprobs": (
            losses < -1e-4
        ).any(axis=1),
    }
    for fault, rows in faults.items():
        if rows.any():
            raise InputError(f"{table.places(rows.argmax())}: {column.name!r} {fault}.")
    if not np.isnan(losses).any() and (losses[:, [0, -1]] == 0).any(axis=1).mean() > _PADDED:
        raise InputError(
            f"{column.name!r} seems to have zeros for padding or prompts, which would count as tokens that "
            "are known by heart. Write NaN there, or give each text a list of its own length."
        )
