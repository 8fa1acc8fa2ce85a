"""The excess of a model's measure over retrained references', with its errors from rows and from seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vestige.stats.arrays import Floats


@dataclass(frozen=True, eq=False)
class Measure:
    """A contrast between two sets of rows, and each row's part in its sampling error.

    Models that are measured on the same rows err together, and their errors cancel row by row.
    """

    value: float
    own_errors: Floats
    """For each forgotten row. With `other_errors`, their squares sum to the sampling variance."""
    other_errors: Floats
    """For each row that the forgotten ones are compared with."""


def excess(ours: Measure, references: Sequence[Measure]) -> Measure:
    """`ours` less the references' mean. Without references it is `ours`."""
    count = max(1, len(references))
    return Measure(
        ours.value - sum(other.value for other in references) / count,
        ours.own_errors - sum(other.own_errors for other in references) / count,
        ours.other_errors - sum(other.other_errors for other in references) / count,
    )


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


def difference_of_means(own: Floats, others: Floats) -> Measure:
    ours, theirs = float(own.mean()), float(others.mean())
    return Measure(ours - theirs, (own - ours) / len(own), (theirs - others) / len(others))
