"""Where a study's jobs run. Nothing here is part of any key."""

import math
import os
from contextlib import AbstractContextManager
from dataclasses import dataclass

from vestige.datasets.dataset import DataSet
from vestige.errors import InputError, require_extra
from vestige.study.engine.jobs import Workbench
from vestige.study.engine.local import local_executor, usable_cores
from vestige.study.engine.on_ray import ray_executor
from vestige.study.engine.schedule import Executor
from vestige.training.devices import choose_device

_MOST_WORKERS_BY_DEFAULT = 8  # each holds PyTorch and a copy of the data


@dataclass(frozen=True)
class Execution:
    workers: int | None = None
    threads: int | None = None
    device: str | None = None
    ray: str | None = None
    gpus: float = 0

    def __post_init__(self) -> None:
        for flag, count in (("--workers", self.workers), ("--threads", self.threads)):
            if count is not None and (not isinstance(count, int) or count < 1):
                raise InputError(f"{flag} must be a whole number of at least 1, not {count!r}.")
        if not 0 <= self.gpus < math.inf or (self.gpus > 1 and self.gpus % 1):
            raise InputError(f"--gpus must be a fraction of one GPU or a whole number, not {self.gpus}.")
        if self.ray is None and self.gpus:
            raise InputError("--gpus reserves GPUs on Ray. Add --ray, or use --device for a local run.")
        if self.ray == "":
            raise InputError("--ray needs a cluster's address, or local.")
        if self.ray is not None:
            require_extra("ray", "ray", "--ray")
        if self.ray in (None, "local"):
            choose_device(self.device)

    def start(self, data: DataSet) -> AbstractContextManager[Executor]:
        # A Ray job that reserved no GPU must not take one.
        device = self.device or ("cpu" if self.ray and not self.gpus else None)
        threads = self.threads or _threads_from_environment()
        if self.ray not in (None, "local"):  # the driver's environment says nothing of other machines
            return ray_executor(Workbench(data, self.threads or 1, device), self.ray, self.workers, self.gpus)
        cores = usable_cores()
        workers = self.workers or self._default_workers(cores // (threads or 1), device)
        bench = Workbench(data, threads or max(1, cores // workers), device)
        if self.ray is None:
            return local_executor(bench, workers)
        return ray_executor(bench, self.ray, workers, self.gpus)

    def _default_workers(self, room: int, device: str | None) -> int:
        if self.ray is None and choose_device(device).type != "cpu":
            return 1
        return max(1, min(_MOST_WORKERS_BY_DEFAULT, room))


def _threads_from_environment() -> int | None:
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outermost) if outermost.isdecimal() else None
