"""A CSV or TSV table of numeric features, with a header."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import polars as pl

from vestige.datasets.arrays import check_size
from vestige.datasets.rows import Rows, index_labels
from vestige.errors import InputError, unknown_name
from vestige.outputs.parts import blaming
from vestige.stats.arrays import Floats, Ints, Texts
from vestige.tables.encodings import decode
from vestige.tables.numbers import MISSING, parse_numbers

_LABEL_HEADERS = ("label", "labels", "target", "class", "y")
_INDEX_HEADERS = ("", "unnamed: 0", "index")
_ID_HEADER = re.compile(r"(.*[ _.-])?ids?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")

Columns = dict[str, pl.Series]


def read_table(path: Path, label_column: str | None) -> Rows:
    """Every column but the label, the ids and the split is a feature."""
    columns = _cells(path)
    label = _label_header(columns, label_column, path)
    labels, names = (None, ()) if label is None else _labels(columns.pop(label), label, path)
    splits = [_texts(columns.pop(header).str.to_lowercase()) for header in _named(columns, ("split",))]
    keys = [header for header in columns if _ID_HEADER.fullmatch(header)] + _named(columns, _INDEX_HEADERS)
    unique = [cells for cells in [columns.pop(header) for header in keys] if cells.is_unique().all()]
    if not columns:
        raise InputError(f"{path}: has no feature columns.")
    notes = [] if label is None else [f"labels from {label!r}"]
    notes += [f"taken for ids, not features: {', '.join(map(repr, keys))}"] if keys else []
    return Rows(
        str(path),
        _features(columns, path),
        labels,
        names,
        ids=_texts(unique[0]) if unique else None,
        split=splits[0] if splits else None,
        features=tuple(columns),
        notes=tuple(notes),
    )


def _text(path: Path) -> str:
    with blaming(str(path)):
        try:
            check_size(path.stat().st_size)
            return decode(path.read_bytes())[0]
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}.") from error


def _cells(path: Path) -> Columns:
    text = _text(path).lstrip("\r\n")
    first_line = re.split(r"[\r\n]", text, maxsplit=1)[0]
    separator = max("\t;,", key=re.sub(r'"[^"]*"', "", first_line).count)
    try:
        header = [name.strip() for name in next(csv.reader([first_line], delimiter=separator), [])]
        frame = pl.read_csv(io.StringIO(text), separator=separator, has_header=False, infer_schema=False)
    except (csv.Error, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path}: is not a regular table ({str(error).splitlines()[0]}).") from error
    if len(header) != frame.width:
        raise InputError(f"{path}: its header has {len(header)} cells, but its rows have {frame.width}.")
    if all(map(_NUMBER.fullmatch, header)) and header != [str(n) for n in range(len(header))]:
        raise InputError(f"{path}: its first row holds numbers. Add a header that names the columns.")
    if twice := [name for name in header if header.count(name) > 1]:
        raise InputError(f"{path}: has two columns named {twice[0]!r}.")
    frame = frame.slice(1).select(pl.all().fill_null("").str.strip_chars())
    frame = frame.filter(pl.any_horizontal(pl.all() != ""))
    return dict(zip(header, frame.get_columns(), strict=True))


def _named(columns: Columns, names: tuple[str, ...]) -> list[str]:
    return [header for header in columns if header.lower() in names]


def _label_header(columns: Columns, label_column: str | None, path: Path) -> str | None:
    if label_column is not None:
        if label_column not in columns:
            raise InputError(f"{path}: {unknown_name('column', label_column, columns)}")
        return label_column
    found = _named(columns, _LABEL_HEADERS)
    if len(found) > 1:
        raise InputError(
            f"{path}: both {found[0]!r} and {found[1]!r} could be the label. Name it with --label-column "
            "(label_column, in a study)."
        )
    return found[0] if found else None


def _texts(cells: pl.Series) -> Texts:
    return np.array(cells.to_list(), np.str_)


def _labels(cells: pl.Series, header: str, path: Path) -> tuple[Ints, tuple[str, ...]]:
    cells = cells.str.replace(r"^(-?\d+)[.,]0+$", "$1")  # a frame that has held a gap writes 3 as 3.0
    gaps = cells.str.to_lowercase().is_in(list(MISSING))
    # Among names, NA or none may be a class. Among numbers it is not.
    if gaps.any() and not gaps.all() and cells.filter(~gaps).str.contains(r"^-?\d+$").all():
        raise InputError(f"{path}: row {gaps.arg_true()[0] + 1} has no label.")
    fractions = cells.str.contains(r"^-?\d*[.,]\d+$")
    if fractions.any() and 2 * cells.n_unique() > len(cells):
        raise InputError(
            f"{path}: column {header!r} holds measurements such as {cells.filter(fractions)[0]!r}, not "
            "classes. Name the label with --label-column (label_column, in a study), or rename this one."
        )
    return index_labels(_texts(cells), None, str(path))


def _features(columns: Columns, path: Path) -> Floats:
    x = parse_numbers(pl.concat(columns.values())).values.reshape(len(columns), -1).T
    if not np.isfinite(x).all():
        row, column = np.argwhere(~np.isfinite(x))[0].tolist()
        header = list(columns)[column]
        raise InputError(
            f"{path}: row {row + 1} has {columns[header][row]!r} in column {header!r}. Features must be "
            "plain numbers, with no gaps. If this column is the label, name it with --label-column "
            "(label_column, in a study)."
        )
    return np.ascontiguousarray(x)
