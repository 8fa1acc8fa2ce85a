"""The one scale: a measure's excess over retraining, as a share of the original's.

Its interval allows for the rows, for the seeds and for the number of classes that were tried.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, cast

import numpy as np
from scipy.special import stdtrit

from vestige.audits.classes.measures import Measure
from vestige.audits.classes.rows import ClassRows
from vestige.audits.judge import Blocker, Effect
from vestige.results.audit import MeasureName
from vestige.stats.intervals import Estimate, seed_variance

MeasureKind = Literal["response", "resemblance", "flatness", "separation", "combined", "direction"]
NEED_REFERENCES = ("separation", "combined", "direction")
"""Retraining leaves about 0 of the other measures, but any amount of these."""

CLEAR_BELOW = 0.75  # for a model that is independent of the original; it falls in proportion as kinship rises
INDEPENDENT_BELOW = 0.3  # a kinship
_LEAST_UNIT = 0.75  # of the usual one; beside an original that shows less, chance would be a large share
_SEED_DEVIATION_PER_NOISE = 0.5
_ASSUMED_RUNS = 8  # how many references' worth of weight the predicted seed deviation has
_USUAL_PLACEBO_SPREAD = 0.22  # of the separation, where a single reference cannot show it


@dataclass(frozen=True)
class Scale:
    usual_unit: float
    """The original's excess over retraining, in the measure's own units, where it cannot be measured."""
    seed_deviation: float
    """Between retrainings whose outputs show no noise, in the same units."""
    leak_above: float
    """A share of the original's excess."""


Scales = Mapping[MeasureKind, Scale]
SCALES: Scales = {  # fitted by experiments/calibration
    "response": Scale(usual_unit=1.0, seed_deviation=0.01, leak_above=0.08),
    "resemblance": Scale(usual_unit=1.97, seed_deviation=0.08, leak_above=0.18),
    "flatness": Scale(usual_unit=1.0, seed_deviation=0.01, leak_above=0.55),
    "separation": Scale(usual_unit=1.23, seed_deviation=0.05, leak_above=0.25),
    "combined": Scale(usual_unit=3.33, seed_deviation=0.07, leak_above=0.1),
    "direction": Scale(usual_unit=0.73, seed_deviation=0.12, leak_above=0.43),
}


@dataclass(frozen=True)
class Excess:
    """One measure of some classes, in its own units."""

    measure: MeasureKind
    scale: Scale
    classes: list[str]
    own: float
    references: Sequence[float]
    original: float | None
    """The measure in the audited model, in each reference and in the original."""
    noise: float
    placebo_spread: float
    """How much the references differ on placebo classes."""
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

    @property
    def unit(self) -> float:
        """The excess that counts as 1."""
        usual = self.scale.usual_unit
        return usual if self.of_original is None else max(self.of_original, _LEAST_UNIT * usual)

    @property
    def seed_variance(self) -> float:
        """The noisier an untrained output is, the further a seed can line it up with the class by chance."""
        noise = math.hypot(self.noise, self.placebo_spread)
        deviation = self.scale.seed_deviation + _SEED_DEVIATION_PER_NOISE * noise
        return seed_variance(self.references, deviation, _ASSUMED_RUNS) if self.references else deviation**2

    @property
    def half_width(self) -> float:
        return self.quantile * math.sqrt(self.row_variance + self.seed_variance)

    def effect(self, kinship: float = 0.0) -> Effect:
        """The more a model inherits from the original, the more its outputs may hide, and the less may show.

        Features show what was inherited directly, so their limit stays.
        """
        kinship = 0.0 if self.measure == "direction" else kinship
        size, half, clear_below = (
            self.value / self.unit,
            self.half_width / self.unit,
            CLEAR_BELOW * (1 - kinship),
        )
        if kinship > INDEPENDENT_BELOW and size + half < CLEAR_BELOW:
            unsettled = Blocker("close-to-original")
        elif rows := self.rows_needed(clear_below):
            unsettled = Blocker("more-rows", rows_needed=max(rows, self.own_rows + 10))
        else:
            unsettled = Blocker("more-references" if size < clear_below / 2 else "borderline")
        leak_above, facts = self.scale.leak_above, {"excess": self, "classes": self.classes}
        return Effect(self.code, size, size - half, size + half, leak_above, clear_below, facts, unsettled)

    @property
    def share(self) -> Estimate:
        """Of what the original really shows, which must be more than nothing."""
        assert self.of_original
        size, half = self.value / self.of_original, self.half_width / self.of_original
        return Estimate(size, size - half, size + half)

    def rows_needed(self, clear_below: float) -> int | None:
        """How many rows of each class would bring the interval under the limit; None if no number would."""
        room, seeds = max(0.0, clear_below * self.unit - self.value), self.seed_variance
        spare = (room / self.quantile) ** 2 - seeds
        return 10 * math.ceil(self.own_rows * self.row_variance / spare / 10) if spare > seeds / 10 else None

    @property
    def least_leak(self) -> float:
        """The excess from which the whole interval lies above the limit."""
        return self.scale.leak_above * self.unit + self.half_width


@dataclass(frozen=True)
class Measured:
    """One measure of one class, in all the models that have it."""

    name: str
    position: int
    own: Measure
    references: Sequence[Measure]
    original: Measure | None


def excesses(measure: MeasureKind, scale: Scale, found: Sequence[Measured], rows: ClassRows) -> list[Excess]:
    """One for each class, so that a hidden one is not averaged away, and last one for their mean."""
    groups = [[each] for each in found]
    if len(found) > 1 and len({len(each.references) for each in found}) == 1:
        groups.append(list(found))
    return [_mean_excess(measure, scale, group, rows, len(groups)) for group in groups]


def _mean_excess(
    measure: MeasureKind, scale: Scale, group: Sequence[Measured], rows: ClassRows, tries: int
) -> Excess:
    errors = np.zeros(rows.units.max() + 1)
    for each in group:
        count = max(1, len(each.references))
        own = each.own.own_errors - sum(other.own_errors for other in each.references) / count
        others = each.own.other_errors - sum(other.other_errors for other in each.references) / count
        errors += np.bincount(rows.units[rows.own(each.position)], own, len(errors))
        errors += np.bincount(rows.units[rows.others], others, len(errors))
    own_rows = sum(rows.own_counts[each.position] for each in group)
    fewest = min(own_rows, rows.other_count)
    originals = [each.original.value for each in group if each.original]
    return Excess(
        measure,
        scale,
        [each.name for each in group],
        own=fmean(each.own.value for each in group),
        references=np.mean([[other.value for other in each.references] for each in group], axis=0).tolist(),
        original=fmean(originals) if len(originals) == len(group) else None,
        noise=fmean(map(_noise, group)),
        placebo_spread=fmean(_placebo_spread(each, rows) for each in group),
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


def _placebo_spread(measured: Measured, rows: ClassRows) -> float:
    """Three references give three values for the forgotten class, but many more for the retained ones."""
    placebos = [other.placebo for other in measured.references if other.placebo is not None]
    if len(placebos) < 2:
        return _USUAL_PLACEBO_SPREAD if placebos else 0.0
    return math.sqrt(np.average(np.var(placebos, axis=0, ddof=1), weights=rows.class_sizes))
