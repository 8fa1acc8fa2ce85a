"""The shadow-model attack of Shokri et al. (2017): small networks that learn to tell members apart."""

import warnings
from functools import cache

import numpy as np

from vestige.audits.records.attacks.rules import Rule, balanced, classes_with, standardiser
from vestige.audits.records.scores import ClassifierScores
from vestige.stats.arrays import Floats, Mask

_MOST_ROWS = 500  # of each kind, for one network
_LEAST_FOR_OWN_NETWORK = 100


def shadow_attack(rows: ClassifierScores, member: Mask) -> Rule[ClassifierScores]:
    """One network for each class that has rows enough, and a shared one for the other classes.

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
    scale = standardiser(features)
    network = MLPClassifier((8,), activation="tanh", solver="lbfgs", alpha=0.3, max_iter=20, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # stopping early is the regulariser
        network.fit(scale(features), member[chosen])
    # Rounded, so that the last bit of a matrix product never decides a call.
    return lambda other: np.round(network.predict_proba(scale(_features(other)))[:, 1] - 0.5, 9)
