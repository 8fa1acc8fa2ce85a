"""Which references can be trusted. A wrong one could accuse an honest model or clear a hidden class."""

from collections.abc import Sequence

import numpy as np

from vestige.verdicts.model import Model

LARGEST_SKILL_LOSS = 0.1  # as a share of the better model's accuracy above chance
_LARGEST_SKILL_GAP = 0.2
_MORE_ZEROS = 0.1  # of the retained cells

RESPONDS = "its forgotten column responds to the class, as that of a model that learnt it does"


def objection(reference: Model, model: Model, accepted: Sequence[Model]) -> str | None:
    """Why `reference` cannot stand for an honest retraining of `model`; None if it can."""
    if _same(reference, model):
        return "it is the audited model itself"
    if any(_same(reference, other) for other in accepted):
        return "it repeats another reference"
    if reference.still_predicted:
        return "it predicts a forgotten class, so it was not retrained without it"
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
    """Whether the outputs agree to within the ways of saving them."""
    ours, theirs = first.columns.outputs.log_probs[:2000], second.columns.outputs.log_probs[:2000]
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=1e-5, atol=1e-4)


def _zeros(model: Model) -> float:
    if not model.columns.outputs.precision.zeros:
        return 0.0
    return float(model.columns.of_retained(lambda block: np.isneginf(block).mean(axis=1)).mean())
