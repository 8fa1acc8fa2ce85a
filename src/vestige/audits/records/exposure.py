"""Who is still exposed: each forgotten person or record, set against the unseen ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from vestige.audits.records.model import RecordModel
from vestige.stats.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Exposures:
    """One entry for each unit of the forget set, the most exposed first.

    Attributes:
        rows: One of the unit's rows in the outputs.
        sizes: How many rows it has.
        shifts: How much more familiar it looks than the median test unit, in standard deviations of a row.
        p_values: Two-sided and conformal: from its rank among the test units.
        q_values: The least false discovery rate at which it is marked (Benjamini and Hochberg).
    """

    rows: Ints
    sizes: Ints
    shifts: Floats
    p_values: Floats
    q_values: Floats


def exposures(model: RecordModel, references: Sequence[RecordModel]) -> Exposures:
    """The p- and q-values hold if forget and test units are exchangeable (Bates et al., 2023)."""
    sample = model.sample
    usual = np.mean([ndtri(other.places) for other in references], axis=0) if references else 0.0
    means, forget = sample.part_means(ndtri(model.places) - usual), sample.forget[sample.firsts]
    own, unseen = means[forget], np.sort(means[~forget])
    beyond = np.minimum(unseen.searchsorted(own, "right"), len(unseen) - unseen.searchsorted(own, "left"))
    p_values, shifts = np.minimum(1.0, 2 * (beyond + 1) / (len(unseen) + 1)), own - np.median(unseen)
    order = np.lexsort([-np.abs(shifts), p_values])
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    return Exposures(
        rows=sample.rows[sample.firsts][forget][order],
        sizes=np.bincount(sample.parts)[forget][order],
        shifts=shifts[order],
        p_values=p_values[order],
        q_values=np.minimum.accumulate(scaled[::-1])[::-1],
    )
