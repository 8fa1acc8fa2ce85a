"""Fits each measure's limits to the tests of honest models."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vestige.audits.calibration import CALIBRATION, Calibration
from vestige.audits.class_limits import Limits
from vestige.audits.classes.effects import Tested

# Measure -> the share of the retrained models that it may leave uncleared
MEASURES = {
    "response": 0.01,
    "resemblance": 0.01,
    "flatness": 0.01,
    "excess-separation": 0.04,
    "excess-response": 0.04,
    "excess-direction": 0.04,
}
_FALSE_ALARMS = 0.0075  # by all measures together. The aim is 1%, and unseen models stray further.
# Honest models outside this set have come so far: flat on an unfamiliar class, or by a rare seed.
_LEAST = {"flatness": 0.7, "excess-separation": 0.2}


class Audited(NamedTuple):
    """An honest model's tests."""

    tests: Sequence[Tested]
    has_references: bool
    is_like_references: bool


def fit(audits: Sequence[Audited]) -> Calibration:
    """First how much retrainings show and differ, which sets the intervals, and then limits for those."""
    alike = np.array([audit.has_references and audit.is_like_references for audit in audits])
    retrained = [
        tested for audit, chosen in zip(audits, alike, strict=True) if chosen for tested in audit.tests
    ]
    usual = {name: _usual([tested for tested in retrained if tested.measure == name]) for name in MEASURES}
    feet, tops = {}, {}
    for name in MEASURES:
        feet[name], tops[name] = np.array([_ends(name, audit, usual[name]) for audit in audits]).T
    leak_above = _lowest_limits(feet)

    fitted = {}
    for name, uncleared in MEASURES.items():
        clear_below = np.nanquantile(tops[name][alike], 1 - uncleared)
        ends = {"leak_above": _rounded(leak_above[name]), "clear_below": _rounded(clear_below)}
        fitted[name.replace("-", "_")] = replace(usual[name], **ends)
    return replace(CALIBRATION, classes=replace(CALIBRATION.classes, **fitted))


def _lowest_limits(honest: dict[str, np.ndarray]) -> dict[str, float]:
    """Every measure may accuse the same share of the honest models that it is taken on."""
    for share in np.linspace(_FALSE_ALARMS, 0, 21):
        limits = {
            name: max(_LEAST.get(name, 0), np.nanquantile(feet, 1 - share)) for name, feet in honest.items()
        }
        if np.any([feet > limits[name] for name, feet in honest.items()], axis=0).mean() <= _FALSE_ALARMS:
            break
    return limits


def _usual(tests: Sequence[Tested]) -> Limits:
    plain = [tested for tested in tests if tested.caution == 1]
    variances = [np.var(tested.references, ddof=1) for tested in plain if len(tested.references) > 1]
    allowance = np.mean([tested.allowance for tested in plain])
    return Limits(0, 0, _rounded(np.sqrt(np.mean(variances or [0]))), usual_allowance=_rounded(allowance))


def _ends(name: str, audit: Audited, usual: Limits) -> tuple[float, float]:
    """The highest foot and top of the measure's intervals, on the scale of its limits."""
    own = [
        replace(
            tested,
            limits=usual,
            allowance=tested.allowance if audit.has_references else usual.usual_allowance,
        )
        for tested in audit.tests
        if tested.measure == name
    ]
    foot, top = (
        max(((t.value + side * t.reach - t.allowance) / t.caution for t in own), default=np.nan)
        for side in (-1, 1)
    )
    return foot, top


def _rounded(value: float) -> float:
    return round(float(value), 2)
