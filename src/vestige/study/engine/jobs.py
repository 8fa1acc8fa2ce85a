"""A study is a graph of jobs. Each makes one file from the files of the jobs before it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from vestige.data.dataset import DataSet
from vestige.errors import VestigeError
from vestige.study.engine.keys import Keyed, digest
from vestige.study.engine.store import StoreEntry


@dataclass(frozen=True)
class Workbench:
    """What a worker is sent once, and all its tasks share."""

    data: DataSet
    threads: int = 1
    device: str | None = None
    files: Mapping[str, bytes] = field(default_factory=dict)
    """The user's weights and a pretrained model's other files, by the digests that tasks know them by."""


@dataclass(frozen=True)
class Product:
    """What a task sends back. A product with the fact "failure" records a method that broke down."""

    content: bytes = b""
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Failure:
    reason: str


class Task(Keyed, Protocol):
    """Its key, its version and its inputs are all that decide what it makes."""

    kind: ClassVar[str]
    file: ClassVar[str]
    runs_model: ClassVar[bool]
    """Whether it has a use for a GPU."""

    @property
    def version(self) -> int | str: ...

    def run(self, inputs: Mapping[str, bytes], bench: Workbench) -> Product: ...


@dataclass(frozen=True, eq=False)
class Job:
    """A task and the jobs that supply its inputs.

    Attributes:
        label: Names the job in progress lines and failures.
        candidates: One task, or one for each of `trials`.
        trials: Jobs with the fact "score". The best one decides which candidate is run.
        tolerant: Whether the job goes ahead without the inputs that failed.
    """

    label: str
    candidates: tuple[Task, ...]
    inputs: Mapping[str, "Job"] = field(default_factory=dict)
    trials: tuple["Job", ...] = ()
    tolerant: bool = False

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


def perform(task: Task, inputs: Mapping[str, bytes], bench: Workbench) -> Product | Failure:
    """Run a task in a worker. A `Failure` is not stored, so the next run tries again."""
    import torch
    from threadpoolctl import threadpool_limits

    before = torch.get_num_threads()
    torch.set_num_threads(bench.threads)
    started = time.perf_counter()
    try:
        with threadpool_limits(bench.threads, user_api="blas"):
            product = task.run(inputs, bench)
    except (Exception, SystemExit) as error:  # a user's method may raise anything
        return Failure(describe(error))
    finally:
        torch.set_num_threads(before)
    return Product(product.content, {"seconds": time.perf_counter() - started, **product.facts})


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, VestigeError) else f"{type(error).__name__}: {error}"
