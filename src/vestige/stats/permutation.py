"""Tests of some units against others that are exchangeable with them, which assume no distribution."""

from functools import lru_cache

import numpy as np

from vestige.stats.arrays import Floats, Ints, Mask

_DRAWS = 2499
_MOST_DRAWN = 1000  # units; the mean of more is normal


class LargestOf:
    """One permutation test on the largest of several statistics (Westfall and Young, 1993).

    Each statistic is one row's mean over the chosen units, less its mean over all. Random sets of as many
    units show how large they get by chance, all at once, so statistics that agree cost no power.

    `values` is (statistics, units), and must not depend on which units are chosen.
    """

    def __init__(self, values: Floats, chosen: Mask, seed: int) -> None:
        values = values - values.mean(axis=1, keepdims=True)
        count, units = int(chosen.sum()), len(chosen)
        self.observed: Floats = values[:, chosen].mean(axis=1)
        if count > _MOST_DRAWN:
            errors = values.std(axis=1) * np.sqrt((units - count) / (units - 1) / count)
            self._by_chance = errors[:, None] * np.random.default_rng(seed).normal(size=(len(values), _DRAWS))
        else:
            # Sorted, so that the order of the units decides nothing.
            values, draws = values[:, np.argsort(values[0])], _draws(units, count, seed)
            self._by_chance = np.array([row[draws].mean(axis=1) for row in values])

    def limits(self, level: float) -> Floats:
        """For each statistic, a value such that by chance any exceeds its own with probability `level`."""
        # On the scale of its own upper quantile, a skewed statistic does not crowd out the others.
        scales = np.quantile(np.column_stack([self._by_chance, self.observed]), 0.99, axis=1)
        scales = np.maximum(scales, 1e-9)
        largest = np.sort((self._by_chance / scales[:, None]).max(axis=0))
        limits: Floats = scales * largest[-round(level * (_DRAWS + 1))] + 1e-9  # a tie is not beyond chance
        return limits


@lru_cache(maxsize=2)
def _draws(units: int, count: int, seed: int) -> Ints:
    generator = np.random.default_rng(seed)
    return np.array([generator.choice(units, count, replace=False) for _ in range(_DRAWS)])


def tail_p_values(values: Floats, others: Floats) -> Floats:
    """For each value, the chance that one more of the `others`, which centre on 0, would be as high.

    It is the conformal p-value (Bates et al., 2023), except among the 10 to 20 highest. A rank cannot say
    how far beyond all others a value lies, so those are taken for a power law's tail, a heavy one. With
    S = Σ ln(x/u) over the k above u, one more that is above u exceeds x with chance (1 + ln(x/u) / S)^−k.
    """
    ranked = np.sort(others)
    p_values: Floats = (len(ranked) - ranked.searchsorted(values) + 1) / (len(ranked) + 1)
    count = min(len(ranked) // 4, int(np.clip(len(ranked) // 50, 10, 20)))
    start = ranked[-count - 1]
    if 0 < start < ranked[-1]:
        total, high = np.log(ranked[-count:] / start).sum(), values > start
        p_values[high] = (
            (count + 1) / (len(ranked) + 1) * (1 + np.log(values[high] / start) / total) ** -count
        )
    return p_values


def q_values(p_values: Floats) -> Floats:
    """The least false discovery rate at which each is marked (Benjamini and Hochberg).

    The least of them tests whether there is anything to mark at all (Simes).
    """
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted
