"""Evidence from numbers that a model has just given. They are exact, so nothing about them is guessed."""

from dataclasses import replace

import numpy as np

from vestige.errors import InputError
from vestige.evidence.outputs import Losses, Outputs
from vestige.evidence.precision import SCALES, SLACK, Values, limitation, measure
from vestige.stats.arrays import Floats, log_softmax
from vestige.tables.names import Array, positions


def outputs_of(scores: Array, values: Values | None = "logits") -> Outputs:
    """With numbered columns.

    One column is the second of two classes. `values` None: the model does not say.
    """
    if (bad := ~(scores < np.inf).all(axis=1)).any():
        raise InputError(f"the model gives NaN or +inf on {bad.sum():,} rows, from row {bad.argmax() + 1}.")
    kind = values or ("probabilities" if scores.min() >= 0 and scores.max() <= 1 else "logits")
    precision, lone = measure(scores, kind), scores.shape[1] == 1
    if kind in SCALES:
        shares = scores.astype(np.float64) / SCALES[kind]
        if shares.min() < 0 or shares.max() > 1 + SLACK:
            raise InputError(f"the model's scores lie outside 0 to {SCALES[kind]:g}, so they are no {kind}.")
        shares = np.c_[1 - shares, shares] if lone else shares
        if np.abs(shares.sum(axis=1) - 1).max() > SLACK:
            if values is None or not shares.any(axis=1).all():
                raise InputError(
                    "the model's scores lie between 0 and 1, but do not sum to 1 in each row. Say what they "
                    "are with --values logits or probabilities."
                )
            precision = replace(precision, rescaled=True)
        with np.errstate(divide="ignore"):
            log_probs, log_totals = np.log(shares) - np.log(shares.sum(axis=1, keepdims=True)), None
    elif lone and kind == "log-probabilities":
        log_probs, log_totals = np.c_[np.log(-np.expm1(scores.astype(np.float64))), scores], None
    else:
        log_probs, log_totals = log_softmax(np.c_[np.zeros_like(scores), scores] if lone else scores)
        if lone or np.abs(log_totals).max() <= SLACK:
            log_totals = None
    # A row lists every class, however many are zero.
    precision = replace(precision, zeros=int(np.isneginf(log_probs).sum()), top_k=None)
    warnings = tuple(filter(None, [limitation(precision, log_probs.size)]))
    names = positions(log_probs.shape[1])
    return Outputs(log_probs, names, log_totals, precision=precision, warnings=warnings, named=False)


def losses_of(loss: Floats) -> Losses:
    if (bad := ~np.isfinite(loss)).any():
        raise InputError(
            f"the model's loss is NaN or infinite on {bad.sum():,} rows, from row {bad.argmax() + 1}."
        )
    return Losses(loss.astype(np.float64, copy=False))
