"""The jobs of a study of [requests]: each chooses its rows or classes, and may follow another."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from urllib.parse import quote

import numpy as np

from vestige.audits.records.scores import scores_of
from vestige.data.ids import canonical, read_list
from vestige.errors import InputError, VestigeError, unknown_name
from vestige.stats.arrays import Ints
from vestige.study.engine.jobs import Failure, Job, Outcomes
from vestige.study.plan.classes import class_request, find_target
from vestige.study.plan.groups import DeletionRequest, Planner
from vestige.study.plan.planned import Plan, PlannedGroup
from vestige.study.plan.setup import Setup
from vestige.study.spec.schema import RequestSection
from vestige.study.tasks.record_judging import JudgeRows, RequestRows
from vestige.study.tasks.rows import NO_ROWS, DataRows, sample
from vestige.tables.messages import some

_RANKING_SEED = 2**32  # above any in a study file, so that no judged model chose the rows
_RETAINED_ROWS, _FORGOTTEN_ROWS = 1000, 5000  # the most that each model is run on


def plan_requests(setup: Setup, obtain: Callable[[Job], Outcomes]) -> Plan:
    """`obtain` runs a job that the plan depends on, or only looks for it in the store."""
    requests = setup.file.requests
    train = DataRows(np.sort(setup.train))
    # Any order shows the mistakes in the file, before the real one is known.
    groups = list(_groups(setup, train.train))
    if not any(request.hardest or request.easiest for request in requests.values()):
        return Plan(setup, groups)
    difficulty = setup.outputs(setup.original(_RANKING_SEED), train)
    if (measured := obtain(difficulty).get(difficulty)) is None:
        return Plan(setup, [], difficulty)
    if isinstance(measured, Failure):
        raise VestigeError(f"the rows' difficulty could not be measured. {measured.reason}")
    margins = scores_of(train.outputs(measured.read(), setup.data)).main
    return Plan(setup, list(_groups(setup, train.train[np.argsort(margins, kind="stable")])), difficulty)


def _groups(setup: Setup, hardest_first: Ints) -> Iterator[PlannedGroup]:
    planner, earlier = Planner(setup), dict[str, DeletionRequest]()
    for name, section in setup.file.requests.items():
        with setup.origin.at("requests", name, "after"):
            if section.after is not None and section.after not in earlier:
                raise unknown_name("earlier request", section.after, earlier)
        after = None if section.after is None else earlier[section.after]
        with setup.origin.at("requests", name):
            if section.classes:
                gone = [setup.data.class_names[index] for index in after.classes] if after else []
                target = find_target(setup, [*gone, *section.classes])
                request = class_request(setup, target, section.references, after)
            else:
                request = _row_request(setup, name, after, hardest_first)
        earlier[name] = replace(request, folder=f"request-{quote(name, safe='')}")
        yield planner.group(name, [earlier[name]])


def _row_request(
    setup: Setup, name: str, after: DeletionRequest | None, hardest_first: Ints
) -> DeletionRequest:
    section, labels = setup.file.requests[name], setup.data.y_train
    left = np.sort(setup.train) if after is None else after.retain
    named, alike = _rows_of(setup, name, section, hardest_first[np.isin(hardest_first, left)])
    forget, retain = np.intersect1d(named, left), np.setdiff1d(left, named)
    if not len(forget):
        raise InputError("chooses no training row that is still there to forget.")
    if len(emptied := np.setdiff1d(labels[forget], labels[retain])):
        lost = setup.data.class_names[emptied[0]]
        raise InputError(f"takes every row of the class {lost!r}. Forget it with classes, which judges that.")
    latest = RequestRows(name, sample(forget, _FORGOTTEN_ROWS), alike, section.poisoned is not None)
    judged = (*after.judge.requests, latest) if after and isinstance(after.judge, JudgeRows) else (latest,)
    train = np.concatenate([sample(retain, _RETAINED_ROWS), *(each.forget for each in judged)])
    rows = DataRows(np.sort(train), np.unique(np.concatenate([setup.test, *(each.alike for each in judged)])))
    judge = JudgeRows(setup.data.digest, rows, judged, setup.groups_of(rows))
    return DeletionRequest(name, name, retain, forget, latest.forget, judge, section.references, after)


def _rows_of(setup: Setup, name: str, request: RequestSection, hardest_first: Ints) -> tuple[Ints, Ints]:
    """The training rows that the request names, and the test rows that are like them."""
    trained = len(setup.data.y_train)
    if request.poisoned:
        return setup.poisons[name].rows, setup.poisons[name].triggered
    if share := request.hardest or request.easiest:
        order = hardest_first if request.hardest else hardest_first[::-1]
        return order[: round(share * len(setup.train))], NO_ROWS
    if (keys := setup.data.groups if request.groups else setup.data.ids) is None:
        advice = "groups. Name their column as group_column" if request.groups else "ids. Forget groups"
        raise InputError(f"the data has no {advice}.")
    ids = request.groups or request.ids
    if request.ids_file:
        ids = read_list(setup.origin.folder / request.ids_file, [keys])[0]
    known = keys.take(setup.train).known
    if absent := [each for each in ids if canonical(each) not in known]:
        raise InputError(
            f"no model is trained on {len(absent):,} of these {'groups' if request.groups else 'ids'}, such "
            f"as {some(absent, 3)}. They are unknown, in the test part, or left out by train_rows or "
            "validation."
        )
    theirs = keys.rows_of(ids)
    forget, alike = np.flatnonzero(theirs[:trained]), np.sort(setup.test[theirs[trained + setup.test]])
    if setup.given_original and len(missed := np.setdiff1d(forget, setup.train)):
        raise InputError(
            f"validation or train_rows leaves out {len(missed):,} of their rows, which your weights have "
            "seen, and so these would not be forgotten. Leave those keys out."
        )
    return forget, alike if request.groups else NO_ROWS
