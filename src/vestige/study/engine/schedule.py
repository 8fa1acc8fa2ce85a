"""Runs the jobs whose keys are missing from the store. That is all there is to resuming."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Protocol

from vestige.study.engine.jobs import Artifact, Failure, Job, Outcome, Outcomes, Task, best_trial, key_of
from vestige.study.engine.store import Facts, Store, StoreEntry


class Executor(Protocol):
    @property
    def slots(self) -> int:
        """How many tasks can run at once."""

    def submit(self, task: Task, inputs: Mapping[str, StoreEntry]) -> Future[Artifact | Failure]:
        """A task whose worker dies runs once more. If that one dies too, the task is the cause."""


@dataclass(frozen=True)
class Survey:
    """How many jobs of each kind are in the store, and how many are still to run."""

    cached: Counter[str]
    needed: Counter[str]
    outcomes: Outcomes
    """Of the jobs that need not run."""
    keys: set[str]
    """The entries that may be used. While a search is open, any candidate may win it."""


@dataclass(frozen=True)
class _Ready:
    """A job whose task and inputs, and so whose key, are known."""

    job: Job
    task: Task
    inputs: dict[str, StoreEntry]
    key: str


def in_order(goals: Iterable[Job]) -> list[Job]:
    """The goals and all they need, each job once and after its needs."""
    ordered: dict[Job, None] = {}

    def visit(job: Job) -> None:
        if job not in ordered:
            for need in job.needs:
                visit(need)
            ordered[job] = None

    for goal in goals:
        visit(goal)
    return list(ordered)


def survey(goals: Iterable[Job], store: Store) -> Survey:
    """Count the work without doing any. A job that waits for a missing one counts as needed."""
    outcomes: dict[Job, Outcome] = {}
    digests: dict[Job, str] = {}  # a key stands in for the digest of a file that is yet to be made
    cached: dict[str, str] = {}
    possible: set[str] = set()
    for job in in_order(goals):
        if not all(need in outcomes for need in job.needs):
            inputs = {role: digests[need] for role, need in job.inputs.items() if need in digests}
            keys = [key_of(task, inputs) for task in job.candidates]
            digests[job] = keys[0]
            possible.update(filter(store.get, keys))
        elif isinstance(ready := _prepare(job, outcomes), Failure):
            outcomes[job] = ready
        elif entry := store.get(ready.key):
            outcomes[job], digests[job], cached[ready.key] = _outcome(job, entry), entry.sha256, job.kind
        else:
            digests[job] = ready.key
    needed = {key: job.kind for job, key in digests.items() if job not in outcomes and key not in cached}
    return Survey(Counter(cached.values()), Counter(needed.values()), outcomes, {*cached, *possible})


def execute(
    goals: Iterable[Job], store: Store, executor: Executor, on_done: Callable[[Job], None]
) -> Outcomes:
    """Give every job an outcome. `on_done` hears of each one that really ran."""
    jobs = in_order(goals)
    graph = TopologicalSorter({job: job.needs for job in jobs})
    place = {job: index for index, job in enumerate(jobs)}
    queue: list[int] = []
    outcomes: dict[Job, Outcome] = {}
    running: dict[Future[Artifact | Failure], _Ready] = {}
    waiting: dict[str, list[Job]] = {}  # for each running key, since equal jobs run once
    made: dict[str, Outcome] = {}  # by key, so that what fails is not tried again in this run

    def settle(outcome: Outcome, *settled: Job) -> None:
        outcomes.update(dict.fromkeys(settled, outcome))
        graph.done(*settled)

    def take_up(job: Job) -> None:
        if isinstance(ready := _prepare(job, outcomes), Failure):
            settle(ready, job)
        elif ready.key in waiting:
            waiting[ready.key].append(job)
        elif known := made.get(ready.key) or store.get(ready.key):
            settle(_outcome(job, known), job)
        else:
            waiting[ready.key] = [job]
            running[executor.submit(ready.task, ready.inputs)] = ready

    graph.prepare()
    while graph.is_active():
        for job in graph.get_ready():
            heapq.heappush(queue, place[job])
        if queue and len(running) < executor.slots:
            take_up(jobs[heapq.heappop(queue)])
            continue
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            ready = running.pop(future)
            made[ready.key] = _stored(ready, future.result(), store)
            settle(_outcome(ready.job, made[ready.key]), *waiting.pop(ready.key))
            on_done(ready.job)
    return outcomes


def _prepare(job: Job, outcomes: Outcomes) -> _Ready | Failure:
    given = {role: outcomes[need] for role, need in job.inputs.items()}
    inputs = {role: entry for role, entry in given.items() if isinstance(entry, StoreEntry)}
    failures = [outcome for outcome in given.values() if isinstance(outcome, Failure)]
    if failures and not (job.optional_inputs and inputs):
        return failures[0]
    chosen = best_trial(job.trials, outcomes) if job.trials else 0
    if chosen is None:
        first = outcomes[job.trials[0]]
        assert isinstance(first, Failure)
        return Failure(f"every trial of the search failed. The first: {first.reason}")
    task = job.candidates[chosen]
    return _Ready(job, task, inputs, key_of(task, {role: entry.sha256 for role, entry in inputs.items()}))


def _stored(ready: _Ready, made: Artifact | Failure, store: Store) -> Outcome:
    if isinstance(made, Failure):
        return made
    return store.put(ready.key, ready.task.file, made.content, Facts(job=ready.job.label) | made.facts)


def _outcome(job: Job, made: Outcome) -> Outcome:
    """A failure, be it stored or not, under the job's name."""
    reason = made.reason if isinstance(made, Failure) else made.facts.get("failure")
    return made if reason is None else Failure(f"{job.label}: {reason}")
