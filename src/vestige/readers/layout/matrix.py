"""From the class columns to one matrix of numbers with its class names."""

from dataclasses import replace

import numpy as np

from vestige.errors import InputError
from vestige.readers.classes import checked_names
from vestige.readers.layout.scores import ClassColumns
from vestige.readers.options import Options
from vestige.readers.parts import Parts
from vestige.tables.columns import Column, Table
from vestige.tables.limits import check_cells
from vestige.tables.messages import NAME_THE_COLUMNS, some
from vestige.tables.names import positions


def with_matrix(scores: ClassColumns, table: Table, options: Options) -> Parts:
    first = scores.columns[0]
    for column in scores.columns:
        _check_numbers(column, table, alone=len(scores.columns) == 1, rows=first)
    if len(scores.columns) == 1:
        matrix = np.asarray(first.numbers)
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    else:
        check_cells((len(first), len(scores.columns)))
        matrix = np.stack([np.asarray(column.numbers) for column in scores.columns]).T
    classes = first.keys or (None if scores.classes is None else checked_names(scores.classes))
    parts = Parts(
        matrix, scores.declared, classes, first.ordered, first.listed, dtype=first.dtype, places=table.places
    )
    parts.headers = tuple(c.name for c in scores.columns) if table.headed and len(scores.columns) > 1 else ()
    parts.warnings += table.warnings
    listed = table.metadata.get("class_names")
    if listed is not None and options.class_names is None:
        parts = _with_listed_names(parts, listed)
    elif classes is None and listed is not None and len(listed) == matrix.shape[1]:
        parts.classes = listed
    return parts


def _with_listed_names(parts: Parts, names: tuple[str, ...]) -> Parts:
    """Use the class names that the source lists beside its columns."""
    if parts.classes is None and not (parts.matrix.shape[1] == 1 and len(names) == 2):
        return replace(parts, classes=names, class_names=names if len(names) > 1 else None)
    if parts.classes == positions(len(parts.classes or ())) and len(names) == parts.matrix.shape[1]:
        return replace(parts, classes=names, ordered=True)
    return replace(parts, class_names=names)


def _check_numbers(column: Column, table: Table, *, alone: bool, rows: Column) -> None:
    if column.fault is not None:
        raise InputError(column.fault)
    if column.is_list and not alone:
        raise InputError(f"{column.name!r} holds lists, so it must be the only one in --columns.")
    if len(column) != len(rows):
        raise InputError(f"{column.name!r} has {len(column):,} values, but {rows.name!r} has {len(rows):,}.")
    if column.numbers is not None and column.numbers.ndim > 2:
        raise InputError(f"the outputs have shape {column.numbers.shape}; (rows, classes) is needed.")
    if column.numbers is None or (column.spelling is not None and np.isnan(column.numbers).any()):
        row = 0 if column.numbers is None else int(np.isnan(column.numbers).argmax())
        cell = str(column.stored[row] if column.is_list else column.texts[row]) if len(column) else ""
        is_missing = cell.casefold() in ("", "nan")
        fault = "the value is missing or NaN" if is_missing else f"{some([cell])} is not a number"
        is_empty = not alone and column.numbers is not None and np.isnan(column.numbers).all()
        remedy = f" So is the whole column. {NAME_THE_COLUMNS}" if is_missing and is_empty else ""
        raise InputError(f"{table.places(row)}, column {some([column.name])}: {fault}.{remedy}")
