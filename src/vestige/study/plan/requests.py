"""The jobs of a study of [requests]: each chooses its rows or classes, and may follow another."""

from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import quote

import numpy as np

from vestige.audits.records.scores import scores_of
from vestige.data.id_lists import check_ids, read_ids
from vestige.errors import InputError, unknown_name
from vestige.stats.arrays import Ints
from vestige.study.plan.classes import class_planner, forgetting_classes, target_of
from vestige.study.plan.planned import Plan, PlannedGroup, original_job, outputs_job
from vestige.study.plan.scenes import Forgetting, Planner
from vestige.study.plan.setting import Setting
from vestige.study.spec.schema import ClassesSection, RequestSection
from vestige.study.tasks.row_judging import Chosen, JudgeRows
from vestige.study.tasks.rows import DataRows, sample
from vestige.tables.messages import blaming, some

_RANKING_SEED = 2**32  # above any in a study file, so that no judged model chose the rows
_RETAINED_ROWS, _FORGOTTEN_ROWS = 1000, 5000  # the most that each model is run on


def plan_requests(setting: Setting) -> Plan:
    requests = setting.file.requests
    for position, (name, request) in enumerate(requests.items()):
        if request.after is not None and request.after not in (earlier := list(requests)[:position]):
            raise setting.origin.error(
                ["requests", name, "after"], str(unknown_name("earlier request", request.after, earlier))
            )
    if setting.file.forgets == "classes":
        return Plan(setting, list(_class_groups(setting)))
    train = DataRows(np.sort(setting.train))
    # Any order shows the mistakes in the file, before the real one is known.
    groups = list(_row_groups(setting, train.train))
    if not any(request.hardest or request.easiest for request in requests.values()):
        return Plan(setting, groups)

    def rest(stored: bytes) -> list[PlannedGroup]:
        margins = scores_of(train.outputs(stored, setting.data)).main
        return list(_row_groups(setting, train.train[np.argsort(margins, kind="stable")]))

    return Plan(setting, [], outputs_job(setting, original_job(setting, _RANKING_SEED), train), rest)


def _class_groups(setting: Setting) -> Iterator[PlannedGroup]:
    planner, done = class_planner(setting, ClassesSection(each=True)), dict[str | None, Forgetting]()
    for name, request in setting.file.requests.items():
        after = done.get(request.after)
        with setting.origin.at("requests", name, "classes"):
            target = target_of(setting, [*(after.names if after else ()), *request.classes])
        section = ClassesSection(each=True, references=request.references)
        done[name] = replace(forgetting_classes(setting, section, target, after), folder=_folder(name))
        yield planner.group(name, [done[name]])


def _row_groups(setting: Setting, hardest_first: Ints) -> Iterator[PlannedGroup]:
    planner = Planner(setting)
    done: dict[str | None, tuple[Forgetting, tuple[Chosen, ...]]] = {}
    for name, request in setting.file.requests.items():
        after, earlier = done.get(request.after, (None, ()))
        left = np.sort(setting.train) if after is None else after.retain
        with setting.origin.at("requests", name):
            forget, alike = _rows_of(setting, name, request, hardest_first[np.isin(hardest_first, left)])
            forget, retain = np.intersect1d(forget, left), np.setdiff1d(left, forget)
            _check_rows(setting, forget, retain)
        chosen = (
            *earlier,
            Chosen(name, sample(forget, _FORGOTTEN_ROWS), alike, request.poisoned is not None),
        )
        judge = _judge(setting, chosen, retain)
        forgetting = Forgetting(
            label=name,
            folder=_folder(name),
            names=(),
            classes=(),
            retain=retain,
            forget=forget,
            searched=chosen[-1].forget,
            shown=judge.rows,
            judge=lambda seed, judge=judge: judge,  # type: ignore[misc]
            references=request.references,
            split=judge.split(chosen[-1]),
            after=after,
        )
        done[name] = forgetting, chosen
        yield planner.group(name, [forgetting])


def _folder(name: str) -> str:
    return f"request-{quote(name, safe='')}"


def _rows_of(setting: Setting, name: str, request: RequestSection, hardest_first: Ints) -> tuple[Ints, Ints]:
    """The training rows that the request names, and the test rows that are like them."""
    none, trained = setting.test[:0], len(setting.data.y_train)
    if request.poisoned:
        return setting.poisons[name].rows, setting.poisons[name].triggered
    if share := request.hardest or request.easiest:
        order = hardest_first if request.hardest else hardest_first[::-1]
        return order[: round(share * len(setting.train))], none
    if request.groups:
        if setting.groups is None:
            raise InputError("the data has no groups. Name their column as group_column under [data].")
        known = np.unique(setting.groups[setting.train]).tolist()
        for group in request.groups:
            if group not in known:
                raise unknown_name("group among the training rows", group, known)
        theirs = np.isin(setting.groups, request.groups)
        return np.flatnonzero(theirs[:trained]), np.sort(setting.test[theirs[trained + setting.test]])
    check_ids(setting.id_columns)
    ids = request.ids
    if request.ids_file:
        with blaming(request.ids_file):
            ids = read_ids(setting.origin.folder / request.ids_file, setting.ids, setting.id_columns).tolist()
    if absent := sorted(set(ids) - set(setting.ids[setting.train].tolist())):
        raise InputError(
            f"no model is trained on {len(absent):,} of these ids, such as {some(absent, 3)}. They are "
            "unknown, in the test part, or left out by train_rows or validation."
        )
    return np.flatnonzero(np.isin(setting.ids[:trained], ids)), none


def _check_rows(setting: Setting, forget: Ints, retain: Ints) -> None:
    labels = setting.data.y_train
    if not len(forget):
        raise InputError("chooses no training row that is still there to forget.")
    if len(emptied := np.setdiff1d(labels[forget], labels[retain])):
        name = setting.data.class_names[emptied[0]]
        raise InputError(f"takes every row of the class {name!r}. Forget it with classes, which judges that.")


def _judge(setting: Setting, chosen: tuple[Chosen, ...], retain: Ints) -> JudgeRows:
    train = np.concatenate([sample(retain, _RETAINED_ROWS), *(each.forget for each in chosen)])
    rows = DataRows(
        np.sort(train), np.unique(np.concatenate([setting.test, *(each.alike for each in chosen)]))
    )
    groups = None
    if setting.groups is not None:
        # Triggered copies come after the last row that has a group, and are in no test of membership.
        places = np.r_[rows.train, len(setting.data.y_train) + rows.test]
        groups = tuple(setting.groups.take(places, mode="clip").tolist())
    return JudgeRows(setting.data.digest, rows, chosen, groups)
