"""Evidence from numbers that a model has just given. They are exact, so nothing about them is guessed."""

from dataclasses import replace

import numpy as np

from vestige.errors import InputError
from vestige.evidence.outputs import Losses, Outputs
from vestige.evidence.precision import SCALES, SLACK, Values, measure, precision_warnings
from vestige.stats.arrays import Floats, log_softmax
from vestige.tables.names import Array, positions


def normalised(matrix: Array, kind: Values) -> tuple[Floats, Floats | None]:
    """Log-probabilities, and each row's logsumexp if logarithms were given. A lone column becomes two."""
    with np.errstate(divide="ignore"):
        if matrix.shape[1] == 1:
            positive = matrix[:, 0].astype(np.float64)
            if kind == "logits":
                return np.c_[-np.logaddexp(0, positive), -np.logaddexp(0, -positive)], None
            positive = np.log(positive / SCALES[kind]) if kind in SCALES else positive
            negative = np.where(positive < -1, np.log1p(-np.exp(positive)), np.log(-np.expm1(positive)))
            return np.c_[negative, positive], None
        if kind not in SCALES:
            return log_softmax(matrix)
        log_probs: Floats = matrix.astype(np.float64, order="C")
        log_totals = np.log(np.einsum("ij->i", log_probs))
        np.log(log_probs, out=log_probs)
    log_probs -= log_totals[:, None]
    return log_probs, None


def outputs_of(scores: Array, values: Values | None = "logits") -> Outputs:
    """With numbered columns. `values` is None where the model does not say what it gives."""
    if (bad := ~(scores < np.inf).all(axis=1)).any():
        raise InputError(f"the model gives NaN or +inf on {bad.sum():,} rows, from row {bad.argmax() + 1}.")
    if scores.shape[1] > 1 and (bad := np.isneginf(scores).all(axis=1)).any():
        raise InputError(f"the model gives −inf to every class on row {bad.argmax() + 1}.")
    kind = values or ("probabilities" if scores.min() >= 0 and scores.max() <= 1 else "logits")
    precision = measure(scores, kind)
    if kind in SCALES:
        if scores.min() < 0 or scores.max() > SCALES[kind] * (1 + (SLACK if scores.shape[1] > 1 else 0)):
            raise InputError(f"the model's scores lie outside 0 to {SCALES[kind]:g}, so they are no {kind}.")
        totals = scores.sum(axis=1, dtype=np.float64) / SCALES[kind]
        if scores.shape[1] > 1 and np.abs(totals - 1).max() > SLACK:
            if values is None or not totals.all():
                raise InputError(
                    "the model's scores lie between 0 and 1, but do not sum to 1 in each row. Say what they "
                    "are with --values logits or probabilities."
                )
            precision = replace(precision, rescaled=True)
    log_probs, log_totals = normalised(scores, kind)
    if log_totals is not None and np.abs(log_totals).max() <= SLACK:
        log_totals = None
    # A row lists every class, however many are zero.
    precision = replace(precision, zeros=int(np.isneginf(log_probs).sum()), top_k=None)
    names, warnings = positions(log_probs.shape[1]), precision_warnings(precision)
    return Outputs(log_probs, names, log_totals, precision=precision, warnings=warnings, named=False)


def losses_of(loss: Floats) -> Losses:
    if (bad := ~np.isfinite(loss)).any():
        raise InputError(
            f"the model's loss is NaN or infinite on {bad.sum():,} rows, from row {bad.argmax() + 1}."
        )
    return Losses(loss.astype(np.float64, copy=False))
