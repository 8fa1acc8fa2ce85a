"""The jobs of a study that forgets records: one SWAP pair for each seed, privacy budget and data size."""

import math
from dataclasses import dataclass, field

import numpy as np
from torch.nn.modules.batchnorm import _BatchNorm

from vestige.audits.records.swap.splits import Owners, Split
from vestige.errors import require_extra
from vestige.stats.arrays import Ints
from vestige.study.engine.jobs import Job
from vestige.study.plan.entrants import Entrant, entrants_of
from vestige.study.plan.planned import (
    Export,
    Plan,
    PlannedCell,
    PlannedGroup,
    PlannedRequest,
    Search,
    outputs_job,
    training_job,
)
from vestige.study.plan.setting import Setting
from vestige.study.spec.schema import RecordsSection
from vestige.study.tasks.models import Privacy
from vestige.study.tasks.record_judging import JudgePairs, Marked
from vestige.study.tasks.rows import DataRows, sample

_KNOWN_ROWS = 1000  # retain rows, and calibration rows, that each model is run on
_SHADOW_SEEDS = 2**32  # shadow models get seeds above any in a study file


@dataclass
class _Exhibits:
    """The inputs of a judging job, by role."""

    jobs: dict[str, Job] = field(default_factory=dict)
    marks: dict[str, Marked] = field(default_factory=dict)

    def add(self, setting: Setting, role: str, model: Job, marked: Marked) -> None:
        self.jobs[role], self.marks[role] = outputs_job(setting, model, marked.rows), marked

    def judgement(self, setting: Setting, label: str, *, tolerant: bool = False) -> Job:
        task = JudgePairs(setting.data.digest, dict(self.marks))
        return Job(f"verdict on {label}", (task,), dict(self.jobs), tolerant=tolerant)


@dataclass(frozen=True, eq=False)
class _Condition:
    """One privacy budget and one data size. `pool` is the rows that the game is played on."""

    setting: Setting
    section: RecordsSection
    name: str
    pool: Ints
    shadow_pool: Ints
    privacy: Privacy | None

    def split(self, pool: Ints, seed: int, redrawn: int | None = None) -> Split:
        """A split of the people in `pool`, as rows of the data. Calibration rows come from the test part."""
        groups = self.setting.groups
        owners = Owners(len(pool), None if groups is None else groups[pool], None)
        with self.setting.origin.at("records"):
            people = owners.draw(self.section.alpha, 0, seed)
        drawn = owners.rows_of(people if redrawn is None else people.redrawn(redrawn))
        return Split(pool[drawn.retain], pool[drawn.forget], pool[drawn.test], drawn.calibration)

    def training(self, label: str, rows: Ints, seed: int) -> Job:
        return training_job(self.setting, f"{label} ({self.name}, seed {seed})", rows, seed, self.privacy)

    def request(self, part: str, split: Split, seed: int) -> PlannedRequest:
        original = self.training(f"original, {part}", split.trained, seed)
        retrained = self.training("retrain", split.retain, seed)
        label = f"{self.name}, seed {seed}, {part}"
        return PlannedRequest(self.setting, label, original, retrained, split.retain, split.forget, (), seed)

    def marked(self, split: Split) -> Marked:
        shown = np.sort(np.r_[sample(split.retain, _KNOWN_ROWS), split.forget, split.test])
        rows, groups = DataRows(shown, np.sort(self.setting.test[:_KNOWN_ROWS])), self.setting.groups
        if groups is not None:  # as numbers, which a key can hold
            own = groups[np.r_[rows.train, len(self.setting.data.y_train) + rows.test]]
            return Marked(rows, split.forget, split.test, np.unique(own, return_inverse=True)[1])
        return Marked(rows, split.forget, split.test)


def plan_records(setting: Setting, section: RecordsSection) -> Plan:
    if any(map(math.isfinite, section.epsilons)):
        require_extra("opacus", "dp", "Training with a privacy budget")
        if any(
            isinstance(layer, _BatchNorm)
            for layer in setting.blueprint.network.empty(setting.bench).modules()
        ):
            message = 'private training cannot use BatchNorm. For a built-in network, set norm = "group".'
            raise setting.origin.error(["records", "epsilons"], message)
    groups = [
        _group(setting, section, epsilon, share) for epsilon in section.epsilons for share in section.shares
    ]
    return Plan(setting, groups)


