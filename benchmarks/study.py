"""A study on two workers, a finished study run again, and a study in bfloat16 against a plain loop."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader

import vestige
from benchmarks.timing import Row, Skipped, best_of
from benchmarks.training import PillowImages, plain_loop
from vestige.methods import build_network
from vestige.study.engine.local import thread_limits

_RESNET = "A ResNet-20 study in bfloat16, against a plain loop"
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


def rows() -> Iterator[Row | Skipped]:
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
    if torch.cpu.get_capabilities().get("avx512_bf16") or torch.cpu.get_capabilities().get("bf16"):
        yield resnet20()
    else:
        yield Skipped(_RESNET, "this CPU has no bfloat16")


def resnet20(rows: int = 6400, epochs: int = 2) -> Row:
    """The study also runs, judges, stores and reports its three models. The plain loop only trains them."""
    generator = np.random.default_rng(0)
    labels = np.arange(rows + 500) % 10
    patterns = generator.integers(60, size=(10, 1, 1, 3), dtype=np.uint8)
    images = patterns[labels] + generator.integers(196, size=(len(labels), 32, 32, 3), dtype=np.uint8)

    def plainly() -> None:
        for kept in (np.arange(rows), *[np.flatnonzero(labels[:rows])] * 2):
            loader = DataLoader(PillowImages(images[kept], labels[kept]), 128, shuffle=True)
            plain_loop(build_network("resnet20", (3, 32, 32), 10), chain(*[loader] * epochs))

    with tempfile.TemporaryDirectory() as folder:
        parts = {"x_train": images[:rows], "y_train": labels[:rows]}
        np.savez(Path(folder, "images.npz"), **parts, x_test=images[rows:], y_test=labels[rows:])
        study = {
            "seeds": [0],
            "data": {"name": str(Path(folder, "images.npz")), "validation": 0, "augment": "crop-flip"},
            "network": {"name": "resnet20"},
            "training": {"epochs": epochs, "lr": 0.01, "bfloat16": True},
            "classes": {"single": ["0"], "references": 1, "membership_rows": 100},
            "methods": {},
        }
        options = {"workers": 1, "threads": torch.get_num_threads(), "device": "cpu"}
        ours, plain = best_of(1, lambda: vestige.run(study, folder, **options), plainly)
    return Row(_RESNET, ours, plain, plain / ours, 1.5)
