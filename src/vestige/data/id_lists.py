"""A file that lists rows by their ids, matched with the right column of the data or refused."""

from pathlib import Path

from vestige.data.rows import IdColumns
from vestige.errors import InputError
from vestige.readers.headers import role_rank
from vestige.stats.arrays import Texts
from vestige.tables.hints import expecting
from vestige.tables.messages import some
from vestige.tables.opening import read_table

_NAME_IT = "To forget by another column, name it with --group-column (in a study, use groups)."


def check_ids(columns: IdColumns) -> None:
    """Row numbers stand in for ids only where the data has none."""
    if columns.used is None and columns.others:
        raise InputError(f"the data's column {columns.others[0]!r} repeats, so it gives no ids. {_NAME_IT}")


def read_ids(path: Path, known: Texts, columns: IdColumns) -> Texts:
    """One id a line, with or without a heading, or the column of a table that is named for them."""
    check_ids(columns)
    name = columns.used or "id"
    headings = [name] if columns.others else [name, "id", "ids"]
    table = read_table(path, expecting(name, header=False))
    if len(table.columns) > 1:
        table = read_table(path, expecting(*headings, header=True))
        if (column := next(filter(None, map(table.named, headings)), None)) is None:
            raise InputError(f"must have one id on each line, or a column named {name}.")
        return column.texts
    ids = table.columns[0].texts
    first = str(ids[0])
    if first not in known and first.casefold() in map(str.casefold, headings):
        return ids[1:]
    if first not in known and role_rank("id", first) is not None:
        known_by = "their numbers" if columns.used is None else repr(name)
        raise InputError(f"lists values of {first!r}, but the data's rows go by {known_by}. {_NAME_IT}")
    if columns.others:
        raise InputError(
            f"could list values of any of {some([name, *columns.others])}. Put the column's name on its "
            "first line."
        )
    return ids
