"""The forget and test records under test, and contrasts between the two sets.

Once the models are trained, a difference between them falls on forget and test records alike unless it
is a leak. So the spread between records gives a test that allows for training noise even on one pair.
That needs the two sets to be drawn alike, which `likeness` checks. The rows of one person go together,
so the person is the unit of every weight, error and fold.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, ndtr

from vestige.audits.records.advantage import Advantage
from vestige.audits.records.scores import AnyOutputs, classes_of, lead_of, rows_in
from vestige.audits.units import units_of
from vestige.stats.arrays import Floats, Ints, Mask
from vestige.stats.excess import Measure, excess
from vestige.stats.roc import auroc

_FOLDS = 5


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
        return np.unique(2 * self.units + self.forget, return_inverse=True)[1]

    @cached_property
    def firsts(self) -> Ints:
        """One record of each part."""
        return np.unique(self.parts, return_index=True)[1]

    @cached_property
    def sizes(self) -> tuple[float, float]:
        """Of the forget set and the test set: how many equally weighted units would be as precise (Kish)."""
        own, other = (np.bincount(self.units[side], self.weights[side]) for side in self._sides)
        return float(own.sum() ** 2 / (own**2).sum()), float(other.sum() ** 2 / (other**2).sum())

    @property
    def _sides(self) -> tuple[Mask, Mask]:
        return self.forget, ~self.forget

    def part_means(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.parts, values) / np.bincount(self.parts))

    def measure(self, values: Floats) -> Measure:
        """The weighted mean on forget records minus that on test records."""
        means, errors = [], []
        for side in self._sides:
            some, weights = values[side], self.weights[side]
            means.append(float(np.average(some, weights=weights)))
            errors.append(weights * (some - means[-1]) / weights.sum())
        return Measure(means[0] - means[1], errors[0], -errors[1])

    def contrast(
        self, values: Floats, references: Sequence[Floats] = (), *, cross_fitted: bool = False
    ) -> Advantage:
        """The measure of `values`, less the references' mean."""
        found, errors = excess(self.measure(values), [*map(self.measure, references)]), np.empty(len(values))
        errors[self.forget], errors[~self.forget] = found.own_errors, found.other_errors
        freedom = max(1.0, min(self.sizes) - 1)
        variance = float((np.bincount(self.units, errors) ** 2).sum()) * (1 + 1 / freedom)
        # One made-up disagreement keeps the error above 0 where all of a few units agree.
        variance += sum(size**-2 for size in self.sizes)
        # Folds that are fitted on each other err together, which can double the variance.
        return Advantage(found.value, math.sqrt(2 * variance if cross_fitted else variance), freedom)

    def likeness(self, difficulty: Floats, labels: Ints) -> float:
        """The lesser p-value of a random split, from the two sets' difficulty and from their class mix."""
        forget = self.forget[self.firsts]
        sizes = np.array([forget.sum(), (~forget).sum()], dtype=np.float64)
        rank_error = math.sqrt((sizes.sum() + 1) / (12 * sizes.prod()))
        by_difficulty = 2 * ndtr(-abs(auroc(self.part_means(difficulty), forget) - 0.5) / rank_error)

        classes, index = np.unique(labels[self.firsts], return_inverse=True)
        counts = np.array([np.bincount(index[side], minlength=len(classes)) for side in (forget, ~forget)])
        expected = np.outer(sizes, counts.sum(axis=0)) / sizes.sum()
        by_class = chdtrc(max(1, len(classes) - 1), ((counts - expected) ** 2 / expected).sum())
        return float(min(by_difficulty, by_class))

    def folds(self, seed: int) -> Ints:
        """Folds of whole units, each with the same share of the forget set and of the test set."""
        forget = np.bincount(self.units, self.forget) > 0
        folds, order = np.empty(len(forget), np.intp), np.random.default_rng(seed).permutation(len(forget))
        for side in (order[forget[order]], order[~forget[order]]):
            folds[side] = np.arange(len(side)) % _FOLDS
        return folds[self.units]


def units_in(models: Sequence[AnyOutputs], rows: Ints, leads: Sequence[Floats] = ()) -> Ints:
    first = models[0]
    if first.groups is not None:
        return units_of(first.groups[rows], [], rows)
    strata = 2 * classes_of(first)[rows] + rows_in(first, "forget")[rows]
    return units_of(None, leads or [lead_of(model)[rows] for model in models], strata)


def sample_of(models: Sequence[AnyOutputs], chosen: Mask) -> Sample:
    """The chosen rows, marked by the first model's split, with every unit weighing the same.

    They are put in the order of what the models say, so that ids and the order of a file decide nothing.
    """
    rows = np.flatnonzero(chosen)
    leads = [lead_of(model)[rows] for model in models]
    forget, units = rows_in(models[0], "forget")[rows], units_in(models, rows, leads)
    order = np.lexsort([classes_of(models[0])[rows], forget, *leads[::-1]])
    rows, forget, units = rows[order], forget[order], units[order]
    totals = [np.bincount(units, each) for each in (forget, classes_of(models[0])[rows])]
    totals += [np.bincount(units, lead[order]) for lead in leads[::-1]]
    units = np.argsort(np.lexsort([np.bincount(units), *totals]))[units]
    order = np.argsort(units, kind="stable")
    rows, forget, units = rows[order], forget[order], units[order]
    parts = 2 * units + forget
    return Sample(rows, forget, units, 1 / np.bincount(parts)[parts])
