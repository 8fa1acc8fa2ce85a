"""A study on two workers against one process with two threads, and a finished study run again."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.timing import Row, best_of
from vestige.study.engine.local import thread_limits

_STUDY = """
seeds = [0, 1]
data = { name = "images.npz" }
network = { name = "cnn" }
training = { epochs = 5 }
classes = { single = ["0"], references = 1 }
methods = { finetune = {}, random-labels = {}, bad-teacher = {}, scrub = {} }
"""


def _write_study(folder: Path) -> None:
    """Images of Fashion-MNIST's shape: one pattern for each class, under noise."""
    generator = np.random.default_rng(0)
    labels = generator.integers(10, size=20_000)
    patterns = generator.integers(20, size=(10, 28, 28, 1), dtype=np.uint8)
    images = patterns[labels] + generator.integers(236, size=(len(labels), 28, 28, 1), dtype=np.uint8)
    np.savez(folder / "images.npz", x=images, y=labels)
    (folder / "study.toml").write_text(_STUDY)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_study(folder)

        def run(workers: int, threads: int) -> None:
            """A whole process, so that starting the workers counts."""
            command = [
                sys.executable,
                "-c",
                "from vestige.cli.main import main; main()",
                "run",
                "study.toml",
                "--device",
                "cpu",
            ]
            flags = ["--out", f"out-{workers}", "--workers", str(workers), "--threads", str(threads)]
            limits = {**os.environ, **thread_limits(threads)}
            subprocess.run([*command, *flags], cwd=folder, env=limits, check=True, capture_output=True)

        two, one, again = best_of(1, lambda: run(2, 1), lambda: run(1, 2), lambda: run(2, 1))
    yield Row("A study on two workers, against one process with two threads", two, one, one / two, 1.2)
    yield Row("A finished study run again, against its first run", again, two, again / two, 0.1, at_most=True)
