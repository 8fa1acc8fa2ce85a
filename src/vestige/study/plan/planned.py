"""A planned study: its jobs, and which cell of the results each one fills."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from vestige.errors import VestigeError
from vestige.stats.arrays import Ints, Texts
from vestige.study.engine.jobs import Failure, Job, Outcomes
from vestige.study.plan.entrants import Entrant
from vestige.study.plan.setting import Setting
from vestige.study.tasks.evidence import Predict, ScoreTexts
from vestige.study.tasks.models import Given, MethodCall, Privacy, Train, Unlearn
from vestige.study.tasks.own_metrics import OwnMetric
from vestige.study.tasks.rows import DataRows, sample
from vestige.study.tasks.tuning import ScoreTrial

_RETAINED_ROWS = 1000  # that a search for single rows is scored on


@dataclass(frozen=True, eq=False)
class Export:
    """One model's outputs, as `--export-outputs` writes them. Without a split, only test rows."""

    folder: str
    name: str
    outputs: Job
    rows: DataRows
    split: Texts | None = None
    features: Job | None = None
    groups: Texts | None = None


@dataclass(frozen=True)
class PlannedCell:
    """`judgement` gives the verdict and most figures. Each of `extras` adds figures if it can."""

    method: str
    forgotten: tuple[str, ...]
    seed: int
    models: tuple[Job, ...]
    judgement: Job
    extras: tuple[Job, ...] = ()


@dataclass(frozen=True)
class Search:
    """How a method's settings are chosen. With one candidate there are no trials."""

    entrant: Entrant
    trials: tuple[Job, ...]
    forgotten: tuple[str, ...] = ()


@dataclass(frozen=True)
class PlannedGroup:
    """`pooled` has, for each method, the job that judges all its SWAP pairs together."""

    name: str
    training_rows: int
    searches: list[Search]
    cells: list[PlannedCell]
    exports: list[Export]
    pooled: dict[str, Job] = field(default_factory=dict)
    epsilon: float | None = None
    share: float | None = None


@dataclass(frozen=True)
class Plan:
    """Where rows are chosen by difficulty, the groups are planned by `rest`, from what `first` makes."""

    setting: Setting
    groups: list[PlannedGroup]
    first: Job | None = None
    rest: Callable[[bytes], list[PlannedGroup]] | None = None

    @property
    def goals(self) -> list[Job]:
        cells = [cell for group in self.groups for cell in group.cells]
        pooled = [job for group in self.groups for job in group.pooled.values()]
        first = [] if self.first is None else [self.first]
        return first + [job for cell in cells for job in (cell.judgement, *cell.extras)] + pooled

    def continued(self, outcomes: Outcomes) -> "Plan":
        """The whole plan, if `first` is among the outcomes. Otherwise this one."""
        if self.rest is None or self.first is None or (made := outcomes.get(self.first)) is None:
            return self
        if isinstance(made, Failure):
            raise VestigeError(f"the rows' difficulty could not be measured. {made.reason}")
        return Plan(self.setting, self.rest(made.read()), self.first)


@dataclass(frozen=True, eq=False)
class PlannedRequest:
    """One thing to forget, with the models that all methods share for it."""

    setting: Setting
    label: str
    original: Job
    retrained: Job
    retain: Ints
    forget: Ints
    classes: tuple[int, ...]
    seed: int

    def model(self, search: Search) -> Job:
        """The method's model, with the settings that win its search."""
        entrant, trials = search.entrant, search.trials
        return self.retrained if entrant.retrains else self._unlearning(entrant.label, entrant.calls, trials)

    def trials(self, entrant: Entrant, forget: Ints) -> tuple[Job, ...]:
        """Try each candidate on this request, and score it on `forget` and the validation rows."""
        if len(entrant.calls) == 1:
            return ()
        unseen = np.setdiff1d(self.setting.validation, forget)
        if not len(forget) or not len(unseen):
            message = "is too small for a search, which needs rows of both the forgotten and the other data."
            raise self.setting.origin.error(["data", "validation"], message)
        retained = self.retain[:0] if self.classes else sample(self.retain, _RETAINED_ROWS)
        rows = DataRows(np.unique(np.r_[self.setting.validation, forget, retained]))
        score = ScoreTrial(rows, forget, tuple(retained.tolist()))
        retrained, jobs = outputs_job(self.setting, self.retrained, rows), []
        for number, call in enumerate(entrant.calls, 1):
            model = self._unlearning(entrant.label, [call], ())
            inputs = {"trial": outputs_job(self.setting, model, rows), "retrained": retrained}
            jobs.append(Job(f"trial {number} of {model.label}", (score,), inputs))
        return tuple(jobs)

    def metrics(self, model: Job) -> tuple[Job, ...]:
        """The user's own figures for this model."""
        setting, inputs = (
            self.setting,
            {"model": model, "original": self.original, "retrained": self.retrained},
        )
        rows = (self.forget, self.retain, np.sort(setting.test), self.classes, self.seed)
        return tuple(
            Job(f"{name} of {model.label}", (OwnMetric(setting.blueprint, name, code, *rows),), inputs)
            for name, code in setting.metrics.items()
        )

    def _unlearning(self, name: str, calls: Sequence[MethodCall], trials: tuple[Job, ...]) -> Job:
        blueprint = self.setting.blueprint
        tasks = (
            Unlearn(blueprint, call, self.retain, self.forget, self.classes, self.seed) for call in calls
        )
        return Job(f"{name} ({self.label})", tuple(tasks), {"original": self.original}, trials)


def training_job(setting: Setting, label: str, rows: Ints, seed: int, privacy: Privacy | None = None) -> Job:
    return Job(label, (Train(setting.blueprint, rows, seed, privacy),))


def original_job(setting: Setting, seed: int) -> Job:
    if setting.given_original:
        return Job("the given original", (Given(setting.given_original),))
    return training_job(setting, f"original (seed {seed})", np.sort(setting.train), seed)


def outputs_job(setting: Setting, model: Job, rows: DataRows) -> Job:
    task = Predict if setting.data.has_classes else ScoreTexts
    return Job(f"outputs of {model.label}", (task(setting.blueprint, rows),), {"model": model})
