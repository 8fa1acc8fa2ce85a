"""From stored values to normalised log-probabilities, a block of rows at a time."""

from dataclasses import dataclass, replace

import numpy as np

from vestige.errors import InputError
from vestige.evidence.precision import SCALES, Precision, Values, count_zeros, measure, storage, with_record
from vestige.evidence.scores import normalised
from vestige.readers.kinds import RowSummary, infer_kind, infer_single_kind
from vestige.readers.parts import Parts
from vestige.stats.arrays import Floats, row_blocks

_EPSILON = {"bfloat16": 2.0**-7, "float16": 2.0**-10, "float32": 2.0**-23}


@dataclass(frozen=True)
class Normalised:
    log_probs: Floats
    log_normaliser: Floats | None
    kind: Values
    precision: Precision


def normalise(parts: Parts, asked: Values | None) -> Normalised:
    """Never changes a matrix that may be the caller's. A lone column becomes two."""
    matrix = parts.matrix
    if parts.listed:  # the reader's own array
        logarithms = (asked or parts.declared) in ("logits", "log-probabilities") or np.nanmin(matrix) < 0
        matrix[np.isnan(matrix)] = -np.inf if logarithms else 0.0
    result = _from_one_column(parts, asked) if matrix.shape[1] == 1 else _from_columns(parts, asked)
    precision = replace(result.precision, dtype=parts.dtype or result.precision.dtype)
    precision = with_record(precision, parts.saved_precision or "{}")
    if result.log_normaliser is None and _has_second_softmax(result.log_probs, precision):
        if asked is None:
            raise InputError(
                "a softmax seems to have been applied twice, which makes a hidden class look plausible. "
                "Save the logits, or remove one softmax. "
                f"If the model really gives these, say so with --values {result.kind}."
            )
        parts.warnings.append(f"A softmax seems to have been applied twice, but --values says {asked}.")
    return replace(result, precision=precision)


def _refuse_non_finite(parts: Parts, highest: Floats) -> None:
    bad = np.isnan(highest) | (highest == np.inf)
    if bad.any():
        row = bad.argmax()
        column = int((~(parts.matrix[row] < np.inf)).argmax())
        name = repr(parts.classes[column]) if parts.classes else column
        value = "NaN or missing" if np.isnan(parts.matrix[row, column]) else "+inf"
        raise InputError(
            f"{parts.places(row)}: the value for class {name} is {value} "
            f"({np.count_nonzero(bad):,} of {len(bad):,} rows are affected)."
        )


def _from_columns(parts: Parts, asked: Values | None) -> Normalised:
    matrix, summary = parts.matrix, _summarise(parts)
    kind = infer_kind(parts, summary, asked)
    zero = 0.0 if kind in SCALES else -np.inf
    if (empty := summary.highest == zero).any():
        raise InputError(f"{parts.places(empty.argmax())} gives every class a probability of zero.")
    log_probs, log_totals = normalised(matrix, kind)
    if log_totals is not None and log_totals.max() <= summary.log_slack:
        may_fall_short = parts.listed or asked == "log-probabilities"
        if may_fall_short or log_totals.min() >= -summary.log_slack:
            kind, log_totals = "log-probabilities", None
    precision = measure(matrix, kind)
    if parts.listed:
        precision = replace(precision, top_k=int(np.count_nonzero(matrix != zero, axis=1).max()))
    if kind in SCALES and not summary.distributions(SCALES[kind]).all():
        precision = replace(precision, rescaled=True)
        parts.warnings.append(
            f"Rows summed to between {summary.totals.min():.4g} and {summary.totals.max():.4g} and were "
            "rescaled. The missing share may itself be a trace of forgotten data, which Vestige cannot see."
        )
    return Normalised(log_probs, log_totals, kind, precision)


def _summarise(parts: Parts) -> RowSummary:
    matrix = parts.matrix
    lowest, highest, totals = np.empty((3, len(matrix)))
    with np.errstate(all="ignore"):
        for rows in row_blocks(*matrix.shape):
            # NumPy reduces many short rows far faster when they are laid out by column.
            block = matrix[rows].astype(np.float64, order="F" if matrix.shape[1] < 64 else "C", copy=False)
            lowest[rows], highest[rows], totals[rows] = block.min(1), block.max(1), block.sum(1)
    _refuse_non_finite(parts, highest)
    partial = parts.listed or (not lowest.any() and count_zeros(matrix, 0.0)[1] is not None)
    return RowSummary(lowest, highest, totals, matrix.shape[1], storage(matrix)[1], partial)


def _from_one_column(parts: Parts, asked: Values | None) -> Normalised:
    _refuse_non_finite(parts, parts.matrix[:, 0])
    kind = infer_single_kind(parts, asked)
    log_probs, _ = normalised(parts.matrix, kind)
    precision = replace(measure(parts.matrix, kind), zeros=int(np.isneginf(log_probs).sum()), top_k=None)
    return Normalised(log_probs, None, kind, precision)


def _has_second_softmax(log_probs: Floats, precision: Precision) -> bool:
    """If p = softmax(q) and q sums to 1, then q = log p − (Σ log p − 1) / K.

    Any p gives such a q, but only after a second softmax does it stop at a hard floor of 0, which a quarter
    of the rows then touch. A model that is merely unsure has no such floor.
    """
    rows, classes = log_probs.shape
    # How far storage can move a log-probability. None of these probabilities is below 1 / (K + 2).
    resolution = max(
        4 * _EPSILON.get(precision.dtype, 2.0**-50) * float(np.log(classes + 2)),
        0 if precision.decimals is None else (classes + 2) * 10.0**-precision.decimals,
        0 if precision.logit_decimals is None else 10.0**-precision.logit_decimals,
        0 if precision.digits is None else 10.0 ** (1 - precision.digits),
    )
    if rows < 20 or precision.zeros or resolution > 0.1:
        return False
    lowest = log_probs.min(axis=1) - (log_probs.sum(axis=1) - 1) / classes
    has_floor = lowest.min() >= -max(resolution, 1e-5)  # the last layer may have worked in float32
    on_the_floor = np.mean(lowest < max(0.02 / classes, resolution / 2))
    return bool(has_floor and on_the_floor >= 0.25 and np.ptp(log_probs, axis=0).max() > 0.3)
