"""A large record audit, against loading its files and taking their log-softmax."""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy.special import log_softmax

import vestige
from benchmarks.timing import Row

ROWS, CLASSES, ROWS_A_PERSON, REPEATS = 200_000, 10, 10, 7


def rows() -> Iterator[Row]:
    for unit in ("row", "person"):
        with tempfile.TemporaryDirectory() as name:
            ours, floor = _costs(*_saved(Path(name), grouped=unit == "person"))
        work = f"Record audit of {ROWS:,} × {CLASSES} by {unit}, with the original and a reference: CPU time"
        yield Row(work, ours, floor, ours / floor, 10, at_most=True)


def _costs(model: Path, original: Path, reference: Path) -> tuple[float, float]:
    def load() -> None:
        for path in (model, original, reference):
            with np.load(path) as saved:
                log_softmax(dict(saved)["logits"].astype(np.float64), axis=1)

    def audit() -> None:
        assert vestige.audit(model, original=original, references=reference).records.remaining is not None

    # They take turns, so that a busy spell slows both alike.
    ours, floor = np.min([[_cpu_time(audit), _cpu_time(load)] for _ in range(REPEATS)], axis=0)
    return float(ours), float(floor)


def _cpu_time(work: Callable[[], None]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def _saved(folder: Path, *, grouped: bool) -> list[Path]:
    generator = np.random.default_rng(0)
    labels, people = generator.integers(CLASSES, size=ROWS), np.arange(ROWS) // ROWS_A_PERSON
    split = generator.choice(["retain", "forget", "test"], people[-1] + 1, p=[0.5, 0.25, 0.25])[people]
    base = 1.5 * generator.standard_normal((ROWS, CLASSES), np.float32)
    keys = {"labels": labels, "split": split} | ({"groups": people} if grouped else {})
    paths = [folder / f"{name}.npz" for name in ("model", "original", "reference")]
    for path in paths:
        logits = base + 0.3 * generator.standard_normal(base.shape, np.float32)
        logits[np.arange(ROWS), labels] += 4 + ((split == "forget") & (path.stem == "original"))
        np.savez(path, logits=logits, **keys)
    return paths


if __name__ == "__main__":
    for row in rows():
        print(f"{row.work}: {row.ours:.2f} against {row.baseline:.2f} {row.unit}, {row.ratio:.1f} times")
