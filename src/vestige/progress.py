"""Progress bars: on standard error, only on a terminal, and gone when the work is done."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column

Item = TypeVar("Item")

_shown: ContextVar[tuple[Progress, str] | None] = ContextVar("progress", default=None)


def _display() -> Progress:
    label = TextColumn("{task.description}", markup=False, table_column=Column(ratio=1, no_wrap=True))
    return Progress(
        BarColumn(20),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        label,
        console=Console(stderr=True),
        speed_estimate_period=math.inf,  # one step may take hours
        transient=True,
        expand=True,
        redirect_stdout=False,
    )


@contextmanager
def showing_progress(label: str, wanted: bool) -> Iterator[None]:
    """Draw a bar for each `tracked` loop in this block. Inside another such block, the outer one does."""
    if not wanted or _shown.get() or not sys.stderr.isatty():
        yield
        return
    with _display() as bars:
        token = _shown.set((bars, label))
        try:
            yield
        finally:
            _shown.reset(token)


def tracked(items: Iterable[Item], total: int) -> Iterator[Item]:
    shown = _shown.get()
    if shown is None:
        yield from items
        return
    bars, label = shown
    task = bars.add_task(label, total=total)
    try:
        for item in items:
            yield item
            bars.advance(task)
    finally:
        bars.remove_task(task)


@contextmanager
def progress_bar(total: int | None, wanted: bool) -> Iterator[Callable[[int, str], None]]:
    """One bar for work that is no loop. Call what it yields with the steps just done, and a label."""
    if not wanted or not sys.stderr.isatty():
        yield lambda steps, label: None
        return
    with _display() as bars:
        task = bars.add_task("", total=total)
        yield lambda steps, label: bars.update(task, advance=steps, description=label)
