"""The constants of the verdict on classes. docs/verdicts.md says where they come from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """How one measure is judged."""

    leak_above: float
    clear_below: float
    seed_deviation: float = 0.0
    """Between retrainings, as assumed before any references are seen."""
    assumed_runs: int = 8
    """How many retrainings' worth of weight that deviation has."""
    usual_allowance: float = 0.0
    """What references raise the limits by on average. It is assumed where there are none."""


@dataclass(frozen=True)
class ClassLimits:
    # These six are fitted by experiments/calibration.
    response: Limits = Limits(leak_above=0.3, clear_below=0.36, usual_allowance=0.02)
    resemblance: Limits = Limits(leak_above=0.46, clear_below=0.47, usual_allowance=0.05)
    flatness: Limits = Limits(leak_above=0.7, clear_below=0.22, usual_allowance=0.01)
    excess_separation: Limits = Limits(leak_above=0.2, clear_below=0.55, seed_deviation=0.11)
    excess_response: Limits = Limits(leak_above=0.1, clear_below=0.37, seed_deviation=0.07)
    excess_direction: Limits = Limits(leak_above=0.18, clear_below=0.52, seed_deviation=0.12)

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

    fewest_rivals: int = 3
    least_sureness: float = 0.6
    caution: float = 2
    """With fewer retained classes, or a less sure model, intervals and limits are this many times as wide."""
    rivals_to_resemble: int = 4
    """With fewer retained classes, an output that only learnt "none of these" is much like the original's."""
    least_kept: float = 0.25
    """An excess accuses only beyond this share of the original's."""
    unchanged_below: float = 0.005
    """A change in outputs or features that half precision can make, and that retraining exceeds."""
    largest_recipe_gap: float = 0.15
    """In the logarithm of how far the best logit stands out."""

    least_change: float = 0.33
    """A model whose features moved less, as a share of what the references' did, is not cleared."""
    largest_kinship: float = 0.8
    kinship_without_column: float = 0.25
    """A model that is more akin to the original is not cleared."""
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
