"""An attack's advantage, and how far chance alone could have moved it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc, stdtrit

from vestige.stats.arrays import Floats
from vestige.stats.intervals import Estimate


@dataclass(frozen=True)
class Advantage:
    """A signed advantage.

    Attributes:
        error: Its standard error, with `freedom` degrees of freedom.
        widened: The least half-width of the 95% interval, from the spread between pairs or references.
        drift: Its standard deviation between retrainings, where a chosen set can move as a whole.
    """

    value: float
    error: float
    freedom: float
    widened: float = 0.0
    drift: float = 0.0

    @property
    def half_width(self) -> float:
        return max(self.widened, float(stdtrit(self.freedom, 0.975)) * self.error)

    @property
    def estimate(self) -> Estimate:
        limit, half = max(1.0, abs(self.value)), self.half_width
        return Estimate(self.value, max(-limit, self.value - half), min(limit, self.value + half))

    def beyond_chance(self, level: float) -> float:
        """The part of the advantage's size that chance does not explain, in a two-sided test at `level`."""
        return max(0.0, abs(self.value) + float(stdtrit(self.freedom, level / 2)) * self.error)

    def beyond_drift(self, level: float) -> bool:
        """Whether neither chance nor the drift between retrainings explains it."""
        return replace(self, error=max(self.error, self.drift)).beyond_chance(level) > 0

    def halved(self) -> "Advantage":
        return Advantage(self.value / 2, self.error / 2, self.freedom, self.widened / 2, self.drift / 2)


def over_pairs(advantages: Sequence[Advantage], disagreement_level: float) -> Advantage:
    """The mean of signed advantages. Pairs that differ by more than their errors count as one run each."""
    count = len(advantages)
    if count == 1:
        return advantages[0]
    values, freedom = [each.value for each in advantages], sum(each.freedom for each in advantages)
    within = math.hypot(*(each.error for each in advantages)) / count
    between = float(np.std(values, ddof=1)) / math.sqrt(count)
    disagree = chdtrc(count - 1, (count - 1) * (between / within) ** 2) < disagreement_level
    quantile = float(stdtrit(count - 1 if disagree else freedom, 0.975))
    return Advantage(float(np.mean(values)), within, freedom, quantile * between)


def side_by_side(scores: Floats, others: Floats) -> Floats:
    """1 where a record's score is the higher in `scores`, −1 where in `others`, 0 within rounding."""
    rounding = 1e-4 * min(1.0, float(np.abs(others).mean()))
    return np.where(np.isclose(scores, others, rtol=1e-4, atol=rounding), 0.0, np.sign(scores - others))


def percentiles(values: Floats, among: Floats | None = None) -> Floats:
    """Each value's place among the others, from 0 to 1. A change of temperature hardly moves it."""
    order = np.argsort(values)  # searching in order is several times faster
    ranked, places = np.sort(values if among is None else among), np.empty(len(values))
    places[order] = ranked.searchsorted(values[order], "left") + ranked.searchsorted(values[order], "right")
    return places / (2 * len(ranked))
