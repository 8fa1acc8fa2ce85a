"""The constants of the verdicts on records and on SWAP tests. docs/records.md gives their reasons."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RecordLimits:
    tolerance: float = 0.1
    """The advantage that every interval must stay below for `no-leak-found`."""
