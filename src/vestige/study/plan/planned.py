"""A planned study: its jobs, and which cell of the results each one fills."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from vestige.results.study import RETRAIN
from vestige.stats.arrays import Ints
from vestige.study.engine.jobs import Job
from vestige.study.plan.methods import MethodConfig
from vestige.study.plan.setup import Setup
from vestige.study.tasks.extras import OwnMetric
from vestige.study.tasks.judgement import ScoreTrial
from vestige.study.tasks.models import MethodCall, Unlearn
from vestige.study.tasks.rows import NO_ROWS, DataRows, SplitRows, sample

_RETAINED_ROWS = 1000  # that a search for single rows is scored on


@dataclass(frozen=True, eq=False)
class Export:
    """One model's outputs, as `--export-outputs` writes them. Of rows without a split, only the test rows."""

    folder: str
    name: str
    outputs: Job
    rows: DataRows | SplitRows
    features: Job | None = None


@dataclass(frozen=True)
class PlannedCell:
    """`judgement` gives the verdict and most figures. Each of `extras` adds figures if it can."""

    method: str
    forgotten: tuple[str, ...]
    seed: int
    models: list[Job]
    judgement: Job
    extras: list[Job]


@dataclass(frozen=True)
class Search:
    """How a method's settings are chosen. With one candidate there are no trials."""

    config: MethodConfig
    trials: tuple[Job, ...]
    forgotten: tuple[str, ...] = ()


@dataclass(frozen=True)
class PlannedGroup:
    """`pooled` has, for each method, the job that judges all its SWAP pairs together."""

    name: str
    training_rows: int
    searches: list[Search]
    epsilon: float | None = None
    share: float | None = None
    cells: list[PlannedCell] = field(default_factory=list)
    exports: list[Export] = field(default_factory=list)
    pooled: dict[str, Job] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    """Where requests choose rows by the outputs of `difficulty`, there are no groups until it has run."""

    setup: Setup
    groups: list[PlannedGroup]
    difficulty: Job | None = None

    @property
    def goals(self) -> list[Job]:
        cells = [cell for group in self.groups for cell in group.cells]
        pooled = [job for group in self.groups for job in group.pooled.values()]
        first = [] if self.difficulty is None else [self.difficulty]
        return first + [job for cell in cells for job in (cell.judgement, *cell.extras)] + pooled


@dataclass(frozen=True, eq=False)
class Run:
    """One thing to forget and one seed, with the models that all methods share for it."""

    setup: Setup
    label: str
    original: Job
    retrained: Job
    retain: Ints
    forget: Ints
    classes: tuple[int, ...]
    seed: int

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(self.setup.data.class_names[index] for index in self.classes)

    def model(self, search: Search) -> Job:
        """The method's model, with the settings that win its search."""
        if search.config.label == RETRAIN:
            return self.retrained
        return self._unlearning(search.config.label, search.config.calls, search.trials)

    def trials(self, config: MethodConfig, forget: Ints) -> tuple[Job, ...]:
        """Try each candidate on this request, and score it on `forget` and the validation rows."""
        if len(config.calls) == 1:
            return ()
        unseen = np.setdiff1d(self.setup.validation, forget)
        if not len(forget) or not len(unseen):
            message = "is too small for a search, which needs rows of both the forgotten and the other data."
            raise self.setup.origin.error(["data", "validation"], message)
        retained = NO_ROWS if self.classes else sample(self.retain, _RETAINED_ROWS)
        rows = self.setup.rows_at(np.unique(np.r_[self.setup.validation, forget, retained]))
        score = ScoreTrial(rows, forget, tuple(retained.tolist()))
        retrained, jobs = self.setup.outputs(self.retrained, rows), []
        for number, call in enumerate(config.calls, 1):
            model = self._unlearning(config.label, [call], ())
            inputs = {"trial": self.setup.outputs(model, rows), "retrained": retrained}
            jobs.append(Job(f"trial {number} of {model.label}", (score,), inputs))
        return tuple(jobs)

    def metrics(self, model: Job) -> list[Job]:
        """The user's own figures for this model."""
        setup = self.setup
        inputs = {"model": model, "original": self.original, "retrained": self.retrained}
        rows = (self.forget, self.retain, np.sort(setup.test), self.classes, self.seed)
        return [
            Job(f"{name} of {model.label}", (OwnMetric(setup.spec, name, code, *rows),), inputs)
            for name, code in setup.metrics.items()
        ]

    def _unlearning(self, name: str, calls: Sequence[MethodCall], trials: tuple[Job, ...]) -> Job:
        spec = self.setup.spec
        tasks = (Unlearn(spec, call, self.retain, self.forget, self.classes, self.seed) for call in calls)
        return Job(f"{name} ({self.label})", tuple(tasks), {"original": self.original}, trials)
