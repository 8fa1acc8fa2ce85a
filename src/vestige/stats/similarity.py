"""How alike two sets of features on the same rows are."""

import numpy as np

from vestige.stats.arrays import Floats


def debiased_cka(first: Floats, second: Floats) -> float | None:
    """Linear centred kernel alignment, from the unbiased estimator of HSIC (Song et al., 2012).

    It is 1 for features that differ only by a rotation or a scale, and near 0 for unrelated ones however
    wide they are. None where either is constant, or there are under four rows.
    """
    if len(first) < 4:
        return None
    first, second = (
        np.asarray(each, np.float64) - each.mean(axis=0, dtype=np.float64) for each in (first, second)
    )
    scale = _hsic(first, first) * _hsic(second, second)
    return min(1.0, float(_hsic(first, second) / np.sqrt(scale))) if scale > 0 else None


def _hsic(first: Floats, second: Floats) -> float:
    """Up to a factor that depends on the rows alone. The columns are centred."""
    rows = len(first)
    ours, theirs = (np.einsum("ij,ij->i", each, each) for each in (first, second))
    if first.shape[1] * second.shape[1] < rows**2:
        products = np.sum((first.T @ second) ** 2)
    else:
        products = np.sum((first @ first.T) * (second @ second.T))
    return float(
        products - rows / (rows - 2) * (ours @ theirs) + ours.sum() * theirs.sum() / ((rows - 1) * (rows - 2))
    )
