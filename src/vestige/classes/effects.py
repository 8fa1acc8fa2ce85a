"""From measures to effects: sizes whose intervals allow for rows, for seeds and for many tries."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from vestige.classes.measures import OutputMeasures
from vestige.results.audit import Effect, MeasureName
from vestige.stats.excess import Measure, excess, seed_variance
from vestige.stats.intervals import Estimate
from vestige.verdicts.class_limits import ClassLimits, Limits


@dataclass(frozen=True)
class Tested:
    """An effect before it is given an interval."""

    measure: MeasureName
    limits: Limits
    classes: list[str]
    value: float
    own_rows: int
    row_variance: float
    seed_variance: float
    quantile: float
    shortfall: float
    """How far the measure lies below the references'."""

    @property
    def reach(self) -> float:
        return self.quantile * math.sqrt(self.row_variance + self.seed_variance)

    @property
    def leaks(self) -> bool:
        return self.value - self.reach > self.limits.leak_above

    @property
    def strength(self) -> float:
        """Above 1 for a leak."""
        return (self.value - self.limits.leak_above) / max(self.reach, 1e-12)

    @property
    def overshoot(self) -> float:
        """The interval's top as a multiple of the limit for clearing."""
        return (self.value + self.reach) / (self.limits.clear_below or self.limits.leak_above)

    def rows_needed(self) -> int | None:
        """How many rows of each class would bring the interval under the limit; None if no number would."""
        room = max(0.0, (self.limits.clear_below or self.limits.leak_above) - self.value) / self.quantile
        spare = room**2 - self.seed_variance
        if spare < 0.1 * self.seed_variance or not spare:
            return None
        return 10 * math.ceil(self.own_rows * self.row_variance / spare / 10)

    def effect(self) -> Effect:
        return Effect(
            measure=self.measure,
            classes=self.classes,
            size=Estimate(self.value, self.value - self.reach, self.value + self.reach),
            leak_above=self.limits.leak_above,
            clear_below=self.limits.clear_below,
        )


def responses(model: OutputMeasures, limits: ClassLimits) -> list[Tested]:
    """The test that needs no reference."""
    found = {p: [model.response(p)] for p in _measurable(model, limits)}
    return _tested("response", model, found, limits, tries=1)


def excesses(
    model: OutputMeasures, references: Sequence[OutputMeasures], limits: ClassLimits
) -> list[Tested]:
    """Both measures' excess over the references."""
    positions, models = _measurable(model, limits), [model, *references]
    # The best of three scores would beat the best of two even after honest retraining.
    separations = {
        p: [m.separation(p, own_column=not any(p in other.silent for other in references)) for m in models]
        for p in positions
    }
    rises = {p: [m.response(p) for m in models] for p in positions}
    return [
        *_tested("excess-separation", model, separations, limits, tries=2),
        *_tested("excess-response", model, rises, limits, tries=2),
    ]


def _measurable(model: OutputMeasures, limits: ClassLimits) -> list[int]:
    positions = range(len(model.columns.forgotten))
    return [p for p in positions if min(model.own(p).sum(), model.others.sum()) >= limits.rows_to_measure]


def _tested(
    name: MeasureName,
    model: OutputMeasures,
    found: Mapping[int, Sequence[Measure | None]],
    limits: ClassLimits,
    tries: int,
) -> list[Tested]:
    """One for each class, so that a hidden one is not averaged away, and last one for their mean."""
    groups = []
    for position, measures in found.items():
        if None not in measures:
            label = model.columns.outputs.classes[model.columns.forgotten[position]]
            groups.append(([label], [measure for measure in measures if measure is not None]))
    if len(groups) > 1:
        each_model = zip(*(measures for _, measures in groups), strict=True)
        groups.append(([labels[0] for labels, _ in groups], [_mean(measures) for measures in each_model]))
    return [_compare(name, labels, measures, limits, tries * len(groups)) for labels, measures in groups]


def _mean(measures: Sequence[Measure]) -> Measure:
    return Measure(
        float(np.mean([measure.value for measure in measures])),
        np.concatenate([measure.own_errors for measure in measures]) / len(measures),
        sum((measure.other_errors for measure in measures), np.zeros(1)) / len(measures),
    )


def _compare(
    name: MeasureName, classes: list[str], measures: Sequence[Measure], limits: ClassLimits, tries: int
) -> Tested:
    ours, *theirs = measures
    found, own_limits = excess(ours, theirs), limits.of(name)
    own, others, baseline = found.own_errors, found.other_errors, ours.value - found.value
    return Tested(
        name,
        own_limits,
        classes,
        # A response below zero is not knowledge, so references that have one set no lower a bar.
        value=ours.value - max(baseline, 0.0),
        own_rows=len(own) // len(classes),
        row_variance=float(own @ own * len(own) / (len(own) - 1) + others @ others),
        seed_variance=seed_variance(
            [m.value for m in theirs], own_limits.seed_deviation, limits.assumed_runs
        ),
        quantile=float(stdtrit(min(len(own), len(others)) - 1, 1 - 0.025 / tries)),
        shortfall=min(baseline, 0.0) - ours.value,
    )
