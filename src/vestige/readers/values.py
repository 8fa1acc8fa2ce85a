"""From stored values to normalised log-probabilities, a block of rows at a time."""

from dataclasses import dataclass, replace

import numpy as np

from vestige.errors import InputError
from vestige.evidence.outputs import Precision
from vestige.evidence.precision import significant_digits, storage, with_record
from vestige.readers.kinds import SCALES, RowSummary, tell_kind, tell_single_kind
from vestige.readers.options import Values
from vestige.readers.parts import Parts
from vestige.readers.second_softmax import has_second_softmax, without_second_softmax
from vestige.stats.arrays import Floats, row_blocks
from vestige.tables.names import Array


@dataclass(frozen=True)
class Normalised:
    log_probs: Floats
    log_normaliser: Floats | None
    kind: Values
    precision: Precision


def normalise(parts: Parts, asked: Values | None) -> Normalised:
    """Never changes `parts.matrix`, which may be the caller's. A lone column becomes two."""
    if parts.listed:
        parts.matrix = _fill_unlisted(parts.matrix, asked or parts.declared)
    dtype, decimals = storage(parts.matrix)
    if parts.matrix.shape[1] == 1:
        result = _from_one_column(parts, asked)
    else:
        result = _from_columns(parts, asked, decimals)
    if result.kind == "percentages" and decimals is not None:
        decimals += 2
    precision = replace(
        result.precision,
        dtype=parts.dtype or dtype,
        decimals=decimals if result.kind in SCALES else None,
        logit_decimals=None if result.kind in SCALES else decimals,
    )
    if dtype in ("float32", "float64") and (decimals is None or decimals > 6):
        precision = replace(precision, digits=significant_digits(parts.matrix))
    if result.kind != "logits" and precision.decimals is None and dtype != "float16":
        precision = replace(precision, floored=_count_floored(parts.matrix, result.kind))
    if parts.saved_precision is not None:
        precision = with_record(precision, parts.saved_precision)
    if result.log_normaliser is None and has_second_softmax(result.log_probs, precision):
        done = "" if asked is None else f"not undone, as --values says that these are the {asked}"
        parts.warnings.append(
            f"A softmax seems to have been applied twice. The second was {done or 'undone'}."
        )
        if asked is None:
            result = replace(result, log_probs=without_second_softmax(result.log_probs, precision))
            precision = replace(precision, zeros=int(np.isneginf(result.log_probs).sum()), floored=0)
    return replace(result, precision=precision)


def _fill_unlisted(matrix: Floats, kind: Values | None) -> Floats:
    logarithms = kind in ("logits", "log-probabilities") or np.nanmin(matrix) < 0
    matrix[np.isnan(matrix)] = -np.inf if logarithms else 0.0  # the reader's own array
    return matrix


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


def _from_columns(parts: Parts, asked: Values | None, decimals: int | None) -> Normalised:
    kind, precision, slack = _judge(parts, asked, decimals)
    if kind in SCALES:
        return Normalised(_log_shares(parts.matrix), None, kind, precision)
    log_probs, log_totals = _log_softmax(parts.matrix)
    normalised = log_totals.max() <= slack and (parts.listed or log_totals.min() >= -slack)
    if normalised or (asked == "log-probabilities" and log_totals.max() <= slack):
        return Normalised(log_probs, None, "log-probabilities", precision)
    return Normalised(log_probs, log_totals, "logits", precision)


