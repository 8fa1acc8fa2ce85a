"""Attacks that cut one score: those of Song and Mittal (2021), and a two-sided one."""

from collections.abc import Callable

import numpy as np

from vestige.records.attacks.rules import Attack, Rule, classes_with
from vestige.records.scores import Scores
from vestige.stats.arrays import Floats, Mask
from vestige.stats.roc import roc

_LEAST_FOR_OWN_THRESHOLD = 5


def best_threshold(values: Floats, member: Mask) -> float:
    """The lowest observed τ at which "member if value ≥ τ" has the best balanced accuracy."""
    curve = roc(values, member)
    advantages = (curve.tpr - curve.fpr)[1:]
    return float(curve.thresholds[advantages >= advantages.max() - 1e-12][-1])


def per_class(score: Callable[[Scores], Floats]) -> Attack:
    """One threshold on `score` for each class. A class with few rows gets the threshold of all rows."""

    def attack(rows: Scores, member: Mask) -> Rule:
        values = score(rows)
        shared = best_threshold(values, member)
        own = {
            int(label): best_threshold(values[rows.labels == label], member[rows.labels == label])
            for label in classes_with(rows.labels, member, _LEAST_FOR_OWN_THRESHOLD)
        }
        return lambda other: score(other) - np.array([own.get(y, shared) for y in other.labels.tolist()])

    return attack


def correctness(rows: Scores, member: Mask) -> Rule:
    """Call a row a member if it is classified correctly. There is nothing to fit."""
    return lambda other: np.where(other.correct, 0.5, -0.5)


def best_interval(values: Floats, member: Mask) -> tuple[float, float, float]:
    """The interval with the largest |share of members − share of non-members| inside it.

    Returns its ends, which lie midway between observed values or at ±inf, and that signed difference.
    """
    curve = roc(values, member)
    cuts = np.r_[np.inf, (curve.thresholds[:-1] + curve.thresholds[1:]) / 2, -np.inf]
    lead_above = curve.tpr - curve.fpr
    upper, lower = sorted([int(lead_above.argmax()), int(lead_above.argmin())])
    return float(cuts[lower]), float(cuts[upper]), float(lead_above[lower] - lead_above[upper])


def two_sided(rows: Scores, member: Mask) -> Rule:
    """Members lie inside an interval, or outside it, so rows that were forgotten too hard are found too.

    The interval is on the margin, the entropy, or the margin less its class's median: whichever fits best.
    """
    medians = {int(y): float(np.median(rows.margin[rows.labels == y])) for y in np.unique(rows.labels)}
    overall = float(np.median(rows.margin))
    candidates: list[Callable[[Scores], Floats]] = [
        lambda some: some.margin,
        lambda some: some.entropy,
        lambda some: some.margin - np.array([medians.get(y, overall) for y in some.labels.tolist()]),
    ]
    fits = [(score, *best_interval(score(rows), member)) for score in candidates]
    score, low, high, lead = max(fits, key=lambda fit: abs(fit[3]))

    def rule(other: Scores) -> Floats:
        values = score(other)
        depth = np.minimum(values - low, high - values)
        return depth if lead >= 0 else -depth

    return rule
