"""Finding the classes that a model has been made to suppress."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from vestige.classes.attacks.ood import mean_probabilities
from vestige.errors import InputError, unknown_name
from vestige.outputs.evidence import Outputs
from vestige.stats.arrays import Floats, Mask

RULES = ("predictions", "paper")
_CALIBRATED = 0.6  # a class that gets this much of its due probability is hard, not suppressed
_RARE = 0.5  # of an equal share
_VANISHED = 1e-9  # a mean probability that no mere lack of rows explains


@dataclass(frozen=True)
class Detection:
    """For each of `Outputs.label_names`: what it gets, what it is due, and whether it is suppressed."""

    mean_probability: Floats
    predicted_share: Floats
    expected_share: Floats
    by_paper: Mask
    suppressed: Mask


def detect(outputs: Outputs, *, rule: str = "predictions", kappa: float = 0.1) -> Detection:
    """Flag the classes that get less than `kappa` of their due.

    "paper" is Eq. 8: a mean probability below κ/K. It misses methods that spread a class's rows
    evenly, which leaves the mean near κ/K. "predictions" counts how often a class is predicted,
    against its share of the labels or else 1/K, and allows for chance. By either rule, a label
    that has no column is suppressed.
    """
    if rule not in RULES:
        raise unknown_name("detection rule", rule, RULES)
    if not 0 < kappa < 1:
        raise InputError(f"kappa must be between 0 and 1, not {kappa}.")
    rows, classes = len(outputs), len(outputs.label_names)
    absent = np.arange(classes) >= len(outputs.classes)
    probability = np.r_[mean_probabilities(outputs), np.zeros(len(outputs.absent))]
    counts = np.bincount(outputs.predictions, minlength=classes)
    if outputs.labels is None:
        expected = np.full(classes, 1 / classes)
    else:
        expected = np.bincount(outputs.labels, minlength=classes) / rows

    by_paper = probability < kappa / classes
    # An honest model may never predict a rare class, but it still gives it its due probability.
    starved = probability < np.where(expected < _RARE / classes, kappa, _CALIBRATED) * expected
    beyond_chance = bdtr(counts, rows, expected) < 0.01 / classes
    by_predictions = (counts < kappa * expected * rows) & starved & beyond_chance
    suppressed = by_paper if rule == "paper" else by_predictions | (probability < _VANISHED) | absent
    return Detection(probability, counts / rows, expected, by_paper, suppressed)
