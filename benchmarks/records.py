"""What people cost a large record audit."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.timing import Row

ROWS, CLASSES, ROWS_A_PERSON = 500_000, 10, 10
AUDIT = "import sys, vestige; vestige.audit(sys.argv[1], references=sys.argv[2])"
# A child's peak starts at its parent's size, so a small process stands between.
USAGE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
    "print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        ours = _cost(_saved(Path(name), grouped=True))
        theirs = _cost(_saved(Path(name), grouped=False))
    work = f"Record audit of {ROWS:,} rows with a reference, by person against by row"
    for what, unit, own, other in zip(("CPU time", "peak memory"), ("s", "MB"), ours, theirs, strict=True):
        yield Row(f"{work}: {what}", own, other, own / other, 1.5, at_most=True, unit=unit)


def _saved(folder: Path, *, grouped: bool) -> list[Path]:
    generator = np.random.default_rng(0)
    labels, people = generator.integers(CLASSES, size=ROWS), np.arange(ROWS) // ROWS_A_PERSON
    split = generator.choice(["retain", "forget", "test"], people[-1] + 1, p=[0.8, 0.1, 0.1])[people]
    base = 1.5 * generator.standard_normal((ROWS, CLASSES), np.float32)
    base[np.arange(ROWS), labels] += 4
    keys = {"labels": labels, "split": split} | ({"groups": people} if grouped else {})
    paths = [folder / "model.npz", folder / "reference.npz"]
    for path in paths:
        np.savez(path, logits=base + 0.3 * generator.standard_normal(base.shape, np.float32), **keys)
    return paths


def _cost(paths: list[Path]) -> tuple[float, float]:
    command = [sys.executable, "-c", USAGE, sys.executable, "-c", AUDIT, *map(os.fspath, paths)]
    seconds, peak = subprocess.run(command, check=True, capture_output=True).stdout.split()
    return float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6


if __name__ == "__main__":
    for row in rows():
        print(f"{row.work}: {row.ours:.1f} against {row.baseline:.1f} {row.unit}, {row.ratio:.2f} times")
