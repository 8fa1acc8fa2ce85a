"""An attack's advantage, and how far chance alone could have moved it.

Once the models are trained, a difference between them falls on forget and test records alike unless it
is a leak. So the spread between records gives a test that allows for training noise even on one pair.
That needs the two sets to be drawn alike, which `drawn_alike` checks.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri, stdtrit

from vestige.stats.arrays import Floats, Ints, Mask
from vestige.stats.intervals import Z_95, Estimate
from vestige.stats.roc import auroc

# Shared between all the attacks and both directions. Well below 5%, as cross-fitted attacks have heavy tails.
FALSE_ALARM_RATE = 0.01
_UNLIKE_LEVEL = 0.002
_DISAGREEMENT_LEVEL = 0.005


@dataclass(frozen=True)
class Advantage:
    """A signed advantage.

    Attributes:
        error: The standard error from the records alone.
        half_width: Of the 95% interval, which also holds the spread between pairs.
    """

    value: float
    error: float
    half_width: float

    @property
    def estimate(self) -> Estimate:
        limit = max(1.0, abs(self.value))
        return Estimate(
            self.value, max(-limit, self.value - self.half_width), min(limit, self.value + self.half_width)
        )

    @property
    def at_most(self) -> float:
        return abs(self.value) + self.half_width

    def beyond_chance(self, tests: int) -> float:
        """The part of the advantage's size that chance does not explain in any of `tests` tries."""
        return max(0.0, abs(self.value) + float(ndtri(FALSE_ALARM_RATE / (2 * tests))) * self.error)

    def at_least(self, tests: int) -> float:
        return max(0.0, min(self.beyond_chance(tests), abs(self.value) - self.half_width))

    def halved(self) -> "Advantage":
        return Advantage(self.value / 2, self.error / 2, self.half_width / 2)


def effective_rows(weights: Floats) -> float:
    """How many equally weighted rows would be as precise (Kish)."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def contrast(values: Floats, forget: Mask, weights: Floats, *, cross_fitted: bool = False) -> Advantage:
    """The weighted mean of `values` on forget records minus that on test records."""
    means, variance = [], 0.0
    for group in (forget, ~forget):
        shares = weights[group] / weights[group].sum()
        means.append(float(np.average(values[group], weights=weights[group])))
        # One made-up disagreement keeps the error above 0 where all of a few records agree.
        variance += float((shares**2 * (values[group] - means[-1]) ** 2).sum()) + effective_rows(shares) ** -2
    # Folds that are fitted on each other err together, which can double the variance.
    error = math.sqrt(2 * variance if cross_fitted else variance)
    return Advantage(means[0] - means[1], error, Z_95 * error)


def over_pairs(advantages: Sequence[Advantage]) -> Advantage:
    """The mean of signed advantages. Pairs that differ by more than their errors get Student's interval."""
    count = len(advantages)
    if count == 1:
        return advantages[0]
    values = [advantage.value for advantage in advantages]
    within = math.hypot(*(advantage.error for advantage in advantages)) / count
    between = float(np.std(values, ddof=1)) / math.sqrt(count)
    disagree = chdtrc(count - 1, (count - 1) * (between / within) ** 2) < _DISAGREEMENT_LEVEL
    quantile = float(stdtrit(count - 1, 0.975)) if disagree else Z_95
    return Advantage(float(np.mean(values)), within, quantile * max(within, between))


def drawn_alike(difficulty: Floats, labels: Ints, forget: Mask) -> bool:
    """Whether forget and test records pass for a random split, in difficulty and in class mix."""
    sizes = np.array([forget.sum(), (~forget).sum()], dtype=np.float64)
    rank_error = math.sqrt((sizes.sum() + 1) / (12 * sizes.prod()))
    by_difficulty = 2 * ndtr(-abs(auroc(difficulty, forget) - 0.5) / rank_error)

    classes, index = np.unique(labels, return_inverse=True)
    counts = np.array([np.bincount(index[group], minlength=len(classes)) for group in (forget, ~forget)])
    expected = np.outer(sizes, counts.sum(axis=0)) / sizes.sum()
    by_class = chdtrc(max(1, len(classes) - 1), ((counts - expected) ** 2 / expected).sum())
    return bool(min(by_difficulty, by_class) >= _UNLIKE_LEVEL)


def side_by_side(margins: Floats, others: Floats) -> Floats:
    """1 where a record's margin is the higher in `margins`, −1 where in `others`, 0 within rounding."""
    return np.where(np.isclose(margins, others, rtol=1e-4, atol=1e-4), 0.0, np.sign(margins - others))


def percentiles(values: Floats) -> Floats:
    """Each value's place among the others, from 0 to 1. A change of temperature hardly moves it."""
    ranked = np.sort(values)
    places = np.searchsorted(ranked, values, side="left") + np.searchsorted(ranked, values, side="right")
    return np.asarray(places / (2 * len(values)), dtype=np.float64)
