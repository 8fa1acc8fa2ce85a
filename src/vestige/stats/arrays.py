"""Array types, and row-wise helpers that stay within memory on large matrices."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]
Texts = NDArray[np.str_]

_BLOCK_CELLS = 1 << 16  # small enough for temporaries to stay in the processor's cache


def row_blocks(rows: int, columns: int) -> Iterator[slice]:
    step = max(1, _BLOCK_CELLS // max(1, columns))
    return (slice(start, start + step) for start in range(0, rows, step))


def by_blocks(function: Callable[[Floats], Floats], matrix: Floats) -> Floats:
    """Apply a row-wise function without making temporaries of the whole matrix's size."""
    return np.concatenate([function(matrix[block]) for block in row_blocks(*matrix.shape)])


def logsumexp(matrix: Floats) -> Floats:
    """Row-wise log Σ exp. A row that is all −inf gives −inf."""
    top = matrix.max(axis=1)
    top = np.where(np.isfinite(top), top, 0.0)
    with np.errstate(divide="ignore"):
        total: Floats = np.log(np.exp(matrix - top[:, None]).sum(axis=1)) + top
    return total


def log_softmax(logits: NDArray[np.number]) -> tuple[Floats, Floats]:
    """The log-probabilities in float64, and each row's logsumexp."""
    log_probs: Floats = np.empty(logits.shape)
    log_totals = np.empty(len(logits))
    with np.errstate(over="ignore", under="ignore"):
        for rows in row_blocks(*log_probs.shape):
            block = log_probs[rows]
            block[:] = logits[rows]
            best = np.arange(len(block)), block.argmax(axis=1)
            top = block[best]
            block -= top[:, None]
            others = np.exp(block)
            others[best] = 0
            rest = np.log1p(np.einsum("ij->i", others))  # log1p keeps a confident row's tiny loss
            block -= rest[:, None]
            log_totals[rows] = top + rest
    return log_probs, log_totals


def spread_rows(key: Floats, most: int) -> Ints:
    """At most `most` rows, evenly spaced in the order of `key`: a sample that ignores row order."""
    order = np.argsort(key)
    return (
        order if len(order) <= most else order[((np.arange(most) + 0.5) * len(order) / most).astype(np.intp)]
    )


def standardised(matrix: Floats, like: Floats | None = None) -> Floats:
    """Centre and scale columns as `like` needs, or they do. One that varies only by rounding stays flat."""
    like = matrix if like is None else like
    spread = like.std(axis=0)
    return np.asarray((matrix - like.mean(axis=0)) / np.where(spread > 1e-9, spread, 1.0))
