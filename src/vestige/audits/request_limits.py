"""The constants of the verdict on a study's chosen rows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RequestLimits:
    false_alarm_rate: float = 0.005
    """Shared between the sets of rows that are tested. The audit of records has a rate of its own."""
    seed_deviation: float = 0.15
    """Of familiarity between retrainings, on very many rows, as assumed before any references are seen."""
    assumed_runs: int = 6
    least_rows: int = 10
