"""Measures of what a model's features, the input of its last layer, hold about a class."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from vestige.stats.arrays import Floats, Ints, Mask, row_blocks
from vestige.stats.excess import Measure

# Where the features are fewer than the classes, any mean lies in the others' span, but only by large weights.
_RIDGE = 0.01


@dataclass(frozen=True, eq=False)
class FeatureMeasures:
    """One model's measures. A class is given by its position in `forgotten`."""

    features: Floats
    labels: Ints
    others: Mask
    """The rows of retained classes."""
    forgotten: Ints
    _directions: dict[int, Measure | None] = field(default_factory=dict)

    def direction(self, position: int) -> Measure | None:
        """How far the class's mean lies from every blend of the retained classes' means, as a logarithm.

        Training gives a class a direction of its own. One that was never learnt lies among the others.
        The unit is the radius of all these means, so the features' scale does not count.
        """
        if position not in self._directions:
            self._directions[position] = self._direction(position)
        return self._directions[position]

    def _direction(self, position: int) -> Measure | None:
        retained = np.flatnonzero(np.bincount(self.labels[self.others]))
        classes = np.r_[retained, self.forgotten[position]]
        means = self._means[classes] - self._means[classes].mean(axis=0)
        gram = means @ means.T
        radius = np.trace(gram) / len(classes)  # squared, like the distance
        if len(retained) < 2 or radius <= 1e-12 * np.mean(self._means**2):
            return None
        # The weights that make the blend shortest, where the class's is 1 and all sum to 0.
        inverse = np.linalg.inv(gram + _RIDGE * radius * np.eye(len(classes)))[-1]
        inverse -= 1 / (_RIDGE * radius * len(classes))
        weights, distance = inverse / inverse[-1], 1 / inverse[-1]

        slopes = np.zeros_like(self._means)
        by_radius = (_RIDGE * (weights @ weights) / distance - 1 / radius) / len(classes)
        slopes[classes] = np.outer(weights, weights @ means) / distance + by_radius * means
        errors = np.concatenate([self._errors(rows, slopes) for rows in row_blocks(*self.features.shape)])
        return Measure(
            float(np.log(distance / radius) / 2), errors[self.labels == classes[-1]], errors[self.others]
        )

    def _errors(self, rows: slice, slopes: Floats) -> Floats:
        labels = self.labels[rows]
        moved = np.einsum("ij,ij->i", self.features[rows] - self._means[labels], slopes[labels])
        errors: Floats = moved / self._counts[labels]
        return errors

    @cached_property
    def _counts(self) -> Ints:
        return np.bincount(self.labels, minlength=self.forgotten.max() + 1)

    @cached_property
    def _means(self) -> Floats:
        rows = np.arange(len(self.labels))
        shares = csr_array(
            (1 / self._counts[self.labels], (self.labels, rows)), (len(self._counts), len(rows))
        )
        blocks = row_blocks(len(rows), self.features.shape[1] // 64)
        means: Floats = np.sum([shares[:, block] @ self.features[block] for block in blocks], axis=0)
        return means
