"""What a study found: one cell for each method, thing forgotten and seed, and the methods ranked."""

from typing import Literal

from pydantic import JsonValue

from vestige.results.base import Provenance, Record, Result, Verdict
from vestige.stats.intervals import Estimate, mean

Condition = Literal["imbalance", "test-size"]
Forgets = Literal["classes", "records", "rows"]
Unit = Literal["fraction", "number", "ratio", "seconds", "steps"]
Better = Literal["higher", "lower", "as retrained", "neither"]
RETRAIN = "retrain"  # the method that takes part in every study


def metric_name(figure: str, attack: str, condition: Condition | None = None, level: float = 1) -> str:
    """Such as "yeo-johnson/forget_accuracy" or "imbalance=0.2/yeo-johnson/forget_gain"."""
    return f"{attack}/{figure}" if condition is None else f"{condition}={level:g}/{attack}/{figure}"


def without_ids(provenance: Provenance) -> Provenance:
    """Results are passed on, so the people or records that a request lists give way to their number."""
    requests = provenance.settings.get("requests")
    counted: dict[str, JsonValue] = {}
    for name, request in requests.items() if isinstance(requests, dict) else ():
        if isinstance(request, dict):
            lists = {key: len(ids) for key in ("ids", "groups") if isinstance(ids := request.get(key), list)}
            counted[name] = {**request, **lists, "ids_file": bool(request.get("ids_file"))}
    if not counted:
        return provenance
    # The study file's hash would confirm a guess at who is in it.
    inputs = [
        each.model_copy(update={"sha256": None}) if each.role == "study" else each
        for each in provenance.inputs
    ]
    settings = {**provenance.settings, "requests": counted}
    return provenance.model_copy(update={"inputs": inputs, "settings": settings})


class Metric(Record):
    """The definition of a figure."""

    topic: str
    """The heading of the table that shows it."""
    title: str = ""
    """Its heading in the table for a paper."""
    meaning: str
    unit: Unit
    better: Better
    """Which direction speaks for the unlearning method."""


class Cell(Record):
    """One method on one thing to forget, with one seed. In a record study, one SWAP pair."""

    group: str
    method: str
    forgotten: list[str] = []
    """The forgotten classes. Empty where records or rows are forgotten."""
    seed: int
    verdict: Verdict | None
    """None where the cell failed."""
    reason: str
    """Why this verdict, or why the cell failed."""
    figures: dict[str, float] = {}
    """By metric name. A figure that is undefined for this cell is left out."""
    notes: list[str] = []
    """What the method said about its run."""


class Standing(Record):
    """How one method did over all its cells in a group."""

    method: str
    rank: int | None
    """Its place in the list, or that of the first that it ties with. None without a headline figure."""
    damaged: bool = False
    """Whether its accuracy is over a tenth below retraining's, or a fifth in one cell. Its rank is no win."""
    headline: Estimate | None
    """Classes: the mean over cells. Records: Q over all the pairs together."""
    tied_with: list[str] = []
    """The other methods of its rank. No paired comparison tells any two of them apart."""
    verdicts: dict[Verdict, int] = {}
    """How many cells got each verdict."""
    failed: int = 0
    verdict: Verdict | None = None
    """Record studies only: the verdict on all the pairs together."""
    reason: str = ""
    attack: str | None = None
    """Record studies only: the attack that set Q."""


class Comparison(Record):
    """Two methods' headline figures, paired by seed and by what was forgotten."""

    first: str
    second: str
    pairs: int
    difference: Estimate
    """The mean of first − second."""
    winner: str | None
    """None for a tie: the interval includes zero, there is only one pair, or retraining would lose."""


class Trial(Record):
    """One candidate of a search."""

    settings: dict[str, JsonValue]
    """Only the searched settings."""
    score: float | None
    """On validation rows; higher is better. None where the trial failed."""
    failure: str | None = None


class Choice(Record):
    """The settings that a method ran with."""

    method: str
    forgotten: list[str] = []
    """The classes that the choice was made for. Empty where it serves the whole group."""
    settings: dict[str, JsonValue] | None
    """Every setting, defaults included. None where all trials failed."""
    trials: list[Trial] = []
    at_edge: list[str] = []
    """The settings whose best value was the lowest or highest tried, so that a better one may lie beyond."""


class Group(Record):
    """Cells that may be compared: "single-class", "multi-class", a request, or a budget and size."""

    name: str
    training_rows: int
    """How many rows the original models were trained on."""
    epsilon: float | None = None
    """The privacy budget. None for training without differential privacy."""
    share: float | None = None
    """Record studies only: the share of the data that was used."""
    standings: list[Standing]
    """Retraining, then the others by headline figure, best first."""
    comparisons: list[Comparison] = []
    choices: list[Choice] = []


class StudyResult(Result):
    kind: Literal["study"] = "study"
    name: str
    forgets: Forgets
    """Whole classes; random records, in SWAP pairs; or rows that a request chose."""
    data: str
    network: str
    headline: str
    """The metric that ranks the methods."""
    attack: str | None = None
    """Class studies only: the default recovery attack."""
    paper_attack: str | None = None
    """Class studies only: the attack of "The Illusion of Forgetting"."""
    attacks: list[str] = []
    """Every attack that has figures."""
    conditions: dict[Condition, list[float]] = {}
    """The levels at which recovery was repeated on fewer rows."""
    metrics: dict[str, Metric]
    groups: list[Group]
    cells: list[Cell]

    @property
    def failed(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.verdict is None]

    def cells_of(self, group: str, method: str) -> list[Cell]:
        return [cell for cell in self.cells if (cell.group, cell.method) == (group, method)]

    def metrics_in(self, group: str) -> set[str]:
        return {name for cell in self.cells if cell.group == group for name in cell.figures}

    def values(self, metric: str, group: str, method: str) -> list[float]:
        """The figure in each of a method's cells that has it."""
        return [cell.figures[metric] for cell in self.cells_of(group, method) if metric in cell.figures]

    def mean(self, metric: str, group: str, method: str) -> Estimate | None:
        """The mean over a method's cells, with its 95% interval."""
        values = self.values(metric, group, method)
        return mean(values) if values else None
