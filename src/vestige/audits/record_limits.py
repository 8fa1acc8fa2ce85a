"""The constants of the verdicts on records and on SWAP tests. docs/records.md gives their reasons."""

from dataclasses import dataclass

from vestige.errors import InputError

TOLERANCE = 0.1


@dataclass(frozen=True)
class RecordLimits:
    tolerance: float = TOLERANCE
    """The advantage that every interval must stay below for `no-leak-found`."""
    false_alarm_rate: float = 0.01
    """Shared between all attacks and both directions. Below 5%, as cross-fitted attacks have heavy tails."""
    least_rows: int = 20
    least_people: int = 8
    """In the forget set, and in the test set: below these Student's test is not to be trusted."""
    errors_of_room: float = 4.5
    """An honest model's largest chance advantage plus its interval, in standard errors."""

    unlike_level: float = 0.002
    """The p-value below which forget and test rows do not pass for a random split."""
    unlike_size: float = 0.2
    unlike_reordering: float = 0.05
    """Between such sets, a leak needs both an advantage and a change of order beyond these."""
    seed_deviation: float = 0.04
    shift_deviation: float = 0.07
    """How far a chosen set's advantages, and its side-by-side figure, are assumed to move between seeds."""
    column_deviation: float = 0.15
    """The same for the advantage in guessing an input column, which a seed may weigh its proxies for."""
    assumed_runs: int = 2
    """How many references' worth of weight those assumptions have."""
    disagreement_level: float = 0.005
    """The p-value below which SWAP pairs differ by more than their errors."""

    trace_level: float = 0.02
    least_trace: float = 0.025
    """A reference shows a trace of the forget rows if its AUROC is this far above 0.5, and beyond chance."""
    same_outputs: float = 1e-5
    """The relative difference that storing a model's outputs explains, and training does not."""
    least_values: int = 15
    """Two models whose outputs take fewer values can agree everywhere by honest means."""

    false_discovery_rate: float = 0.1
    many_exposed: int = 10
    """Chance does not mark this many as exposed, so the marks stand without a leak of the whole set."""

    def __post_init__(self) -> None:
        if not 0 < self.tolerance < 1:
            raise InputError(f"the tolerance is an advantage, between 0 and 1, not {self.tolerance}.")