def _judge(parts: Parts, asked: Values | None, decimals: int | None) -> tuple[Values, Precision, float]:
    """The kind, the zeros, and how far from 0 the logsumexp of log-probabilities may be."""
    matrix = parts.matrix
    lowest, highest, totals = np.empty((3, len(matrix)))
    with np.errstate(all="ignore"):
        for rows in row_blocks(*matrix.shape):
            # NumPy reduces many short rows far faster when they are laid out by column.
            block = matrix[rows].astype(np.float64, order="F" if matrix.shape[1] < 64 else "C", copy=False)
            lowest[rows], highest[rows], totals[rows] = block.min(1), block.max(1), block.sum(1)
    _refuse_non_finite(parts, highest)
    partial = parts.listed or (lowest.min() == lowest.max() == 0 and _count_zeros(matrix, 0.0)[1] is not None)
    summary = RowSummary(lowest, highest, totals, matrix.shape[1], decimals, bool(partial))
    kind = tell_kind(parts, summary, asked)

    zero = 0.0 if kind in SCALES else -np.inf
    if (empty := highest == zero).any():
        raise InputError(f"{parts.places(empty.argmax())} gives every class a probability of zero.")
    zeros, top_k = _count_zeros(matrix, zero) if lowest.min() == zero else (0, None)
    if parts.listed and top_k is None:
        top_k = int(np.count_nonzero(matrix != zero, axis=1).max())
    rescaled = kind in SCALES and not summary.distributions(SCALES[kind]).all()
    if rescaled:
        parts.warnings.append(
            f"Rows summed to between {totals.min():.4g} and {totals.max():.4g} and were rescaled. "
            "The missing share may itself be a trace of forgotten data, and Vestige does not see it."
        )
    return kind, Precision(zeros=zeros, top_k=top_k, rescaled=rescaled), summary.log_slack


def _log_shares(probabilities: Array) -> Floats:
    log_probs: Floats = np.empty(probabilities.shape)
    with np.errstate(divide="ignore"):
        for rows in row_blocks(*log_probs.shape):
            block = log_probs[rows]
            block[:] = probabilities[rows]
            log_totals = np.log(np.einsum("ij->i", block))
            np.log(block, out=block)
            block -= log_totals[:, None]
    return log_probs


def _log_softmax(logits: Array) -> tuple[Floats, Floats]:
    """The log-probabilities, and each row's logsumexp."""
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


def _count_zeros(matrix: Array, zero: float) -> tuple[int, int | None]:
    """How many values are `zero`, and k if every row keeps exactly k classes but not the same ones."""
    kept = np.empty(len(matrix), dtype=np.intp)
    used = np.zeros(matrix.shape[1], dtype=bool)
    for rows in row_blocks(*matrix.shape):
        present = matrix[rows] != zero
        kept[rows] = present.sum(axis=1)
        used |= present.any(axis=0)
    is_top_k = kept.min() == kept.max() < used.sum()
    return matrix.size - int(kept.sum()), int(kept[0]) if is_top_k else None


def _count_floored(matrix: Array, kind: Values) -> int:
    zero = 0.0 if kind in SCALES else -np.inf
    floor, count = np.inf, 0
    for rows in row_blocks(*matrix.shape):
        block = matrix[rows]
        lowest = block.min()
        if lowest == zero:
            lowest = np.where(block > zero, block, np.inf).min()
        if lowest <= floor:
            count = int(np.count_nonzero(block == lowest)) + (count if lowest == floor else 0)
            floor = lowest
    tiny = floor <= (1e-3 if kind in SCALES else np.log(1e-3))
    return count if tiny and count >= max(10, len(matrix) // 100) else 0  # repeated rows tie too


def _from_one_column(parts: Parts, asked: Values | None) -> Normalised:
    positive = parts.matrix[:, 0].astype(np.float64)
    _refuse_non_finite(parts, positive)
    kind = tell_single_kind(parts, asked)
    with np.errstate(divide="ignore"):
        if kind == "logits":
            pair = -np.logaddexp(0, positive), -np.logaddexp(0, -positive)
        elif kind == "log-probabilities":
            pair = np.log(-np.expm1(positive)), positive
        else:
            pair = np.log1p(-positive / SCALES[kind]), np.log(positive / SCALES[kind])
    log_probs = np.column_stack(pair)
    return Normalised(log_probs, None, kind, Precision(zeros=int(np.isneginf(log_probs).sum())))
