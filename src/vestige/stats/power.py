"""The Yeo–Johnson transform, with the λ that maximises the Gaussian likelihood.

SciPy and scikit-learn stop their search, silently, at a bound that depends on the dtype. For tiny
probabilities the best λ is about −1/mean(p), far beyond that bound, so the search is done here.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from vestige.stats.arrays import Floats, row_blocks

_SKETCH_SIZE = 4096


@dataclass(frozen=True)
class PowerTransform:
    """T(p) = ((1 + p)^λ − 1)/λ for p ≥ 0, up to an increasing affine map that keeps it representable."""

    power: float
    """λ·scale. λ itself can exceed the largest float."""
    origin: float
    scale: float

    @property
    def lam(self) -> float:
        return self.power / self.scale

    def __call__(self, values: Floats) -> Floats:
        distance = (np.log1p(values) - self.origin) / self.scale
        return np.expm1(self.power * distance) / self.power if self.power else distance


def fit_yeo_johnson(ranked: Floats) -> PowerTransform:
    """Fit ascending, non-negative values. Constant values get λ = 0."""
    logs = np.log1p(ranked)
    lowest, highest = float(logs[0]), float(logs[-1])
    if lowest == highest:
        return PowerTransform(0.0, lowest, 1.0)
    spread = (logs - lowest) / (highest - lowest)
    mean = float(spread.mean())
    unit = min(mean, 1 - mean)  # in this unit the best power is of order 1
    spread /= unit
    start, step = -0.5, 0.25
    if len(spread) > 8 * _SKETCH_SIZE:
        edges = np.linspace(0, len(spread), _SKETCH_SIZE + 1).astype(np.intp)
        sketch = np.add.reduceat(spread, edges[:-1]) / np.diff(edges)
        start = _root(lambda power: _slope(sketch, power), start, step)
        step = 1e-3 * max(abs(start), 1e-3)
    power = _root(lambda power: _slope(spread, power), start, step)
    return PowerTransform(power / unit, lowest if power < 0 else highest, highest - lowest)


def _slope(ranked: Floats, power: float) -> float:
    """The derivative of the mean negative log-likelihood, which is convex in the power."""
    power = power or 1e-7  # the formula is 0/0 there
    # Measured from this end, every exponent is negative and nothing overflows.
    origin = ranked[0] if power < 0 else ranked[-1]
    blocks = row_blocks(len(ranked), columns=2)  # each value's transform and derivative
    sizes, distances, means, derivatives, squares, products = np.array(
        [_moments(ranked[block] - origin, power) for block in blocks]
    ).T
    offsets = means - sizes @ means / len(ranked)
    covariance = products.sum() + sizes @ (offsets * derivatives)
    variance = squares.sum() + sizes @ offsets**2
    return float(covariance / variance - 1 / power - sizes @ distances / len(ranked))


def _moments(distance: Floats, power: float) -> tuple[float, ...]:
    """The size; the means of the distance, its transform and that one's derivative; two centred sums."""
    transformed = np.expm1(power * distance)
    derivative = distance * (transformed + 1)
    mean = transformed.mean()
    transformed -= mean
    sums = float(transformed @ transformed), float(transformed @ derivative)
    return len(distance), distance.mean(), mean, derivative.mean(), *sums


def _root(increasing: Callable[[float], float], start: float, step: float) -> float:
    function = cache(increasing)
    direction = -1 if function(start) > 0 else 1
    while direction * function(start + direction * step) < 0:
        start, step = start + direction * step, 4 * step
    from scipy.optimize import brentq  # slow to import, and no verdict needs it

    return float(brentq(function, start, start + direction * step, xtol=1e-12, rtol=1e-9))


def yeo_johnson_signed(values: Floats) -> Floats:
    """Fit and apply the two-sided transform to standardised values, where λ is of order 1."""
    logs, negative = np.log1p(np.abs(values)), values < 0
    sides = logs[~negative], logs[negative]
    jacobian = (sides[0].sum() - sides[1].sum()) / len(values)

    def halves(lam: float) -> tuple[Floats, Floats]:
        up, down = lam or 1e-12, (2 - lam) or 1e-12
        return np.expm1(up * sides[0]) / up, -np.expm1(down * sides[1]) / down

    def cost(lam: float) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            variance = np.concatenate(halves(lam)).var()
        return float(np.log(variance) / 2 - (lam - 1) * jacobian) if np.isfinite(variance) else np.inf

    transformed = np.empty_like(values)
    from scipy.optimize import minimize_scalar

    best = minimize_scalar(cost, bracket=(-2.0, 2.0), tol=1e-6).x
    transformed[~negative], transformed[negative] = halves(best)
    return transformed
