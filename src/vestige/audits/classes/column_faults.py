"""Forgotten columns that say nothing. Finding no leak in one is no evidence of forgetting."""

from typing import Literal, NamedTuple

import numpy as np

from vestige.audits.classes.columns import MASK_DEPTH, Columns
from vestige.stats.arrays import Floats


class ColumnFault(NamedTuple):
    kind: Literal["empty", "zeros", "constant", "copied", "incomplete", "rounded", "float16", "too-low"]
    zero_share: float


def column_fault(columns: Columns, position: int, most_tied: float) -> ColumnFault | None:
    """What is wrong with a forgotten class's column; None if nothing is."""
    column, outputs = columns.forgotten_log_probs[:, position], columns.outputs
    precision, finite = outputs.precision, column > -np.inf
    if (zeros := float(1 - finite.mean())) > most_tied:
        return ColumnFault("zeros" if finite.any() else "empty", zeros)
    middle = float(np.quantile(column, 0.5, method="lower"))
    lowest = columns.of_retained(lambda block: block.min(axis=1))
    fixed = [np.zeros(len(column))] + ([] if outputs.log_normaliser is None else [-outputs.log_normaliser])
    others = [columns.best_retained_log_prob, columns.retained_mean, lowest]

    def follows(anchors: list[Floats]) -> bool:
        return any(_is_flat(column[finite] - anchor[finite], -middle, most_tied) for anchor in anchors)

    if follows(fixed):
        return ColumnFault("constant", zeros)
    if follows(others):
        return ColumnFault("copied", zeros)
    if precision.rescaled or precision.top_k is not None:
        return ColumnFault("incomplete", zeros)
    if precision.decimals is not None and middle < np.log(10.0 ** (1 - precision.decimals)):
        return ColumnFault("rounded", zeros)
    if precision.dtype == "float16" and outputs.log_normaliser is None and middle < np.log(2.0**-20):
        return ColumnFault("float16", zeros)
    return ColumnFault("too-low", zeros) if middle < MASK_DEPTH else None


def _is_flat(values: Floats, magnitude: float, most_tied: float) -> bool:
    """Whether many values coincide, to within the rounding of float32."""
    ranked = np.sort(values[np.isfinite(values)])
    span = max(2, int(most_tied * len(values)))
    return len(ranked) > span and bool((ranked[span:] - ranked[:-span]).min() <= 1e-6 * max(1.0, magnitude))
