"""A table of numeric features, with a header."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from vestige.datasets.rows import Examples, index_labels
from vestige.errors import InputError, unknown_name
from vestige.stats.arrays import Floats, Texts
from vestige.tables.columns import Column, Table
from vestige.tables.hints import expecting
from vestige.tables.messages import blaming
from vestige.tables.numbers import MISSING
from vestige.tables.opening import read_table

_LABEL_HEADERS = ("label", "labels", "target", "class", "y")
_ID_HEADER = re.compile(r"(.*[ _.-])?ids?", re.IGNORECASE)
_INDEX_HEADERS = ("", "unnamed: 0", "index")
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_NAME_THE_LABEL = "with --label-column (label_column, in a study)"


def read_feature_table(path: Path, label_column: str | None) -> Examples:
    """Every column but the label, the ids and the split is a feature."""
    with blaming(str(path)):
        table = read_table(path, expecting(*_LABEL_HEADERS, label_column or "label", header=True))
        _check_header([column.name for column in table.columns])
        label = _label_column(table, label_column)
        free = [column for column in table.columns if column is not label]
        splits = _named(free, ("split",))
        keys = [column for column in free if _ID_HEADER.fullmatch(column.name)] + _named(free, _INDEX_HEADERS)
        features = [column for column in free if column not in (*splits, *keys)]
        texts = None if label is None else _label_texts(label, table)
        x = _features(features, table)
    labels, names = (None, ()) if texts is None else index_labels(texts, None, str(path))
    notes = [] if label is None else [f"labels from {label.name!r}"]
    notes += [f"taken for ids, not features: {', '.join(repr(key.name) for key in keys)}"] if keys else []
    return Examples(
        str(path),
        x,
        labels,
        names,
        ids=next((key.texts for key in keys if len(np.unique(key.texts)) == len(key)), None),
        split=np.strings.lower(splits[0].texts) if splits else None,
        features=tuple(column.name for column in features),
        notes=(*notes, *table.warnings),
    )


def _check_header(names: list[str]) -> None:
    if all(map(_NUMBER.fullmatch, names)) and names != [str(n) for n in range(len(names))]:
        raise InputError("its first row holds numbers. Add a header that names the columns.")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"has two columns named {twice[0]!r}.")


def _named(columns: list[Column], names: tuple[str, ...]) -> list[Column]:
    return [column for column in columns if column.name.lower() in names]


def _label_column(table: Table, name: str | None) -> Column | None:
    if name is not None:
        if (column := table.named(name)) is None:
            raise unknown_name("column", name, [column.name for column in table.columns])
        return column
    found = _named(table.columns, _LABEL_HEADERS)
    if len(found) > 1:
        raise InputError(
            f"both {found[0].name!r} and {found[1].name!r} could be the label. Name it {_NAME_THE_LABEL}."
        )
    return found[0] if found else None


def _label_texts(column: Column, table: Table) -> Texts:
    # A frame that has held a gap writes 3 as 3.0.
    cells = [re.sub(r"^(-?\d+)[.,]0+$", r"\1", cell) for cell in column.texts.tolist()]
    gaps = [cell.lower() in MISSING for cell in cells]
    # Among names, NA or none may be a class. Among numbers it is not.
    if (
        any(gaps)
        and not all(gaps)
        and all(re.fullmatch(r"-?\d+", c) for c in cells if c.lower() not in MISSING)
    ):
        raise InputError(f"{table.places(gaps.index(True))} has no label.")
    fraction = next((cell for cell in cells if re.fullmatch(r"-?\d*[.,]\d+", cell)), None)
    if fraction and 2 * len(set(cells)) > len(cells):
        raise InputError(
            f"column {column.name!r} holds measurements such as {fraction!r}, not classes. "
            f"Name the label {_NAME_THE_LABEL}, or rename this one."
        )
    return np.array(cells)


def _features(columns: list[Column], table: Table) -> Floats:
    if not columns:
        raise InputError("has no feature columns.")
    x = np.column_stack([c.numbers if c.numbers is not None and c.is_number else _gaps(c) for c in columns])
    if not np.isfinite(x).all():
        row, at = np.argwhere(~np.isfinite(x))[0].tolist()
        cell = "a list" if columns[at].is_list else repr(str(columns[at].texts[row]))
        raise InputError(
            f"{table.places(row)} has {cell} in column {columns[at].name!r}. Features must be plain numbers, "
            f"with no gaps. If this column is the label, name it {_NAME_THE_LABEL}."
        )
    return x.astype(np.float64, copy=False)


def _gaps(column: Column) -> Floats:
    return np.full(len(column), np.nan)
