"""The splits of the unlearning game of Tu, Hu and Ma (2025)."""

from dataclasses import dataclass, replace

import numpy as np

from vestige.errors import InputError
from vestige.stats.arrays import Ints, Mask, Texts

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


def draw_split(
    rows: int, *, alpha: float = ALPHA, calibration: float = 0.0, seed: int = 0, within: Mask | None = None
) -> Split:
    """Split `rows` uniformly at random, with as many test rows as forget rows.

    Args:
        alpha: The unlearning portion, |forget| / (|retain| + |forget|).
        calibration: The share of the rows to keep from both models, for fitting attacks.
        within: The rows of a request. Half of them are forgotten and half unseen, whatever `alpha` is.
    """
    if not 0 < alpha < 1:
        raise InputError(f"alpha is the share of the training rows to forget, between 0 and 1, not {alpha}.")
    if not 0 <= calibration < 1:
        raise InputError(f"calibration is a share of the rows, at least 0 and below 1, not {calibration}.")
    if seed < 0:
        raise InputError(f"the seed must be 0 or more, not {seed}.")
    playing = rows - round(calibration * rows)
    each = round(alpha * playing / (1 + alpha)) if within is None else int(within.sum()) // 2
    if each < 1 or playing - 2 * each < 1:
        empty = "forget" if each < 1 else "retain"
        drawn = f"with alpha {alpha:g}" if within is None else f"with {within.sum()} in the request"
        raise InputError(f"{rows} rows or people {drawn} leave no row to {empty}; use more.")
    order = np.random.default_rng(seed).permutation(rows)
    if within is not None:
        order = order[np.argsort(~within[order], kind="stable")]
    forget, test, retain, spare = (np.sort(part) for part in np.split(order, [each, 2 * each, playing]))
    return Split(retain, forget, test, spare)


class Owners:
    """Whose each row is, so that a split deals out people. Without groups each row is its own person."""

    def __init__(self, rows: int, groups: Texts | None, within: Mask | None) -> None:
        self._of_row = np.arange(rows)
        if groups is not None:
            # Numbered as they first occur, so that renaming the people changes no split.
            _, firsts, owners = np.unique(groups, return_index=True, return_inverse=True)
            self._of_row = np.argsort(np.argsort(firsts))[owners]
        self._count = int(self._of_row.max(initial=-1)) + 1
        self._within = None if within is None else np.bincount(self._of_row, within) > 0

    def draw(self, alpha: float, calibration: float, seed: int) -> Split:
        """A split of the people."""
        return draw_split(self._count, alpha=alpha, calibration=calibration, seed=seed, within=self._within)

    def rows_of(self, people: Split) -> Split:
        return Split(*(np.flatnonzero(np.isin(self._of_row, part)) for part in vars(people).values()))
