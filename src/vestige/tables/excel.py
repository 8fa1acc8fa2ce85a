"""Excel workbooks."""

import io
import re
import zipfile

import fastexcel
import numpy as np
import polars as pl

from vestige.errors import InputError, unknown_name
from vestige.tables.columns import Table
from vestige.tables.grid import grid_table
from vestige.tables.hints import Hints
from vestige.tables.limits import check_cells
from vestige.tables.messages import Places, decoding, some
from vestige.tables.names import locate

_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="(?:[A-Z]+[0-9]+:)?([A-Z]{1,3})([0-9]{1,7})"')


def read_excel(content: bytes, hints: Hints) -> Table:
    with decoding("an Excel workbook"):
        _check_extents(content)
        book = fastexcel.read_excel(content)
        (index,) = [None] if hints.sheet is None else locate([hints.sheet], book.sheet_names)
        if hints.sheet is not None and index is None and "sheet" in hints.required:
            raise unknown_name("--sheet", hints.sheet, book.sheet_names)
        names = book.sheet_names if index is None else [book.sheet_names[index]]
        sheets = {name: sheet for name in names if not (sheet := _load(book, name)).is_empty()}
    if not sheets:
        raise InputError("is empty.")
    name = _only_table(sheets)
    rows, width = sheets[name].shape
    cells, places = pl.concat(sheets[name].get_columns(), rechunk=True), Places("row", np.arange(1, rows + 1))
    return grid_table(cells, np.full(rows, width), places, "Excel", [f"sheet {some([name])}"], hints)


def _check_extents(content: bytes) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell would take all memory."""
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for member in archive.namelist():
            with archive.open(member) as file:
                if found := _EXTENT.search(file.read(4096)):
                    columns = sum((letter - 64) * 26**power for power, letter in enumerate(found[1][::-1]))
                    check_cells((int(found[2]), columns))


def _load(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    texts = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    # The library rounds numbers that it turns into text, which would erase small probabilities.
    floats = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = []
    for text, number in zip(texts, floats, strict=True):
        shown = text.cast(pl.Float64, strict=False)
        is_rounded = (shown.is_not_null() & (shown != number)).fill_null(False)
        columns.append(number.cast(pl.String).zip_with(is_rounded, text))
    return pl.DataFrame(columns)


def _only_table(sheets: dict[str, pl.DataFrame]) -> str:
    """The one sheet that holds a table of numbers. Notes on other sheets do not count."""
    count = pl.all().str.contains(r"^\s*-?[0-9][0-9.,eE%+-]*\s*$").sum()
    numbers = {name: sum(sheet.select(count).row(0)) for name, sheet in sheets.items()}
    tables = [name for name, count in numbers.items() if count >= min(20, max(numbers.values()) / 2)]
    if len(tables) > 1:
        raise InputError(f"has several sheets with data ({some(tables)}). Choose one with --sheet.")
    return tables[0]
