"""What a caller knows about the table that it expects."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Hints:
    """Settles what a source leaves open. With none given, the source's shape alone decides.

    Attributes:
        header: Whether the first row names the columns.
        sheet: The sheet of a workbook.
        required: Which of "header" and "sheet" were said of this very source, and not of several.
        is_heading: Whether a cell is so usual a column name that its row must be the header.
        is_column: Whether a mapping's key is a column's name, and so not a row's id or an envelope.
        is_vector: Whether a mapping of numbers under this name is one cell, and not several columns.
        is_needed: Whether an archive's entry of this name must be readable, or may be left out.
        take_class_names: Removes a mapping's list of classes, which is no column, and returns it.
    """

    header: bool | None = None
    sheet: str | None = None
    required: frozenset[str] = frozenset({"header", "sheet"})
    is_heading: Callable[[str], bool] = lambda _: False
    is_column: Callable[[str], bool] = lambda _: False
    is_vector: Callable[[str], bool] = lambda _: False
    is_needed: Callable[[str], bool] = lambda _: True
    take_class_names: Callable[[dict[str, object]], tuple[str, ...] | None] = lambda _: None


def expecting(*names: str, header: bool | None = None) -> Hints:
    """Hints for a table that has columns of these names, in any letter case."""
    known = {name.casefold() for name in names}

    def is_known(name: str) -> bool:
        return name.casefold() in known

    return Hints(header, is_heading=is_known, is_column=is_known)
