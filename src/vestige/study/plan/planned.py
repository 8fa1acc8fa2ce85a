"""A planned study: its jobs, and which cell of the results each one fills."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from vestige.stats.arrays import Ints, Texts
from vestige.study.engine.jobs import Job
from vestige.study.plan.entrants import Entrant
from vestige.study.plan.setting import Setting
from vestige.study.tasks.models import MethodCall, Predict, Privacy, Train, Unlearn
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
    setting: Setting
    groups: list[PlannedGroup]

    @property
    def goals(self) -> list[Job]:
        cells = [cell for group in self.groups for cell in group.cells]
        pooled = [job for group in self.groups for job in group.pooled.values()]
        return [job for cell in cells for job in (cell.judgement, *cell.extras)] + pooled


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
        retained = self.retain[:0] if self.classes else sample(self.retain, _RETAINED_ROWS)
        rows = DataRows(np.unique(np.r_[self.setting.validation, forget, retained]))
        score = ScoreTrial(rows, forget, tuple(retained.tolist()))
        retrained, jobs = outputs_job(self.setting, self.retrained, rows), []
        for number, call in enumerate(entrant.calls, 1):
            model = self._unlearning(entrant.label, [call], ())
            inputs = {"trial": outputs_job(self.setting, model, rows), "retrained": retrained}
            jobs.append(Job(f"trial {number} of {model.label}", (score,), inputs))
        return tuple(jobs)

    def _unlearning(self, name: str, calls: Sequence[MethodCall], trials: tuple[Job, ...]) -> Job:
        blueprint = self.setting.blueprint
        tasks = (
            Unlearn(blueprint, call, self.retain, self.forget, self.classes, self.seed) for call in calls
        )
        return Job(f"{name} ({self.label})", tuple(tasks), {"original": self.original}, trials)


def training_job(setting: Setting, label: str, rows: Ints, seed: int, privacy: Privacy | None = None) -> Job:
    return Job(label, (Train(setting.blueprint, rows, seed, privacy),))


def outputs_job(setting: Setting, model: Job, rows: DataRows) -> Job:
    return Job(f"outputs of {model.label}", (Predict(setting.blueprint, rows),), {"model": model})
