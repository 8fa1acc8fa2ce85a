"""Execution on this machine: in the caller's process, or in worker processes that end with it."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress

from vestige.study.engine.jobs import Artifact, Failure, Task, WorkerContext, perform, worker_lost
from vestige.study.engine.schedule import Executor
from vestige.study.engine.store import StoreEntry

# By default glibc hands each step's activations back to the system, and faults them in again at the next.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(256 << 20)}


class InProcess:
    """Runs each task at once, where a debugger can reach it."""

    slots = 1

    def __init__(self, context: WorkerContext) -> None:
        self._context = context

    def submit(self, task: Task, inputs: Mapping[str, StoreEntry]) -> Future[Artifact | Failure]:
        future: Future[Artifact | Failure] = Future()
        future.set_result(perform(task, _contents(inputs), self._context))
        return future


class Workers:
    """One thread for each worker process, started on first use and replaced if it dies.

    A `ProcessPoolExecutor` would lose every job when one worker dies, outlive a killed driver, and
    run the caller's script again in each worker.
    """

    def __init__(self, contexts: Sequence[WorkerContext]) -> None:
        self.slots = len(contexts)
        self._unused = iter(contexts)
        self._contexts: dict[int, WorkerContext] = {}
        self._threads = ThreadPoolExecutor(self.slots)
        self._processes: dict[int, subprocess.Popen[bytes]] = {}
        self._lock = threading.Lock()
        self._closed = False

    def submit(self, task: Task, inputs: Mapping[str, StoreEntry]) -> Future[Artifact | Failure]:
        return self._threads.submit(self._exchange, task, _contents(inputs))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in self._processes.values():
                process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes.values():
            _end(process)

    def _exchange(self, task: Task, inputs: Mapping[str, bytes], again: bool = True) -> Artifact | Failure:
        me = threading.get_ident()
        with self._lock:
            if self._closed:
                return Failure("the run was stopped.")
            if me not in self._contexts:
                self._contexts[me] = next(self._unused)
            fresh = me not in self._processes
            if fresh:
                self._processes[me] = _start(self._contexts[me].threads)
            process = self._processes[me]
        assert process.stdin and process.stdout
        try:
            if fresh:
                pickle.dump(self._contexts[me], process.stdin)
            pickle.dump((task, inputs), process.stdin)
            process.stdin.flush()
            answer: Artifact | Failure = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            with self._lock:
                del self._processes[me]
            lost = worker_lost(f"exit status {_end(process)}")
            return self._exchange(task, inputs, again=False) if again else lost
        return answer


def _contents(inputs: Mapping[str, StoreEntry]) -> dict[str, bytes]:
    return {role: entry.read() for role, entry in inputs.items()}


def thread_limits(threads: int) -> dict[str, str]:
    return dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(threads))


def _start(threads: int) -> subprocess.Popen[bytes]:
    search_path = os.pathsep.join(folder or "." for folder in sys.path)
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "vestige.study.engine.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**_KEEP_MEMORY, **os.environ, **thread_limits(threads), "PYTHONPATH": search_path},
        start_new_session=True,  # Ctrl-C reaches only the driver, which then ends its workers
    )


def _end(process: subprocess.Popen[bytes]) -> int:
    with suppress(OSError), process:  # leaving the block closes the pipes
        process.kill()
    return process.wait()


@contextmanager
def local_executor(contexts: Sequence[WorkerContext]) -> Iterator[Executor]:
    """One worker for each context."""
    if len(contexts) == 1:
        yield InProcess(contexts[0])
        return
    pool = Workers(contexts)
    try:
        yield pool
    finally:
        pool.close()


def usable_cores() -> int:
    """Counts a container's CPU quota and the process's affinity, unlike `os.cpu_count`."""
    from joblib import cpu_count

    return int(cpu_count())
