"""How well a classifier or a model with a loss does. One that says nothing hides everything."""

import math
from collections.abc import Sequence
from dataclasses import astuple
from statistics import fmean

import numpy as np
from scipy.special import stdtrit

from vestige.audits.judge import Blocker
from vestige.audits.records.scores import AnyOutputs, rows_in
from vestige.audits.skill import Skill, balanced_skill
from vestige.evidence.outputs import Losses
from vestige.stats.arrays import Floats, Ints, Mask
from vestige.stats.intervals import Z_95, Estimate, proportion

_LEAST_ROOM = 0.1
_MOST_ROWS = 20_000


def outcomes(model: AnyOutputs) -> Floats | None:
    """Each row's loss or, for a classifier, 1 where it is right. None without labels."""
    if isinstance(model, Losses):
        return model.loss
    return None if model.labels is None else (model.predictions == model.labels).astype(np.float64)


def mean_outcome(model: AnyOutputs, role: str, units: Ints) -> Estimate | None:
    """The accuracy or mean loss over the rows of one role. Its interval counts each unit once."""
    rows, values = np.flatnonzero(rows_in(model, role)), outcomes(model)
    if values is None or not len(rows):
        return None
    mean, count = float(values[rows].mean()), int(np.count_nonzero(np.bincount(units[rows])))
    variance = float((np.bincount(units[rows], values[rows] - mean) ** 2).sum()) / len(rows) ** 2
    if isinstance(model, Losses):
        if count < 2:
            return Estimate(mean)
        half = float(stdtrit(count - 1, 0.975)) * math.sqrt(variance * count / (count - 1))
        return Estimate(mean, mean - half, mean + half)
    trials = min(len(rows), max(count, round(mean * (1 - mean) / variance))) if variance > 1e-20 else count
    found = proportion(round(mean * trials), trials)
    return Estimate(mean, min(mean, found.low or 0.0), max(mean, found.high or 1.0))


def mean_over(models: Sequence[AnyOutputs], *roles: str) -> float | None:
    """The models' mean accuracy or loss on the rows of some roles."""
    found = [(outcomes(model), rows_in(model, *roles)) for model in models]
    means = [values[rows].mean() for values, rows in found if values is not None and rows.any()]
    return float(np.mean(means)) if means else None


def _skill(model: AnyOutputs, rows: Mask, yardstick: AnyOutputs) -> Skill | None:
    """A classifier's balanced accuracy, or a regressor's R².

    A bare loss has no level of chance, so twice the loss of `yardstick` is taken for it. A loss near 0, as on
    memorised rows, is given room of a tenth of the held-out one.
    """
    if not rows.any():
        return None
    if not isinstance(model, Losses):
        some = np.flatnonzero(rows)[:: 1 + int(rows.sum()) // _MOST_ROWS]
        return None if model.labels is None else balanced_skill(model.log_probs[some], model.labels[some])
    assert isinstance(yardstick, Losses)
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


def is_guessing(model: AnyOutputs) -> bool:
    if isinstance(model, Losses) and model.targets is None:
        return not np.ptp(model.loss)
    skill = _skill(model, ~rows_in(model, "forget"), model)
    return skill is not None and skill.is_guessing


def is_far_weaker(reference: AnyOutputs, model: AnyOutputs) -> bool:
    """On unseen rows, where a model that was trained longer gains little. A log's holdout shows no skill."""
    if isinstance(model, Losses) and model.logged is not None:
        return False
    theirs, ours = (_skill(each, rows_in(model, "test"), model) for each in (reference, model))
    return theirs is not None and ours is not None and theirs.is_far_below(ours)


def shows_skill(model: AnyOutputs) -> bool:
    """Whether the outputs alone could show a ruined model. Bare losses do if retained rows' are the lower."""
    if not isinstance(model, Losses) or model.targets is not None:
        return True
    kept, unseen = (mean_outcome(model, role, np.arange(len(model))) for role in ("retain", "test"))
    return bool(
        kept and unseen and kept.high is not None and unseen.low is not None and kept.high < unseen.low
    )


def damage(models: Sequence[AnyOutputs], peers: Sequence[AnyOutputs]) -> Blocker | None:
    """`peers` are one model's references or, in a SWAP test, each model's own original."""
    if any(not isinstance(model, Losses) and model.precision.rescaled for model in models):
        return Blocker("incomplete-probabilities")
    if any(map(is_guessing, models)):
        return Blocker("guessing")
    if not peers:
        return None
    first, role = models[0], "retain" if rows_in(models[0], "retain").any() else "test"
    if isinstance(first, Losses) and first.logged is not None:
        # A benchmark's holdout is scored by an attack, which says nothing of what the model is good for.
        measure, ours, theirs = "logged utility", _logged_utilities(models), _logged_utilities(peers)
    else:
        measure = "mean loss" if isinstance(first, Losses) else "balanced accuracy"
        yardsticks = peers if len(models) > 1 else [peers[0]] * len(peers)
        ours, theirs = (_skills(some, role, yardsticks) for some in (models, peers))
    if not ours:
        return None
    usual = Skill(*map(fmean, zip(*map(astuple, ours), strict=True)))
    if not usual.is_ruined_beside(theirs):
        return None
    figures: list[float | None] = [usual.value, fmean(skill.value for skill in theirs)]
    if measure == "mean loss":
        figures = [mean_over(models, role), mean_over(peers, role)]
    return Blocker("ruined", {"measure": measure, "ours": figures[0], "theirs": figures[1]})


def _skills(models: Sequence[AnyOutputs], role: str, yardsticks: Sequence[AnyOutputs]) -> list[Skill]:
    pairs = zip(models, yardsticks, strict=False)
    return [skill for model, yardstick in pairs if (skill := _skill(model, rows_in(model, role), yardstick))]


def _logged_utilities(models: Sequence[AnyOutputs]) -> list[Skill]:
    utilities = [each.logged.utility for each in models if isinstance(each, Losses) and each.logged]
    return [Skill(utility, utility, utility, 0.0) for utility in utilities if utility is not None]
