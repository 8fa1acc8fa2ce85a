"""A linear probe: how well a new head reads the forgotten classes from a model's frozen features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

from vestige.errors import InputError
from vestige.stats.arrays import Floats, Mask
from vestige.training.data import Data
from vestige.training.head import features, find_head
from vestige.weights.rows import forgotten_rows, some_of_each_class

_ROWS_PER_CLASS = 500
_SHRINKAGE = 0.1


@dataclass(frozen=True)
class ProbeAccuracy:
    """The new head's accuracy on the test rows. `found` says which forgotten rows it got right."""

    forget_accuracy: float
    retain_accuracy: float
    found: Mask


def linear_probe(
    model: nn.Module,
    train: Data,
    test: Data,
    classes: Sequence[int],
    *,
    head: str | None = None,
    seed: int = 0,
) -> ProbeAccuracy:
    """Fit a head on the features of `train`, which holds every class, and score it on `test`.

    The head is a shrunk linear discriminant with equal priors. It has a closed form, so no model is
    favoured by converging sooner, and the features' scales do not matter. The seed picks the rows.
    """
    forgotten = forgotten_rows(train, test, classes)
    layer = find_head(model, train, head)
    train = train.subset(some_of_each_class(train.labels, _ROWS_PER_CLASS, seed))
    count = len(np.unique(train.labels))
    if len(train) <= count:
        raise InputError("the linear probe needs more than one training row of each class.")
    discriminant = LinearDiscriminantAnalysis("lsqr", _SHRINKAGE, priors=np.full(count, 1 / count))
    probe = make_pipeline(StandardScaler(), discriminant).fit(_features(model, train, layer), train.labels)
    right = probe.predict(_features(model, test, layer)) == test.labels
    return ProbeAccuracy(float(right[forgotten].mean()), float(right[~forgotten].mean()), right[forgotten])


def _features(model: nn.Module, data: Data, head: nn.Linear) -> Floats:
    values = features(model, data, head).cpu().double().numpy()
    if not np.isfinite(values).all():
        raise InputError("the model's features hold NaN or infinity, so it cannot be probed.")
    return values
