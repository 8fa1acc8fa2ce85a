"""The jobs of a study that forgets classes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from vestige.audits.classes.attacks.registry import find_attack
from vestige.errors import InputError
from vestige.study.engine.jobs import Job
from vestige.study.plan.groups import DeletionRequest, Planner, request_folder
from vestige.study.plan.planned import Plan, Run
from vestige.study.plan.setup import Setup
from vestige.study.spec.schema import ClassesSection, ClassOptions, RandomGroups
from vestige.study.tasks.class_judging import JudgeClasses, OwnAttack
from vestige.study.tasks.evidence import Features
from vestige.study.tasks.extras import Distances, ProbeWeights
from vestige.study.tasks.rows import DataRows
from vestige.study.tasks.sources import code_of

Target = tuple[int, ...]


def plan_classes(setup: Setup, section: ClassesSection) -> Plan:
    planner = _ClassPlanner(setup, section)
    groups = [
        planner.group(name, [_request(setup, section, target) for target in targets])
        for name, targets in _targets(setup, section).items()
        if targets
    ]
    return Plan(setup, groups)


def plan_class_requests(setup: Setup) -> Plan:
    planner, requests = _ClassPlanner(setup, ClassOptions()), dict[str, DeletionRequest]()
    for name, section in setup.file.requests.items():
        after = None if section.after is None else requests[section.after]
        earlier = [setup.data.class_names[index] for index in after.classes] if after else []
        with setup.origin.at("requests", name, "classes"):
            target = _target(setup, [*earlier, *section.classes])
        request = _request(setup, ClassOptions(references=section.references), target, after)
        requests[name] = replace(request, folder=request_folder(name))
    return Plan(setup, [planner.group(name, [request]) for name, request in requests.items()])


def _request(
    setup: Setup, options: ClassOptions, target: Target, after: DeletionRequest | None = None
) -> DeletionRequest:
    """`target` includes the classes of `after`, which must stay forgotten."""
    labels, validation = setup.data.y_train, np.sort(setup.validation)
    gone = np.isin(labels[setup.train], target)
    retain, forget = setup.train[~gone], setup.train[gone]
    most = options.membership_rows
    rows = DataRows(np.sort(np.r_[retain[:most], forget[:most]]), np.sort(setup.test))
    return DeletionRequest(
        label="forgetting " + "+".join(setup.data.class_names[index] for index in target),
        folder="forget-" + "+".join(map(str, target)),
        classes=target,
        retain=np.sort(retain),
        forget=np.sort(forget if after is None else np.intersect1d(forget, after.retain)),
        searched=validation[np.isin(setup.rows_at(validation).labels(setup.data), target)],
        evaluated=rows,
        judge=lambda seed: JudgeClasses(setup.data.digest, rows, target, options.conditions, seed),
        references=options.references,
        after=after,
    )


class _ClassPlanner(Planner):
    def __init__(self, setup: Setup, options: ClassOptions) -> None:
        super().__init__(setup)
        self._options, self.search_each = options, options.search_each
        with setup.origin.at("classes", "attacks"):
            self._attacks = [code_of(each, setup.origin.folder, find_attack) for each in options.attacks]

    def features(self, model: Job) -> Job | None:
        task = Features(self.setup.spec, DataRows(test=np.sort(self.setup.test)))
        return (
            Job(f"features of {model.label}", (task,), {"model": model}) if self._options.features else None
        )

    def extras(
        self, request: DeletionRequest, run: Run, outputs: Job, models: Mapping[Run, Job]
    ) -> list[Job]:
        setup, model = self.setup, models[run]
        inputs = {"model": model, "original": run.original}
        # The runs that start from the same original, and forget other classes.
        others = [
            job
            for other, job in models.items()
            if other.seed == run.seed and set(other.classes).isdisjoint(run.classes)
        ]
        peers = {f"other-{number}": other for number, other in enumerate(others[: Distances.MOST_OTHERS])}
        jobs = [Job(f"distances of {model.label}", (Distances(setup.spec),), inputs | peers, tolerant=True)]
        if self._options.probes:
            fitted = setup.train[: max(ProbeWeights.ROWS, 20 * len(setup.data.class_names))]
            rows = DataRows(np.sort(fitted), request.evaluated.test)
            probe = ProbeWeights(setup.spec, rows, run.classes, self._options.relearning_steps, run.seed)
            jobs.append(Job(f"probes of {model.label}", (probe,), inputs))
        for attack in self._attacks:
            task = OwnAttack(setup.data.digest, request.evaluated, run.classes, attack)
            jobs.append(Job(f"{attack.name} on {model.label}", (task,), {"model": outputs}))
        return jobs + super().extras(request, run, outputs, models)


def _targets(setup: Setup, section: ClassesSection) -> dict[str, list[Target]]:
    count = len(setup.data.class_names)
    with setup.origin.at("classes", "each" if section.each else "single"):
        single = [
            _target(setup, [name]) for name in (setup.data.class_names if section.each else section.single)
        ]
    with setup.origin.at("classes", "groups"):
        groups = [_target(setup, names) for names in section.groups]
        if len(set(groups)) < len(groups):
            raise InputError("lists one group twice.")
    if section.random_groups is not None:
        with setup.origin.at("classes", "random_groups"):
            drawn = _random_groups(section.random_groups, count, set(groups))
            groups += [_target(setup, [setup.data.class_names[i] for i in group]) for group in drawn]
    return {"single-class": single, "multi-class": groups}


def _target(setup: Setup, names: Sequence[str]) -> Target:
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
