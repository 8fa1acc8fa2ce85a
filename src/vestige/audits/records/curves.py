"""ROC curves cut down to a size that a result can hold."""

from typing import Any

import numpy as np

from vestige.results.swap import Curve
from vestige.stats.arrays import Floats, Mask
from vestige.stats.roc import Roc, roc

_STEPS = 30
_LOW_RATES = (0.01, 0.001)


def summary(values: Floats, member: Mask, unseen_units: int) -> dict[str, Any]:
    """An attack's curve as a result holds it. A low false-positive rate needs enough unseen units."""
    curve = roc(values, member)
    rates = {f"{rate:g}": curve.tpr_at(rate) for rate in _LOW_RATES if unseen_units * rate >= 1}
    return {"auroc": curve.auroc, "tpr_at_fpr": rates, "roc": thinned(curve)}


def thinned(curve: Roc) -> Curve:
    """At most 122 of the curve's own points, spaced for both linear and logarithmic axes."""
    kept = [np.array([0, len(curve.fpr) - 1])]
    for rates, count in ((curve.fpr, curve.negatives), (curve.tpr, curve.positives)):
        grid = np.r_[0, np.geomspace(1 / count, 1, _STEPS - 1), np.linspace(0, 1, _STEPS)]
        kept.append(np.searchsorted(rates, grid + 1e-12, side="right") - 1)
    points = np.unique(np.concatenate(kept))
    return Curve(fpr=curve.fpr[points].round(7).tolist(), tpr=curve.tpr[points].round(7).tolist())
