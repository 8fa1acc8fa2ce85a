"""ROC curves cut down to a size that a result can hold."""

import numpy as np

from vestige.results.swap import Curve
from vestige.stats.roc import Roc

_STEPS = 30


def thinned(curve: Roc) -> Curve:
    """At most 122 of the curve's own points, spaced for both linear and logarithmic axes."""
    kept = [np.array([0, len(curve.fpr) - 1])]
    for rates, count in ((curve.fpr, curve.negatives), (curve.tpr, curve.positives)):
        grid = np.r_[0, np.geomspace(1 / count, 1, _STEPS - 1), np.linspace(0, 1, _STEPS)]
        kept.append(np.searchsorted(rates, grid + 1e-12, side="right") - 1)
    points = np.unique(np.concatenate(kept))
    return Curve(fpr=curve.fpr[points].round(7).tolist(), tpr=curve.tpr[points].round(7).tolist())
