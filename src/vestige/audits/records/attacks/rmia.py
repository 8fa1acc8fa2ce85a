"""RMIA (Zarifzadeh et al., 2024): how much likelier a row is under one model than under the others."""

from collections.abc import Sequence

import numpy as np

from vestige.audits.records.scores import ClassifierScores, RecordScores
from vestige.stats.arrays import Floats, Mask
from vestige.stats.roc import percentiles

RMIA = "rmia"
_OFFLINE = 0.5  # the paper's a, which it tunes between 0 and 1


def rmia(models: Sequence[RecordScores], forget: Mask) -> Floats:
    """(models, records): each model attacked with all the others as its references.

    With m the others' mean p_y, a row's ratio is p_y / (((1 + a) m + 1 − a) / 2). Its value is the share
    of test rows with a lower ratio, less 1/2. A loss gives no p_y, so its percentile stands in.
    """
    likelihoods = np.array([_likelihood(model) for model in models])
    others = (likelihoods.sum(axis=0) - likelihoods) / (len(models) - 1)
    ratios = 2 * likelihoods / ((1 + _OFFLINE) * others + 1 - _OFFLINE)
    return np.array([percentiles(ratio, among=ratio[~forget]) - 0.5 for ratio in ratios])


def _likelihood(rows: RecordScores) -> Floats:
    return np.exp(rows.log_confidence) if isinstance(rows, ClassifierScores) else percentiles(rows.main)
