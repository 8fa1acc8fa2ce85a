"""Writing tables that a spreadsheet opens as data. Every CSV file goes through `as_cell`."""

import csv
import io
import re
from collections.abc import Iterable

# A spreadsheet runs a cell that starts like this as a formula. A plain negative number is harmless.
_FORMULA = re.compile(r"'*(?:[=+@\t\r]|-(?![0-9.]+(?:[eE][-+]?[0-9]+)?\Z))")


def as_cell(text: str) -> str:
    """A leading apostrophe keeps a cell text in a spreadsheet. The CSV reader takes it off again."""
    return "'" + text if _FORMULA.match(text) else text


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Rows, the header first, as CSV. None is an empty cell, and no text is a live formula."""
    file = io.StringIO()
    # Python quotes only the line ends that it writes, and a bare return would start a new row.
    writer = csv.writer(file, lineterminator="\r\n")
    lines = []
    for row in rows:
        writer.writerow([as_cell(cell) if isinstance(cell, str) else cell for cell in row])
        lines.append(file.getvalue()[:-2] + "\n")
        file.seek(file.truncate(0))
    return "".join(lines)
