"""Fits each measure's scale to the excesses of honest models."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from vestige.audits.classes.scale import SCALES, Excess, MeasureKind, Scale, Scales

_COVERAGE = 0.95
_FALSE_ALARMS = 0.005  # of the honest models, by one measure and under any evidence
# Honest models outside this set have come near these: blank on an unfamiliar class, or by a rare seed.
_LEAST = {"flatness": 0.55, "separation": 0.25}


class Honest(NamedTuple):
    """A model's excesses, under every kind of evidence."""

    excesses: Sequence[Excess]
    beside_its_like: Sequence[Excess]
    """Those over references of its own recipe, where all have the forgotten column."""


def fit(models: Sequence[Honest]) -> Scales:
    """First how much originals show and retrainings differ, which sets the intervals, and then the limits."""
    alike = [each for model in models for each in model.beside_its_like]
    scales = {}
    for name in SCALES:
        scale = _scale([each for each in alike if each.measure == name])
        feet = [_highest_foot(name, model, scale) for model in models]
        limit = max(float(np.nanquantile(feet, 1 - _FALSE_ALARMS)), _LEAST.get(name, 0))
        scales[name] = replace(scale, leak_above=round(limit, 2))
    return scales


def _scale(retrained: Sequence[Excess]) -> Scale:
    """With the least seed deviation at which the intervals of retrained models cover their references."""
    # Where the original cannot set the unit, as for flatness, the measure's own is kept.
    unit = median([each.of_original for each in retrained if each.of_original] or [1])
    gaps = [abs(each.own - fmean(each.references)) for each in retrained]
    for deviation in np.arange(0, 1, 0.01):
        scale = Scale(round(unit, 2), round(float(deviation), 2), leak_above=0)
        covered = [
            gap <= replace(each, scale=scale).half_width for gap, each in zip(gaps, retrained, strict=True)
        ]
        if fmean(covered or [1]) >= _COVERAGE:
            break
    return scale


def _highest_foot(name: MeasureKind, model: Honest, scale: Scale) -> float:
    own = [replace(each, scale=scale) for each in model.excesses if each.measure == name]
    return max(((each.value - each.half_width) / each.unit for each in own), default=np.nan)
