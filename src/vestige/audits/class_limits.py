"""The constants of the verdict on classes. docs/verdicts.md says where they come from."""

from dataclasses import dataclass
from typing import Literal

MeasureKind = Literal["response", "resemblance", "flatness", "separation", "combined", "direction"]


@dataclass(frozen=True)
class Scale:
    """How one measure is put on the scale where retraining is 0 and the original is 1."""

    usual_unit: float
    """The original's excess over retraining, in the measure's own units, where it cannot be measured."""
    seed_deviation: float
    """Between retrainings whose outputs show no noise, in the same units."""
    leak_above: float
    """A share of the original's excess."""


@dataclass(frozen=True)
class ClassLimits:
    # These six are fitted by experiments/calibration.
    response: Scale = Scale(usual_unit=1.0, seed_deviation=0.01, leak_above=0.08)
    resemblance: Scale = Scale(usual_unit=1.97, seed_deviation=0.08, leak_above=0.18)
    flatness: Scale = Scale(usual_unit=1.0, seed_deviation=0.01, leak_above=0.55)
    separation: Scale = Scale(usual_unit=1.23, seed_deviation=0.05, leak_above=0.25)
    combined: Scale = Scale(usual_unit=3.33, seed_deviation=0.07, leak_above=0.1)
    direction: Scale = Scale(usual_unit=0.73, seed_deviation=0.12, leak_above=0.43)

    clear_below: float = 0.75
    """For a model that is independent of the original. It falls in proportion as kinship rises."""
    least_unit: float = 0.75
    """Of the usual unit. Beside an original that shows less, any chance difference would be a large share."""
    seed_deviation_per_noise: float = 0.5
    assumed_runs: int = 8
    """How many references' worth of weight the predicted seed deviation has, beside the one that is seen."""
    usual_placebo_spread: float = 0.22
    """Of the separation, where a single reference cannot show it."""

    rows_to_measure: int = 10
    rows_to_clear: int = 30
    """Both count the rows of one class."""
    fewest_hits: int = 5
    least_recall: float = 0.3
    """An untrained output can win this many of an unfamiliar class's rows by default."""
    least_sure_share: float = 0.3
    """Without labels, a class is still predicted if it surely wins this much of an equal share."""

    unchanged_below: float = 0.005
    """A change in outputs or features that half precision can make, and that retraining exceeds."""
    largest_margin_gap: float = 0.15
    """Between the logarithms of the normalised margins of two models of one recipe."""
    independent_below: float = 0.3
    largest_kinship: float = 0.8
    """A model that is more akin to the original is never cleared."""

    least_logit_deviation: float = 0.6
    """As a share of the references' or, where none has the column, of `usual_logit_deviation`."""
    usual_logit_deviation: float = 0.15
    trained_depth: float = 0.5
    trained_correlation: float = 0.2
    """From these two values on, references count as showing a logit that was trained down."""

    def scale(self, measure: MeasureKind) -> Scale:
        scale: Scale = getattr(self, measure)
        return scale
