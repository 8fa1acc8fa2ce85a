"""The paper's attack against the libraries that its authors use, and whole audits as processes."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from skimage.filters import threshold_otsu
from sklearn.preprocessing import PowerTransformer

from benchmarks.timing import Row, best_of
from vestige.stats.power import fit_yeo_johnson
from vestige.stats.thresholds import otsu

VESTIGE = str(Path(sys.executable).with_name("vestige"))
SOFTMAX = (
    "import sys, numpy, scipy.special as s; s.log_softmax(numpy.load(sys.argv[1]).astype(float), axis=1)"
)
# A child's peak starts at its parent's size, so a small process stands between.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def rows() -> Iterator[Row]:
    yield _transform()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small = _audit(folder, 10_000, 10)
        ours, theirs = best_of(5, partial(_run, small), partial(_run, [sys.executable, "-c", "import torch"]))
        yield Row("Audit of 10,000 × 10: faster than importing PyTorch", ours, theirs, theirs / ours, 1)
        yield from _large(folder, 50_000, 1000)
        yield from _large(folder, 1_000_000, 10)
        yield _with_original(folder, 1_000_000, 10)
        commands = _audit(folder, 1_000_000, 10), _audit(folder, 100_000, 10)
        many, few = best_of(2, *(partial(_run, command) for command in commands))
        yield Row("Audit of 1,000,000 rows against 100,000", many, few, many / few, 20, at_most=True)


def _transform() -> Row:
    generator = np.random.default_rng(0)
    scores = np.exp(generator.normal(-22, 1.5, 1_000_000) + 6 * (generator.random(1_000_000) < 0.1))

    def ours() -> float:
        ranked = np.sort(scores)
        return otsu(fit_yeo_johnson(ranked)(ranked))

    fast, slow = best_of(5, ours, lambda: threshold_otsu(PowerTransformer().fit_transform(scores[:, None])))
    return Row(
        "Yeo–Johnson and Otsu on 1,000,000 scores: faster than the libraries", fast, slow, slow / fast, 10
    )


def _large(folder: Path, rows: int, classes: int) -> Iterator[Row]:
    command, work = _audit(folder, rows, classes), f"Audit of {rows:,} × {classes:,}"
    ours, theirs = best_of(
        2, partial(_run, command), partial(_run, [sys.executable, "-c", SOFTMAX, command[2]])
    )
    yield Row(f"{work}: time against one log_softmax", ours, theirs, ours / theirs, 10, at_most=True)
    peak = int(_run([sys.executable, "-c", PEAK, *command])) * (1 if sys.platform == "darwin" else 1024) / 1e6
    allowed = 2 * rows * classes * 8 / 1e6 + 400
    yield Row(f"{work}: peak memory against its allowance", peak, allowed, peak / allowed, 1, True, "MB")


def _with_original(folder: Path, rows: int, classes: int) -> Row:
    command, original = _audit(folder, rows, classes), folder / "original.npy"
    logits = np.load(command[2]) + np.random.default_rng(1).standard_normal((rows, classes), np.float32)
    logits[:, 3] += 25
    np.save(original, logits)
    baseline = [sys.executable, "-c", f"{SOFTMAX}; numpy.load(sys.argv[2])", command[2], str(original)]
    commands = [*command, "--original", str(original)], baseline
    ours, theirs = np.min([[_cpu_seconds(each) for each in commands] for _ in range(3)], axis=0)
    work = f"Audit of {rows:,} × {classes:,} with the original: CPU time against loading and a log_softmax"
    return Row(work, ours, theirs, ours / theirs, 6, at_most=True)


def _cpu_seconds(command: list[str]) -> float:
    before = os.times()
    _run(command)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def _audit(folder: Path, rows: int, classes: int) -> list[str]:
    """The command that audits a model, with labels, whose class 3 is hidden by its bias."""
    outputs, labels_path = folder / f"{rows}x{classes}.npy", folder / f"{rows}x{classes}-labels.npy"
    if not outputs.exists():
        generator = np.random.default_rng(0)
        labels = generator.integers(classes, size=rows)
        logits = 1.5 * generator.standard_normal((rows, classes), np.float32)
        logits[np.arange(rows), labels] += 7
        logits[:, 3] -= 25
        np.save(outputs, logits)
        np.save(labels_path, labels)
    return [VESTIGE, "audit", os.fspath(outputs), "--labels", os.fspath(labels_path)]


def _run(command: list[str]) -> bytes:
    return subprocess.run(command, check=True, capture_output=True).stdout
