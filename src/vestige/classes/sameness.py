"""Whether two files hold one model's outputs, to within a temperature, a bias and the ways of saving."""

import numpy as np

from vestige.classes.columns import MASK_DEPTH, Columns
from vestige.stats.arrays import Floats
from vestige.verdicts.calibration import Calibration

_ROWS_COMPARED = 2000
_LARGEST_GAP = 9.0  # in nats; beyond it float16 loses the second probability


def are_same(first: Columns, second: Columns, calibration: Calibration) -> bool:
    ours, theirs = (columns.outputs.log_probs[:_ROWS_COMPARED] for columns in (first, second))
    if ours.shape != theirs.shape:
        return False
    # Small probabilities are the first to be lost in saving, so each row's two best classes are compared.
    among = first.retained if len(first.retained) > 1 else np.arange(ours.shape[1])
    best = among[np.argsort(ours[:, among], axis=1)[:, -2:]]
    with np.errstate(invalid="ignore"):
        gaps = [np.diff(np.take_along_axis(values, best, 1))[:, 0] for values in (ours, theirs)]
    retained = _correlation(*gaps, within=_LARGEST_GAP)
    if retained is None:
        return np.array_equal(ours, theirs)
    odds = (columns.log_odds[:_ROWS_COMPARED, 0] for columns in (first, second))
    forgotten = _correlation(*odds, within=-MASK_DEPTH)
    return retained > calibration.same_model and (forgotten is None or forgotten > calibration.same_column)


def _correlation(first: Floats, second: Floats, *, within: float) -> float | None:
    rows = (np.abs(first) < within) & (np.abs(second) < within)
    if rows.sum() < 10 or not np.ptp(first[rows]) or not np.ptp(second[rows]):
        return None
    return float(np.corrcoef(first[rows], second[rows])[0, 1])
