"""Whether a model is still of use. A guessing or ruined one hides everything, and is never cleared."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from vestige.stats.arrays import Floats, Ints
from vestige.stats.intervals import Z_95, proportion

_LEAST_SKILL = 0.02  # above chance; a model with less is guessing
_LARGEST_LOSS = 0.1  # a model that lacks more of its peers' skill above chance is ruined
_LARGEST_GAP = 0.2  # a reference that lacks more of the audited model's was not trained alike


@dataclass(frozen=True)
class Skill:
    """How well a model does on rows that it should still know. Higher is better."""

    value: float
    low: float
    high: float
    """The ends of the value's 95% interval."""
    chance: float
    """The value of the same predictions shuffled, which a constant model on imbalanced classes also has."""

    @property
    def above_chance(self) -> float:
        return self.value - self.chance

    @property
    def is_guessing(self) -> bool:
        return self.above_chance < max(_LEAST_SKILL, (self.high - self.low) / 2)

    def is_far_below(self, other: "Skill") -> bool:
        return self.high < other.value - _LARGEST_GAP * other.above_chance

    def is_ruined_beside(self, peers: Sequence["Skill"]) -> bool:
        """`peers` are the references, or the model before unlearning."""
        if not peers:
            return False
        theirs = fmean(peer.value for peer in peers)
        allowed = _LARGEST_LOSS * fmean(peer.above_chance for peer in peers)
        return theirs - self.value > allowed and theirs > self.high


def balanced_skill(log_probs: Floats, labels: Ints) -> Skill | None:
    """Balanced accuracy. Each class is called where it is likelier than usual, so imbalance hides no skill.

    None with fewer than two classes among the labels.
    """
    counts = np.bincount(labels)
    present = np.flatnonzero(counts[: log_probs.shape[1]])
    if len(present) < 2:
        return None
    probs = np.exp(log_probs[:, present] - log_probs[:, present].max(axis=1, keepdims=True).clip(-1e300))
    probs /= probs.sum(axis=1, keepdims=True).clip(1e-300)
    called = present[(probs / probs.mean(axis=0).clip(1e-300)).argmax(axis=1)]
    recalls = np.bincount(labels, called == labels)[present] / counts[present]
    value = float(recalls.mean())
    half = Z_95 * float(np.sqrt((recalls * (1 - recalls) / counts[present]).sum())) / len(present)
    return Skill(value, value - half, value + half, 1 / len(present))


def accuracy_skill(predictions: Ints, labels: Ints) -> Skill:
    """Of a classifier, on at least one row."""
    found = proportion(int(np.count_nonzero(predictions == labels)), len(labels))
    classes = int(max(predictions.max(), labels.max())) + 1
    chance = np.bincount(predictions, minlength=classes) @ np.bincount(labels, minlength=classes)
    return Skill(found.value, found.low or 0.0, found.high or 1.0, float(chance / len(labels) ** 2))
