"""The data conditions of "The Illusion of Forgetting" (Figure 3): recovery from fewer test rows."""

import numpy as np

from vestige.results.study import Condition
from vestige.stats.arrays import Ints
from vestige.study.tasks.rows import evenly_shuffled


def rows_under(condition: Condition, level: float, labels: Ints, forgotten: Ints, seed: int) -> Ints:
    """The rows that the attacker gets. A lower level gives a subset of a higher one's rows.

    "imbalance" caps each forgotten class at ⌊level · ⌊rows / classes⌋⌋ rows. "test-size" keeps that share
    of all rows, evenly over the classes.
    """
    order = evenly_shuffled(labels, seed)
    if condition == "test-size":
        return np.sort(order[: round(level * len(labels))])
    cap = int(level * (len(labels) // len(np.unique(labels))) + 1e-9)
    surplus = [order[labels[order] == label][cap:] for label in forgotten]
    return np.setdiff1d(order, np.concatenate(surplus))
