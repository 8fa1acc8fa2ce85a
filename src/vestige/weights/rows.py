"""Choosing the rows that the probes use."""

from collections.abc import Sequence

import numpy as np

from vestige.errors import InputError
from vestige.stats.arrays import Ints, Mask
from vestige.training.data import Data


def forgotten_rows(train: Data, test: Data, classes: Sequence[int]) -> Mask:
    """Which test rows are of the forgotten classes, once both sets are known to hold what a probe needs."""
    if not len(classes) or not all(isinstance(label, int | np.integer) for label in classes):
        raise InputError(f"classes must list the forgotten classes' indices, such as [3], not {classes!r}.")
    for name, data in (("train", train), ("test", test)):
        if lacking := sorted(set(classes) - set(data.labels.tolist())):
            raise InputError(
                f"{name} has no rows of class {lacking[0]}. It must hold the forgotten classes too."
            )
        if np.isin(data.labels, classes).all():
            raise InputError(f"{name} has only forgotten classes. It must hold the retained classes too.")
    return np.isin(test.labels, classes)


def some_of_each_class(labels: Ints, limit: int, seed: int) -> Ints:
    """The positions of up to `limit` random rows of each class."""
    order = np.random.default_rng(seed).permutation(len(labels))
    return np.sort(np.concatenate([order[labels[order] == label][:limit] for label in np.unique(labels)]))
