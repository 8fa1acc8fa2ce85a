"""The forget and test records under test, and contrasts between the two sets.

The rows of one person go together, so the person is the unit of every weight, error and fold.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, ndtr, stdtrit

from vestige.audits.records.scores import AnyOutputs, classes_of, lead_of, rows_in
from vestige.audits.units import units_of
from vestige.stats.arrays import Floats, Ints, Mask
from vestige.stats.intervals import Estimate
from vestige.stats.roc import auroc

_DISAGREEMENT_LEVEL = 0.005
_FOLDS = 5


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


@dataclass(frozen=True, eq=False)
class Sample:
    """Each array has one entry a record.

    Attributes:
        rows: Where the records are in the models' outputs.
        units: Each record's person, or the row that it repeats, numbered from 0.
        weights: They count within the forget set and within the test set.
    """

    rows: Ints
    forget: Mask
    units: Ints
    weights: Floats

    @cached_property
    def parts(self) -> Ints:
        """The units, with the forget rows and the test rows of one person apart, numbered from 0."""
        keys = 2 * self.units + self.forget
        numbers: Ints = np.cumsum(np.bincount(keys) > 0) - 1
        return numbers[keys]

    @cached_property
    def firsts(self) -> Ints:
        """One record of each part."""
        firsts = np.empty(self.parts.max() + 1, np.intp)
        firsts[self.parts] = np.arange(len(self.parts))
        return firsts

    @cached_property
    def part_sizes(self) -> Ints:
        return np.bincount(self.parts)

    @cached_property
    def forgotten(self) -> Mask:
        """For each part."""
        return self.forget[self.firsts]

    @cached_property
    def sizes(self) -> tuple[float, float]:
        """Of the forget set and the test set: how many equally weighted units would be as precise (Kish)."""
        own, other = (np.bincount(self.units[side], self.weights[side]) for side in self._sides)
        return float(own.sum() ** 2 / (own**2).sum()), float(other.sum() ** 2 / (other**2).sum())

    @property
    def _sides(self) -> tuple[Mask, Mask]:
        return self.forget, ~self.forget

    @cached_property
    def _signed_weights(self) -> Floats:
        own, other = (self.weights[side].sum() for side in self._sides)
        return np.asarray(self.weights / np.where(self.forget, own, -other))

    def part_means(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.parts, values) / self.part_sizes)

    def contrast(self, values: Floats, *, cross_fitted: bool = False) -> Advantage:
        """The weighted mean on forget records minus that on test records."""
        other, own = np.bincount(self.forget, np.abs(self._signed_weights) * values)
        errors = self._signed_weights * (values - np.where(self.forget, own, other))
        degrees = max(1.0, min(self.sizes) - 1)
        variance = float((np.bincount(self.units, errors) ** 2).sum()) * (1 + 1 / degrees)
        # One made-up disagreement keeps the error above 0 where all of a few units agree.
        variance += sum(size**-2 for size in self.sizes)
        # Folds that are fitted on each other err together, which can double the variance.
        return Advantage(float(own - other), math.sqrt(2 * variance if cross_fitted else variance), degrees)

    def rank_score(self, values: Floats) -> float:
        """How many standard errors the forgotten parts' values rank above the unseen ones'."""
        count, own = len(values), int(self.forgotten.sum())
        return (auroc(values, self.forgotten) - 0.5) / math.sqrt((count + 1) / (12 * own * (count - own)))

    def likeness(self, difficulty: Floats, labels: Ints) -> float:
        """The lesser p-value of a random split, from the two sets' difficulty and from their class mix."""
        by_difficulty = 2 * ndtr(-abs(self.rank_score(self.part_means(difficulty))))
        classes, sides = labels[self.firsts], (self.forgotten, ~self.forgotten)
        counts = np.array([np.bincount(classes[side], minlength=classes.max() + 1) for side in sides])
        counts = counts[:, counts.any(axis=0)]
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        by_class = chdtrc(max(1, counts.shape[1] - 1), ((counts - expected) ** 2 / expected).sum())
        return float(min(by_difficulty, by_class))

    def folds(self, seed: int) -> Ints:
        """Folds of whole units, each with the same share of the forget set and of the test set."""
        forget = np.bincount(self.units, self.forget) > 0
        folds, order = np.empty(len(forget), np.intp), np.random.default_rng(seed).permutation(len(forget))
        for side in (order[forget[order]], order[~forget[order]]):
            folds[side] = np.arange(len(side)) % _FOLDS
        return folds[self.units]


def units_in(outputs: AnyOutputs, leads: Sequence[Floats]) -> Ints:
    """Each row's person or, without groups, the row that it repeats under every model."""
    if outputs.groups is not None:
        return units_of(outputs.groups, [], classes_of(outputs))
    return units_of(None, leads, 2 * classes_of(outputs) + rows_in(outputs, "forget"))


def sample_of(outputs: AnyOutputs, chosen: Mask, units: Ints) -> Sample:
    """The chosen rows, marked by the split, with every unit weighing the same."""
    rows = np.flatnonzero(chosen)
    forget, units = rows_in(outputs, "forget")[rows], units[rows]
    units = (np.cumsum(np.bincount(units) > 0) - 1)[units]
    parts = 2 * units + forget
    return Sample(rows, forget, units, 1 / np.bincount(parts)[parts])


def sample_to_attack(models: Sequence[AnyOutputs], chosen: Mask) -> Sample:
    """In the order of what the models say, so that ids and the order of a file decide no fold."""
    leads = [lead_of(model) for model in models]
    sample = sample_of(models[0], chosen, units_in(models[0], leads))
    keys = [classes_of(models[0])[sample.rows], sample.forget, *(lead[sample.rows] for lead in leads[::-1])]
    order = np.lexsort(keys)
    units = sample.units[order]
    totals = [np.bincount(units, key[order]) for key in keys]
    units = np.argsort(np.lexsort([np.bincount(units), *totals]))[units]
    by_unit = np.argsort(units, kind="stable")
    order = order[by_unit]
    return Sample(sample.rows[order], sample.forget[order], units[by_unit], sample.weights[order])
