"""The jobs of a study that forgets classes."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vestige.classes.attacks.registry import find_attack
from vestige.errors import InputError, unknown_name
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
from vestige.study.spec.schema import ClassesSection, RandomGroups
from vestige.study.tasks.class_judging import JudgeClasses, OwnAttack
from vestige.study.tasks.rows import DataRows
from vestige.study.tasks.sources import code_of
from vestige.study.tasks.weights import Distances, ProbeWeights

Target = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class _Scene:
    """One target and one seed: what every method starts from, and is judged against."""

    names: tuple[str, ...]
    request: PlannedRequest
    rows: DataRows
    judge: JudgeClasses
    shared: dict[str, Job]  # outputs of the original and of the references


def plan_classes(setting: Setting, section: ClassesSection) -> Plan:
    targets = _targets(setting, section)
    return Plan(setting, [_group(setting, section, name, each) for name, each in targets.items() if each])


def reference_seeds(seed: int, seeds: Sequence[int], count: int) -> list[int]:
    """The other seeds' retrained models serve as references, with new seeds where those are too few."""
    unused = (each for each in itertools.count() if each not in seeds)
    return list(itertools.islice((each for each in itertools.chain(seeds, unused) if each != seed), count))


def _group(setting: Setting, section: ClassesSection, name: str, targets: list[Target]) -> PlannedGroup:
    entrants = entrants_of(setting.file, setting.origin, name)
    scenes = [_scene(setting, section, target, seed) for target in targets for seed in setting.file.seeds]
    searches: dict[tuple[str, tuple[str, ...]], Search] = {}
    models = {}
    for scene, entrant in itertools.product(scenes, entrants):
        scope = scene.names if section.search_each and len(entrant.calls) > 1 else ()
        if (entrant.label, scope) not in searches:  # so the first seed and target serve the rest
            searches[entrant.label, scope] = Search(entrant, _trials(setting, scene.request, entrant), scope)
        models[scene, entrant.label] = scene.request.model(searches[entrant.label, scope])
    with setting.origin.at("classes", "attacks"):
        attacks = [code_of(each, setting.origin.folder, find_attack) for each in section.attacks]
    cells, exports = [], []
    for (scene, method), model in models.items():
        outputs = outputs_job(setting, model, scene.rows)
        judgement = Job(f"verdict on {model.label}", (scene.judge,), {"model": outputs, **scene.shared})
        others = [models[other, method] for other in scenes if _are_comparable(scene.request, other.request)]
        extras = _weight_jobs(setting, section, scene, model, others)
        for attack in attacks:
            task = OwnAttack(setting.data.digest, scene.rows, scene.request.classes, attack)
            extras += (Job(f"{attack.name} on {model.label}", (task,), {"model": outputs}),)
        cells.append(PlannedCell(method, scene.names, scene.request.seed, (model,), judgement, extras))
        exports.append(_export(scene, method, outputs))
    exports += [_export(scene, role, job) for scene in scenes for role, job in scene.shared.items()]
    return PlannedGroup(name, len(setting.train), list(searches.values()), cells, exports)


def _scene(setting: Setting, section: ClassesSection, target: Target, seed: int) -> _Scene:
    gone = np.isin(setting.data.y_train[setting.train], target)
    retain, forget = setting.train[~gone], setting.train[gone]
    most = section.membership_rows
    rows = DataRows(np.sort(np.r_[retain[:most], forget[:most]]), np.sort(setting.test))
    retain, forget = np.sort(retain), np.sort(forget)
    names = tuple(setting.data.class_names[index] for index in target)
    forgetting = "forgetting " + "+".join(names)

    def retrained(seed: int) -> Job:
        return training_job(setting, f"retrain ({forgetting}, seed {seed})", retain, seed)

    original = training_job(setting, f"original (seed {seed})", np.sort(setting.train), seed)
    label = f"{forgetting}, seed {seed}"
    request = PlannedRequest(setting, label, original, retrained(seed), retain, forget, target, seed)
    shared = {"original": outputs_job(setting, original, rows)}
    for number, other in enumerate(reference_seeds(seed, setting.file.seeds, section.references), 1):
        shared[f"reference-{number}"] = outputs_job(setting, retrained(other), rows)
    judge = JudgeClasses(setting.data.digest, rows, target, section.conditions, seed)
    return _Scene(names, request, rows, judge, shared)


