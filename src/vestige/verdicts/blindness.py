"""Forgotten columns that say nothing. Finding no leak in one is no evidence of forgetting."""

import numpy as np

from vestige.recovery.columns import Columns
from vestige.stats.arrays import Floats

_MOST_TIED = 0.25  # of the rows, at one value
_MASK_DEPTH = -500.0  # no training pushes a log-probability this low on most rows


def blindness(columns: Columns, position: int) -> str | None:
    """What is wrong with a forgotten class's column, to follow "the column is"; None if nothing is."""
    column, outputs = columns.forgotten_log_probs[:, position], columns.outputs
    zeros = float(np.isneginf(column).mean())
    if zeros == 1:
        return "zero in every row (masked, dropped or underflowed)"
    if zeros > _MOST_TIED:
        return f"exactly zero in {zeros:.0%} of the rows (masked, rounded or underflowed)"
    if np.median(column) < _MASK_DEPTH:
        return "far lower than training makes it (masked)"
    finite = column > -np.inf
    anchors = [
        np.zeros(len(column)),
        columns.best_retained_log_prob,
        columns.retained_mean,
        columns.of_retained(lambda block: block.min(axis=1)),
    ]
    if outputs.log_normaliser is not None:
        anchors.append(-outputs.log_normaliser)
    if any(
        _is_flat((column[finite] - anchor[finite]), np.median(np.abs(column[finite]))) for anchor in anchors
    ):
        return "constant, clipped or copied from the other columns"
    if outputs.precision.rescaled or outputs.precision.top_k is not None:
        return "part of rows whose probabilities are incomplete"
    if outputs.precision.decimals is not None and np.median(column) < np.log(
        10.0 ** (1 - outputs.precision.decimals)
    ):
        return "rounded to about one digit in most rows"
    if (
        outputs.precision.dtype == "float16"
        and outputs.log_normaliser is None
        and np.median(column) < np.log(2.0**-20)
    ):
        return "close to underflow in most rows (float16)"
    return None


def _is_flat(values: Floats, magnitude: float) -> bool:
    """Whether many values coincide, to within the rounding of float32."""
    ranked = np.sort(values[np.isfinite(values)])
    span = max(2, int(_MOST_TIED * len(values)))
    return len(ranked) > span and bool((ranked[span:] - ranked[:-span]).min() <= 1e-6 * max(1.0, magnitude))
