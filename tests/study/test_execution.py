"""Where jobs run, and with what."""

import os
from concurrent.futures import Future
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from vestige import VestigeError
from vestige.study.engine import execution, on_ray
from vestige.study.engine.execution import Execution
from vestige.study.engine.jobs import Artifact, WorkerContext
from vestige.study.engine.on_ray import ObjectCache, OnRay
from vestige.study.engine.store import Store


@dataclass(frozen=True)
class Report:
    runs_model: bool = True

    def run(self, inputs, context):
        return Artifact(facts={"threads": torch.get_num_threads(), "device": context.device, **inputs})


@pytest.mark.parametrize(
    ("variable", "flag", "threads"), [("3", None, 3), ("3,1", None, 3), ("3", 2, 2), ("", None, 16)]
)
def test_omp_num_threads_is_respected_unless_a_flag_says_otherwise(monkeypatch, variable, flag, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    monkeypatch.setattr("joblib.cpu_count", lambda: 16)
    with Execution(workers=1, threads=flag, device="cpu").start(WorkerContext(None)) as executor:
        assert executor.submit(Report(), {}).result().facts["threads"] == threads


@pytest.mark.parametrize(
    ("options", "devices"),
    [({}, [0, 1]), ({"workers": 3}, [0, 1, 0]), ({"workers": 2, "device": "cuda:1"}, [1, 1])],
)
def test_local_workers_are_spread_over_the_gpus(monkeypatch, options, devices):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(
        execution, "local_executor", lambda contexts: [context.device for context in contexts]
    )
    assert Execution(**options).start(WorkerContext(None)) == [f"cuda:{n}" for n in devices]


class PretendRay:
    """One node with two GPUs, whose tasks run at once in this process."""

    exceptions = SimpleNamespace(RayTaskError=VestigeError)

    def __init__(self):
        self.sent, self.reserved = [], []

    def nodes(self):
        return [{"Alive": True, "Resources": {"CPU": 4, "GPU": 2, "object_store_memory": 100}}]

    def put(self, value):
        self.sent.append(value)
        return value

    def remote(self, **defaults):
        def options(function, num_gpus):
            self.reserved.append(num_gpus)
            return SimpleNamespace(
                remote=lambda *given: SimpleNamespace(future=lambda: done(function, given))
            )

        def done(function, given):
            future = Future()
            try:
                future.set_result(function(*given))
            except VestigeError as error:
                future.set_exception(error)
            return future

        return lambda function: SimpleNamespace(options=lambda num_gpus: options(function, num_gpus))


def test_on_ray_only_models_get_a_gpu_and_a_file_is_sent_once(tmp_path):
    ray, inputs = PretendRay(), {"model": Store(tmp_path).put("ab", "weights", b"abc", {})}
    executor = OnRay(ray, WorkerContext(None, device="cuda"), None, 0.5)
    facts = [executor.submit(Report(runs_model), inputs).result().facts for runs_model in (True, False)]
    assert [(each["device"], each["model"]) for each in facts] == [("cuda", b"abc"), ("cpu", b"abc")]
    assert (ray.reserved, ray.sent[1:]) == ([0.5, 0], [b"abc"])


def test_a_worker_with_other_code_is_refused(monkeypatch):
    monkeypatch.setattr(on_ray, "code_digest", iter(["the driver's", "the worker's"]).__next__)
    with pytest.raises(VestigeError, match="not the same code"):
        OnRay(PretendRay(), WorkerContext(None), None, 0).submit(Report(), {}).result()


def test_the_least_recently_used_file_makes_room(tmp_path):
    put, store = [], Store(tmp_path)
    sent = ObjectCache(put.append, most_bytes=2)
    for name in "abacab":
        sent.reference(store.put(name * 2, "file", name.encode(), {}))
    assert b"".join(put) == b"abcb"


def test_a_job_that_reserved_a_gpu_does_not_fall_back_to_the_cpu(monkeypatch):
    monkeypatch.setattr(execution, "require_extra", lambda *_: None)
    monkeypatch.setattr(execution, "ray_executor", lambda context, *_: context.device)
    assert [Execution(ray="head:1", gpus=gpus).start(WorkerContext(None)) for gpus in (1, 0)] == [
        "cuda",
        "cpu",
    ]


def test_rays_workers_keep_the_users_caches_in_their_private_home(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home := tmp_path / "user"))
    for name in ("XDG_CACHE_HOME", "TORCH_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_HOME", "~/models")
    before, seen = dict(os.environ), {}
    ray = SimpleNamespace(init=lambda **_: seen.update(os.environ, torch=torch.hub.get_dir()))
    context = WorkerContext(SimpleNamespace(x_train=np.zeros(1), x_test=np.zeros(1)))
    on_ray._start_local(ray, tmp_path, context, 1, 0)
    expected = [tmp_path, home / "models", home / ".cache" / "torch" / "hub"]
    assert [seen[name] for name in ("HOME", "HF_HOME", "torch")] == [*map(str, expected)]
    assert dict(os.environ) == before
