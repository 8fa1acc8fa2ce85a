"""What every benchmark shares."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One comparison. `ratio` reaches `target`, or stays within it with `at_most`. It may have no target."""

    work: str
    ours: float
    baseline: float
    ratio: float
    target: float | None
    at_most: bool = False
    unit: str = "s"

    @property
    def holds(self) -> bool:
        if self.target is None:
            return True
        return self.ratio <= self.target if self.at_most else self.ratio >= self.target


@dataclass(frozen=True)
class Skipped:
    """A comparison that this machine rules out."""

    work: str
    reason: str


def best_of(repeats: int, *works: Callable[[], object]) -> list[float]:
    """Each work's shortest time. They take turns, so that a busy spell slows them all alike."""
    best = [float("inf")] * len(works)
    for _ in range(repeats):
        for index, work in enumerate(works):
            start = time.perf_counter()
            work()
            best[index] = min(best[index], time.perf_counter() - start)
    return best
