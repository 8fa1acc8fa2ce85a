"""The one progress display of a run, on standard error."""

import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from statistics import fmean

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column

from vestige.report.text import printable
from vestige.study.engine.jobs import Job, Outcome
from vestige.study.engine.store import StoreEntry


class Clock:
    """Estimates the time left from each kind of job's mean time so far, since kinds differ a hundredfold."""

    def __init__(self, needed: Counter[str]) -> None:
        self._left = needed.copy()
        self._seconds: dict[str, list[float]] = defaultdict(list)

    def note(self, kind: str, seconds: float) -> None:
        self._left[kind] -= 1
        self._seconds[kind].append(seconds)

    def seconds_left(self, elapsed: float) -> float:
        spent = [seconds for each in self._seconds.values() for seconds in each]
        work = sum(
            max(0, count) * fmean(self._seconds.get(kind, spent)) for kind, count in self._left.items()
        )
        return elapsed * work / sum(spent) if sum(spent) else 0.0


@contextmanager
def showing_progress(needed: Counter[str], wanted: bool) -> Iterator[Callable[[Job, Outcome], None]]:
    """Yield what to call as each job ends. Nothing is drawn unless standard error is a terminal."""
    clock, started = Clock(needed), time.monotonic()
    text = TextColumn("{task.description}", markup=False, table_column=Column(ratio=1, no_wrap=True))
    columns = BarColumn(15), MofNCompleteColumn(), TimeElapsedColumn(), text
    hidden = not (wanted and needed and sys.stderr.isatty())
    bars = Progress(
        *columns, console=Console(stderr=True), transient=True, expand=True, redirect_stdout=False
    )
    bar = bars.add_task("starting", total=needed.total())

    def on_done(job: Job, outcome: Outcome) -> None:
        clock.note(job.kind, outcome.facts["seconds"] if isinstance(outcome, StoreEntry) else 0.0)
        left = timedelta(seconds=round(clock.seconds_left(time.monotonic() - started)))
        bars.update(bar, advance=1, description=f"about {left} left; done: {printable(job.label)}")

    if hidden:
        yield on_done
        return
    with bars:
        yield on_done
