"""Residual information, and the bounds of "The Illusion of Forgetting". All in nats."""

import math

import numpy as np
from scipy.special import entr

from vestige.stats.arrays import Floats, Mask

_MOST_BINS = 10  # from each side
_ROWS_PER_BIN = 10


def mutual_information(scores: Floats, positive: Mask) -> float:
    """I(score; positive), from bins at both groups' quantiles, less the Miller–Madow bias."""
    groups = [np.sort(scores[positive]), np.sort(scores[~positive])]
    bins = int(np.clip(min(map(len, groups)) // _ROWS_PER_BIN, 2, _MOST_BINS))
    edges = np.unique([group[np.arange(bins) * len(group) // bins] for group in groups])
    counts = np.array([np.diff(np.r_[np.searchsorted(group, edges), len(group)]) for group in groups])

    def entropy(cells: Floats) -> float:
        return float(entr(cells / len(scores)).sum() + (np.count_nonzero(cells) - 1) / (2 * len(scores)))

    return max(0.0, entropy(counts.sum(axis=0)) + entropy(counts.sum(axis=1)) - entropy(counts))


def information_bound(classes: int, accuracy: float) -> float:
    """Theorem 1, reading its H as the binary entropy. A negative bound is given as 0."""
    error = 1 - accuracy
    each = error / (classes - 1)
    entropy = float(entr(each) + entr(1 - each))
    return max(0.0, (math.log(classes) - entropy - error * math.log(classes - 1)) / classes)


def recovery_bound(rows: int, information: float) -> float:
    """Theorem 3: the least probability that recovery beats guessing."""
    return -math.expm1(-2 * rows * information)
