"""From measures to effects: sizes whose intervals allow for rows, for seeds and for many tries."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from vestige.audits.class_limits import ClassLimits, Limits
from vestige.results.audit import Effect, MeasureName
from vestige.stats.arrays import Ints, Mask
from vestige.stats.excess import Measure, excess, seed_variance
from vestige.stats.intervals import Estimate

Measurer = Callable[[int], Measure | None]
"""One model's measure of the forgotten class at a position. None where it cannot be taken."""


@dataclass(frozen=True)
class Tested:
    """An effect before it is given an interval."""

    measure: MeasureName
    limits: Limits
    classes: list[str]
    value: float
    own_rows: int
    row_variance: float
    quantile: float
    references: Sequence[float]
    """Their values of the measure."""
    caution: float = 1.0
    """Widens the interval and the limits, for a kind of model whose measures stray further."""
    allowance: float = 0.0
    """Raises the limits."""
    least_to_accuse: float = 0.0

    @property
    def leak_above(self) -> float:
        return max(self.limits.leak_above * self.caution + self.allowance, self.least_to_accuse)

    @property
    def clear_below(self) -> float:
        return self.limits.clear_below * self.caution + self.allowance

    @cached_property
    def seed_variance(self) -> float:
        return seed_variance(self.references, self.limits.seed_deviation, self.limits.assumed_runs)

    @property
    def reach(self) -> float:
        return self.caution * self.quantile * math.sqrt(self.row_variance + self.seed_variance)

    @property
    def leaks(self) -> bool:
        return self.value - self.reach > self.leak_above

    @property
    def strength(self) -> float:
        """Above 1 for a leak."""
        return (self.value - self.leak_above) / max(self.reach, 1e-12)

    @property
    def overshoot(self) -> float:
        """The interval's top as a multiple of the limit for clearing."""
        return (self.value + self.reach) / self.clear_below

    def rows_needed(self) -> int | None:
        """How many rows of each class would bring the interval under the limit; None if no number would."""
        room = max(0.0, self.clear_below - self.value) / (self.caution * self.quantile)
        spare = room**2 - self.seed_variance
        if spare < 0.1 * self.seed_variance or not spare:
            return None
        return 10 * math.ceil(self.own_rows * self.row_variance / spare / 10)

    def effect(self) -> Effect:
        return Effect(
            measure=self.measure,
            classes=self.classes,
            size=Estimate(self.value, self.value - self.reach, self.value + self.reach),
            leak_above=self.leak_above,
            clear_below=self.clear_below,
        )


@dataclass(frozen=True, eq=False)
class ClassRows:
    """The labelled rows, on which all models are measured alike."""

    labels: Ints
    forgotten: Ints
    names: Sequence[str]
    """Of the forgotten classes."""
    others: Mask
    """The rows of retained classes."""
    units: Ints
    """Rows of one person, or copies of one row, share a number, and count once in every interval."""

    @cached_property
    def own_units(self) -> list[Ints]:
        return [self.units[self.labels == column] for column in self.forgotten]

    @cached_property
    def own_counts(self) -> list[int]:
        return [int(np.count_nonzero(np.bincount(units))) for units in self.own_units]

    @cached_property
    def other_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.units[self.others])))

    def tested(
        self, name: MeasureName, limits: ClassLimits, ours: Measurer, *references: Measurer
    ) -> list[Tested]:
        """One for each class, so that a hidden one is not averaged away, and last one for their mean."""
        found: list[tuple[list[int], list[Measure]]] = []
        for position, count in enumerate(self.own_counts):
            if min(count, self.other_count) >= limits.rows_to_measure:
                measures = [measure for each in (ours, *references) if (measure := each(position))]
                found += [([position], measures)] * (len(measures) > len(references))
        if len(found) > 1:
            each_model = zip(*(measures for _, measures in found), strict=True)
            found.append(([positions[0] for positions, _ in found], [*map(_mean, each_model)]))
        return [self._compare(name, limits, positions, measures, len(found)) for positions, measures in found]

    def _compare(
        self,
        name: MeasureName,
        limits: ClassLimits,
        positions: list[int],
        measures: list[Measure],
        tries: int,
    ) -> Tested:
        ours, *theirs = measures
        found = excess(ours, theirs)
        units = np.concatenate(
            [*(self.own_units[position] for position in positions), self.units[self.others]]
        )
        errors = np.bincount(units, np.r_[found.own_errors, found.other_errors])
        own_count = sum(self.own_counts[position] for position in positions)
        fewest = min(own_count, self.other_count)
        return Tested(
            name,
            limits.of(name),
            [self.names[position] for position in positions],
            # A response below zero is not knowledge, so references that have one set no lower a bar.
            value=min(found.value, ours.value) if name == "excess-response" else found.value,
            own_rows=own_count // len(positions),
            row_variance=float(errors @ errors) * fewest / (fewest - 1),
            references=[measure.value for measure in theirs],
            quantile=float(stdtrit(fewest - 1, 1 - 0.025 / tries)),
            allowance=limits.of(name).usual_allowance,
        )


def _mean(measures: Sequence[Measure]) -> Measure:
    return Measure(
        float(np.mean([measure.value for measure in measures])),
        np.concatenate([measure.own_errors for measure in measures]) / len(measures),
        sum((measure.other_errors for measure in measures), np.zeros(1)) / len(measures),
    )
