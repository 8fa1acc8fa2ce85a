"""JSON and JSON Lines."""

import json
import re
from collections import Counter
from typing import Any

import numpy as np

from vestige.errors import InputError
from vestige.tables.columns import Table
from vestige.tables.hints import Hints
from vestige.tables.limits import check_cells
from vestige.tables.messages import Places, some
from vestige.tables.objects import object_table

_SPACE = re.compile(r"[\s\ufeff]*")


def read_json(text: str, hints: Hints, *, by_lines: bool) -> Table:
    """Several documents in a row are JSON Lines, whatever the file is called."""
    check_cells((text.count(","),))
    documents, lines = _documents(text)
    only = documents[0]
    holds_table = isinstance(only, dict) and any(
        isinstance(value, list) and value and isinstance(value[0], list) for value in only.values()
    )
    holds_rows = isinstance(only, list) and only and isinstance(only[0], list | dict)
    if len(documents) == 1 and (not by_lines or holds_table or holds_rows):
        table = object_table(only, hints, Places("record"))
        table.description = "JSON"
    else:
        table = object_table(documents, hints, Places("line", np.array(lines)))
        table.description = "JSON Lines"
    return table


def parse_json(text: str) -> Any:
    """The one document in `text`."""
    documents, lines = _documents(text)
    if len(documents) > 1:
        raise InputError(f"line {lines[1]}: not valid JSON (more follows the end).")
    return documents[0]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        repeated, _ = Counter(key for key, _ in pairs).most_common(1)[0]
        raise InputError(f"the key {some([repeated])} appears twice in one object.")
    return record


def _documents(text: str) -> tuple[list[Any], list[int]]:
    """Each document, and the line that it starts on."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    documents, lines = [], []
    start, end, line = 0, 0, 1
    while (found := _SPACE.match(text, end)) and found.end() < len(text):
        line += text.count("\n", start, found.end())
        start = found.end()
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(
                f"line {error.lineno}, column {error.colno}: not valid JSON ({error.msg})."
            ) from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"line {line}: {error}") from error
        documents.append(document)
        lines.append(line)
    if not documents:
        raise InputError("is empty.")
    return documents, lines
