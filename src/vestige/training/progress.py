"""Progress bars: on standard error, only on a terminal, and only inside `showing_progress`."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

Item = TypeVar("Item")

_shown: ContextVar[tuple[Progress, str] | None] = ContextVar("progress", default=None)


@contextmanager
def showing_progress(label: str, wanted: bool) -> Iterator[None]:
    """Draw the bars of the work in this block. Inside another such block, the outer one draws them."""
    if not wanted or _shown.get() or not sys.stderr.isatty():
        yield
        return
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        token = _shown.set((bars, escape(label)))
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
