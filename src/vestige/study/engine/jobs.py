"""A study is a graph of jobs. Each makes one file from the files of the jobs before it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from vestige.data.dataset import DataSet
from vestige.errors import VestigeError
from vestige.study.engine.keys import Key, digest
from vestige.study.engine.store import Facts, StoreEntry


@dataclass(frozen=True)
class WorkerContext:
    """What a worker is sent once, and all its tasks share."""

    data: DataSet
    threads: int = 1
    device: str | None = None
    files: Mapping[str, bytes] = field(default_factory=dict)
    """The user's weights and a pretrained model's other files, by the digests that tasks know them by."""


@dataclass(frozen=True)
class Artifact:
    """What a task sends back. An artifact with the fact "failure" records a method that broke down."""

    content: bytes = b""
    facts: Facts = field(default_factory=Facts)


@dataclass(frozen=True)
class Failure:
    reason: str


class Task(ABC):
    """Its key, its version and its inputs are all that decide what it makes."""

    kind: ClassVar[str]
    file: ClassVar[str]
    runs_model: ClassVar[bool] = True
    """Whether it has a use for a GPU."""

    @property
    def version(self) -> int | str:
        """Raise it when the same key would give another file. Users' stores then make those again."""
        return 1

    @abstractmethod
    def key(self) -> Key:
        """Its names are in users' stores, so they never change."""

    @abstractmethod
    def run(self, inputs: Mapping[str, bytes], context: WorkerContext) -> Artifact: ...


@dataclass(frozen=True, eq=False)
class Job:
    """A task and the jobs that supply its inputs.

    Attributes:
        label: Names the job in progress lines and failures.
        candidates: One task, or one for each of `trials`.
        trials: Jobs with the fact "score". The best one decides which candidate is run.
        optional_inputs: Whether the job goes ahead without the inputs that failed.
    """

    label: str
    candidates: tuple[Task, ...]
    inputs: Mapping[str, "Job"] = field(default_factory=dict)
    trials: tuple["Job", ...] = ()
    optional_inputs: bool = False

    @property
    def kind(self) -> str:
        return self.candidates[0].kind

    @property
    def needs(self) -> tuple["Job", ...]:
        return (*self.inputs.values(), *self.trials)


Outcome = StoreEntry | Failure
Outcomes = Mapping[Job, Outcome]


def key_of(task: Task, input_digests: Mapping[str, str]) -> str:
    return digest([task.kind, task.version, task, dict(input_digests)])


def best_trial(trials: tuple[Job, ...], outcomes: Outcomes) -> int | None:
    """The first of the trials with the highest score, or None if all failed."""
    done = [outcomes[trial] for trial in trials]
    scores = {
        index: entry.facts["score"] for index, entry in enumerate(done) if isinstance(entry, StoreEntry)
    }
    return max(scores, key=scores.__getitem__, default=None)


def perform(task: Task, inputs: Mapping[str, bytes], context: WorkerContext) -> Artifact | Failure:
    """Run a task in a worker. A `Failure` is not stored, so the next run tries again."""
    import torch
    from threadpoolctl import threadpool_limits

    before = torch.get_num_threads()
    torch.set_num_threads(context.threads)
    started = time.perf_counter()
    try:
        with threadpool_limits(context.threads, user_api="blas"):
            artifact = task.run(inputs, context)
    except (Exception, SystemExit) as error:  # a user's method may raise anything
        return Failure(str(error) if isinstance(error, VestigeError) else f"{type(error).__name__}: {error}")
    finally:
        torch.set_num_threads(before)
    return Artifact(artifact.content, {"seconds": time.perf_counter() - started, **artifact.facts})


def worker_lost(cause: str) -> Failure:
    return Failure(f"its worker died twice ({cause}); it may have run out of memory.")
