"""The one scale: a measure's excess over retraining, as a share of the original's.

Its interval allows for the rows, for the seeds and for the number of classes that were tried.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import cast

import numpy as np
from scipy.special import stdtrit

from vestige.audits.class_limits import ClassLimits, MeasureKind
from vestige.audits.classes.measures import ClassMeasure
from vestige.audits.classes.rows import ClassRows
from vestige.audits.judge import Blocker, Effect
from vestige.results.audit import MeasureName
from vestige.stats.excess import excess, seed_variance
from vestige.stats.intervals import Estimate

NEED_REFERENCES = ("separation", "combined", "direction")
"""Retraining leaves about 0 of the other measures, but any amount of these."""


@dataclass(frozen=True)
class Excess:
    """One measure of some classes, in its own units, before any limit is applied."""

    measure: MeasureKind
    classes: list[str]
    own: float
    references: Sequence[float]
    original: float | None
    """The measure in the audited model, in each reference and in the original."""
    noise: float
    placebo_spread: float | None
    """How much the references differ on placebo classes. None where it is needed, but there is only one."""
    row_variance: float
    own_rows: int
    quantile: float

    @property
    def code(self) -> MeasureName:
        is_excess = self.references and self.measure in ("response", "separation", "direction")
        return cast(MeasureName, f"excess-{self.measure}" if is_excess else self.measure)

    @property
    def baseline(self) -> float:
        """What retraining shows. A response below zero is not knowledge, so it sets no lower a bar."""
        usual = fmean(self.references or [0.0])
        return usual if self.measure in NEED_REFERENCES else max(0.0, usual)

    @property
    def value(self) -> float:
        return self.own - self.baseline

    @property
    def of_original(self) -> float | None:
        return None if self.original is None else self.original - self.baseline

    def unit(self, limits: ClassLimits) -> float:
        """The excess that counts as 1."""
        usual = limits.scale(self.measure).usual_unit
        return usual if self.of_original is None else max(self.of_original, limits.least_unit * usual)

    def seed_variance(self, limits: ClassLimits) -> float:
        """The noisier an untrained output is, the further a seed can line it up with the class by chance."""
        placebo = limits.usual_placebo_spread if self.placebo_spread is None else self.placebo_spread
        deviation = limits.scale(self.measure).seed_deviation
        deviation += limits.seed_deviation_per_noise * math.hypot(self.noise, placebo)
        if not self.references:
            return deviation**2
        return seed_variance(self.references, deviation, limits.assumed_runs)

    def half_width(self, limits: ClassLimits) -> float:
        return self.quantile * math.sqrt(self.row_variance + self.seed_variance(limits))

    def effect(self, limits: ClassLimits, kinship: float = 0.0) -> Effect:
        """The more a model inherits from the original, the more its outputs may hide, and the less may show.

        Features show what was inherited directly, so their limit stays.
        """
        kinship = 0.0 if self.measure == "direction" else kinship
        unit, clear_below = self.unit(limits), limits.clear_below * (1 - kinship)
        size, half = self.value / unit, self.half_width(limits) / unit
        if kinship > limits.independent_below and size + half < limits.clear_below:
            unsettled = Blocker("close-to-original")
        elif rows := self.rows_needed(limits, clear_below):
            unsettled = Blocker("more-rows", rows_needed=max(rows, self.own_rows + 10))
        else:
            unsettled = Blocker("more-references" if size < clear_below / 2 else "borderline")
        leak_above, facts = limits.scale(self.measure).leak_above, {"excess": self, "classes": self.classes}
        return Effect(self.code, size, size - half, size + half, leak_above, clear_below, facts, unsettled)

    def share(self, limits: ClassLimits) -> Estimate:
        """Of what the original really shows, which must be more than nothing."""
        assert self.of_original
        size, half = self.value / self.of_original, self.half_width(limits) / self.of_original
        return Estimate(size, size - half, size + half)

    def rows_needed(self, limits: ClassLimits, clear_below: float) -> int | None:
        """How many rows of each class would bring the interval under the limit; None if no number would."""
        room, seeds = max(0.0, clear_below * self.unit(limits) - self.value), self.seed_variance(limits)
        spare = (room / self.quantile) ** 2 - seeds
        return 10 * math.ceil(self.own_rows * self.row_variance / spare / 10) if spare > seeds / 10 else None

    def shows_in_original(self, limits: ClassLimits) -> bool:
        """Whether an excess as large as the original's would be a leak."""
        least = limits.scale(self.measure).leak_above * self.unit(limits) + self.half_width(limits)
        return self.of_original is not None and self.of_original > least

    def is_inverted(self, limits: ClassLimits) -> bool:
        """Whether it lies as far below the references' as a leak would lie above."""
        least = limits.scale(self.measure).leak_above * self.unit(limits) + self.half_width(limits)
        return fmean(self.references or [0.0]) - self.own > least


@dataclass(frozen=True)
class Measured:
    """One measure of one class, in all the models that have it."""

    position: int
    own: ClassMeasure
    references: Sequence[ClassMeasure]
    original: ClassMeasure | None


def excesses(
    measure: MeasureKind, found: Sequence[Measured], rows: ClassRows, names: Sequence[str]
) -> list[Excess]:
    """One for each class, so that a hidden one is not averaged away, and last one for their mean."""
    groups = [[each] for each in found]
    if len(found) > 1 and len({len(each.references) for each in found}) == 1:
        groups.append(list(found))
    return [_mean_excess(measure, group, rows, names, len(groups)) for group in groups]


def _mean_excess(
    measure: MeasureKind, group: Sequence[Measured], rows: ClassRows, names: Sequence[str], tries: int
) -> Excess:
    errors = np.zeros(rows.units.max() + 1)
    for each in group:
        paired = excess(each.own, each.references)
        errors += np.bincount(rows.units[rows.own(each.position)], paired.own_errors, len(errors))
        errors += np.bincount(rows.units[rows.others], paired.other_errors, len(errors))
    own_rows = sum(rows.own_counts[each.position] for each in group)
    fewest = min(own_rows, rows.other_count)
    originals = [each.original.value for each in group if each.original]
    spreads = [_placebo_spread(each, rows) for each in group]
    return Excess(
        measure,
        [names[each.position] for each in group],
        own=fmean(each.own.value for each in group),
        references=np.mean([[other.value for other in each.references] for each in group], axis=0).tolist(),
        original=fmean(originals) if len(originals) == len(group) else None,
        noise=fmean(map(_noise, group)),
        placebo_spread=None if None in spreads else fmean(spread or 0.0 for spread in spreads),
        row_variance=float(errors @ errors) / len(group) ** 2 * fewest / (fewest - 1),
        own_rows=own_rows // len(group),
        quantile=float(stdtrit(fewest - 1, 1 - 0.025 / tries)),
    )


def _noise(measured: Measured) -> float:
    """The model's and the references', each weighed by its part in the error of their difference."""
    if not (count := len(measured.references)):
        return measured.own.noise
    theirs = fmean(other.noise**2 for other in measured.references)
    return math.sqrt((count * measured.own.noise**2 + theirs) / (count + 1))


def _placebo_spread(measured: Measured, rows: ClassRows) -> float | None:
    """Three references give three values for the forgotten class, but many more for the retained ones."""
    placebos = [other.placebo for other in measured.references if other.placebo is not None]
    if len(placebos) < 2:
        return None if placebos else 0.0
    return math.sqrt(np.average(np.var(placebos, axis=0, ddof=1), weights=rows.class_sizes))
