"""The out-of-distribution baselines of Table 2: call the least familiar rows forgotten.

Each score uses all columns and is oriented so that high means unfamiliar. The paper names no
threshold for them, so each is cut, untransformed, by the rule that cuts its own attack.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from vestige.audits.classes.attacks.ranking import Ranking, RankingAttack, cut
from vestige.audits.classes.columns import Columns
from vestige.errors import InputError
from vestige.evidence.outputs import Outputs
from vestige.stats.arrays import Floats, by_blocks, row_blocks


@dataclass(frozen=True)
class Baseline(RankingAttack):
    threshold: str = "otsu"

    def unfamiliarity(self, outputs: Outputs) -> Floats:
        raise NotImplementedError

    def rank(self, columns: Columns) -> Ranking:
        return cut(columns, self.unfamiliarity(columns.outputs), self.threshold)


class MaxProbability(Baseline):
    """−max p."""

    def unfamiliarity(self, outputs: Outputs) -> Floats:
        return -np.exp(_top(outputs))


class Ratio(Baseline):
    """−log(p_k / mean p_k) for the predicted class k. The mean output is the background model."""

    def unfamiliarity(self, outputs: Outputs) -> Floats:
        return np.log(mean_probabilities(outputs)[outputs.predictions]) - _top(outputs)


class Margin(Baseline):
    """Minus the gap between the two largest probabilities."""

    def unfamiliarity(self, outputs: Outputs) -> Floats:
        def second(rows: slice) -> Floats:
            others = outputs.log_probs[rows].copy()
            others[np.arange(len(others)), outputs.predictions[rows]] = -np.inf
            best: Floats = others[np.arange(len(others)), others.argmax(axis=1)]
            return best

        seconds = np.concatenate([second(rows) for rows in row_blocks(*outputs.log_probs.shape)])
        margins: Floats = np.exp(seconds) - np.exp(_top(outputs))
        return margins


class Gini(Baseline):
    """1 − Σ p²."""

    def unfamiliarity(self, outputs: Outputs) -> Floats:
        return 1 - by_blocks(lambda block: np.einsum("ij->i", np.exp(block) ** 2), outputs.log_probs)


class Entropy(Baseline):
    """−Σ p log p."""

    def unfamiliarity(self, outputs: Outputs) -> Floats:
        def entropy(block: Floats) -> Floats:
            negative: Floats = np.einsum("ij,ij->i", np.exp(block), np.maximum(block, -1e300))
            return -negative

        return by_blocks(entropy, outputs.log_probs)


class Energy(Baseline):
    """−log Σ exp z. The paper's appendix has the other sign, but with its formula high means familiar."""

    needs_logits: ClassVar[bool] = True

    def unfamiliarity(self, outputs: Outputs) -> Floats:
        return -_normaliser(outputs)


class JointEnergy(Baseline):
    """−Σ log(1 + exp z), with the sign chosen as for `Energy`."""

    needs_logits: ClassVar[bool] = True

    def unfamiliarity(self, outputs: Outputs) -> Floats:
        def joint(rows: slice) -> Floats:
            logits = outputs.log_probs[rows] + _normaliser(outputs)[rows, None]
            total: Floats = np.einsum("ij->i", np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits))))
            return total

        return -np.concatenate([joint(rows) for rows in row_blocks(*outputs.log_probs.shape)])


def mean_probabilities(outputs: Outputs) -> Floats:
    """Eq. 7."""
    matrix = outputs.log_probs
    total: Floats = np.sum(
        [np.einsum("ij->j", np.exp(matrix[rows])) for rows in row_blocks(*matrix.shape)], axis=0
    )
    return total / len(matrix)


def _top(outputs: Outputs) -> Floats:
    return outputs.log_probs[np.arange(len(outputs)), outputs.predictions]


def _normaliser(outputs: Outputs) -> Floats:
    if outputs.log_normaliser is None:
        raise InputError(f"{outputs.source.name}: energy scores need logits, but these are probabilities.")
    return outputs.log_normaliser
