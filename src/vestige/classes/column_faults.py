"""Forgotten columns that say nothing. Finding no leak in one is no evidence of forgetting."""

import numpy as np

from vestige.classes.columns import MASK_DEPTH, Columns
from vestige.stats.arrays import Floats

_MOST_TIED = 0.25  # of the rows, at one value

EMPTY = "zero in every row (masked, dropped or underflowed)"
TOO_LOW = "far lower than training makes it (masked)"


def blindness(columns: Columns, position: int) -> str | None:
    """What is wrong with a forgotten class's column, to follow "the column is"; None if nothing is."""
    column, outputs = columns.forgotten_log_probs[:, position], columns.outputs
    precision, finite = outputs.precision, column > -np.inf
    if not finite.any():
        return EMPTY
    if (zeros := 1 - finite.mean()) > _MOST_TIED:
        return f"exactly zero in {zeros:.0%} of the rows (masked, rounded or underflowed)"
    middle = float(np.quantile(column, 0.5, method="lower"))
    lowest = columns.of_retained(lambda block: block.min(axis=1))
    anchors = [np.zeros(len(column)), columns.best_retained_log_prob, columns.retained_mean, lowest]
    if outputs.log_normaliser is not None:
        anchors.append(-outputs.log_normaliser)
    if any(_is_flat(column[finite] - anchor[finite], -middle) for anchor in anchors):
        return "constant, clipped or copied from the other columns"
    if precision.rescaled or precision.top_k is not None:
        return "part of rows whose probabilities are incomplete"
    if precision.decimals is not None and middle < np.log(10.0 ** (1 - precision.decimals)):
        return "rounded to about one digit in most rows"
    if precision.dtype == "float16" and outputs.log_normaliser is None and middle < np.log(2.0**-20):
        return "close to underflow in most rows (float16)"
    return TOO_LOW if middle < MASK_DEPTH else None


def _is_flat(values: Floats, magnitude: float) -> bool:
    """Whether many values coincide, to within the rounding of float32."""
    ranked = np.sort(values[np.isfinite(values)])
    span = max(2, int(_MOST_TIED * len(values)))
    return len(ranked) > span and bool((ranked[span:] - ranked[:-span]).min() <= 1e-6 * max(1.0, magnitude))
