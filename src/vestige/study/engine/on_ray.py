"""Execution on Ray. Inputs and artifacts travel as bytes, so a cluster needs no shared disk."""

import logging
import os
import site
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from vestige import __version__
from vestige.errors import InputError, VestigeError
from vestige.study.engine.jobs import Artifact, Failure, Task, WorkerContext, perform, worker_lost
from vestige.study.engine.keys import code_digest
from vestige.study.engine.local import thread_limits
from vestige.study.engine.schedule import Executor
from vestige.study.engine.store import StoreEntry

# Left alone, Ray finds its own address by way of a public one, and reports usage.
_NO_OUTSIDE_CONTACT = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
_CACHES = ("XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "TORCH_HOME")
_OBJECT_STORE_BYTES = 200 << 20  # beside the data; Ray spills to disk when it needs more


class OnRay:
    def __init__(self, ray: ModuleType, context: WorkerContext, workers: int | None, gpus: float) -> None:
        room = [_room(node["Resources"], context.threads, gpus) for node in ray.nodes() if node["Alive"]]
        if not sum(room) and workers is None:  # Ray would wait for ever
            raise InputError(
                f"no Ray node has {context.threads} CPUs and {gpus:g} GPUs for a job. Lower --threads or "
                "--gpus, or give --workers to wait for a cluster that scales up."
            )
        self.slots = workers or sum(room)
        self._ray = ray
        self._context, self._gpus = ray.put(context), gpus
        # Without max_calls=0, Ray ends a worker after each task that had a GPU.
        self._perform = ray.remote(num_cpus=context.threads, max_retries=1, max_calls=0)(_perform)
        memory = [node["Resources"].get("object_store_memory") for node in ray.nodes() if node["Alive"]]
        self._sent = ObjectCache(ray.put, min(filter(None, memory), default=0) / 2)

    def submit(self, task: Task, inputs: Mapping[str, StoreEntry]) -> Future[Artifact | Failure]:
        answer: Future[Artifact | Failure] = Future()

        def relay(done: Future[Artifact | Failure]) -> None:
            error = done.exception()
            if error is None:
                answer.set_result(done.result())
            elif isinstance(error, self._ray.exceptions.RayTaskError):
                # `perform` catches a task's own errors, so the task could not even be started.
                advice = "Install the same versions of Python and Vestige on every node."
                answer.set_exception(VestigeError(f"a Ray worker could not start a job. {advice}\n{error}"))
            else:
                answer.set_result(worker_lost(type(error).__name__))

        remote = self._perform.options(num_gpus=self._gpus if task.runs_model else 0).remote
        files = map(self._sent.reference, inputs.values())
        remote(code_digest(), task, self._context, list(inputs), *files).future().add_done_callback(relay)
        return answer


class ObjectCache:
    """The files that the cluster already holds. Many jobs need one model, which is then sent only once."""

    def __init__(self, put: Callable[[bytes], object], most_bytes: float) -> None:
        self._put, self._room = put, most_bytes
        self._held: dict[str, tuple[object, int]] = {}  # the least recently used first

    def reference(self, entry: StoreEntry) -> object:
        if (held := self._held.pop(entry.sha256, None)) is None:
            content = entry.read()
            held = self._put(content), len(content)
            self._room -= len(content)
        self._held[entry.sha256] = held
        while self._room < 0:
            self._room += self._held.pop(next(iter(self._held)))[1]
        return held[0]


def _perform(
    code: str, task: Task, context: WorkerContext, roles: list[str], *files: bytes
) -> Artifact | Failure:
    if code != code_digest():  # its artifact would be stored under the driver's key
        raise VestigeError(f"this worker's Vestige ({__version__}) is not the same code as the driver's.")
    context = context if task.runs_model else replace(context, device="cpu")
    return perform(task, dict(zip(roles, files, strict=True)), context)


def _room(resources: Mapping[str, float], threads: int, gpus: float) -> int:
    by_cpu = int(resources.get("CPU", 0) // threads)
    return min(by_cpu, int(resources.get("GPU", 0) / gpus + 1e-9)) if gpus else by_cpu


@contextmanager
def ray_executor(
    context: WorkerContext, address: str, workers: int | None, gpus: float
) -> Iterator[Executor]:
    """Start Ray on loopback for the address "local", or join the cluster at any other."""
    with ExitStack() as stack:
        with _environment(_NO_OUTSIDE_CONTACT):
            ray = _import_ray(address)
            folder = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="ray", dir=_short_folder(), ignore_cleanup_errors=True)
            )
            stack.callback(_stop, ray)
            try:
                if address == "local":
                    _start_local(ray, Path(folder), context, workers or 1, gpus)
                else:
                    ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
            except VestigeError:
                raise
            except Exception as error:  # Ray raises many kinds, the bare Exception among them
                raise VestigeError(f"--ray {address}: Ray could not be started or joined: {error}") from error
        yield OnRay(ray, context, workers, gpus)


def _short_folder() -> str | None:
    """Ray adds some 70 bytes to name a socket, which may have 103. On macOS the usual folder takes 48."""
    is_long = len(os.fsencode(tempfile.gettempdir())) > 20
    return "/tmp" if is_long and sys.platform != "win32" and os.access("/tmp", os.W_OK) else None


def _import_ray(address: str) -> ModuleType:
    import ray
    from ray._private import ray_constants

    if ray.is_initialized():
        raise VestigeError("Ray is already running in this process. Call ray.shutdown() and run again.")
    if address == "local" and ray_constants.ENABLE_RAY_CLUSTER:
        raise VestigeError(
            "Ray was imported before the study began, so it can no longer be kept on loopback. "
            "Set RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 before importing it, or use local workers."
        )
    return ray


def _start_local(ray: ModuleType, folder: Path, context: WorkerContext, workers: int, gpus: float) -> None:
    import torch

    present = torch.cuda.device_count() if gpus else 0
    if gpus > present:
        raise InputError(f"--gpus {gpus:g} asks for more than this machine's {present} GPUs.")
    # Unless this file is in the home folder, Ray asks cloud metadata addresses where it is running.
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
    sizes = [context.data.x_train.nbytes, context.data.x_test.nbytes, *map(len, context.files.values())]
    home = {"HOME": str(folder), "USERPROFILE": str(folder)}  # Windows reads the second
    priority = {"RAY_worker_niceness": "0"}  # at Ray's lower default, workers starve on a busy machine
    with _environment({**home, **priority, **_users_folders(), **thread_limits(context.threads)}):
        ray.init(
            address="local",
            _node_ip_address="127.0.0.1",
            include_dashboard=False,
            num_cpus=workers * context.threads,
            num_gpus=present,
            resources={"TPU": 0},  # detecting TPUs asks a metadata address too
            object_store_memory=_OBJECT_STORE_BYTES + sum(sizes),
            _temp_dir=str(folder),
            logging_level=logging.ERROR,
            log_to_driver=False,
        )


def _users_folders() -> dict[str, str]:
    """Where the user's packages and downloaded models are, in paths that hold when HOME has moved."""
    caches = {name: os.environ[name] for name in _CACHES if os.environ.get(name)}
    # Hugging Face and PyTorch keep theirs under this one by default, on every system.
    caches.setdefault("XDG_CACHE_HOME", "~/.cache")
    folders = {name: str(Path(path).expanduser()) for name, path in caches.items()}
    return folders | {"PYTHONUSERBASE": site.getuserbase()}


def _stop(ray: ModuleType) -> None:
    ray.shutdown()
    # Ray remembers its access token, whose file goes with the private home folder.
    ray._raylet.AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def _environment(settings: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in settings}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
