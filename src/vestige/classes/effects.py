"""From measures to effects: sizes whose intervals allow for rows, for seeds and for many tries."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from vestige.classes.measures import Measure, Signals
from vestige.results.audit import Effect
from vestige.stats.intervals import Estimate

FEWEST_ROWS = 10  # of a class, for its measures to be taken at all


@dataclass(frozen=True)
class Test:
    """How one measure is judged. docs/verdicts.md says where the numbers come from."""

    name: Literal["excess-separation", "excess-response", "response"]
    leak_above: float
    clear_below: float | None
    seed_deviation: float
    """Between retrainings, as assumed before any references are seen."""


SEPARATION = Test("excess-separation", leak_above=0.2, clear_below=0.6, seed_deviation=0.13)
EXCESS_RESPONSE = Test("excess-response", leak_above=0.1, clear_below=0.25, seed_deviation=0.05)
RESPONSE = Test("response", leak_above=0.3, clear_below=None, seed_deviation=0.0)
_ASSUMED_RUNS = 8  # how many retrainings' worth of weight the assumed deviation has


@dataclass(frozen=True)
class Tested:
    """An effect before it is given an interval."""

    test: Test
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
        return self.value - self.reach > self.test.leak_above

    @property
    def strength(self) -> float:
        """Above 1 for a leak."""
        return (self.value - self.test.leak_above) / max(self.reach, 1e-12)

    @property
    def overshoot(self) -> float:
        """The interval's top as a multiple of the limit for clearing."""
        return (self.value + self.reach) / (self.test.clear_below or self.test.leak_above)

    def rows_needed(self) -> int | None:
        """How many rows of each class would bring the interval under the limit; None if no number would."""
        room = max(0.0, (self.test.clear_below or self.test.leak_above) - self.value) / self.quantile
        spare = room**2 - self.seed_variance
        if spare < 0.1 * self.seed_variance or not spare:
            return None
        return 10 * math.ceil(self.own_rows * self.row_variance / spare / 10)

    def effect(self) -> Effect:
        return Effect(
            measure=self.test.name,
            classes=self.classes,
            size=Estimate(self.value, self.value - self.reach, self.value + self.reach),
            leak_above=self.test.leak_above,
            clear_below=self.test.clear_below,
        )


def responses(model: Signals) -> list[Tested]:
    """The test that needs no reference."""
    positions = _measurable(model)
    return _tested(RESPONSE, model, {p: [model.response(p)] for p in positions}, tries=1)


def excesses(model: Signals, references: Sequence[Signals]) -> list[Tested]:
    """Both measures' excess over the references."""
    positions, models = _measurable(model), [model, *references]
    # The best of three scores would beat the best of two even after honest retraining.
    separations = {
        p: [m.separation(p, own_column=not any(p in other.silent for other in references)) for m in models]
        for p in positions
    }
    return [
        *_tested(SEPARATION, model, separations, tries=2),
        *_tested(EXCESS_RESPONSE, model, {p: [m.response(p) for m in models] for p in positions}, tries=2),
    ]


def _measurable(model: Signals) -> list[int]:
    positions = range(len(model.columns.forgotten))
    return [p for p in positions if min(model.own(p).sum(), model.others.sum()) >= FEWEST_ROWS]


def _tested(
    test: Test, model: Signals, found: Mapping[int, Sequence[Measure | None]], tries: int
) -> list[Tested]:
    """One for each class, so that a hidden one is not averaged away, and last one for their mean."""
    groups = []
    for position, measures in found.items():
        if None not in measures:
            name = model.columns.outputs.classes[model.columns.forgotten[position]]
            groups.append(([name], [measure for measure in measures if measure is not None]))
    if len(groups) > 1:
        each_model = zip(*(measures for _, measures in groups), strict=True)
        groups.append(([names[0] for names, _ in groups], [_mean(measures) for measures in each_model]))
    return [_compare(test, names, measures, tries * len(groups)) for names, measures in groups]


def _mean(measures: Sequence[Measure]) -> Measure:
    return Measure(
        float(np.mean([measure.value for measure in measures])),
        np.concatenate([measure.own_errors for measure in measures]) / len(measures),
        sum((measure.other_errors for measure in measures), np.zeros(1)) / len(measures),
    )


def _compare(test: Test, classes: list[str], measures: Sequence[Measure], tries: int) -> Tested:
    ours, *theirs = measures
    own_errors, other_errors = ours.own_errors, ours.other_errors
    baseline = seed_variance = 0.0
    for reference in theirs:
        baseline += reference.value / len(theirs)
        own_errors = own_errors - reference.own_errors / len(theirs)
        other_errors = other_errors - reference.other_errors / len(theirs)
    if theirs:
        seen = sum((reference.value - baseline) ** 2 for reference in theirs)
        between = (_ASSUMED_RUNS * test.seed_deviation**2 + seen) / (_ASSUMED_RUNS + len(theirs) - 1)
        seed_variance = between * (1 + 1 / len(theirs))
    own_rows = len(own_errors)
    return Tested(
        test,
        classes,
        # A response below zero is not knowledge, so references that have one set no lower a bar.
        value=ours.value - max(baseline, 0.0),
        own_rows=own_rows // len(classes),
        row_variance=float(own_errors @ own_errors * own_rows / (own_rows - 1) + other_errors @ other_errors),
        seed_variance=seed_variance,
        quantile=float(stdtrit(min(own_rows, len(other_errors)) - 1, 1 - 0.025 / tries)),
        shortfall=min(baseline, 0.0) - ours.value,
    )
