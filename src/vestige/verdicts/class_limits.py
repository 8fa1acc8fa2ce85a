"""The constants of the verdict on classes. docs/verdicts.md says where they come from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """How one measure is judged."""

    leak_above: float
    clear_below: float | None = None
    seed_deviation: float = 0.0
    """Between retrainings, as assumed before any references are seen."""


@dataclass(frozen=True)
class ClassLimits:
    response: Limits = Limits(leak_above=0.3)
    excess_response: Limits = Limits(leak_above=0.1, clear_below=0.25, seed_deviation=0.05)
    excess_separation: Limits = Limits(leak_above=0.2, clear_below=0.6, seed_deviation=0.13)
    assumed_runs: int = 8
    """How many retrainings' worth of weight an assumed deviation has."""

    rows_to_measure: int = 10
    rows_to_clear: int = 30
    """Both count the rows of one class."""
    fewest_hits: int = 5
    least_recall: float = 0.3
    """An untrained output can win this many of an unfamiliar class's rows by default."""
    least_sure_share: float = 0.3
    """Without labels, a class is still predicted if it surely wins this much of an equal share."""
    most_tied: float = 0.25
    """A column that has one value in more of the rows proves nothing."""

    inverted_response: float = 0.1
    """How far the response may lie below the references', beyond its interval."""
    stray_recall: float = 0.02
    least_liveliness: float = 0.6
    """As a share of the references' or, where none has the column, of `usual_liveliness`."""
    usual_liveliness: float = 0.15
    largest_remainder: float = 0.6
    trained_depth: float = 0.5
    trained_sinking: float = 0.2
    """From these two values on, references count as showing a logit that was trained down."""

    def of(self, measure: str) -> Limits:
        limits: Limits = getattr(self, measure.replace("-", "_"))
        return limits
