"""Label-free thresholds on ascending scores. Rows above the threshold form the high group."""

from collections.abc import Callable

import numpy as np

from vestige.stats.arrays import Floats

_MOST_FITTED = 20_000


def otsu(ranked: Floats) -> float:
    """The cut with the largest between-class variance, exactly: no histogram is involved."""
    if ranked[0] == ranked[-1]:
        return float(ranked[-1])
    # On a unit range, the squares of tiny scores cannot underflow.
    between = np.cumsum((ranked[:-1] - ranked.mean()) / (ranked[-1] - ranked[0]))
    between *= between
    below = np.arange(1.0, len(ranked))
    between /= below * below[::-1]
    between[ranked[1:] == ranked[:-1]] = -1
    return _cut_after(ranked, int(between.argmax()))


def kmeans(ranked: Floats) -> float:
    """Halfway between the centres of Lloyd's algorithm, started from the extremes."""
    from sklearn.cluster import KMeans

    if ranked[0] == ranked[-1]:
        return float(ranked[-1])
    unit = _unit_column(ranked)
    high = KMeans(2, init=unit[[0, -1]], n_init=1, tol=0).fit_predict(unit)
    return _cut_after(ranked, int(high.argmax()) - 1)


def gaussian_mixture(ranked: Floats) -> float:
    """Where, above the lower mean, the upper of two fitted Gaussians becomes the likelier."""
    from sklearn.mixture import GaussianMixture

    if ranked[0] == ranked[-1]:
        return float(ranked[-1])
    unit = _unit_column(ranked)
    quantiles = unit[np.linspace(0, len(unit) - 1, min(len(unit), _MOST_FITTED)).astype(np.intp)]
    mixture = GaussianMixture(2, random_state=0, max_iter=500).fit(quantiles)
    high = (mixture.predict(unit) == mixture.means_.argmax()) & (unit[:, 0] > mixture.means_.min())
    return _cut_after(ranked, int(high.argmax()) - 1) if high.any() else float(ranked[-1])


def _unit_column(ranked: Floats) -> Floats:
    unit: Floats = (ranked - ranked[0]) / (ranked[-1] - ranked[0])
    return unit[:, None]


def _cut_after(ranked: Floats, index: int) -> float:
    middle = (ranked[index] + ranked[index + 1]) / 2
    # Between neighbouring floats the midpoint can round up to the higher one.
    return float(middle if middle < ranked[index + 1] else ranked[index])


THRESHOLDS: dict[str, Callable[[Floats], float]] = {"otsu": otsu, "gmm": gaussian_mixture, "kmeans": kmeans}
