"""The limits that the verdicts on records, SWAP tests and columns share."""

import math
from typing import Literal

from vestige.audits.judge import Blocker, Effect
from vestige.errors import InputError

FALSE_ALARM_RATE = 0.01
ONE_PERSON_LEVEL = 0.002
"""The part of it for one who stands out too far, and the next for too many who stand out."""
FEW_PEOPLE_LEVEL = 0.004
LEAST_TO_COUNT = 50
"""In a smaller request, a few who remain move the whole set, which then gets their part of the rate."""
DOUBT_LEVEL = 0.05
"""A p-value that is too high to accuse a model, and too low to clear it."""
CLEAR_BELOW = 0.5
"""The share of the original's trace that an interval must stay below."""
TOLERANCE = 0.1
"""The advantage that it must stay below where there is no original."""
LEAST_UNITS = 10
"""People or records that it takes to show how much they differ."""


def check_tolerance(tolerance: float | None) -> None:
    if tolerance is not None and not 0 < tolerance < 1:
        raise InputError(f"the tolerance is an advantage, between 0 and 1, not {tolerance}.")


def bound(
    scale: Literal["share", "advantage"], size: float, reach: float, limit: float, units: float
) -> Effect:
    """A size whose interval must lie within `limit` of 0 for the model to be cleared. It accuses nobody."""
    # An honest model's size is seldom further from 0 than its reach.
    needed = max(units * (2.3 * reach / limit) ** 2, 1.5 * units, 2 * LEAST_UNITS)
    step = 10 ** (math.floor(math.log10(needed)) - 1)
    wide = Blocker("more-records", rows_needed=int(math.ceil(needed / step) * step))
    size, facts = abs(size), {"scale": scale, "at_most": abs(size) + reach, "limit": limit}
    return Effect("told-apart", size, size - reach, size + reach, None, limit, facts, wide)
