"""An attack's advantage, and how far chance alone could have moved it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc, stdtrit

from vestige.stats.arrays import Floats
from vestige.stats.intervals import Estimate

_DISAGREEMENT_LEVEL = 0.005


@dataclass(frozen=True)
class Advantage:
    """A signed advantage, with its standard error.

    Attributes:
        least_half_width: Of the 95% interval, from the spread between SWAP pairs.
    """

    value: float
    error: float
    degrees_of_freedom: float
    least_half_width: float = 0.0

    @property
    def half_width(self) -> float:
        return max(self.least_half_width, self.reach(0.05))

    @property
    def at_most(self) -> float:
        return abs(self.value) + self.half_width

    @property
    def estimate(self) -> Estimate:
        limit, half = max(1.0, abs(self.value)), self.half_width
        return Estimate(self.value, max(-limit, self.value - half), min(limit, self.value + half))

    def reach(self, level: float) -> float:
        """The size that chance exceeds, in either direction, with probability `level`."""
        return -float(stdtrit(self.degrees_of_freedom, level / 2)) * self.error

    def beyond_chance(self, level: float) -> float:
        return max(0.0, abs(self.value) - self.reach(level))

    def drifting(self, drift: float) -> "Advantage":
        """With the standard deviation by which a chosen set moves as a whole between retrainings."""
        return replace(self, error=math.hypot(self.error, drift))

    def halved(self) -> "Advantage":
        return Advantage(self.value / 2, self.error / 2, self.degrees_of_freedom)


def over_pairs(advantages: Sequence[Advantage]) -> Advantage:
    """The mean of signed advantages. Pairs that differ by more than their errors count as one run each."""
    count = len(advantages)
    if count == 1:
        return advantages[0]
    values, degrees = [each.value for each in advantages], sum(each.degrees_of_freedom for each in advantages)
    within = math.hypot(*(each.error for each in advantages)) / count
    between = float(np.std(values, ddof=1)) / math.sqrt(count)
    disagree = chdtrc(count - 1, (count - 1) * (between / within) ** 2) < _DISAGREEMENT_LEVEL
    quantile = float(stdtrit(count - 1 if disagree else degrees, 0.975))
    return Advantage(float(np.mean(values)), within, degrees, quantile * between)


def side_by_side(scores: Floats, others: Floats) -> Floats:
    """1 where a record's score is the higher in `scores`, −1 where in `others`, 0 within rounding."""
    rounding = 1e-4 * min(1.0, float(np.abs(others).mean()))
    return np.where(np.isclose(scores, others, rtol=1e-4, atol=rounding), 0.0, np.sign(scores - others))