def _group(setting: Setting, section: RecordsSection, epsilon: float, share: float) -> PlannedGroup:
    rows = setting.train[: round(share * len(setting.train))]
    pool, shadow_pool = (rows[::2], rows[1::2]) if section.shadow else (rows, rows[:0])
    privacy = Privacy(epsilon, section.delta, section.clip) if math.isfinite(epsilon) else None
    parts = [f"epsilon={epsilon:g}"] * (section.epsilons != [math.inf]) + [f"share={share:g}"] * (
        section.shares != [1]
    )
    name = ", ".join(parts) or "records"
    condition = _Condition(setting, section, name, np.sort(pool), np.sort(shadow_pool), privacy)
    entrants = entrants_of(setting.file, setting.origin, name)
    searches = [Search(entrant, _trials(condition, entrant)) for entrant in entrants]
    cells, exports, together = [], [], {entrant.label: _Exhibits() for entrant in entrants}
    for seed in setting.file.seeds:
        for entrant, search in zip(entrants, searches, strict=True):
            models, exhibits, extras = _pair(condition, search, seed)
            judgement = exhibits.judgement(setting, f"{entrant.label} ({name}, seed {seed})")
            cells.append(PlannedCell(entrant.label, (), seed, models, judgement, extras))
            together[entrant.label].jobs.update(exhibits.jobs)
            together[entrant.label].marks.update(exhibits.marks)
            for half in ("first", "second"):
                folder = f"{name.replace(', ', '-')}/seed-{seed}"
                job, marked = exhibits.jobs[f"{seed}/{half}"], exhibits.marks[f"{seed}/{half}"]
                name_of_half = f"{entrant.label}-{half}"
                exports.append(
                    Export(folder, name_of_half, job, marked.rows, marked.split(), None, marked.groups)
                )
    pooled = {
        method: exhibits.judgement(setting, f"{method} ({name})", tolerant=True)
        for method, exhibits in together.items()
    }
    trained = len(condition.split(condition.pool, 0).trained)
    return PlannedGroup(name, trained, searches, cells, exports, pooled, epsilon if privacy else None, share)


def _pair(
    condition: _Condition, search: Search, seed: int
) -> tuple[tuple[Job, ...], _Exhibits, tuple[Job, ...]]:
    """Both halves keep the same rows, so they share one retrained model."""
    setting, split = condition.setting, condition.split(condition.pool, seed)
    models, exhibits = [], _Exhibits()
    for half, dealt in (("first", split), ("second", split.swapped())):
        request, marked = condition.request(f"{half} half", dealt, seed), condition.marked(dealt)
        models.append(request.model(search))
        exhibits.add(setting, f"{seed}/{half}", models[-1], marked)
        exhibits.add(setting, f"{seed}/original-{half}", request.original, marked)
    for number in range(condition.section.lira_models):
        # Each deal is used both ways round, so every record is forgotten by half the models.
        own_seed = _SHADOW_SEEDS * (1 + number // 2) + seed
        dealt = condition.split(condition.pool, seed, own_seed)
        dealt = dealt.swapped() if number % 2 else dealt
        shadow = condition.request(f"U-LiRA model {number + 1}", dealt, own_seed).model(search)
        exhibits.add(setting, f"{seed}/lira-{number}", shadow, condition.marked(dealt))
    if condition.section.shadow:
        apart = condition.split(condition.shadow_pool, 0)
        shadow = condition.training("shadow model", apart.trained, _SHADOW_SEEDS)
        exhibits.add(setting, "shadow", shadow, condition.marked(apart))
    return tuple(models), exhibits, condition.request("first half", split, seed).metrics(models[0])


def _trials(condition: _Condition, entrant: Entrant) -> tuple[Job, ...]:
    """Search on a model of its own, which forgets validation rows, so no record under test is consulted."""
    setting, seed = condition.setting, condition.setting.file.seeds[0]
    split = condition.split(condition.pool, seed)
    count = min(len(split.forget), len(setting.validation) // 2)
    forget, others = np.sort(setting.validation[:count]), np.sort(setting.validation[count:])
    request = condition.request("search", Split(split.retain, forget, others, split.calibration), seed)
    return request.trials(entrant, forget)
