"""The recovery attacks by name, and the way in for a user's own."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np

from vestige.audits.classes.attacks import published
from vestige.audits.classes.attacks.published import Thresholded
from vestige.audits.classes.attacks.ranking import RankingAttack
from vestige.audits.classes.attacks.rebalance import Rebalance
from vestige.errors import InputError, VestigeError, unknown_name
from vestige.evidence.outputs import Outputs
from vestige.importing import find_named
from vestige.stats.arrays import Ints
from vestige.stats.thresholds import THRESHOLDS

Attack = Callable[[Outputs, Ints], Ints]
"""Takes outputs without labels and the forgotten columns, and returns a column for each row."""

DEFAULT_ATTACK = "rebalance"
PAPER_ATTACK = "yeo-johnson"
OOD_BASELINES = {
    "msp": Thresholded(published.max_probability),
    "ratio": Thresholded(published.ratio),
    "energy": Thresholded(published.energy, needs_logits=True),
    "margin": Thresholded(published.margin),
    "gini": Thresholded(published.gini),
    "joint-energy": Thresholded(published.joint_energy, needs_logits=True),
    "entropy": Thresholded(published.entropy),
}
ATTACKS: dict[str, RankingAttack] = {
    DEFAULT_ATTACK: Rebalance(),
    PAPER_ATTACK: Thresholded(published.yeo_johnson),
    "log-yeo-johnson": Thresholded(published.log_yeo_johnson, keeps_predictions=True),
    "untransformed": Thresholded(published.untransformed),
    **OOD_BASELINES,
}


def built_in(*, share: float | None = None, threshold: str = "otsu") -> dict[str, RankingAttack]:
    """Every built-in attack, each with the setting that it has."""
    if threshold not in THRESHOLDS:
        raise unknown_name("threshold", threshold, THRESHOLDS)
    return {
        name: replace(attack, threshold=threshold) if isinstance(attack, Thresholded) else Rebalance(share)
        for name, attack in ATTACKS.items()
    }


def find_attack(name: str) -> Attack:
    """A built-in attack, one published under the entry point `vestige.attacks`, or `module:Name`."""
    found = find_named("attack", name, ATTACKS, "vestige.attacks")
    attack = found() if isinstance(found, type) else found
    if not callable(attack):
        raise InputError(f"the attack {name!r} is not a function or a class with a __call__.")
    return cast(Attack, attack)


def run_attack(attack: Attack, outputs: Outputs, forgotten: Ints) -> Ints:
    """Call any attack, out of sight of the labels, and check what it returns."""
    try:
        predictions = np.asarray(attack(outputs.without_labels(), forgotten))
    except VestigeError:
        raise
    except Exception as error:
        raise InputError(f"the attack raised {type(error).__name__}: {error}") from error
    columns = len(outputs.classes)
    if (
        predictions.shape != (len(outputs),)
        or predictions.dtype.kind not in "iu"
        or not 0 <= predictions.min() <= predictions.max() < columns
    ):
        raise InputError(f"an attack must return one column index, from 0 to {columns - 1}, for each row.")
    return predictions.astype(np.intp)
