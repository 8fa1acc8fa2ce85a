"""Fits each measure's limits to the tests of honest and leaky models."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vestige.classes.effects import Tested
from vestige.verdicts.calibration import CALIBRATION, Calibration
from vestige.verdicts.class_limits import Limits

from .audits import HONEST

MEASURES = ("response", "resemblance", "flatness", "excess-separation", "excess-response", "excess-direction")
_FALSE_ALARMS = 0.005  # by all measures together. The aim is 1%, and unseen models stray further.
_UNCLEARED = 0.04  # of the retrained models, by each measure
# Honest models outside this set have come so far: flat on an unfamiliar class, or by a rare seed.
_LEAST = {"flatness": 0.45, "excess-separation": 0.2}

Audited = tuple[str, Sequence[Tested]]  # the kind of model, and its tests


def fit(audits: Sequence[Audited]) -> Calibration:
    """First how much retrainings differ, which sets the intervals, and then limits for those intervals."""
    is_honest = np.array([kind in HONEST for kind, _ in audits])
    is_retrained = np.array([kind == "retrained" for kind, _ in audits])
    deviations = {name: _seed_deviation(name, audits) for name in MEASURES}
    feet, tops = {}, {}
    for name in MEASURES:
        feet[name], tops[name] = np.array([_ends(name, tests, deviations[name]) for _, tests in audits]).T
    leak_above = _lowest_limits({name: feet[name][is_honest] for name in MEASURES})

    fitted = {}
    for name in MEASURES:
        clear_below = max(leak_above[name], np.nanquantile(tops[name][is_retrained], 1 - _UNCLEARED))
        rounded = (round(float(value), 2) for value in (leak_above[name], clear_below, deviations[name]))
        fitted[name.replace("-", "_")] = Limits(*rounded)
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


def _seed_deviation(name: str, audits: Sequence[Audited]) -> float:
    tests = (tested for kind, some in audits if kind == "retrained" for tested in some if tested.caution == 1)
    variances = [np.var(t.references, ddof=1) for t in tests if t.measure == name and len(t.references) > 1]
    return float(np.sqrt(np.mean(variances))) if variances else 0.0


def _ends(name: str, tests: Sequence[Tested], deviation: float) -> tuple[float, float]:
    """The highest foot and top of the measure's intervals, on the scale of its limits."""
    own = [replace(t, limits=replace(t.limits, seed_deviation=deviation)) for t in tests if t.measure == name]
    foot, top = (
        max(((t.value + side * t.reach - t.allowance) / t.caution for t in own), default=np.nan)
        for side in (-1, 1)
    )
    return foot, top
