"""The splits of the unlearning game of Tu, Hu and Ma (2025)."""

from dataclasses import dataclass, replace

import numpy as np

from vestige.errors import InputError
from vestige.stats.arrays import Ints, Texts

ALPHA = 0.1


@dataclass(frozen=True, eq=False)
class Split:
    """Sorted row numbers. A model trains on retain and forget rows, and then unlearns the forget rows."""

    retain: Ints
    forget: Ints
    test: Ints
    calibration: Ints

    @property
    def trained(self) -> Ints:
        return np.union1d(self.retain, self.forget)

    def swapped(self) -> "Split":
        return replace(self, forget=self.test, test=self.forget)

    def redrawn(self, seed: int) -> "Split":
        """The same forget and test rows dealt afresh, as a shadow model for U-LiRA needs them."""
        rows = np.random.default_rng([seed, 1]).permutation(np.union1d(self.forget, self.test))
        forget, test = np.sort(rows.reshape(2, -1), axis=1)
        return replace(self, forget=forget, test=test)

    def roles(self) -> Texts:
        """Each row's role, in row order: the `split` of an outputs file."""
        names = ("retain", "forget", "test", "calibration")
        parts = [getattr(self, name) for name in names]
        return np.repeat(names, [len(part) for part in parts])[np.argsort(np.concatenate(parts))]


def draw_split(rows: int, *, alpha: float = ALPHA, calibration: float = 0.0, seed: int = 0) -> Split:
    """Split `rows` uniformly at random, with as many test rows as forget rows.

    Args:
        alpha: The unlearning portion, |forget| / (|retain| + |forget|).
        calibration: The share of the rows to keep from both models, for fitting attacks.
    """
    if not 0 < alpha < 1:
        raise InputError(f"alpha is the share of the training rows to forget, between 0 and 1, not {alpha}.")
    if not 0 <= calibration < 1:
        raise InputError(f"calibration is a share of the rows, at least 0 and below 1, not {calibration}.")
    if seed < 0:
        raise InputError(f"the seed must be 0 or more, not {seed}.")
    playing = rows - round(calibration * rows)
    each = round(alpha * playing / (1 + alpha))
    if each < 1 or playing - 2 * each < 1:
        empty = "forget" if each < 1 else "retain"
        raise InputError(f"{rows} rows with alpha {alpha:g} leave no row to {empty}; use more rows.")
    order = np.random.default_rng(seed).permutation(rows)
    forget, test, retain, spare = (np.sort(part) for part in np.split(order, [each, 2 * each, playing]))
    return Split(retain, forget, test, spare)
