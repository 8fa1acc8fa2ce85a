"""The jobs of a study that forgets classes."""

import math
from collections.abc import Sequence

import numpy as np

from vestige.errors import InputError
from vestige.study.plan.groups import DeletionRequest, Planner
from vestige.study.plan.planned import Plan
from vestige.study.plan.setup import Setup
from vestige.study.spec.schema import ClassesSection, RandomGroups
from vestige.study.tasks.class_judging import JudgeClasses
from vestige.study.tasks.rows import DataRows

Target = tuple[int, ...]


def plan_classes(setup: Setup, section: ClassesSection) -> Plan:
    planner = Planner(setup)
    groups = [
        planner.group(name, [class_request(setup, target, section.references) for target in targets])
        for name, targets in _targets(setup, section).items()
        if targets
    ]
    return Plan(setup, groups)


def class_request(
    setup: Setup, target: Target, references: int, after: DeletionRequest | None = None
) -> DeletionRequest:
    """`target` includes the classes of `after`, which must stay forgotten."""
    options, validation = setup.file.class_options, np.sort(setup.validation)
    gone = np.isin(setup.data.y_train[setup.train], target)
    retain, forget = setup.train[~gone], setup.train[gone]
    most = options.membership_rows
    rows = DataRows(np.sort(np.r_[retain[:most], forget[:most]]), np.sort(setup.test))
    return DeletionRequest(
        label="forgetting " + "+".join(setup.data.class_names[index] for index in target),
        folder="forget-" + "+".join(map(str, target)),
        retain=np.sort(retain),
        forget=np.sort(forget if after is None else np.intersect1d(forget, after.retain)),
        searched=validation[np.isin(setup.rows_at(validation).labels(setup.data), target)],
        judge=JudgeClasses(setup.data.digest, rows, target, options.conditions),
        references=references,
        after=after,
    )


def _targets(setup: Setup, section: ClassesSection) -> dict[str, list[Target]]:
    count = len(setup.data.class_names)
    with setup.origin.at("classes", "each" if section.each else "single"):
        single = [
            find_target(setup, [name])
            for name in (setup.data.class_names if section.each else section.single)
        ]
    with setup.origin.at("classes", "groups"):
        groups = [find_target(setup, names) for names in section.groups]
        if len(set(groups)) < len(groups):
            raise InputError("lists one group twice.")
    if section.random_groups is not None:
        with setup.origin.at("classes", "random_groups"):
            drawn = _random_groups(section.random_groups, count, set(groups))
            groups += [find_target(setup, [setup.data.class_names[i] for i in group]) for group in drawn]
    return {"single-class": single, "multi-class": groups}


def find_target(setup: Setup, names: Sequence[str]) -> Target:
    data = setup.data
    found = data.class_names.find(names)
    if len(found) < len(names):
        raise InputError(f"the group {list(names)} names a class twice.")
    for name, index in zip(names, found, strict=True):
        if index not in data.y_train[setup.train] or index not in data.y_test[setup.test]:
            raise InputError(f"class {name!r} needs both training and test rows; use more of the data.")
    if len(names) > len(data.class_names) - 2:
        raise InputError(f"forgetting {len(names)} of {len(data.class_names)} classes leaves fewer than two.")
    return tuple(sorted(found))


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
