"""A CSV or TSV table of numeric features, with a header."""

import codecs
import csv
import io
import re
from pathlib import Path

import numpy as np
import polars as pl

from vestige.datasets.arrays import LARGEST_BYTES
from vestige.datasets.rows import Rows, index_labels
from vestige.errors import InputError, unknown_name
from vestige.stats.arrays import Floats, Texts

_LABEL_HEADERS = ("label", "labels", "target", "class", "y")
_INDEX_HEADERS = ("", "unnamed: 0", "index")
_ID_HEADER = re.compile(r"(.*[ _.-])?ids?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")

Columns = dict[str, pl.Series]


def read_table(path: Path, label_column: str | None) -> Rows:
    """Every column but the label, the ids and the split is a feature."""
    columns, separator = _cells(path)
    label = _label_header(columns, label_column, path)
    labels, names = (
        (None, ()) if label is None else index_labels(_labels(columns.pop(label)), None, str(path))
    )
    splits = [_texts(columns.pop(header).str.to_lowercase()) for header in _named(columns, ("split",))]
    keys = [header for header in columns if _ID_HEADER.fullmatch(header)] + _named(columns, _INDEX_HEADERS)
    unique = [cells for cells in [columns.pop(header) for header in keys] if cells.is_unique().all()]
    if not columns:
        raise InputError(f"{path}: has no feature columns.")
    x = np.column_stack([_numbers(cells, header, separator, path) for header, cells in columns.items()])
    return Rows(
        str(path),
        x,
        labels,
        names,
        ids=_texts(unique[0]) if unique else None,
        split=splits[0] if splits else None,
        features=tuple(columns),
        notes=(f"taken for ids, not features: {', '.join(map(repr, keys))}",) if keys else (),
    )


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > LARGEST_BYTES:
            raise InputError(f"{path}: is larger than the limit of {LARGEST_BYTES >> 30} GiB.")
        contents = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from error
    wide = contents.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ["utf-16"] if wide else ["utf-8-sig", "cp1252"]:
        try:
            return contents.decode(encoding)
        except UnicodeDecodeError:
            continue
    raise InputError(f"{path}: is not text in a known encoding. Save it as UTF-8.")


def _cells(path: Path) -> tuple[Columns, str]:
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
    return dict(zip(header, frame.get_columns(), strict=True)), separator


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


def _labels(cells: pl.Series) -> Texts:
    """A data frame writes the class 3 as 3.0 once its column has held a gap."""
    return _texts(cells.str.replace(r"^(-?\d+)\.0$", "$1"))


def _numbers(cells: pl.Series, header: str, separator: str, path: Path) -> Floats:
    # With semicolons a comma is a decimal mark. With tabs it could as well mark thousands, and is refused.
    commas = separator == ";" and cells.str.contains(",", literal=True).any()
    if commas and cells.str.contains(".", literal=True).any():
        raise InputError(f"{path}: column {header!r} mixes points and commas. Use one as the decimal mark.")
    written = cells.str.replace(",", ".", literal=True) if commas else cells
    numbers: Floats = written.cast(pl.Float64, strict=False).to_numpy()
    if not np.isfinite(numbers).all():
        row = int(np.argmin(np.isfinite(numbers)))
        raise InputError(
            f"{path}: row {row + 1} has {cells[row]!r} in column {header!r}. Features must be numbers, with "
            "no gaps; if this column is the label, name it with --label-column (label_column, in a study)."
        )
    return numbers
