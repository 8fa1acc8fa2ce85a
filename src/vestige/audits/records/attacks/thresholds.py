"""Attacks that cut one score: those of Song and Mittal (2021), and a two-sided one."""

import numpy as np

from vestige.audits.records.attacks.rules import MembershipAttack, Rule, classes_with
from vestige.audits.records.scores import ClassifierScores, RecordScores
from vestige.stats.arrays import Floats, Mask
from vestige.stats.roc import roc

_LEAST_FOR_OWN_THRESHOLD = 5


def best_threshold(values: Floats, member: Mask) -> float:
    """The lowest observed τ at which "member if value ≥ τ" has the best balanced accuracy."""
    curve = roc(values, member)
    advantages = (curve.tpr - curve.fpr)[1:]
    return float(curve.thresholds[advantages >= advantages.max() - 1e-12][-1])


def per_class(score: str) -> MembershipAttack[RecordScores]:
    """One threshold on a score for each class. A class with few rows gets the threshold of all rows."""

    def attack(rows: RecordScores, member: Mask) -> Rule[RecordScores]:
        values = rows.named[score]
        shared = best_threshold(values, member)
        own = {
            int(label): best_threshold(values[rows.labels == label], member[rows.labels == label])
            for label in classes_with(rows.labels, member, _LEAST_FOR_OWN_THRESHOLD)
        }
        return lambda other: (
            other.named[score] - np.array([own.get(y, shared) for y in other.labels.tolist()])
        )

    return attack


def correctness(rows: ClassifierScores, member: Mask) -> Rule[ClassifierScores]:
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


def two_sided(rows: RecordScores, member: Mask) -> Rule[RecordScores]:
    """Members lie inside an interval, or outside it, so rows that were forgotten too hard are found too.

    The interval is on one of the scores, or on the main one less its class's median: whichever fits best.
    """
    medians = {int(y): float(np.median(rows.main[rows.labels == y])) for y in np.unique(rows.labels)}
    overall = float(np.median(rows.main))

    def candidates(some: RecordScores) -> list[Floats]:
        return [
            *some.named.values(),
            some.main - np.array([medians.get(y, overall) for y in some.labels.tolist()]),
        ]

    fits = [(index, *best_interval(values, member)) for index, values in enumerate(candidates(rows))]
    index, low, high, lead = max(fits, key=lambda fit: abs(fit[3]))

    def rule(other: RecordScores) -> Floats:
        values = candidates(other)[index]
        depth = np.minimum(values - low, high - values)
        return depth if lead >= 0 else -depth

    return rule