def _trials(setting: Setting, request: PlannedRequest, entrant: Entrant) -> tuple[Job, ...]:
    validation = np.sort(setting.validation)
    gone = np.isin(setting.data.y_train[validation], request.classes)
    if len(entrant.calls) > 1 and (gone.all() or not gone.any()):
        message = "is too small for a search, which needs rows of both forgotten and retained classes."
        raise setting.origin.error(["data", "validation"], message)
    return request.trials(entrant, validation[gone])


def _are_comparable(one: PlannedRequest, other: PlannedRequest) -> bool:
    """Whether two runs start from the same original and forget different classes."""
    return one.seed == other.seed and not set(one.classes) & set(other.classes)


def _weight_jobs(
    setting: Setting, section: ClassesSection, scene: _Scene, model: Job, others: list[Job]
) -> tuple[Job, ...]:
    request = scene.request
    inputs = {"model": model, "original": request.original}
    peers = {f"other-{number}": other for number, other in enumerate(others[: Distances.MOST_OTHERS])}
    distances = (Distances(setting.blueprint),)
    jobs = [Job(f"distances of {model.label}", distances, {**inputs, **peers}, tolerant=True)]
    if section.probes:
        fitted = setting.train[: max(ProbeWeights.ROWS, 20 * len(setting.data.class_names))]
        rows = DataRows(np.sort(fitted), scene.rows.test)
        probe = ProbeWeights(setting.blueprint, rows, request.classes, section.relearning_steps, request.seed)
        jobs.append(Job(f"probes of {model.label}", (probe,), inputs))
    return tuple(jobs)


def _export(scene: _Scene, name: str, outputs: Job) -> Export:
    """Only the test rows: an audit of classes wants rows that no model was trained on."""
    folder = f"forget-{'+'.join(map(str, scene.request.classes))}/seed-{scene.request.seed}"
    return Export(folder, name, outputs, scene.rows)


def _targets(setting: Setting, section: ClassesSection) -> dict[str, list[Target]]:
    count = len(setting.data.class_names)
    with setting.origin.at("classes", "each" if section.each else "single"):
        single = [
            _target(setting, [name])
            for name in (setting.data.class_names if section.each else section.single)
        ]
    with setting.origin.at("classes", "groups"):
        groups = [_target(setting, names) for names in section.groups]
        if len(set(groups)) < len(groups):
            raise InputError("lists one group twice.")
    if section.random_groups is not None:
        with setting.origin.at("classes", "random_groups"):
            drawn = _random_groups(section.random_groups, count, set(groups))
            groups += [_target(setting, [setting.data.class_names[i] for i in group]) for group in drawn]
    return {"single-class": single, "multi-class": groups}


def _target(setting: Setting, names: Sequence[str]) -> Target:
    data = setting.data
    for name in names:
        if name not in data.class_names:
            raise unknown_name("class", name, data.class_names)
        index = data.class_names.index(name)
        if index not in data.y_train[setting.train] or index not in data.y_test[setting.test]:
            raise InputError(f"class {name!r} needs both training and test rows; use more of the data.")
    if len(set(names)) < len(names):
        raise InputError(f"the group {list(names)} names a class twice.")
    if len(names) > len(data.class_names) - 2:
        raise InputError(f"forgetting {len(names)} of {len(data.class_names)} classes leaves fewer than two.")
    return tuple(sorted(data.class_names.index(name) for name in names))


def _random_groups(wanted: RandomGroups, classes: int, taken: set[Target]) -> list[Target]:
    """The same groups for every seed. A higher count adds groups and keeps the earlier ones."""
    free = math.comb(classes, wanted.size) - sum(len(group) == wanted.size for group in taken)
    if wanted.count > free:
        raise InputError(f"{classes} classes give only {free} such groups of {wanted.size}.")
    generator = np.random.default_rng(0)
    drawn: list[Target] = []
    while len(drawn) < wanted.count:
        group = tuple(sorted(generator.permutation(classes)[: wanted.size].tolist()))
        if group not in taken and group not in drawn:
            drawn.append(group)
    return drawn
