"""Forgotten columns that say nothing. Finding no leak in one is no evidence of forgetting."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from vestige.audits.classes.columns import MASK_DEPTH, Columns
from vestige.stats.arrays import Floats, Mask

_MOST_TIED = 0.25  # a column that has one value in more of the rows proves nothing
_USUAL_DEVIATION = 0.15  # of an untrained logit, where no reference has the column
_LEAST_DEVIATION = 0.6  # as a share of the references'
_TRAINED = (0.5, 0.2)  # the `_signs_of_training` from which references show a logit that was trained down


class ColumnFault(NamedTuple):
    kind: Literal["empty", "zeros", "constant", "copied", "incomplete", "rounded", "float16", "too-low"]
    zero_share: float


def column_fault(columns: Columns, position: int) -> ColumnFault | None:
    """What is wrong with a forgotten class's column; None if nothing is."""
    column, outputs = columns.forgotten_log_probs[:, position], columns.outputs
    precision, finite = outputs.precision, column > -np.inf
    if (zeros := float(1 - finite.mean())) > _MOST_TIED:
        return ColumnFault("zeros" if finite.any() else "empty", zeros)
    middle = float(np.quantile(column, 0.5, method="lower"))
    lowest = columns.of_retained(lambda block: block.min(axis=1))
    fixed = [np.zeros(len(column))] + ([] if outputs.log_normaliser is None else [-outputs.log_normaliser])
    others = [columns.best_retained_log_prob, columns.retained_mean, lowest]

    def follows(anchors: list[Floats]) -> bool:
        return any(_is_flat(column[finite] - anchor[finite], -middle) for anchor in anchors)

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


def _is_flat(values: Floats, magnitude: float) -> bool:
    """Whether many values coincide, to within the rounding of float32."""
    ranked = np.sort(values[np.isfinite(values)])
    span = max(2, int(_MOST_TIED * len(values)))
    return len(ranked) > span and bool((ranked[span:] - ranked[:-span]).min() <= 1e-6 * max(1.0, magnitude))


def is_muted(model: Columns, references: Sequence[Columns], position: int) -> bool:
    """Whether the class's logit varies far less than the references', as if it were shrunk."""
    forms = zip(*(_relative_deviations(each, position) for each in (model, *references)), strict=False)
    return any(ours < _LEAST_DEVIATION * min(theirs, default=_USUAL_DEVIATION) for ours, *theirs in forms)


def _relative_deviations(columns: Columns, position: int) -> list[float]:
    """Against that of a row's retained logits: from their mean and, for true logits, from zero too."""
    forms = [columns.forgotten_logit(position)]
    if columns.outputs.log_normaliser is not None:
        forms.append(forms[0] + columns.retained_mean + columns.outputs.log_normaliser)
    return [float(form.std() / (columns.confidence.mean() + 1e-300)) for form in forms]


def is_reset(model: Columns, references: Sequence[Columns], position: int, others: Mask) -> bool:
    """Training pushes down the logit of a class that never occurs. Resetting it, or noise, does not."""
    if not references:
        return False
    ours, *theirs = (_signs_of_training(each, position, others) for each in (model, *references))
    usual = np.min(theirs, axis=0)
    return bool(((usual >= _TRAINED) & (ours < usual / 2)).any())


def _signs_of_training(columns: Columns, position: int, others: Mask) -> Floats:
    """The logit's depth below the retained ones, and how steadily it falls as confidence rises."""
    logit, confidence = columns.forgotten_logit(position)[others], columns.confidence[others]
    correlation = np.corrcoef(logit, confidence)[0, 1] if min(logit.std(), confidence.std()) > 1e-9 else 0
    return -np.array([logit.mean() / (confidence.mean() + 1e-300), correlation])
