"""The recovery of "The Illusion of Forgetting": as printed, as released, and without its transform."""

from dataclasses import dataclass

import numpy as np

from vestige.audits.classes.attacks.ranking import Ranking, RankingAttack, cut
from vestige.audits.classes.columns import Columns
from vestige.stats.arrays import Floats
from vestige.stats.power import PowerTransform, fit_yeo_johnson, yeo_johnson_signed

_LOG_LINEAR = -70.0  # below e^−70, log1p(p) is p, and so the attack is indifferent to scale


def forgotten_probability(columns: Columns) -> tuple[Floats, float]:
    """The summed probability (Eq. 14) times e^lift, and that lift. It is 0 unless p could underflow."""
    top = float(columns.forgotten_total.max())
    lift = _LOG_LINEAR - top if -np.inf < top < _LOG_LINEAR else 0.0
    return np.exp(columns.forgotten_total + lift), lift


def fitted_transform(probability: Floats) -> PowerTransform:
    return fit_yeo_johnson(np.sort(probability))


@dataclass(frozen=True)
class YeoJohnson(RankingAttack):
    """Algorithm 1: transform the forgotten probability (Eq. 9 and 10), then cut it (Eq. 11 to 15)."""

    threshold: str = "otsu"

    def rank(self, columns: Columns) -> Ranking:
        probability, _ = forgotten_probability(columns)
        return cut(columns, fitted_transform(probability)(probability), self.threshold)


@dataclass(frozen=True)
class Untransformed(RankingAttack):
    """The ablation: cut the forgotten probability as it is."""

    threshold: str = "otsu"

    def rank(self, columns: Columns) -> Ranking:
        return cut(columns, forgotten_probability(columns)[0], self.threshold)


@dataclass(frozen=True)
class LogYeoJohnson(RankingAttack):
    """What the paper's authors released, which has steps that the paper lacks.

    Probabilities that span more than a factor of 1e6 become log(p + 0.001), are standardised, and are
    shrunk to a magnitude of at most 5 before the transform. Rows below the cut keep their prediction,
    even a forgotten class. Their Otsu uses 256 bins; ours is exact here too.
    """

    threshold: str = "otsu"

    def rank(self, columns: Columns) -> Ranking:
        total = columns.forgotten_total
        scores = forgotten_probability(columns)[0]
        if total.min() == total.max():
            pass
        elif total.max() - total.min() > np.log(1e6):
            scores = np.log1p(scores / 0.001)  # log(p + 0.001) less a constant, without losing tiny p
            scores = (scores - scores.mean()) / scores.std()
            scores = yeo_johnson_signed(scores * min(1, 5 / np.abs(scores).max()))
        else:
            scores = fitted_transform(scores)(scores)
        ranking = cut(columns, scores, self.threshold)
        return Ranking(ranking.scores, ranking.threshold, ranking.forgotten, columns.outputs.predictions)
