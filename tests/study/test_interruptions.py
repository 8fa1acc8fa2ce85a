"""Real processes, really killed. Each result is compared with an uninterrupted run's."""

import importlib.util
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from small_studies import TEXT, findings, stored_jobs

import vestige

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

# While the folder "gate" exists, the method leaves its process id there and waits to be killed.
WAITING = """
import os, pathlib, time

def waiting(model, request):
    print("noise on standard output")
    gate = pathlib.Path(os.environ.get("GATE", "/no/gate"))
    if gate.exists():
        (gate / str(os.getpid())).touch()
        time.sleep(300)
    request.head(model).bias.data[list(request.classes)] -= 10
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "own.py").write_text(WAITING)
    (folder / "study.toml").write_text(TEXT + '[methods."own:waiting"]\n[methods.finetune]\nlr = [0.01, 0.1]')
    vestige.run(folder / "study.toml", folder / "whole", workers=1, threads=1)
    return folder / "study.toml"


@pytest.fixture
def start(study, tmp_path):
    started = []

    def start(*flags, **environment):
        command = [sys.executable, "-c", "from vestige.cli.main import main; main()", "run", study]
        process = subprocess.Popen(
            [*command, "--out", tmp_path, "--threads", "1", *flags],
            env={**os.environ, "GATE": str(tmp_path / "gate"), **environment},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            process.kill()


def eventually(condition):
    deadline = time.monotonic() + 240
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def waiting_worker(gate):
    mark = eventually(lambda: next(gate.iterdir(), None))
    mark.unlink()
    return int(mark.name)


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def test_a_run_survives_a_killed_worker_a_killed_driver_and_ctrl_c(study, start, tmp_path):
    gate = tmp_path / "gate"
    gate.mkdir()
    driver = start("--workers", "2", PYTHONHASHSEED="1")
    os.kill(waiting_worker(gate), signal.SIGKILL)
    replacement = waiting_worker(gate)
    driver.kill()
    eventually(lambda: has_ended(replacement))
    kept = stored_jobs(tmp_path / "store")
    assert len(kept) >= 3

    driver = start("--workers", "2", PYTHONHASHSEED="2")
    worker = waiting_worker(gate)
    driver.send_signal(signal.SIGINT)
    message = driver.communicate()[1]
    assert (driver.returncode, "Traceback" in message, has_ended(worker)) == (130, False, True)
    assert "again to resume" in message

    vestige.run(study, tmp_path, workers=1, threads=1)
    assert findings(tmp_path) == findings(study.with_name("whole"))
    # Under three hash seeds, nothing was stored twice or written again.
    labels = [
        sorted(label for label, _ in stored_jobs(out / "store"))
        for out in (tmp_path, study.with_name("whole"))
    ]
    assert labels[0] == labels[1]
    assert kept <= stored_jobs(tmp_path / "store")


@pytest.mark.skipif(importlib.util.find_spec("ray") is None, reason="needs the ray extra")
def test_ray_agrees_with_a_local_run_though_a_worker_is_killed(study, start, tmp_path):
    gate = tmp_path / "gate"
    gate.mkdir()
    driver = start("--ray", "local", "--workers", "1")
    worker = waiting_worker(gate)
    assert os.getpriority(os.PRIO_PROCESS, worker) == os.getpriority(os.PRIO_PROCESS, driver.pid)
    gate.rmdir()
    os.kill(worker, signal.SIGKILL)
    message = driver.communicate()[1]
    assert driver.returncode == 0, message
    assert findings(tmp_path) == findings(study.with_name("whole"))
