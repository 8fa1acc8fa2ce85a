"""The jobs of a study that forgets records: one SWAP pair for each seed, privacy budget and data size."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from vestige.audits.records.swap.splits import Owners, Split
from vestige.errors import require_extra
from vestige.stats.arrays import Ints
from vestige.study.engine.jobs import Job
from vestige.study.plan.methods import MethodConfig, method_configs
from vestige.study.plan.planned import Export, Plan, PlannedCell, PlannedGroup, Run, Search
from vestige.study.plan.setup import Setup
from vestige.study.spec.schema import RecordsSection
from vestige.study.tasks.models import Privacy
from vestige.study.tasks.record_judging import JudgePairs
from vestige.study.tasks.rows import DataRows, SplitRows, sample
from vestige.training.layers import batch_norms

_KNOWN_ROWS = 1000  # retain rows, and calibration rows, that each model is run on
_SHADOW_SEEDS = 2**32  # shadow models get seeds above any in a study file

JudgeInputs = dict[str, tuple[Job, SplitRows]]  # by role: a model's outputs, and the rows that they are for


@dataclass(frozen=True, eq=False)
class _SwapSetting:
    """One privacy budget and one data size. `pool` is the rows that the game is played on."""

    setup: Setup
    section: RecordsSection
    name: str
    pool: Ints
    shadow_pool: Ints
    privacy: Privacy | None

    def split(self, pool: Ints, seed: int, redrawn: int | None = None) -> Split:
        """A split of the people in `pool`, as rows of the data. Calibration rows come from the test part."""
        groups = self.setup.groups
        owners = Owners(len(pool), None if groups is None else groups[pool], None)
        with self.setup.origin.at("records"):
            people = owners.draw(self.section.alpha, 0, seed)
        drawn = owners.rows_of(people if redrawn is None else people.redrawn(redrawn))
        return Split(pool[drawn.retain], pool[drawn.forget], pool[drawn.test], drawn.calibration)

    def training(self, label: str, rows: Ints, seed: int) -> Job:
        return self.setup.training(f"{label} ({self.name}, seed {seed})", rows, seed, self.privacy)

    def run(self, part: str, split: Split, seed: int) -> Run:
        original = self.training(f"original, {part}", split.trained, seed)
        retrained = self.training("retrain", split.retain, seed)
        label = f"{self.name}, seed {seed}, {part}"
        return Run(self.setup, label, original, retrained, split.retain, split.forget, (), seed)

    def outputs(self, model: Job, split: Split) -> tuple[Job, SplitRows]:
        train = np.sort(np.r_[sample(split.retain, _KNOWN_ROWS), split.forget, split.test])
        rows = DataRows(train, np.sort(self.setup.test[:_KNOWN_ROWS]))
        parts = np.select(
            [np.isin(train, split.forget), np.isin(train, split.test)], ["forget", "test"], "retain"
        )
        parts = np.concatenate([parts, np.full(len(rows.test), "calibration")])
        return self.setup.outputs(model, rows), SplitRows(rows, parts, self.setup.groups_of(rows))


def plan_records(setup: Setup, section: RecordsSection) -> Plan:
    if any(map(math.isfinite, section.epsilons)):
        require_extra("opacus", "dp", "Training with a privacy budget")
        if batch_norms(setup.spec.network.empty(setup.context)):
            message = 'private training cannot use BatchNorm. For a built-in network, set norm = "group".'
            raise setup.origin.error(["records", "epsilons"], message)
    groups = [
        _group(setup, section, epsilon, share) for epsilon in section.epsilons for share in section.shares
    ]
    return Plan(setup, groups)


def _group(setup: Setup, section: RecordsSection, epsilon: float, share: float) -> PlannedGroup:
    rows = setup.train[: round(share * len(setup.train))]
    pool, shadow_pool = (rows[::2], rows[1::2]) if section.shadow else (rows, rows[:0])
    privacy = Privacy(epsilon, section.delta, section.clip) if math.isfinite(epsilon) else None
    parts = [f"epsilon={epsilon:g}"] if section.epsilons != [math.inf] else []
    parts += [f"share={share:g}"] if section.shares != [1] else []
    name = ", ".join(parts) or "records"
    setting = _SwapSetting(setup, section, name, np.sort(pool), np.sort(shadow_pool), privacy)
    configs = method_configs(setup.file, setup.origin, name)
    searches = [Search(config, _trials(setting, config)) for config in configs]
    trained = len(setting.split(setting.pool, 0).trained)
    group = PlannedGroup(name, trained, searches, epsilon if privacy else None, share)
    pooled: dict[str, JudgeInputs] = {config.label: {} for config in configs}
    for seed, search in itertools.product(setup.file.seeds, searches):
        pooled[search.config.label] |= _add_pair(group, setting, search, seed)
    for method, inputs in pooled.items():
        group.pooled[method] = _judgement(setup, f"{method} ({name})", inputs, optional_inputs=True)
    return group


def _add_pair(group: PlannedGroup, setting: _SwapSetting, search: Search, seed: int) -> JudgeInputs:
    """Both halves keep the same rows, so they share one retrained model."""
    method, split = search.config.label, setting.split(setting.pool, seed)
    folder = f"{group.name.replace(', ', '-')}/seed-{seed}"
    models, inputs = [], {}
    for half, drawn in (("first", split), ("second", split.swapped())):
        run = setting.run(f"{half} half", drawn, seed)
        models.append(run.model(search))
        inputs[f"{seed}/{half}"] = setting.outputs(models[-1], drawn)
        inputs[f"{seed}/original-{half}"] = setting.outputs(run.original, drawn)
        group.exports.append(Export(folder, f"{method}-{half}", *inputs[f"{seed}/{half}"]))
    for number in range(setting.section.lira_models):
        # Each split is used both ways round, so every record is forgotten by half the models.
        own_seed = _SHADOW_SEEDS * (1 + number // 2) + seed
        drawn = setting.split(setting.pool, seed, own_seed)
        drawn = drawn.swapped() if number % 2 else drawn
        shadow = setting.run(f"U-LiRA model {number + 1}", drawn, own_seed).model(search)
        inputs[f"{seed}/lira-{number}"] = setting.outputs(shadow, drawn)
    if setting.section.shadow:
        apart = setting.split(setting.shadow_pool, 0)
        shadow = setting.training("shadow model", apart.trained, _SHADOW_SEEDS)
        inputs["shadow"] = setting.outputs(shadow, apart)
    judgement = _judgement(setting.setup, f"{method} ({group.name}, seed {seed})", inputs)
    extras = setting.run("first half", split, seed).metrics(models[0])
    group.cells.append(PlannedCell(method, (), seed, models, judgement, extras))
    return inputs


def _judgement(setup: Setup, label: str, inputs: JudgeInputs, *, optional_inputs: bool = False) -> Job:
    task = JudgePairs(setup.data.digest, {role: rows for role, (_, rows) in inputs.items()})
    jobs = {role: job for role, (job, _) in inputs.items()}
    return Job(f"verdict on {label}", (task,), jobs, optional_inputs=optional_inputs)


def _trials(setting: _SwapSetting, config: MethodConfig) -> tuple[Job, ...]:
    """Search on a model of its own, which forgets validation rows, so no record under test is consulted."""
    setup, seed = setting.setup, setting.setup.file.seeds[0]
    split = setting.split(setting.pool, seed)
    count = min(len(split.forget), len(setup.validation) // 2)
    forget, others = np.sort(setup.validation[:count]), np.sort(setup.validation[count:])
    run = setting.run("search", Split(split.retain, forget, others, split.calibration), seed)
    return run.trials(config, forget)
