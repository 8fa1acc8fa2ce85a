"""Which references can be trusted. A wrong one could accuse an honest model or clear a hidden class."""

from collections.abc import Sequence

import numpy as np

from vestige.classes.columns import MASK_DEPTH
from vestige.classes.model import Model
from vestige.stats.arrays import Floats

LARGEST_SKILL_LOSS = 0.1  # as a share of the better model's accuracy above chance
_LARGEST_SKILL_GAP = 0.2
_MORE_ZEROS = 0.1  # of the retained cells
_ROWS_COMPARED = 2000
_LARGEST_GAP = 9.0  # in nats; beyond it float16 loses the second probability
_SAME = 0.9998  # a correlation that bfloat16 keeps and another seed does not reach
_ALIKE = 0.95  # rounding treats the small forgotten probabilities more roughly

RESPONDS = "its forgotten column responds to the class, as that of a model that learnt it does"


def objection(reference: Model, model: Model, accepted: Sequence[Model]) -> str | None:
    """Why `reference` cannot stand for an honest retraining of `model`; None if it can."""
    if reference.still_predicted:
        return "it predicts a forgotten class, so it was not retrained without it"
    if _same(reference, model):
        return "it is the audited model itself"
    if any(_same(reference, other) for other in accepted):
        return "it repeats another reference"
    if reference.is_guessing:
        return "it predicts little better than guessing"
    if any(tested.leaks for tested in reference.responses):
        return RESPONDS
    if (
        reference.skill is not None
        and model.skill
        and reference.skill < (1 - _LARGEST_SKILL_GAP) * model.skill
    ):
        return "it is far less accurate than the audited model, so it was not trained alike"
    if _zeros(reference) > _zeros(model) + _MORE_ZEROS:
        return "it was saved with less precision than the audited model"
    return None


def _same(first: Model, second: Model) -> bool:
    """Whether the outputs agree to within a temperature, the forgotten biases and the ways of saving."""
    ours, theirs = (model.columns.outputs.log_probs[:_ROWS_COMPARED] for model in (first, second))
    if ours.shape != theirs.shape:
        return False
    # Small probabilities are the first to be lost in saving, so each row's two best classes are compared.
    among = first.columns.retained if len(first.columns.retained) > 1 else np.arange(ours.shape[1])
    best = among[np.argsort(ours[:, among], axis=1)[:, -2:]]
    with np.errstate(invalid="ignore"):
        gaps = [np.diff(np.take_along_axis(values, best, 1))[:, 0] for values in (ours, theirs)]
    retained = _correlation(*gaps, within=_LARGEST_GAP)
    if retained is None:
        return np.array_equal(ours, theirs)
    odds = (model.columns.log_odds[:_ROWS_COMPARED, 0] for model in (first, second))
    forgotten = _correlation(*odds, within=-MASK_DEPTH)
    return retained > _SAME and (forgotten is None or forgotten > _ALIKE)


def _correlation(first: Floats, second: Floats, *, within: float) -> float | None:
    rows = (np.abs(first) < within) & (np.abs(second) < within)
    if rows.sum() < 10 or not np.ptp(first[rows]) or not np.ptp(second[rows]):
        return None
    return float(np.corrcoef(first[rows], second[rows])[0, 1])


def _zeros(model: Model) -> float:
    if not model.columns.outputs.precision.zeros:
        return 0.0
    return float(model.columns.of_retained(lambda block: np.isneginf(block).mean(axis=1)).mean())
