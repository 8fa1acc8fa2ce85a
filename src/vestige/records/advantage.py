"""An attack's advantage, and how far chance alone could have moved it.

Once the models are trained, a difference between them falls on forget and test records alike unless it
is a leak. So the spread between records gives a test that allows for training noise even on one pair.
That needs the two sets to be drawn alike, which `likeness` checks.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri, stdtrit

from vestige.stats.arrays import Floats, Ints, Mask
from vestige.stats.excess import Measure, excess
from vestige.stats.intervals import Z_95, Estimate
from vestige.stats.roc import auroc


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

    def beyond_chance(self, level: float) -> float:
        """The part of the advantage's size that chance does not explain, in a two-sided test at `level`."""
        return max(0.0, abs(self.value) + float(ndtri(level / 2)) * self.error)

    def halved(self) -> "Advantage":
        return Advantage(self.value / 2, self.error / 2, self.half_width / 2)


def effective_rows(weights: Floats) -> float:
    """How many equally weighted rows would be as precise (Kish)."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def contrast(
    values: Floats,
    forget: Mask,
    weights: Floats,
    references: Sequence[Floats] = (),
    *,
    cross_fitted: bool = False,
) -> Advantage:
    """The weighted mean of `values` on forget records minus that on test records, less the references'."""
    shares = [weights[side] / weights[side].sum() for side in (forget, ~forget)]

    def measured(some: Floats) -> Measure:
        own, other = (float(np.average(some[side], weights=weights[side])) for side in (forget, ~forget))
        return Measure(own - other, shares[0] * (some[forget] - own), shares[1] * (other - some[~forget]))

    found = excess(measured(values), [*map(measured, references)])
    variance = float((found.own_errors**2).sum() + (found.other_errors**2).sum())
    # One made-up disagreement keeps the error above 0 where all of a few records agree.
    variance += sum(effective_rows(side) ** -2 for side in shares)
    # Folds that are fitted on each other err together, which can double the variance.
    error = math.sqrt(2 * variance if cross_fitted else variance)
    return Advantage(found.value, error, Z_95 * error)


def over_pairs(advantages: Sequence[Advantage], disagreement_level: float) -> Advantage:
    """The mean of signed advantages. Pairs that differ by more than their errors get Student's interval."""
    count = len(advantages)
    if count == 1:
        return advantages[0]
    values = [advantage.value for advantage in advantages]
    within = math.hypot(*(advantage.error for advantage in advantages)) / count
    between = float(np.std(values, ddof=1)) / math.sqrt(count)
    disagree = chdtrc(count - 1, (count - 1) * (between / within) ** 2) < disagreement_level
    quantile = float(stdtrit(count - 1, 0.975)) if disagree else Z_95
    return Advantage(float(np.mean(values)), within, quantile * max(within, between))


def likeness(difficulty: Floats, labels: Ints, forget: Mask) -> float:
    """The lesser p-value of a random split, from the two sets' difficulty and from their class mix."""
    sizes = np.array([forget.sum(), (~forget).sum()], dtype=np.float64)
    rank_error = math.sqrt((sizes.sum() + 1) / (12 * sizes.prod()))
    by_difficulty = 2 * ndtr(-abs(auroc(difficulty, forget) - 0.5) / rank_error)

    classes, index = np.unique(labels, return_inverse=True)
    counts = np.array([np.bincount(index[group], minlength=len(classes)) for group in (forget, ~forget)])
    expected = np.outer(sizes, counts.sum(axis=0)) / sizes.sum()
    by_class = chdtrc(max(1, len(classes) - 1), ((counts - expected) ** 2 / expected).sum())
    return float(min(by_difficulty, by_class))


def side_by_side(margins: Floats, others: Floats) -> Floats:
    """1 where a record's margin is the higher in `margins`, −1 where in `others`, 0 within rounding."""
    return np.where(np.isclose(margins, others, rtol=1e-4, atol=1e-4), 0.0, np.sign(margins - others))


def percentiles(values: Floats) -> Floats:
    """Each value's place among the others, from 0 to 1. A change of temperature hardly moves it."""
    ranked = np.sort(values)
    places = np.searchsorted(ranked, values, side="left") + np.searchsorted(ranked, values, side="right")
    return np.asarray(places / (2 * len(values)), dtype=np.float64)
