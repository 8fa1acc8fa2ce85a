"""The shape of a membership attack, and the sampling that several attacks share."""

from collections.abc import Callable

import numpy as np

from vestige.audits.records.scores import Scored
from vestige.stats.arrays import Floats, Ints, Mask

# A rule gives each row a number, and calls it a member where that is at least 0.
Rule = Callable[[Scored], Floats]
# An attack makes a rule from rows and a mask of the members among them. Both kinds must occur.
MembershipAttack = Callable[[Scored, Mask], Rule[Scored]]


def balanced(member: Mask, most: int, seed: int = 0) -> Ints:
    """Equally many members and non-members, at most `most` of each, drawn at random."""
    count = min(most, int(member.sum()), int((~member).sum()))
    sides = [np.flatnonzero(member), np.flatnonzero(~member)]
    return np.concatenate([np.random.default_rng(seed).permutation(side)[:count] for side in sides])


def classes_with(labels: Ints, member: Mask, least: int) -> Ints:
    """The classes that have at least `least` members and as many non-members."""
    size = int(labels.max()) + 1
    counts = [np.bincount(labels[side], minlength=size) for side in (member, ~member)]
    return np.flatnonzero(np.minimum(*counts) >= least)


def standardiser(features: Floats) -> Callable[[Floats], Floats]:
    """Centre and scale columns as `features` needs. A column that varies only by rounding stays flat."""
    centre, spread = features.mean(axis=0), features.std(axis=0)
    spread = np.where(spread > 1e-9, spread, 1.0)
    return lambda other: (other - centre) / spread
