"""Finding the classes that a model has been made to suppress."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, softmax

from vestige.audits.classes.attacks.published import mean_probabilities
from vestige.errors import InputError, unknown_name
from vestige.evidence.outputs import Outputs
from vestige.stats.arrays import Floats, Mask, by_blocks, row_blocks

RULES = ("predictions", "paper")
MANY_ROWS = 100
_CALIBRATED = 0.6  # a class that gets this much of its expected probability is hard, not suppressed
_RARE = 0.5  # of an equal share
_VANISHED = 1e-9  # a mean probability that no mere lack of rows explains
_SURE_ODDS = 100  # of the best class against the rest, on the rows that a model is surest of
_WORKING = 0.7  # accuracy on the other classes' rows
_NEVER = 0.01  # of a class's rows: so few predictions count as none
_LOW_RANK = 0.1  # the mean share of the classes that a class beats
_PLACEHOLDERS = {"unknown", "unk", "unlabeled", "unlabelled", "none", "null", "n/a", "?", "-1", "-100"}


@dataclass(frozen=True)
class Detection:
    """For each of `Outputs.label_names`: what it gets, what is expected, and whether it is suppressed."""

    mean_probability: Floats
    predicted_share: Floats
    expected_share: Floats
    by_paper: Mask
    suppressed: Mask


def detect(outputs: Outputs, *, rule: str = "predictions", kappa: float = 0.1) -> Detection:
    """Flag the classes that get less than `kappa` of their expected share.

    "paper" is Eq. 8: a mean probability below κ/K. It misses methods that spread a class's rows
    evenly, which leaves the mean near κ/K. "predictions" counts how often a class is predicted,
    against its share of the labels or else 1/K, and allows for chance. By either rule, a label
    that has no column is suppressed, unless it is a stray.
    """
    if rule not in RULES:
        raise unknown_name("detection rule", rule, RULES)
    if not 0 < kappa < 1:
        raise InputError(f"kappa must be between 0 and 1, not {kappa}.")
    rows, classes = len(outputs), len(outputs.label_names)
    probability = np.pad(mean_probabilities(outputs), (0, len(outputs.absent)))
    counts = np.bincount(outputs.predictions, minlength=classes)
    if outputs.labels is None:
        expected = np.full(classes, 1 / classes)
    else:
        expected = np.bincount(outputs.labels, minlength=classes) / rows

    suppressed = by_paper = probability < kappa / classes
    if rule == "predictions":
        seldom = (counts < kappa * expected * rows) & (bdtr(counts, rows, expected) < 0.01 / classes)
        # An honest model may never predict a hard or rare class, but still gives it its share of probability.
        least = np.where(expected < _RARE / classes, kappa, _CALIBRATED) * expected
        suppressed = (seldom & (probability < least)) | (probability < _VANISHED)
        if (doubtful := seldom & ~suppressed).any():
            suppressed |= _disguised(outputs, doubtful, probability, least)
    return Detection(probability, counts / rows, expected, by_paper, suppressed & ~stray_labels(outputs))


def stray_labels(outputs: Outputs) -> Mask:
    """Labels without a column that look like a slip or a placeholder, not like a class that was removed."""
    stray = np.zeros(len(outputs.label_names), dtype=bool)
    if outputs.absent and outputs.labels is not None:
        known, lacking = np.split(np.bincount(outputs.labels, minlength=len(stray)), [len(outputs.classes)])
        usual = np.median(known[known > 0]) if known.any() else 0
        few = lacking < min(MANY_ROWS, max(usual / 10, min(usual / 2, 5)))
        stray[len(known) :] = few | [name.casefold() in _PLACEHOLDERS for name in outputs.absent]
    return stray


def _disguised(outputs: Outputs, doubtful: Mask, probability: Floats, least: Floats) -> Mask:
    """Which of the `doubtful` classes are suppressed, although their mean probability reaches `least`."""
    starved: Mask = doubtful & (np.pad(_sharpened_probabilities(outputs), (0, len(outputs.absent))) < least)
    if outputs.labels is None:
        return starved
    rows = np.bincount(outputs.labels, minlength=len(doubtful))
    expected, counts = rows / len(outputs), np.bincount(outputs.predictions, minlength=len(rows))
    rare = expected < _RARE / len(rows)
    calibrated = (_CALIBRATED * expected < probability) & (_CALIBRATED * probability < expected)
    never = doubtful & (rows >= MANY_ROWS) & (counts <= _NEVER * rows) & ~(rare & calibrated)
    works = np.count_nonzero(outputs.predictions == outputs.labels) >= _WORKING * (len(outputs) - rows)
    disguised: Mask = works & (starved | never)
    # A barely trained model leaves classes unpredicted too, but seldom ranks them last.
    for column in np.flatnonzero(doubtful & ~disguised & ~rare):
        disguised[column] = _nearly_last(outputs, int(column))
    return disguised


def _sharpened_probabilities(outputs: Outputs) -> Floats:
    """Mean probabilities at the temperature at which the model is sure of a hundredth of the rows.

    A second softmax, or logits divided by 10, give every class nearly 1/K and change no prediction.
    """
    matrix = outputs.log_probs
    middle = (matrix.shape[1] - 1) // 2
    leads = by_blocks(
        lambda block: block.max(axis=1) - np.partition(block, middle, axis=1)[:, middle], matrix
    )
    lead = max(np.quantile(leads, 0.99, method="higher"), 1e-12)
    factor = max(1, np.log(_SURE_ODDS * (matrix.shape[1] - 1)) / lead)
    totals = [softmax(factor * matrix[rows], axis=1).sum(axis=0) for rows in row_blocks(*matrix.shape)]
    sharpened: Floats = np.sum(totals, axis=0) / len(matrix)
    return sharpened


def _nearly_last(outputs: Outputs, column: int) -> bool:
    matrix = outputs.log_probs
    beaten = by_blocks(lambda block: (block < block[:, [column]]).mean(axis=1), matrix)
    return bool(beaten.mean() < _LOW_RANK)
