"""Where a study's jobs run. Nothing here is part of any key."""

import math
import os
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from itertools import cycle, islice

import torch

from vestige.errors import InputError, require_extra
from vestige.study.engine.jobs import WorkerContext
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
        if self.gpus and self.device not in (None, "cuda"):
            raise InputError(f"with --gpus, Ray chooses each job's GPU. Leave out --device {self.device}.")
        if self.ray == "":
            raise InputError("--ray needs a cluster's address, or local.")
        if self.ray is not None:
            require_extra("ray", "ray", "--ray")
            if self.ray.startswith("ray://"):
                require_extra("grpc", "ray", "An address that starts with ray://")
        if self.ray in (None, "local"):
            choose_device(self.device)

    def start(self, context: WorkerContext) -> AbstractContextManager[Executor]:
        """The context's threads and device are set here."""
        threads = self.threads or _threads_from_environment()
        cores = usable_cores()
        room = max(1, min(_MOST_WORKERS_BY_DEFAULT, cores // (threads or 1)))
        if self.ray is None:
            devices = self._local_devices()
            workers = self.workers or (room if devices == ["cpu"] else len(devices))
            context = replace(context, threads=threads or max(1, cores // workers))
            return local_executor([replace(context, device=each) for each in islice(cycle(devices), workers)])
        # Named outright: a job that reserved a GPU must fail without one, and another must not take one.
        context = replace(context, device=self.device or ("cuda" if self.gpus else "cpu"))
        if self.ray != "local":  # this machine's cores and environment say nothing of the others
            return ray_executor(
                replace(context, threads=self.threads or 1), self.ray, self.workers, self.gpus
            )
        workers = self.workers or room
        context = replace(context, threads=threads or max(1, cores // workers))
        return ray_executor(context, self.ray, workers, self.gpus)

    def _local_devices(self) -> list[str]:
        device = str(choose_device(self.device))
        return [f"cuda:{n}" for n in range(torch.cuda.device_count())] if device == "cuda" else [device]


def _threads_from_environment() -> int | None:
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outermost) if outermost.isdecimal() else None
