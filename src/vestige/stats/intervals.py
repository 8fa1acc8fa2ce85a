"""Estimates that carry their 95% intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

Z_95 = 1.959963984540054


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. The ends are None where no interval can be given."""

    value: float
    low: float | None = None
    high: float | None = None


def proportion(successes: float, trials: int) -> Estimate:
    """Wilson's score interval, which stays sound at 0% and 100%."""
    share, spread = successes / trials, Z_95**2 / trials
    centre = (share + spread / 2) / (1 + spread)
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return Estimate(share, min(share, max(0.0, centre - half)), max(share, min(1.0, centre + half)))


def mean(values: Sequence[float]) -> Estimate:
    """The mean of independent runs, with Student's interval."""
    from scipy.special import stdtrit

    centre = float(np.mean(values))
    if len(values) < 2:
        return Estimate(centre)
    half = float(stdtrit(len(values) - 1, 0.975) * np.std(values, ddof=1) / math.sqrt(len(values)))
    return Estimate(centre, centre - half, centre + half)


def seed_variance(references: Sequence[float], assumed_deviation: float, assumed_runs: int) -> float:
    """The variance of one more retraining's excess over these references.

    A few references cannot show how much retrainings differ, so their spread is pooled with an assumed
    one, which weighs as much as `assumed_runs` retrainings.
    """
    if not references:
        return 0.0
    count = len(references)
    seen = float(np.var(references)) * count
    return (assumed_runs * assumed_deviation**2 + seen) / (assumed_runs + count - 1) * (1 + 1 / count)
