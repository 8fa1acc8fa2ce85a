"""CSV and its relatives: finding the separator and cutting lines into cells."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from vestige.errors import InputError
from vestige.tables.columns import Table
from vestige.tables.grid import Grid, grid_table
from vestige.tables.hints import Hints
from vestige.tables.limits import check_cells
from vestige.tables.messages import Places

# In order of preference: a file with semicolons often has commas too, in its numbers.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "", " ": "spaces"}
_SAMPLE_LINES = 60
_BATCH_CELLS = 1 << 18
_COMMENT_MARKS = re.compile(r"(?:#[^\n]*\n)+")


def read_delimited(text: str, details: list[str], hints: Hints) -> Table:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if comments := _COMMENT_MARKS.match(text):  # numpy.savetxt writes its header as a comment
        text = re.sub(r"(?m)^# +", "", comments[0]) + text[comments.end() :]
    if declared := re.match(r'"?sep=([^\n"])"?\n', text):  # Excel's hint
        separator, text = declared[1], text[declared.end() - 1 :]
    else:
        separator = _find_separator(text)
    check_cells((text.count(separator if separator != " " else "\n") + text.count("\n"),))
    grid = _split_quoted(text, separator) if '"' in text else _split_plain(text, separator)
    word = _SEPARATORS.get(separator, repr(separator)) if grid.lengths.max(initial=0) > 1 else ""
    return grid_table(grid, "CSV", [word, *details] if word else details, hints)


def _find_separator(text: str) -> str:
    """The first separator that cuts most lines into several cells."""
    lines = [found[0] for found in itertools.islice(re.finditer(r"[^\n]*\S[^\n]*\n?", text), _SAMPLE_LINES)]
    unquoted = re.sub(r'"[^"]*"', "q", "".join(lines)).splitlines()
    unquoted = [re.sub(r"\[[^\]]*\]", "q", line) for line in unquoted]
    body = unquoted[len(unquoted) // 2 :]
    for separator in "\t;|,":
        counts = Counter(line.count(separator) for line in body)
        if counts and 2 * counts[0] <= len(body) and not _is_inside_cells(separator, unquoted, body):
            return separator
    has_numbers = all(re.search(r"\S\s+[-+]?[0-9]|[0-9]\s+\S", line) for line in body)
    has_ids = all(re.fullmatch(r"\s*\S+ +[0-9]+\s*", line) for line in body) and len(
        {line.split()[0] for line in body}
    ) == len(body)
    has_fractions = any(re.search(r"[0-9][.,][0-9]", line) for line in body)
    only_digits = all(re.fullmatch(r"[0-9 ]+", line) for line in body)
    return " " if has_numbers and (has_fractions or has_ids or only_digits) else "\t"


def _is_inside_cells(separator: str, lines: list[str], body: list[str]) -> bool:
    """Whether a mark is in the rows but not in the header: part of a value, such as 0,5 or 0.1;0.9."""
    if separator == ",":
        one_number = all(re.fullmatch(r"\s*-?[0-9]+(,[0-9]+([eE][-+]?[0-9]+)?)?\s*", line) for line in body)
        fractions = sum(bool(re.match(r"\s*-?0,[0-9]{2}", line)) for line in body)
        return one_number and ("," not in lines[0] or 2 * fractions > len(body))
    if separator == "\t" and all(re.search(r"[,;]\t|\t[,;]", line) for line in body):
        return not any(re.search(r"[^,;\s]\t+[^,;\s]", line) for line in body)
    if separator == "\t" and all(re.search(r"[0-9],[0-9]+(\t|$)", line) for line in body):
        return False  # decimal commas, under a title that has a comma
    commas = {line.count(",") for line in (lines[0], *body)}
    return separator not in lines[0] and len(commas) == 1 and commas != {0}


def _split_plain(text: str, separator: str) -> Grid:
    lines = pl.Series([text]).str.split("\n").explode(empty_as_null=False)
    if separator == " ":
        lines = lines.str.strip_chars().str.replace_all(r"\s+", " ")
    rows = lines.str.split(separator)
    lengths = rows.list.len().to_numpy().astype(np.intp)
    return Grid(rows.explode(empty_as_null=False), lengths, Places("line", np.arange(1, len(lengths) + 1)))


def _split_quoted(text: str, separator: str) -> Grid:
    batches, cells, lengths, lines = [], [], [], []
    for line, row in _records(text, separator):
        cells += row or [""]
        lengths.append(len(row) or 1)
        lines.append(line)
        if len(cells) > _BATCH_CELLS:  # Python's strings take several times Polars' room
            batches.append(pl.Series(cells, dtype=pl.String))
            cells = []
    batches.append(pl.Series(cells, dtype=pl.String))
    return Grid(
        pl.concat(batches, rechunk=True), np.array(lengths, dtype=np.intp), Places("line", np.array(lines))
    )


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line that it starts on."""
    text = _without_padding_after_quotes(text, separator)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    limit = csv.field_size_limit(1 << 24)  # a list of 20,000 scores is longer than the default
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: a quotation mark is misplaced or never closed ({error}).") from error
    finally:
        csv.field_size_limit(limit)


def _without_padding_after_quotes(text: str, separator: str) -> str:
    """Strict parsing is what notices a quote that swallows rows, but it allows no such padding."""
    padding = "[" + " \t\xa0".replace(separator, "") + "]"
    cell_end = rf"(?=[{re.escape(separator)}\n]|$)"
    if not re.search(f'"{padding}+{cell_end}', text):
        return text
    return re.sub(rf'("[^"]*")(?:{padding}+{cell_end})?', r"\1", text)
