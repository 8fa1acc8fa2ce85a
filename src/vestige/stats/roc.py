"""ROC curves with ties handled exactly. A higher score means "positive"; ±inf is a valid score."""

from dataclasses import dataclass

import numpy as np

from vestige.errors import InputError
from vestige.stats.arrays import Floats, Mask


@dataclass(frozen=True)
class Roc:
    """One point per distinct score, after (0, 0). Point i calls `score >= thresholds[i - 1]` positive."""

    fpr: Floats
    tpr: Floats
    thresholds: Floats
    positives: int
    negatives: int

    @property
    def auroc(self) -> float:
        """P(positive scores above negative), ties counting half."""
        return float(np.trapezoid(self.tpr, self.fpr))

    def tpr_at(self, fpr: float) -> float:
        """The best true-positive rate whose false-positive rate does not exceed `fpr`."""
        if self.negatives * fpr < 1 - 1e-9:
            raise InputError(
                f"a false-positive rate of {fpr:g} needs at least {np.ceil(1 / fpr):.0f} non-member rows, "
                f"but there are {self.negatives}."
            )
        return float(self.tpr[self.fpr <= fpr + 1e-12].max())


def roc(scores: Floats, positive: Mask) -> Roc:
    positives, negatives = int(positive.sum()), int((~positive).sum())
    if not positives or not negatives:
        raise InputError("an ROC curve needs both positive and negative rows.")
    ranked = np.sort(scores)
    starts = np.flatnonzero(np.r_[True, ranked[1:] != ranked[:-1]])
    thresholds = ranked[starts]
    below = np.bincount(np.searchsorted(thresholds, np.sort(scores[positive])), minlength=len(starts))
    hits = np.cumsum(below[::-1])
    called = len(scores) - starts[::-1]
    return Roc(
        np.r_[0, called - hits] / negatives,
        np.r_[0, hits] / positives,
        thresholds[::-1],
        positives,
        negatives,
    )


def auroc(scores: Floats, positive: Mask) -> float:
    return roc(scores, positive).auroc


def percentiles(values: Floats, among: Floats | None = None) -> Floats:
    """The share of `among`, or of the values themselves, that lies below each value, ties counting half."""
    order = np.argsort(values)  # searching in order is several times faster
    rising, places = values[order], np.empty(len(values))
    ranked = rising if among is None else np.sort(among)
    places[order] = ranked.searchsorted(rising, "left") + ranked.searchsorted(rising, "right")
    return places / (2 * len(ranked))
