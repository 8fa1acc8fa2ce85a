"""The attacks of "The Illusion of Forgetting". Each scores the rows, and calls the high group forgotten.

The out-of-distribution baselines of its Table 2 use all columns, and high means unfamiliar. The paper names
no threshold for them, so each is cut, untransformed, by the rule that cuts its own attack.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vestige.audits.classes.attacks.ranking import Ranking, RankingAttack
from vestige.audits.classes.columns import Columns
from vestige.errors import InputError
from vestige.evidence.outputs import Outputs
from vestige.stats.arrays import Floats, by_blocks, row_blocks
from vestige.stats.power import fit_yeo_johnson, yeo_johnson_signed
from vestige.stats.thresholds import THRESHOLDS

_LOG_LINEAR = -70.0  # below e^−70, log1p(p) is p, and so the attack is indifferent to scale


@dataclass(frozen=True)
class Thresholded(RankingAttack):
    score: Callable[[Columns], Floats]
    threshold: str = "otsu"
    needs_logits: bool = False
    keeps_predictions: bool = False
    """Rows below the cut keep their prediction, even a forgotten class."""

    @property
    def described(self) -> object:
        return self.score

    def rank(self, columns: Columns) -> Ranking:
        scores = self.score(columns)
        below = columns.outputs.predictions if self.keeps_predictions else columns.best_retained
        return Ranking(scores, THRESHOLDS[self.threshold](np.sort(scores)), columns.best_forgotten, below)


def forgotten_probability(columns: Columns) -> tuple[Floats, float]:
    """The summed probability (Eq. 14) times e^lift, and that lift. It is 0 unless p could underflow."""
    top = float(columns.forgotten_total.max())
    lift = _LOG_LINEAR - top if -np.inf < top < _LOG_LINEAR else 0.0
    return np.exp(columns.forgotten_total + lift), lift


def untransformed(columns: Columns) -> Floats:
    """The ablation: cut the forgotten probability as it is."""
    return forgotten_probability(columns)[0]


def yeo_johnson(columns: Columns) -> Floats:
    """Algorithm 1: transform the forgotten probability (Eq. 9 and 10), then cut it (Eq. 11 to 15)."""
    probability = untransformed(columns)
    return fit_yeo_johnson(np.sort(probability))(probability)


def log_yeo_johnson(columns: Columns) -> Floats:
    """What the paper's authors released, which has steps that the paper lacks.

    Probabilities that span more than a factor of 1e6 become log(p + 0.001), are standardised, and are
    shrunk to a magnitude of at most 5 before the transform. Their Otsu uses 256 bins; ours is exact here too.
    """
    if columns.forgotten_total.max() <= columns.forgotten_total.min() + np.log(1e6):
        return yeo_johnson(columns)
    scores = np.log1p(untransformed(columns) / 0.001)  # log(p + 0.001) less a constant, without losing tiny p
    scores = (scores - scores.mean()) / scores.std()
    return yeo_johnson_signed(scores * min(1, 5 / np.abs(scores).max()))


def max_probability(columns: Columns) -> Floats:
    """−max p."""
    return -np.exp(_top(columns.outputs))


def ratio(columns: Columns) -> Floats:
    """−log(p_k / mean p_k) for the predicted class k. The mean output is the background model."""
    return np.log(mean_probabilities(columns.outputs)[columns.outputs.predictions]) - _top(columns.outputs)


def margin(columns: Columns) -> Floats:
    """Minus the gap between the two largest probabilities."""
    second = by_blocks(lambda block: np.partition(block, -2, axis=1)[:, -2], columns.outputs.log_probs)
    return np.asarray(np.exp(second) - np.exp(_top(columns.outputs)))


def gini(columns: Columns) -> Floats:
    """1 − Σ p²."""
    return 1 - by_blocks(lambda block: np.einsum("ij->i", np.exp(block) ** 2), columns.outputs.log_probs)


def entropy(columns: Columns) -> Floats:
    """−Σ p log p."""
    matrix = columns.outputs.log_probs
    return -by_blocks(lambda block: np.einsum("ij,ij->i", np.exp(block), np.maximum(block, -1e300)), matrix)


def energy(columns: Columns) -> Floats:
    """−log Σ exp z. The paper's appendix has the other sign, but with its formula high means familiar."""
    outputs = columns.outputs
    if outputs.log_normaliser is None:
        raise InputError(f"{outputs.source.name}: energy scores need logits, but these are probabilities.")
    return -outputs.log_normaliser


def joint_energy(columns: Columns) -> Floats:
    """−Σ log(1 + exp z), with the sign chosen as for `energy`."""
    matrix, energies = columns.outputs.log_probs, energy(columns)
    blocks = (matrix[rows] - energies[rows, None] for rows in row_blocks(*matrix.shape))
    return -np.concatenate(
        [np.einsum("ij->i", np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))) for z in blocks]
    )


def mean_probabilities(outputs: Outputs) -> Floats:
    """Eq. 7."""
    matrix = outputs.log_probs
    totals = [np.einsum("ij->j", np.exp(matrix[rows])) for rows in row_blocks(*matrix.shape)]
    return np.asarray(np.sum(totals, axis=0) / len(matrix))


def _top(outputs: Outputs) -> Floats:
    return outputs.log_probs[np.arange(len(outputs)), outputs.predictions]
