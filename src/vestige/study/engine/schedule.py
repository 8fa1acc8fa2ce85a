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

_ATTEMPTS = 2  # a job that kills its worker twice is the cause, not a bystander


class WorkerLost(Exception):
    """A worker died with a job in flight."""


class Executor(Protocol):
    @property
    def slots(self) -> int:
        """How many tasks can run at once."""

    def submit(self, task: Task, inputs: Mapping[str, StoreEntry]) -> Future[Artifact | Failure]: ...


@dataclass(frozen=True)
class JobCounts:
    """How many jobs of each kind are in the store, and how many are still to run."""

    cached: Counter[str]
    needed: Counter[str]
    outcomes: Outcomes
    """Of the jobs that need not run."""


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


def survey(goals: Iterable[Job], store: Store) -> JobCounts:
    """Count the work without doing any. A job that waits for a missing one counts as needed."""
    outcomes: dict[Job, Outcome] = {}
    awaited: dict[Job, str] = {}  # a stand-in for the digest of each file that is yet to be made
    cached: dict[str, str] = {}
    for job in in_order(goals):
        if any(need in awaited for need in job.needs):
            awaited[job] = _stand_in(job, job.candidates[0], outcomes, awaited)
        elif isinstance(ready := _prepare(job, outcomes), Failure):
            outcomes[job] = ready
        elif entry := store.get(ready.key):
            outcomes[job], cached[ready.key] = _outcome(job, entry), job.kind
        else:
            awaited[job] = ready.key
    needed = {key: job.kind for job, key in awaited.items() if key not in cached}
    return JobCounts(Counter(cached.values()), Counter(needed.values()), outcomes)


def keys_in_use(goals: Iterable[Job], store: Store) -> set[str]:
    """The stored entries that these goals may need. While a search is open, any candidate may win it."""
    outcomes: dict[Job, Outcome] = {}
    missing, keys = Failure("not in the store"), set()
    for job in in_order(goals):
        outcomes[job] = missing
        if isinstance(ready := _prepare(job, outcomes), _Ready) and (entry := store.get(ready.key)):
            outcomes[job] = _outcome(job, entry)
            keys.add(ready.key)
        if any(outcomes[trial] is missing for trial in job.trials):
            keys |= {key for task in job.candidates if store.get(key := _stand_in(job, task, outcomes, {}))}
    return keys


def _stand_in(job: Job, task: Task, outcomes: Outcomes, awaited: Mapping[Job, str]) -> str:
    digests = {}
    for role, need in job.inputs.items():
        outcome = outcomes.get(need)
        digests[role] = outcome.sha256 if isinstance(outcome, StoreEntry) else awaited.get(need, "")
    return key_of(task, digests)


def execute(
    goals: Iterable[Job], store: Store, executor: Executor, on_done: Callable[[Job, Outcome], None]
) -> Outcomes:
    """Give every job an outcome. `on_done` hears of each one that really ran."""
    return _Run(in_order(goals), store, executor, on_done).finish()


class _Run:
    def __init__(
        self, jobs: list[Job], store: Store, executor: Executor, on_done: Callable[[Job, Outcome], None]
    ) -> None:
        self.jobs, self.store, self.executor, self.on_done = jobs, store, executor, on_done
        self.graph = TopologicalSorter({job: job.needs for job in jobs})
        self.outcomes: dict[Job, Outcome] = {}
        self.running: dict[Future[Artifact | Failure], _Ready] = {}
        self.sharing: dict[str, list[Job]] = {}  # the jobs that wait for each running key
        self.made: dict[str, Outcome] = {}  # by key, so that what fails is not tried again in this run
        self.attempts: Counter[str] = Counter()

    def finish(self) -> Outcomes:
        place = {job: index for index, job in enumerate(self.jobs)}
        queue: list[int] = []
        self.graph.prepare()
        while self.graph.is_active():
            for job in self.graph.get_ready():
                heapq.heappush(queue, place[job])
            if queue and len(self.running) < self.executor.slots:
                self._take_up(self.jobs[heapq.heappop(queue)])
            else:
                for future in wait(self.running, return_when=FIRST_COMPLETED).done:
                    self._collect(future)
        return self.outcomes

    def _take_up(self, job: Job) -> None:
        ready = _prepare(job, self.outcomes)
        if isinstance(ready, Failure):
            self._settle(job, ready)
        elif ready.key in self.sharing:
            self.sharing[ready.key].append(job)
        elif ready.key in self.made:
            self._settle(job, self.made[ready.key])
        elif entry := self.store.get(ready.key):
            self._settle(job, _outcome(job, entry))
        else:
            self.sharing[ready.key] = [job]
            self._start(ready)

    def _start(self, ready: _Ready) -> None:
        self.attempts[ready.key] += 1
        self.running[self.executor.submit(ready.task, ready.inputs)] = ready

    def _collect(self, future: Future[Artifact | Failure]) -> None:
        ready = self.running.pop(future)
        if isinstance(future.exception(), WorkerLost) and self.attempts[ready.key] < _ATTEMPTS:
            self._start(ready)
            return
        outcome = self.made[ready.key] = _kept(ready, future, self.store)
        for job in self.sharing.pop(ready.key):
            self._settle(job, outcome)
        self.on_done(ready.job, outcome)

    def _settle(self, job: Job, outcome: Outcome) -> None:
        self.outcomes[job] = outcome
        self.graph.done(job)


def _prepare(job: Job, outcomes: Outcomes) -> _Ready | Failure:
    given = {role: outcomes[need] for role, need in job.inputs.items()}
    inputs = {role: entry for role, entry in given.items() if isinstance(entry, StoreEntry)}
    failures = [outcome for outcome in given.values() if isinstance(outcome, Failure)]
    if failures and not (job.tolerant and inputs):
        return failures[0]
    chosen = best_trial(job.trials, outcomes) if job.trials else 0
    if chosen is None:
        first = outcomes[job.trials[0]]
        assert isinstance(first, Failure)
        return Failure(f"every trial of the search failed. The first: {first.reason}")
    task = job.candidates[chosen]
    return _Ready(job, task, inputs, key_of(task, {role: entry.sha256 for role, entry in inputs.items()}))


def _kept(ready: _Ready, future: Future[Artifact | Failure], store: Store) -> Outcome:
    try:
        made = future.result()
    except WorkerLost as lost:
        made = Failure(f"its worker died {_ATTEMPTS} times ({lost}); it may have run out of memory.")
    if isinstance(made, Failure):
        return Failure(f"{ready.job.label}: {made.reason}")
    facts = Facts(job=ready.job.label) | made.facts
    return _outcome(ready.job, store.put(ready.key, ready.task.file, made.content, facts))


def _outcome(job: Job, entry: StoreEntry) -> Outcome:
    return Failure(f"{job.label}: {entry.facts['failure']}") if "failure" in entry.facts else entry
