"""The jobs of a study that forgets classes."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from vestige.audits.classes.attacks.registry import find_attack
from vestige.errors import InputError, unknown_name
from vestige.study.engine.jobs import Job
from vestige.study.plan.planned import (
    Plan,
    PlannedRequest,
)
from vestige.study.plan.scenes import Forgetting, Planner, Scene
from vestige.study.plan.setting import Setting
from vestige.study.spec.schema import ClassesSection, RandomGroups
from vestige.study.tasks.class_judging import JudgeClasses, OwnAttack
from vestige.study.tasks.rows import DataRows
from vestige.study.tasks.sources import code_of
from vestige.study.tasks.weights import Distances, ProbeWeights

Target = tuple[int, ...]


def plan_classes(setting: Setting, section: ClassesSection) -> Plan:
    planner = class_planner(setting, section)
    groups = {name: targets for name, targets in _targets(setting, section).items() if targets}
    forgettings = {
        name: [forgetting_classes(setting, section, each) for each in groups[name]] for name in groups
    }
    return Plan(setting, [planner.group(name, each) for name, each in forgettings.items()])


def forgetting_classes(
    setting: Setting, section: ClassesSection, target: Target, after: Forgetting | None = None
) -> Forgetting:
    """`target` includes the classes of `after`, which must stay forgotten."""
    labels, validation = setting.data.y_train, np.sort(setting.validation)
    gone = np.isin(labels[setting.train], target)
    retain, forget = setting.train[~gone], setting.train[gone]
    most = section.membership_rows
    shown = DataRows(np.sort(np.r_[retain[:most], forget[:most]]), np.sort(setting.test))
    names = tuple(setting.data.class_names[index] for index in target)
    return Forgetting(
        label="forgetting " + "+".join(names),
        folder="forget-" + "+".join(map(str, target)),
        names=names,
        classes=target,
        retain=np.sort(retain),
        forget=np.sort(forget if after is None else np.intersect1d(forget, after.retain)),
        searched=validation[np.isin(labels[validation], target)],
        shown=shown,
        judge=lambda seed: JudgeClasses(setting.data.digest, shown, target, section.conditions, seed),
        references=section.references,
        features=section.features,
        after=after,
    )


def class_planner(setting: Setting, section: ClassesSection) -> Planner:
    with setting.origin.at("classes", "attacks"):
        attacks = [code_of(each, setting.origin.folder, find_attack) for each in section.attacks]

    def extras(scene: Scene, model: Job, outputs: Job, models: Mapping[Scene, Job]) -> tuple[Job, ...]:
        request, shown = scene.request, scene.forgetting.shown
        inputs = {"model": model, "original": request.original}
        others = [job for other, job in models.items() if _are_comparable(request, other.request)]
        peers = {f"other-{number}": other for number, other in enumerate(others[: Distances.MOST_OTHERS])}
        distances = (Distances(setting.blueprint),)
        jobs = [Job(f"distances of {model.label}", distances, {**inputs, **peers}, tolerant=True)]
        if section.probes:
            fitted = setting.train[: max(ProbeWeights.ROWS, 20 * len(setting.data.class_names))]
            rows, steps = DataRows(np.sort(fitted), shown.test), section.relearning_steps
            probe = ProbeWeights(setting.blueprint, rows, request.classes, steps, request.seed)
            jobs.append(Job(f"probes of {model.label}", (probe,), inputs))
        for attack in attacks:
            task = OwnAttack(setting.data.digest, shown, request.classes, attack)
            jobs.append(Job(f"{attack.name} on {model.label}", (task,), {"model": outputs}))
        return tuple(jobs)

    return Planner(setting, extras, search_each=section.search_each)


def _are_comparable(one: PlannedRequest, other: PlannedRequest) -> bool:
    """Whether two runs start from the same original and forget different classes."""
    return one.seed == other.seed and not set(one.classes) & set(other.classes)


def _targets(setting: Setting, section: ClassesSection) -> dict[str, list[Target]]:
    count = len(setting.data.class_names)
    with setting.origin.at("classes", "each" if section.each else "single"):
        single = [
            target_of(setting, [name])
            for name in (setting.data.class_names if section.each else section.single)
        ]
    with setting.origin.at("classes", "groups"):
        groups = [target_of(setting, names) for names in section.groups]
        if len(set(groups)) < len(groups):
            raise InputError("lists one group twice.")
    if section.random_groups is not None:
        with setting.origin.at("classes", "random_groups"):
            drawn = _random_groups(section.random_groups, count, set(groups))
            groups += [target_of(setting, [setting.data.class_names[i] for i in group]) for group in drawn]
    return {"single-class": single, "multi-class": groups}


def target_of(setting: Setting, names: Sequence[str]) -> Target:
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
