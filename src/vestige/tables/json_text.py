"""JSON and JSON Lines.

Polars' reader would not do: it refuses -Infinity, which is how Python saves a masked logit, keeps the first
of two equal keys in silence, and rounds a long id if another row has a fraction.
"""

import json
import re
from collections import Counter
from typing import Any

import numpy as np

from vestige.errors import InputError
from vestige.tables.limits import check_cells
from vestige.tables.messages import Places, some

_SPACE = re.compile(r"[\s\ufeff\x1a]*")


def read_json(text: str, *, by_lines: bool) -> tuple[object, str, Places]:
    """The content, its format and its rows' places. Several documents in a row are JSON Lines."""
    check_cells((text.count(","),))
    documents, lines = _documents(text)
    first = documents[0]
    entries = first.values() if isinstance(first, dict) else []
    holds_table = any(isinstance(each, list) and each and isinstance(each[0], list) for each in entries)
    holds_rows = isinstance(first, list) and first and isinstance(first[0], list | dict)
    if len(documents) == 1 and (not by_lines or holds_table or holds_rows):
        return first, "JSON", Places("record")
    return documents, "JSON Lines", Places("line", np.array(lines))


def parse_json(text: str) -> Any:
    """The one document in `text`."""
    documents, lines = _documents(text)
    if len(documents) > 1:
        raise InputError(f"line {lines[1]}: not valid JSON (more follows the end).")
    return documents[0]


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    record = dict(pairs)
    if len(record) < len(pairs):
        repeated, _ = Counter(key for key, _ in pairs).most_common(1)[0]
        raise InputError(f"the key {some([repeated])} appears twice in one object.")
    return record


def _documents(text: str) -> tuple[list[object], list[int]]:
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
