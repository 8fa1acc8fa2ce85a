"""CSV and its relatives: finding the separator, and giving Polars the regular table that it expects."""

import itertools
import re

import numpy as np
import polars as pl

from vestige.errors import InputError
from vestige.stats.arrays import Ints
from vestige.tables.columns import Table
from vestige.tables.grid import grid_table
from vestige.tables.hints import Hints
from vestige.tables.limits import check_table
from vestige.tables.messages import Places, decoding

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", " ": "spaces"}
_SAMPLE_LINES = 60
_MOST_CHUNKS = 200  # a series in more pieces is slower than a copy of it
_LITERAL_QUOTE = "\0"  # stands in for the mark in 5" nail, which Polars would take to open a cell


def read_delimited(text: str, hints: Hints) -> Table:
    separator, content, lengths = _prepared(text)
    del text  # a large file's copies are let go as soon as they have served
    rows, width = len(lengths), int(lengths.max())
    with decoding("CSV"):
        frame = pl.read_csv(content, separator=separator, infer_schema=False)
    if frame.shape != (rows, width):
        raise InputError("cannot be cut into rows and columns. Check its quotation marks.")
    cells, breaks = pl.concat(frame.get_columns(), rechunk=width > _MOST_CHUNKS), np.zeros(rows, np.intp)
    if _LITERAL_QUOTE.encode() in content:
        cells = cells.str.replace_all(_LITERAL_QUOTE, '"')
    if b'"' in content:  # a quoted cell may span lines
        breaks = cells.str.count_matches("\n").fill_null(0).to_numpy().reshape(width, rows).sum(0, np.intp)
    del content, frame
    lines = Places("line", np.cumsum(breaks + 1) - breaks)
    details = [_SEPARATORS.get(separator, repr(separator))] if width > 1 and separator != "," else []
    return grid_table(cells, lengths, lines, "CSV", details, hints)


def _prepared(text: str) -> tuple[str, bytes, Ints]:
    """The separator, the text as Polars expects it, and each row's count of cells."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n\x1a") + "\n"
    if comments := re.match(r"(?:#[^\n]*\n)+", text):  # numpy.savetxt writes its header as a comment
        text = re.sub(r"(?m)^# +", "", comments[0]) + text[comments.end() :]
    if declared := re.match(r'"?sep=([\t !#-~])"?\n', text):  # Excel's hint
        separator, text = declared[1], text[declared.end() - 1 :]
    else:
        separator = _find_separator(text)
    text, lengths = _regular(text, separator)
    rows, width = len(lengths), int(lengths.max())
    check_table(rows, width)
    if rows * width > 10 * len(text) + 10**6:
        raise InputError(f"row {lengths.argmax() + 1} has {width:,} cells, far more than the others.")
    # Polars takes the width from the first line, which may be a title, so it gets a first line of ours.
    return separator, (separator.join(map(str, range(width))) + text).encode(), lengths


def _regular(text: str, separator: str) -> tuple[str, Ints]:
    """The text, from a line break, with no padding around quoted cells; and each row's count of cells."""
    edge, padding = f"[{re.escape(separator)}\n]", "[ \t\xa0\ufeff]*".replace(separator, "", 1)
    quoted_cell = f'(?<={edge}){padding}("[^"]*(?:""[^"]*)*"){padding}(?={edge})'
    pieces = re.split(quoted_cell, "\n" + text) if '"' in text else ["\n" + text]
    for index in range(0, len(pieces), 2):  # those between the quoted cells
        piece = pieces[index]
        if '"' in piece and (opening := re.search(f'{edge}{padding}"', piece)):
            line = "".join([*pieces[:index], piece[: opening.end()]]).count("\n")
            raise InputError(f"line {line}: a quotation mark is misplaced or never closed.")
        if separator == " ":
            piece = re.sub(r" ?\n ?", "\n", re.sub(r"[^\S\n]+", " ", piece))
        pieces[index] = piece.replace('"', _LITERAL_QUOTE)
    rows = "".join(pieces[::2]).split("\n")[1:-1]
    return "".join(pieces), np.array([row.count(separator) + 1 for row in rows])


def _find_separator(text: str) -> str:
    """The first separator that cuts most lines into several cells."""
    filled = (found[0] for found in re.finditer(r"[^\n]+", text) if not found[0].isspace())
    unquoted = re.sub(r'"[^"]*"', "q", "\n".join(itertools.islice(filled, _SAMPLE_LINES)))
    lines = [re.sub(r"\[[^\[\]]*\]", "q", line) for line in unquoted.split("\n")]
    body = lines[len(lines) // 2 :]
    for separator in "\t;|,":  # a file with semicolons often has commas too, in its numbers
        is_usual = 2 * sum(separator in line for line in body) >= len(body)
        if is_usual and not _is_inside_cells(separator, lines[0], body):
            return separator
    has_numbers = all(re.search(r"\S\s+[-+]?[0-9]|[0-9]\s+\S", line) for line in body)
    ids = {line.split()[0] for line in body if re.fullmatch(r"\s*\S+ +[0-9]+\s*", line)}
    has_fractions = any(re.search(r"[0-9][.,][0-9]", line) for line in body)
    only_digits = all(re.fullmatch(r"[0-9 ]+", line) for line in body)
    return " " if has_numbers and (has_fractions or len(ids) == len(body) or only_digits) else "\t"


def _is_inside_cells(separator: str, first: str, body: list[str]) -> bool:
    """Whether a mark is in the rows but not in the header: part of a value, such as 0,5 or 0.1;0.9."""
    if separator == ",":
        one_number = all(re.fullmatch(r"\s*-?[0-9]+(,[0-9]+([eE][-+]?[0-9]+)?)?\s*", line) for line in body)
        fractions = sum(bool(re.match(r"\s*-?0,[0-9]{2}", line)) for line in body)
        return one_number and ("," not in first or 2 * fractions > len(body))
    if separator == "\t" and all(re.search(r"[,;]\t|\t[,;]", line) for line in body):
        return not any(re.search(r"[^,;\s]\t+[^,;\s]", line) for line in body)
    if separator == "\t" and all(re.search(r"[0-9],[0-9]+(\t|$)", line) for line in body):
        return False  # decimal commas, under a title that has a comma
    commas = {line.count(",") for line in (first, *body)}
    return separator not in first and len(commas) == 1 and commas != {0}
