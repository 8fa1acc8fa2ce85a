"""Attacks that set a record's likelihood under one model against that under others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vestige.audits.records.scores import AnyOutputs, ClassifierScores, RecordScores, rows_in, scores_of
from vestige.stats.arrays import Floats, Mask, Texts
from vestige.stats.roc import percentiles

_LEAST_FOR_OWN_SPREAD = 32  # shadow models on one side; with fewer, all records share one spread
_LEAST_SPREAD = 1e-3
RMIA = "rmia"
_OFFLINE = 0.5  # the paper's a, which it tunes between 0 and 1


@dataclass(frozen=True, eq=False)
class Gaussians:
    """Each record's main score over some shadow models. `seen` is false where no model gave one."""

    centre: Floats
    spread: Floats
    seen: Mask

    def log_density(self, margins: Floats) -> Floats:
        density: Floats = -0.5 * ((margins - self.centre) / self.spread) ** 2 - np.log(self.spread)
        return density


@dataclass(frozen=True, eq=False)
class Lira:
    """U-LiRA (Hayes et al., 2024): a likelihood ratio for each record, from shadows that unlearned too."""

    forgotten: Gaussians
    unseen: Gaussians

    @property
    def covered(self) -> Mask:
        return self.forgotten.seen & self.unseen.seen

    def __call__(self, margins: Floats) -> Floats:
        """ln N(φ; forgotten) − ln N(φ; unseen) for each record, and 0 for records that are not covered."""
        ratio = self.forgotten.log_density(margins) - self.unseen.log_density(margins)
        return np.where(self.covered, ratio, 0.0)


def fit_lira(margins: Floats, forgotten: Mask, unseen: Mask) -> Lira:
    """All three are (shadow models, records). The masks say who unlearned a record and who never saw it."""
    return Lira(_gaussians(margins, forgotten), _gaussians(margins, unseen))


def lira_from(shadows: Sequence[AnyOutputs], ids: Texts) -> Lira:
    """Fit on shadow models' outputs for the records `ids`."""
    margins = np.zeros((len(shadows), len(ids)))
    forgotten, unseen = np.zeros((2, *margins.shape), dtype=np.bool_)
    for index, shadow in enumerate(shadows):
        _, records, rows = np.intersect1d(ids, shadow.row_ids(), assume_unique=True, return_indices=True)
        margins[index, records] = scores_of(shadow, rows).main
        forgotten[index, records] = rows_in(shadow, "forget")[rows]
        unseen[index, records] = rows_in(shadow, "test", "calibration")[rows]
    return fit_lira(margins, forgotten, unseen)


def _gaussians(margins: Floats, present: Mask) -> Gaussians:
    counts = present.sum(axis=0)
    seen = counts > 0
    centre = np.zeros(len(counts))
    centre[seen] = np.nanmedian(np.where(present, margins, np.nan)[:, seen], axis=0)
    squares = np.where(present, (margins - centre) ** 2, 0.0).sum(axis=0)
    degrees = np.maximum(counts - 1, 0)
    shared = squares.sum() / max(1, degrees.sum())
    variance = np.where(counts >= _LEAST_FOR_OWN_SPREAD, squares / np.maximum(degrees, 1), shared)
    return Gaussians(centre, np.maximum(np.sqrt(variance), _LEAST_SPREAD), seen)


def rmia(models: Sequence[RecordScores], forget: Mask) -> Floats:
    """RMIA (Zarifzadeh et al., 2024), as (models, records): each has all the others as its references.

    With m the others' mean p_y, a row's ratio is p_y / (((1 + a) m + 1 − a) / 2). Its value is the share
    of test rows with a lower ratio, less 1/2. A loss gives no p_y, so its percentile stands in.
    """
    likelihoods = np.array([_likelihood(model) for model in models])
    others = (likelihoods.sum(axis=0) - likelihoods) / (len(models) - 1)
    ratios = 2 * likelihoods / ((1 + _OFFLINE) * others + 1 - _OFFLINE)
    return np.array([percentiles(ratio, among=ratio[~forget]) - 0.5 for ratio in ratios])


def _likelihood(rows: RecordScores) -> Floats:
    return np.exp(rows.log_confidence) if isinstance(rows, ClassifierScores) else percentiles(rows.main)
