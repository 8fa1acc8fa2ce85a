"""Whether a model is still of use. One that says nothing passes every membership test."""

import math

import numpy as np

from vestige.outputs.evidence import Outputs
from vestige.records.scores import labels_of
from vestige.stats.arrays import Mask
from vestige.stats.intervals import Estimate, proportion

_LEAST_KAPPA = 0.2
LARGEST_LOSS = 0.1  # of accuracy, against the original or a retrained model


def accuracy(outputs: Outputs, rows: Mask) -> Estimate | None:
    if not rows.any():
        return None
    return proportion(int((outputs.predictions == labels_of(outputs))[rows].sum()), int(rows.sum()))


def is_guessing(outputs: Outputs, rows: Mask) -> bool:
    """Whether the predictions are little better than the same ones shuffled (Cohen's κ below 0.2).

    Unlike accuracy, this is not fooled by a constant model on imbalanced classes.
    """
    labels, predictions = labels_of(outputs)[rows], outputs.predictions[rows]
    shares = [
        np.bincount(side, minlength=len(outputs.label_names)) / len(side) for side in (labels, predictions)
    ]
    chance = float(shares[0] @ shares[1])
    noise = 2 * math.sqrt(chance * max(0.0, 1 - chance) / len(labels))
    return bool(np.mean(labels == predictions) - chance <= max(_LEAST_KAPPA * (1 - chance), noise))
