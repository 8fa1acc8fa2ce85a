"""A Gaussian for each class in logit space, fitted without labels while the class shares are held.

Unlearning pours a forgotten class into a few retained ones, which become too full. Holding the
shares pushes the surplus back out, and the forgotten component moves to where that surplus lies.
"""

from dataclasses import dataclass

import numpy as np

from vestige.stats.arrays import Floats, Ints, Mask

_STEPS = 20
_BALANCING_STEPS = 3
_OWN_SHAPE = 0.6  # the most that a class's covariance counts against the pooled one


@dataclass(frozen=True)
class Mixture:
    """Each class's log posterior, up to a constant for each row, as a quadratic function."""

    weights: Floats
    intercepts: Floats
    fit: float
    """The lower bound on the mean log-likelihood that the fit maximises."""

    def __call__(self, points: Floats) -> Floats:
        # Stored class by class, the sums over each row's few classes run along memory.
        return (self.weights.T @ _quadratic(points).T).T + self.intercepts


def fit_mixture(points: Floats, start: Ints, shares: Floats, free: Mask) -> Mixture:
    """Expectation–maximisation from the assignment `start`, with Sinkhorn steps that hold `shares`.

    The classes marked `free` keep only their total share.
    """
    terms, shares = _quadratic(points), shares.copy()
    membership, boost = np.eye(len(shares))[start], np.ones(len(shares))
    for _ in range(_STEPS):
        sizes = membership.sum(axis=0) + 1e-6
        if free.any():
            shares[free] = sizes[free] / sizes[free].sum() * shares[free].sum()
        weights, intercepts = _gaussians(membership.T @ terms / sizes[:, None], sizes, points.shape[1])
        intercepts += np.log(shares)
        joint = terms @ weights + intercepts
        odds = np.exp(np.maximum(joint - joint.max(axis=1, keepdims=True), -70))
        for _ in range(_BALANCING_STEPS):
            boost = shares / ((1 / (odds @ boost)) @ odds)
        boost = np.maximum(boost / boost.max(), 1e-100)
        membership = odds * boost / (odds @ boost)[:, None]
    fit = float(np.sum(membership * (joint - np.log(membership))) / len(points))
    return Mixture(weights, intercepts + np.log(boost), fit)


def _quadratic(points: Floats) -> Floats:
    """x and the upper triangle of xxᵀ, which make each step two matrix products."""
    rows, width = points.shape
    terms, start = np.empty((width * (width + 3) // 2, rows)), width
    terms[:width] = points.T
    for first in range(width):
        np.multiply(terms[first], terms[first:width], out=terms[start : start + width - first])
        start += width - first
    return terms.T


def _gaussians(moments: Floats, sizes: Floats, width: int) -> tuple[Floats, Floats]:
    """The log densities' coefficients on the quadratic terms, and their constants."""
    first, second = np.triu_indices(width)
    means = moments[:, :width]
    covariances = np.empty((len(sizes), width, width))
    covariances[:, first, second] = covariances[:, second, first] = moments[:, width:]
    covariances -= means[:, :, None] * means[:, None, :]
    pooled = np.tensordot(sizes / sizes.sum(), covariances, 1)
    own = (_OWN_SHAPE * sizes / (sizes + width))[:, None, None]
    covariances = own * covariances + (1 - own) * pooled + 1e-6 * np.eye(width)
    precisions = np.linalg.inv(covariances)
    linear = np.einsum("kij,kj->ki", precisions, means)
    squares = precisions[:, first, second] * np.where(first == second, -0.5, -1)
    constants = -(np.sum(linear * means, axis=1) + np.linalg.slogdet(covariances)[1]) / 2
    return np.hstack([linear, squares]).T, constants
