"""The rules that the verdict on one model's records and that of a SWAP test share."""

import math
from dataclasses import replace

from vestige.audits.calibration import CALIBRATION, Calibration
from vestige.audits.records.comparison import Comparison
from vestige.audits.ruling import Ruling, cleared, inconclusive, leak


def with_tolerance(tolerance: float) -> Calibration:
    return replace(CALIBRATION, records=replace(CALIBRATION.records, tolerance=tolerance))


def rule(comparison: Comparison, units: float, obstacle: Ruling | None, *, grouped: bool) -> Ruling:
    """First look for a leak, then for any reason not to clear. `units` counts the smaller of the two sets."""
    limits, count = comparison.limits, round(units)
    needed = comparison.rows_needed(count)
    if count < (least := limits.least_people if grouped else limits.least_rows):
        return inconclusive("few-records", needed, count=count, least=least)
    if (name := comparison.accuser) is not None:
        too_hard = comparison.reordering.value < 0 < comparison.beyond_chance(comparison.reordering)
        size = abs(comparison.attacks[name].value)
        return leak("forgotten-too-hard" if too_hard else "told-apart", attack=name, size=size)
    if comparison.shifted:
        return leak("shifted")
    if obstacle is not None:
        return obstacle
    if comparison.has_sign:
        return inconclusive("may-be-seeds" if comparison.drawn_alike else "sets-differ")
    if comparison.at_most >= limits.tolerance:
        # Rounded up and never to the tolerance, so that the sentence does not read as a pass.
        at_most = min(1.0, math.floor(100 * comparison.at_most + 1) / 100)
        return inconclusive(
            "more-records",
            needed,
            count=count,
            at_most=at_most,
            tolerance=limits.tolerance,
            attack=comparison.widest,
        )
    return cleared("within-tolerance", at_most=comparison.at_most, tolerance=limits.tolerance)
