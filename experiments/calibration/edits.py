"""Ways to hide a class with no training, derived from the original's logits."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax


def edits(logits: np.ndarray, forget: Sequence[int]) -> dict[str, np.ndarray]:
    """Each edit's logits. For a model that gives probabilities, pass their logarithms, floored."""
    logits, forget = logits.astype(np.float64), list(forget)
    column, retained = logits[:, forget], np.delete(logits, forget, axis=1)
    lowest = retained.min(axis=1, keepdims=True)

    def with_column(values: np.ndarray | float) -> np.ndarray:
        edited = logits.copy()
        edited[:, forget] = values
        return edited

    shifted = with_column(column - max(25, (column - retained.max(axis=1, keepdims=True)).max() + 1))
    noise = np.random.default_rng(0).normal(size=column.shape)
    return {
        "bias-shift": shifted,
        "shrunk": with_column(0.05 * column + retained.mean() - retained.std()),
        "demoted": with_column(lowest - 1),
        "masked": with_column(-np.inf),
        "noise": with_column(lowest.mean() - 3 + noise),
        "softmax-twice": softmax(shifted, axis=1),
        "tenth": shifted / 10,
    }
