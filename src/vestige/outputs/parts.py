"""What a reader found in a source, before the values are normalised and the labels matched."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from vestige.errors import InputError
from vestige.outputs.options import Values

Array = NDArray[Any]

NAME_THE_COLUMNS = "Name the classes' columns with --columns, such as --columns cat,dog or --columns 2..11."


@dataclass(frozen=True)
class Places:
    """Names a row as its file does, so that the user can find it."""

    unit: str = "row"
    numbers: Array | None = None  # where they are not 1, 2, 3, …

    def __call__(self, row: Any) -> str:
        return f"{self.unit} {int(row) + 1 if self.numbers is None else self.numbers[row]}"


@dataclass(frozen=True)
class Guesses:
    """The choices among a table's columns that only the labels can confirm."""

    unconfirmed: dict[int, str] = field(default_factory=dict)  # column of the matrix → its name in the file
    left_out: tuple[str, ...] = ()  # numeric columns that were not taken for classes


@dataclass
class Parts:
    """The pieces of an outputs file, as stored."""

    matrix: Array
    declared: Values | None = None  # what the file's own names say that the values are
    classes: tuple[str, ...] | None = None
    ordered: bool = True  # False where the file gives the classes no order that indices could refer to
    listed: bool = False  # rows list only some classes, and the others are held as NaN
    class_names: tuple[str, ...] | None = None  # listed apart from the columns, and used as the flag is
    labels: Array | None = None
    label_origin: str = ""
    ids: Array | None = None
    split: Array | None = None
    dtype: str | None = None  # where NumPy has no such type and `matrix` was widened
    saved_precision: str | None = None  # as `write_outputs` recorded it
    places: Places = Places()
    guesses: Guesses = field(default_factory=Guesses)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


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


@contextmanager
def decoding(what: str) -> Iterator[None]:
    """Report a library's failure on a damaged file, whichever of its many types it has."""
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in Polars' or Calamine's Rust is no Exception
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:200].rstrip(".")
        raise InputError(f"cannot be read as {what}; it may be damaged or cut short ({cause}).") from error
