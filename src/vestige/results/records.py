"""What membership attacks found in one model's forget and test rows. Rates are fractions."""

from pydantic import Field

from vestige.results.base import Record, Skipped, Verdict
from vestige.results.swap import Curve
from vestige.stats.intervals import Estimate


class RecordsAttack(Record):
    advantage: Estimate
    """The member rate of forget rows minus that of test rows of the same classes. Signed."""
    reference_advantage: float | None
    """The same rule's mean advantage on the retrained references."""
    excess: Estimate | None
    """`advantage` minus `reference_advantage`. 0 is best."""
    auroc: float
    """Forget rows against test rows."""
    roc: Curve


class RecordsFinding(Record):
    verdict: Verdict
    code: str | None = None
    """Which rule decided. Unlike the sentences it is stable, so a program may branch on it."""
    reason: str
    caveat: str = (
        "Forget and test rows may differ for reasons other than training. "
        "The SWAP test (vestige swap) removes those by exchanging the two sets."
    )
    forget_rows: int
    test_rows: int
    """Like `forget_rows`, it counts only classes that occur in both sets."""
    references: int
    tolerance: float
    """The excess that every interval must stay below for `no-leak-found`."""
    strongest: str | None = None
    """The attack with the largest absolute excess, or advantage where there is no reference."""
    attacks: dict[str, RecordsAttack] = Field(default_factory=dict)
    side_by_side: Estimate | None = None
    """How much more often forget rows than test rows have a higher margin than under the references."""
    drawn_alike: bool | None = None
    """Whether forget and test rows pass for a random split, judged by the references."""
    original_excess: Estimate | None = None
    """The strongest attack's excess on the model before unlearning: what there was to find."""
    forget_rows_needed: int | None = None
    """Where rows were too few: about how many forget rows, and as many test rows, would settle it."""
    retain_accuracy: Estimate | None = None
    forget_accuracy: Estimate | None = None
    test_accuracy: Estimate | None = None
    skipped: list[Skipped] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
