"""Attacks that fit a rule: the thresholds of Song and Mittal (2021), a two-sided one, and shadow networks."""

import warnings
from collections.abc import Callable
from functools import cache

import numpy as np

from vestige.audits.records.scores import ClassifierScores, RecordScores, Scored
from vestige.stats.arrays import Floats, Ints, Mask, standardised
from vestige.stats.roc import roc

# A rule gives each row a number, and calls it a member where that is at least 0.
Rule = Callable[[Scored], Floats]
# An attack makes a rule from rows and a mask of the members among them. Both kinds must occur.
MembershipAttack = Callable[[Scored, Mask], Rule[Scored]]
_LEAST_FOR_OWN_THRESHOLD = 5
_MOST_ROWS = 500  # of each kind, for one network
_LEAST_FOR_OWN_NETWORK = 100


def balanced(member: Mask, most: int, seed: int = 0) -> Ints:
    """Equally many members and non-members, at most `most` of each, drawn at random."""
    count = min(most, int(member.sum()), int((~member).sum()))
    sides = [np.flatnonzero(member), np.flatnonzero(~member)]
    return np.concatenate([np.random.default_rng(seed).permutation(side)[:count] for side in sides])


def classes_with(labels: Ints, member: Mask, least: int) -> Ints:
    """The classes that have at least `least` members and as many non-members."""
    size = int(labels.max()) + 1
    counts = [np.bincount(labels[side], minlength=size) for side in (member, ~member)]
    return np.flatnonzero(np.minimum(*counts) >= least)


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


def shadow_attack(rows: ClassifierScores, member: Mask) -> Rule[ClassifierScores]:
    """Shokri et al. (2017): a network for each class that has rows enough, and a shared one for the others.

    The paper feeds in the probability vector. Here it is the margin and the largest wrong-class
    log-probabilities, which mean the same in every class and keep small probabilities apart.
    """
    shared = cache(lambda: _network(rows, member))
    own = {
        label: _network(rows.take(rows.labels == label), member[rows.labels == label])
        for label in classes_with(rows.labels, member, _LEAST_FOR_OWN_NETWORK)
    }

    def rule(other: ClassifierScores) -> Floats:
        values = np.empty(len(other)) if np.isin(other.labels, list(own)).all() else shared()(other)
        for label, network in own.items():
            if (chosen := other.labels == label).any():
                values[chosen] = network(other.take(chosen))
        return values

    return rule


def _features(rows: ClassifierScores) -> Floats:
    return np.arcsinh(np.column_stack([rows.main, rows.rivals]))


def _network(rows: ClassifierScores, member: Mask) -> Rule[ClassifierScores]:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    chosen = balanced(member, _MOST_ROWS)
    features = _features(rows.take(chosen))
    network = MLPClassifier((8,), activation="tanh", solver="lbfgs", alpha=0.3, max_iter=20, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # stopping early is the regulariser
        network.fit(standardised(features), member[chosen])
    # Rounded, so that the last bit of a matrix product never decides a call.
    return lambda other: np.round(
        network.predict_proba(standardised(_features(other), features))[:, 1] - 0.5, 9
    )
