"""What a SWAP test found. Rates and accuracies are fractions."""

from typing import Literal

from pydantic import Field

from vestige.results.base import Judged, Record, Result, Skipped
from vestige.stats.intervals import Estimate


class Curve(Record):
    """Some points of an ROC curve, from (0, 0) to (1, 1), with forgotten records as positives."""

    fpr: list[float]
    tpr: list[float]


class SwapAttack(Record):
    advantage: Estimate
    """The member rate of records when forgotten minus that when held out. Signed; 0 is best."""
    halves: tuple[float, float]
    """The advantage on the first and on the second model alone. Their mean is `advantage`."""
    by_pair: list[float]
    auroc: float
    """Forgotten against held-out records, over all models and without weights. 0.5 is best."""
    tpr_at_fpr: dict[str, float] = Field(default_factory=dict)
    """The share found at a false-positive rate of "0.01" and "0.001", where there are enough unseen ones."""
    roc: Curve


class PlainMia(Record):
    """The usual scores of one model, averaged over the pairs' first models. Retraining is not their best."""

    auroc: float
    """Of confidence or of the loss, on forget rows against test rows."""
    efficacy: float | None
    """The share of forget rows that an SVM on confidence calls unseen. None without retain rows."""


class SwapResult(Result, Judged):
    kind: Literal["swap"] = "swap"
    quality: float
    """Unlearning Quality: 1 minus the largest absolute advantage. Retraining scores 1."""
    quality_interval: Estimate
    """The quality with its 95% interval, which allows for the number of attacks and for training noise."""
    set_by: str
    """The attack with the largest absolute advantage."""
    caveat: str = "Only the listed attacks were tried, and a stronger one can only lower the quality."
    tolerance: float | None
    """The advantage that the interval must stay below for `no-leak-found`. None where `remaining` decides."""
    epsilon_at_least: float
    """No certificate with a smaller ε (at δ = 0) fits the interval. It cannot exceed ln 3."""
    attacks: dict[str, SwapAttack]
    side_by_side: Estimate
    """The share of records whose score is higher when forgotten, minus the share where it is lower.

    It compares both models on one record, so it counts towards the verdict but not the quality.
    """
    drawn_alike: bool
    """Whether the forget and test sets pass for a random split."""
    fitted_on: Literal["shadow", "calibration", "folds"]
    """What the one-sided attacks learned from. "folds" means the other forget and test records."""
    pairs: int
    rows: dict[str, int]
    """The number of rows in each role, in the first pair."""
    people: dict[str, int] | None = None
    """The same for people, where there are groups."""
    forget_rows_needed: int | None = None
    """Where they were too few: about how many forget rows, or people where there are groups, would do."""
    retain_accuracy: float | None
    """The mean over the models, like the next two. None without retain rows, and for losses."""
    forget_accuracy: float | None
    test_accuracy: float | None
    retain_loss: float | None = None
    """Where the models gave losses, these stand in for the accuracies."""
    forget_loss: float | None = None
    test_loss: float | None = None
    plain_mia: PlainMia
    original_quality: float | None = None
    """The quality of the same models before unlearning, where they were given. U-LiRA is left out."""
    original_retain_accuracy: float | None = None
    original_retain_loss: float | None = None
    skipped: list[Skipped] = Field(default_factory=list)
