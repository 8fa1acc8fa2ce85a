"""Saying where in a source a fault is."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import SupportsIndex

from vestige.errors import InputError
from vestige.stats.arrays import Ints

NAME_THE_COLUMNS = "Name the classes' columns with --columns, such as --columns cat,dog or --columns 2..11."


@dataclass(frozen=True)
class Places:
    """Names a row as its file does, so that the user can find it."""

    unit: str = "row"
    numbers: Ints | None = None  # where they are not 1, 2, 3, …

    def __call__(self, row: SupportsIndex) -> str:
        return f"{self.unit} {int(row) + 1 if self.numbers is None else self.numbers[int(row)]}"


def some(names: Sequence[object], most: int = 5) -> str:
    """A few names for a message."""
    shown = [text if len(text) <= 40 else text[:39] + "…" for text in map(str, names[:most])]
    return ", ".join(map(repr, shown)) + (f" and {len(names) - most:,} more" if len(names) > most else "")


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Put the source's name in front of every complaint about it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error.__cause__
    except RecursionError as error:
        raise InputError(f"{name}: is nested too deeply to be read.") from error


@contextmanager
def decoding(what: str) -> Iterator[None]:
    """Report a library's failure on a damaged file, whichever of its many types it has."""
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in Polars' or Calamine's Rust is no Exception
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:200].rstrip(".")
        raise InputError(f"is damaged or cut short, and cannot be read as {what} ({cause}).") from error
