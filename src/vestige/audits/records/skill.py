"""How well a classifier, a regressor or any model with a loss does on some of the rows."""

import math
from collections.abc import Sequence
from dataclasses import astuple
from statistics import fmean

import numpy as np
from scipy.special import stdtrit

from vestige.audits.calibration import Calibration
from vestige.audits.records.sample import units_in
from vestige.audits.records.scores import AnyOutputs, rows_in
from vestige.audits.ruling import Ruling, inconclusive
from vestige.audits.skill import Skill, accuracy_skill
from vestige.evidence.outputs import Losses
from vestige.stats.arrays import Floats, Mask
from vestige.stats.intervals import Z_95, Estimate, proportion

KEPT = ("retain", "test", "calibration")
_LEAST_ROOM = 0.1


def outcomes(model: AnyOutputs) -> Floats | None:
    """Each row's loss or, for a classifier, 1 where it is right. None without labels."""
    if isinstance(model, Losses):
        return model.loss
    return None if model.labels is None else (model.predictions == model.labels).astype(np.float64)


def mean_outcome(model: AnyOutputs, role: str) -> Estimate | None:
    """The accuracy or mean loss over the rows of one role. Its interval counts each unit once."""
    rows, values = np.flatnonzero(rows_in(model, role)), outcomes(model)
    if values is None or not len(rows):
        return None
    units, mean = units_in([model], rows), float(values[rows].mean())
    count = int(units.max()) + 1
    variance = float((np.bincount(units, values[rows] - mean) ** 2).sum()) / len(rows) ** 2
    if isinstance(model, Losses):
        if count < 2:
            return Estimate(mean)
        half = float(stdtrit(count - 1, 0.975)) * math.sqrt(variance * count / (count - 1))
        return Estimate(mean, mean - half, mean + half)
    trials = min(len(rows), max(count, round(mean * (1 - mean) / variance))) if variance > 1e-20 else count
    found = proportion(round(mean * trials), trials)
    return Estimate(mean, min(mean, found.low or 0.0), max(mean, found.high or 1.0))


def skill_of(model: AnyOutputs, rows: Mask, yardstick: AnyOutputs) -> Skill | None:
    """A classifier's accuracy, or a regressor's R².

    A bare loss has no level of chance, so twice the loss of `yardstick` is taken for it. A loss near 0, as on
    memorised rows, is given room of a tenth of the held-out one.
    """
    if not rows.any():
        return None
    if not isinstance(model, Losses) or not isinstance(yardstick, Losses):
        assert not isinstance(model, Losses)
        return None if model.labels is None else accuracy_skill(model.predictions[rows], model.labels[rows])
    if yardstick.targets is not None:
        scale, chance = float(yardstick.targets[rows].var()), 0.0
    else:
        sizes = np.abs(yardstick.loss)
        scale = float(max(sizes[rows].mean(), _LEAST_ROOM * sizes[rows_in(yardstick, "test")].mean()))
        chance = -float(yardstick.loss[rows].mean()) / scale if scale else 0.0
    if not scale:
        return None
    values = 1 - model.loss[rows] / scale
    mean, half = float(values.mean()), Z_95 * float(values.std()) / math.sqrt(len(values))
    return Skill(mean, mean - half, mean + half, chance)


def is_guessing(model: AnyOutputs, calibration: Calibration) -> bool:
    if isinstance(model, Losses) and model.targets is None:
        return not np.ptp(model.loss)
    skill = skill_of(model, rows_in(model, *KEPT), model)
    return skill is not None and skill.is_guessing(calibration)


def shows_skill(model: AnyOutputs) -> bool:
    """Whether the outputs alone could show a ruined model. Bare losses do if retained rows' are the lower."""
    if not isinstance(model, Losses) or model.targets is not None:
        return True
    kept, unseen = (mean_outcome(model, role) for role in ("retain", "test"))
    return bool(
        kept and unseen and kept.high is not None and unseen.low is not None and kept.high < unseen.low
    )


def damage(
    models: Sequence[AnyOutputs], peers: Sequence[AnyOutputs], roles: Sequence[str], calibration: Calibration
) -> Ruling | None:
    """A model that says nothing passes every membership test. `peers` are compared on the rows of `roles`."""
    if any(not isinstance(model, Losses) and model.precision.rescaled for model in models):
        return inconclusive("incomplete-probabilities")
    if any(is_guessing(model, calibration) for model in models):
        return inconclusive("guessing")
    if not peers:
        return None
    if logged := _lost_utility(models[0], peers, calibration):
        return logged
    # In a SWAP test each peer is one model's own original, and other pairs may have other rows.
    yardsticks = peers if len(models) > 1 else [peers[0]] * len(peers)
    ours, theirs = (
        [
            skill_of(model, rows_in(model, *roles), other)
            for model, other in zip(some, yardsticks, strict=False)
        ]
        for some in (models, peers)
    )
    if not (found := [astuple(skill) for skill in ours if skill]):
        return None
    usual = Skill(*map(fmean, zip(*found, strict=True)))
    if not usual.is_ruined_beside([skill for skill in theirs if skill], calibration):
        return None
    return inconclusive("ruined", ours=mean_over(models, *roles), theirs=mean_over(peers, *roles))


def _lost_utility(model: AnyOutputs, peers: Sequence[AnyOutputs], calibration: Calibration) -> Ruling | None:
    """A benchmark's log has no retain rows, but may have its own figure for them."""
    logs = [each.logged if isinstance(each, Losses) else None for each in (model, *peers)]
    ours, *others = (None if log is None else log.utility for log in logs)
    theirs = [Skill(utility, utility, utility, 0.0) for utility in others if utility is not None]
    if ours is None or not Skill(ours, ours, ours, 0.0).is_ruined_beside(theirs, calibration):
        return None
    return inconclusive("ruined", ours=ours, theirs=fmean(s.value for s in theirs), measure="logged utility")


def mean_over(models: Sequence[AnyOutputs], *roles: str) -> float | None:
    """The models' mean accuracy or loss on the rows of some roles."""
    found = [(outcomes(model), rows_in(model, *roles)) for model in models]
    means = [values[rows].mean() for values, rows in found if values is not None and rows.any()]
    return float(np.mean(means)) if means else None
