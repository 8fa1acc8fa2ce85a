"""Undoing a softmax that was applied to probabilities.

If p = softmax(q) and q sums to 1, then q = log p − (Σ log p − 1) / K. Any p gives such a q, but only after a
second softmax does it stop at a hard floor of 0. A model that is merely unsure has no such floor.
"""

import numpy as np

from vestige.errors import InputError
from vestige.evidence.precision import Precision
from vestige.stats.arrays import Floats, row_blocks

_FEWEST_ROWS = 20
_ON_THE_FLOOR = 0.25  # the least share of rows that have a value within `_NEAR` / K of 0
_NEAR = 0.02
_EPSILON = {"bfloat16": 2.0**-7, "float16": 2.0**-10, "float32": 2.0**-23}


def _inner(log_probs: Floats) -> Floats:
    inner: Floats = log_probs - (log_probs.sum(axis=1, keepdims=True) - 1) / log_probs.shape[1]
    return inner


def _resolution(precision: Precision, classes: int) -> float:
    """How far storage can move a log-probability. None of these probabilities is below 1 / (K + 2)."""
    steps = [4 * _EPSILON.get(precision.dtype, 2.0**-50) * np.log(classes + 2)]
    steps += [] if precision.decimals is None else [(classes + 2) * 10.0**-precision.decimals]
    steps += [] if precision.logit_decimals is None else [10.0**-precision.logit_decimals]
    steps += [] if precision.digits is None else [10.0 ** (1 - precision.digits)]
    return float(max(steps))


def has_second_softmax(log_probs: Floats, precision: Precision) -> bool:
    rows, classes = log_probs.shape
    resolution = _resolution(precision, classes)
    if rows < _FEWEST_ROWS or precision.zeros or resolution > 0.1:
        return False
    # The last layer may have worked in float32, whatever was stored.
    slack, on_the_floor = max(resolution, 1e-5), 0
    for block in row_blocks(rows, classes):
        lowest = _inner(log_probs[block]).min(axis=1)
        if lowest.min() < -slack:
            return False
        on_the_floor += int(np.count_nonzero(lowest < max(_NEAR / classes, resolution / 2)))
    return on_the_floor >= _ON_THE_FLOOR * rows and bool(np.ptp(log_probs, axis=0).max() > 0.3)


def without_second_softmax(log_probs: Floats, precision: Precision) -> Floats:
    """The first softmax's log-probabilities. Those that storage cannot resolve become exact zeros."""
    inner = _inner(log_probs)
    inner[inner < max(_resolution(precision, inner.shape[1]), -2 * inner.min())] = 0
    if (inner == 0).mean(axis=0).max() > 0.5 or not inner.any(axis=1).all():
        raise InputError(
            "a softmax seems to have been applied twice, which has erased the small probabilities that an "
            "audit examines. Save the logits, or remove one softmax. "
            "If the model really gives these, say so with --values probabilities."
        )
    with np.errstate(divide="ignore"):
        undone: Floats = np.log(inner / inner.sum(axis=1, keepdims=True))
    return undone
