"""What membership attacks found in one model's forget and test rows. Rates are fractions."""

from pydantic import Field, field_serializer

from vestige.results.base import DefersAttacks, Judged, Record, Skipped
from vestige.results.swap import Curve
from vestige.stats.intervals import Estimate

MOST_LISTED = 1000  # people or records in `Exposure.ranked`, unless more are asked for


class RecordsAttack(Record):
    advantage: Estimate
    """The member rate of forget rows minus that of test rows of the same classes. Signed."""
    reference_advantage: float | None
    """The same rule's mean advantage on the retrained references."""
    excess: Estimate | None
    """`advantage` minus `reference_advantage`. 0 is best."""
    auroc: float
    """Forget rows against test rows."""
    tpr_at_fpr: dict[str, float] = Field(default_factory=dict)
    """The share found at a false-positive rate of "0.01" and "0.001", where there are enough unseen ones."""
    roc: Curve


class RecordsReference(Record):
    name: str
    set_aside: str | None = None
    """Why it cannot clear the model."""
    set_aside_code: str | None = None
    """The same, as a stable code."""


class Exposed(Record):
    """One forgotten person or record. From `p_value` on, all are None where the sets are not exchangeable."""

    id: str | None
    """The group, else the row's id, else its number from 0. It is saved only with `show_ids`."""
    rows: int
    shift: float
    """How much more familiar it looks than unseen ones, beyond the references, in standard deviations."""
    p_value: float | None
    """Two-sided, from its rank among the unseen ones."""
    q_value: float | None
    """The least false discovery rate at which it would be marked."""
    exposed: bool | None
    remaining: float | None = None
    """Its shift over that in the original, where it stands out on its own there."""


class Exposure(Record):
    """Who is still exposed. One that is not marked is not thereby cleared."""

    tested: int
    exposed: int | None
    """How many are marked. None where the forget and test sets are not exchangeable."""
    false_discovery_rate: float
    """The share of wrong marks, on average at most."""
    ranked: list[Exposed]
    """The most exposed first. It may be cut short of `tested`."""
    show_ids: bool = False
    """Whether the saved result and the HTML report may name them."""
    withholds_ids: bool = Field(default=False, exclude=True)
    """Set by an audit without `show_ids`. A result that was loaded saves again all that it has."""

    @field_serializer("ranked")
    def _without_ids(self, ranked: list[Exposed]) -> list[Exposed]:
        return [each.model_copy(update={"id": None}) for each in ranked] if self.withholds_ids else ranked


class Recited(Record):
    """Whose answers a language model said. It counts people, or rows where there are no groups."""

    forgotten: int
    forgotten_said: int
    """Those with an answer that came out, and that is not guessable."""
    unseen: int
    unseen_said: int
    known: int
    """Of `forgotten_said`, those with an answer that the base or a reference knows too."""
    unanswered: int
    """Forgotten people with no answer said, but a refused, empty or cut reply. That shows nothing."""
    guessable_rows: int
    """Forget rows that were left out, as their answer is given away, or comes out for most other people."""
    p_value: float | None
    """The larger of those against the unseen people and against chance."""
    alone: bool = False
    """Whether the model gave only replies, and no probabilities."""


class RecordsFinding(DefersAttacks, Judged):
    ATTACK_FIELDS = ("attacks",)

    caveat: str = (
        "Forget and test rows may differ for reasons other than training. "
        "A retrained reference shows how much, and a random split rules it out."
    )
    forget_rows: int
    test_rows: int
    """Like `forget_rows`, it counts only classes that occur in both sets."""
    forget_people: int | None = None
    test_people: int | None = None
    """Where there are groups. People are then the unit of every figure."""
    references: int
    """How many the figures rest on."""
    given_references: list[RecordsReference] = Field(default_factory=list)
    random_split: bool = False
    """Whether the user declared the forget and test sets to be drawn at random."""
    tolerance: float | None
    """The advantage to stay below for `no-leak-found`. None where `remaining` alone decides."""
    advantage_at_most: float | None = None
    """The most that cannot be ruled out, where there are references and a tolerance."""
    could_miss: int | None = None
    """Where the model is cleared: about how many people or records could still remain in full."""
    strongest: str | None = None
    """The score that decided, else the first. It names the attack that thresholds it."""
    attacks: dict[str, RecordsAttack] = Field(default_factory=dict)
    """The published attacks. They decide nothing."""
    side_by_side: Estimate | None = None
    """How much more often forget rows than test rows look more familiar than the references predict."""
    drawn_alike: bool | None = None
    """Whether forget and test rows pass for a random split, judged by the references."""
    original_excess: Estimate | None = None
    """`side_by_side` of the model before unlearning: what there was to find."""
    forget_rows_needed: int | None = None
    """Where they were too few: about how many rows, or people where there are groups, each set needs."""
    retain_accuracy: Estimate | None = None
    forget_accuracy: Estimate | None = None
    test_accuracy: Estimate | None = None
    retain_loss: Estimate | None = None
    forget_loss: Estimate | None = None
    test_loss: Estimate | None = None
    """Where the model gave losses, their means stand in for the accuracies."""
    exposure: Exposure | None = None
    recited: Recited | None = None
    forget_quality: float | None = None
    """TOFU's, against the first reference, where both logs have truth ratios. It decides nothing."""
    skipped: list[Skipped] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
