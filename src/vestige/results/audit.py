"""What an audit found. Accuracies and shares are fractions; an undefined figure is None."""

from typing import Literal

from vestige.results.base import DefersAttacks, Judged, Record, Result, Skipped
from vestige.results.records import RecordsFinding
from vestige.stats.intervals import Estimate


class Accuracies(Record):
    forget_accuracy: float | None = None
    """On rows of the forgotten classes. The lower, the better for whoever asked to be forgotten."""
    retain_accuracy: float | None = None
    """On rows of the other classes. Higher is better."""
    forget_interval: tuple[float, float] | None = None
    retain_interval: tuple[float, float] | None = None
    """Both are 95% Wilson intervals over the rows."""
    flagged_share: float = 0.0
    """The share of all rows that are given a forgotten class. It needs no labels."""


class AttackFinding(Accuracies):
    recoverable: bool | None = None
    """Eq. 2: forget accuracy above 1/K, with retain accuracy within delta of what it was."""
    at_equal_cost: float | None = None
    """Forget accuracy when the attack's cut is moved to cost 2 points of retain accuracy."""


class TradeOff(Record):
    """What an attack's ranking gives as its cut is lowered."""

    retain_loss: list[float]
    forget_accuracy: list[float]


MeasureName = Literal[
    "combined",
    "excess-separation",
    "excess-response",
    "excess-direction",
    "response",
    "resemblance",
    "flatness",
    "forget-accuracy",
    "predicted-share",
]


Coverage = Literal["outputs", "retained-outputs", "features"]


class Effect(Record):
    """One measured size, and the limits that it is judged against, in the measure's own units."""

    measure: MeasureName
    classes: list[str]
    """The class measured. Several stand for their mean."""
    size: Estimate
    """Lower is better. The interval is widened for the number of effects that were tried."""
    leak_above: float | None = None
    """An interval wholly above this is a leak."""
    clear_below: float | None = None
    """Every interval must lie below its own such limit for `no-leak-found`."""
    unit: float | None = None
    """The size that counts as 1 on the scale where retraining is 0: the original's, or a usual original's
    where that is unknown or slight. None for an accuracy or a share."""

    @property
    def scaled(self) -> Estimate:
        """In that unit. Results of earlier releases have none, and keep the measure's own."""
        size, unit = self.size, self.unit or 1
        return Estimate(size.value / unit, size.low and size.low / unit, size.high and size.high / unit)


class Change(Record):
    """How far a model is from the original. An undefined figure is None."""

    outputs: float | None
    """How far the retained logit that moved most has moved, as a share of the logits' spread."""
    feature_cka: float | None
    """The debiased CKA of the features: 1 for the same ones, near 0 for unrelated ones."""


class Fingerprint(Record):
    """Retained rows in ten groups, by how like a class they look to the original: least, then more."""

    name: str
    """Of the class."""
    model: list[float]
    """Each group's mean place, from 0 to 1, by how like the class its rows look to the model."""
    references: list[list[float]]


class OtherModel(Record):
    """A retrained reference or the original, under the same attacks."""

    name: str
    before: Accuracies
    attacks: dict[str, AttackFinding]
    trade_offs: dict[str, TradeOff]
    set_aside: str | None = None
    """Why a reference was not used for the verdict."""
    set_aside_code: str | None = None
    """The same, as a stable code."""
    change: Change | None = None
    feature_cka: float | None = None
    """The debiased CKA of its features with the audited model's. It is context, and decides nothing."""


class ClassDetection(Record):
    name: str
    rows: int | None
    """How many rows have this label."""
    mean_probability: float
    predicted_share: float
    expected_share: float
    """Its share of the labels, or 1/K without labels."""
    by_paper: bool
    """Whether Eq. 8 flags it."""
    suppressed: bool
    """Whether the rule in use flags it."""


class Histogram(Record):
    edges: list[float]
    rows: list[int]
    forgotten_rows: list[int] | None
    """Those among `rows` whose label is a forgotten class."""
    threshold: float
    """Algorithm 1's cut, on this histogram's scale."""


class Rescaling(Record):
    """The forgotten classes' summed probability, before and after the Yeo–Johnson transform."""

    lam: float | None
    """λ, unless it is too large to be written."""
    log10_largest: float
    before: Histogram
    """Of the probability divided by the largest one."""
    after: Histogram
    """Of the transformed probability, standardised."""


class Restriction(Accuracies):
    """What stays recoverable if an API restricts the outputs. None of it makes a model forget."""

    name: str
    by: Literal["forgotten columns", "uncertainty", "nothing"]
    """What the better of the two attacks ranked the rows by."""


class Theory(Record):
    """Context, in nats. It holds for retrained models too, so it never decides a verdict."""

    residual_information: float
    """I(forgotten probability; whether the row is of a forgotten class)."""
    information_bound: float
    """Theorem 1's lower bound."""
    recovery_bound: float
    """Theorem 3's lower bound on the probability that recovery beats guessing."""
    informative: bool = True
    """Whether the information is beyond chance. If not, the bounds mean nothing and are not shown."""


class AuditResult(DefersAttacks, Result, Judged):
    ATTACK_FIELDS = (
        "recoverable",
        "attacks",
        "trade_offs",
        "assumed_share",
        "references",
        "original",
        "rescaling",
        "restrictions",
        "theory",
    )

    kind: Literal["audit"] = "audit"
    effect: Effect | None = None
    """The size that the verdict on the classes rests on or, if none, the one that came nearest to a leak."""
    covers: list[Coverage] = []
    """Where the classes were cleared: the evidence that this holds for."""
    rows_needed: int | None = None
    """Where rows were too few: about how many of each forgotten class would do."""
    rows: int
    classes: int
    """How many there are, counting those without a column. `detection` names them."""
    forgotten: list[str]
    """The classes that were named, else those detected."""
    named: bool = False
    forget_rows: int | None = None
    """The audited rows that are of a forgotten class."""
    recoverable: bool | None = None
    """Whether Eq. 2 holds for an attack that reads the forgotten columns. It often does after retraining."""
    before: Accuracies = Accuracies()
    attack: str
    """The default attack, whose figures are the headline."""
    attacks: dict[str, AttackFinding] = {}
    trade_offs: dict[str, TradeOff] = {}
    assumed_share: float | None = None
    """The share of the rows that the default attack gave to the forgotten classes."""
    excess: Estimate | None = None
    """The excess separation over the references, as a mean over the forgotten classes."""
    effects: list[Effect] = []
    references: list[OtherModel] = []
    original: OtherModel | None = None
    change: Change | None = None
    fingerprint: Fingerprint | None = None
    features: int | None = None
    """How many there are in each row, where the outputs came with features."""
    people: int | None = None
    """How many the rows of the class check belong to, where they have groups."""
    has_power: bool | None = None
    """Whether the same tests find the classes in the original, where it was given."""
    retain_cost: float | None = None
    """The original's retain accuracy minus this model's."""
    detection: list[ClassDetection] = []
    rescaling: Rescaling | None = None
    restrictions: list[Restriction] = []
    theory: Theory | None = None
    zeros: int = 0
    """Exact zero probabilities, or −inf logits, in the outputs."""
    records: RecordsFinding | None = None
    """The check of single records, where a split marks forget and test rows."""
    skipped: list[Skipped] = []
