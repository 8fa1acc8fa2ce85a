"""Columns whose cells are lists: plain scores, or scores with their classes."""

import ast
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vestige.errors import InputError
from vestige.tables.columns import Column, text_column
from vestige.tables.limits import check_cells
from vestige.tables.messages import Places, some
from vestige.tables.names import as_text, as_texts, numbering, spellings

Pairs = list[tuple[Any, Any]]

_CLASS_KEYS = ("label", "class", "class_name", "classname", "name", "category", "class_id", "index", "id")
_SCORE_KEYS = ("logit", "logprob", "log_prob", "prob", "probability", "score", "confidence", "value")
_WRAPPED_NUMBER = re.compile(r"np\.float[0-9]+\(([^()]*)\)")
_BRACKETS = re.compile(r"(?:\w+\()?[\[({]+([^\[\](){}]*)[\])}]+(?:,[^\[\]]*\))?", re.DOTALL)


def parse_list(text: str) -> Any:
    """A list as JSON, Python, NumPy or PyTorch prints it. Text that is no such thing is returned as it is."""
    text = _WRAPPED_NUMBER.sub(r"\1", text)
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        pass
    found = _BRACKETS.fullmatch(text)
    try:
        if not found or ":" in found[1] or "'" in found[1]:
            return ast.literal_eval(text)  # evaluates nothing but literals
        separator = ";" if ";" in found[1] else ","
        return [float(word.replace(",", ".")) for word in found[1].replace(separator, " ").split()]
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text


def list_column(name: str, cells: Sequence[Any], places: Places) -> Column:
    lists = [_unwrapped(cell) for cell in cells]
    try:
        return _list_column(name, lists, places)
    except InputError as error:
        return Column(name, fault=str(error), cells=lists)


def _unwrapped(cell: Any) -> Any:
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    inner = cell[0] if isinstance(cell, list) and len(cell) == 1 else cell
    if isinstance(inner, Mapping) and (lists := [v for v in inner.values() if isinstance(v, list) and v]):
        return _inner_list(lists) or cell
    is_batch_of_one = isinstance(cell, list) and len(cell) == 1 and isinstance(cell[0], list)
    return cell[0] if is_batch_of_one and not isinstance(next(iter(cell[0]), None), str) else cell


def _inner_list(lists: list[list[Any]]) -> list[Any] | None:
    """The numbers inside an object such as {"type": 1, "values": […]}, with their names if it has any."""
    scores = [each for each in lists if any(isinstance(value, float) for value in each)]
    if len(scores) != 1:
        return None
    others = [each for each in lists if each is not scores[0] and len(each) == len(scores[0])]
    names = [each for each in others if isinstance(each[0], str) and _number(each[0]) is None] or others
    return list(zip(names[0], scores[0], strict=True)) if names else scores[0]


def _list_column(name: str, cells: list[Any], places: Places) -> Column:
    for row, cell in enumerate(cells):
        if not isinstance(cell, list | tuple | Mapping) or not cell:
            cut = " NumPy shortened it when it was saved." if "..." in str(cell) else ""
            raise InputError(f"{places(row)}: {some([cell])} is not a list of values.{cut}")
    first = cells[0]
    if isinstance(first, Mapping) or isinstance(first[0], Mapping | list | tuple):
        return _scored_column(name, [_pairs(cell, places(row)) for row, cell in enumerate(cells)], places)
    for row, cell in enumerate(cells):
        if len(cell) != len(first) or isinstance(cell, Mapping):
            raise InputError(f"{places(row)} has {len(cell)} values, but {places(0)} has {len(first)}.")
    check_cells((len(cells), len(first)))
    try:
        numbers = np.array(cells, dtype=np.float64)
    except (ValueError, TypeError, OverflowError):
        if all(isinstance(value, str) and _number(value) is None for value in first):
            return text_column(name, as_texts(np.array(cells, object)))
        row, value = next((row, v) for row, cell in enumerate(cells) for v in cell if _number(v) is None)
        raise InputError(f"{places(row)}: {some([value])} is not a number.") from None
    return Column(name, numbers)


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (ValueError, TypeError, OverflowError):
        return None


def _pairs(cell: Any, place: str) -> Pairs:
    if isinstance(cell, Mapping):
        return list(cell.items())
    pairs = []
    for entry in cell:
        if isinstance(entry, Mapping):
            fields = {str(key).casefold(): value for key, value in entry.items()}
            entry = [_field(fields, _CLASS_KEYS, str), _field(fields, _SCORE_KEYS, float)]
        if not isinstance(entry, list | tuple) or len(entry) != 2 or not isinstance(entry[0], str | int):
            raise InputError(f"{place}: each entry of the list must be a number, or a label with its score.")
        pairs.append((entry[0], entry[1]))
    return pairs


def _field(fields: dict[str, Any], usual: tuple[str, ...], kind: type) -> Any:
    """The field with a usual name, else the only one of its kind. A name outranks a number."""
    found = [key for key in usual if key in fields]
    alike = [key for key, value in fields.items() if isinstance(value, kind)]
    named = [key for key in alike if key.endswith(("name", "label", "description"))]
    if kind is str and len(named) == 1 and not (found and found[0] in alike and found[0] != "id"):
        return fields[named[0]]
    numbers = [key for key, value in fields.items() if isinstance(value, int) and kind is float]
    keys = found[:1] or alike or numbers
    return fields[keys[0]] if len(keys) == 1 else None


def paired_column(name: str, classes: list[Any], scores: list[Any], places: Places) -> Column:
    """From each row's list of classes and its list of their scores. Both may end in blanks."""
    rows = []
    for row, (own, values) in enumerate(zip(classes, scores, strict=True)):
        if len(own) != len(values):
            raise InputError(f"{places(row)} lists {len(own)} classes but {len(values)} scores.")
        rows.append(
            [(key, value) for key, value in zip(own, values, strict=True) if as_text(key) or as_text(value)]
        )
    return _scored_column(name, rows, places)


def _scored_column(name: str, rows: list[Pairs], places: Places) -> Column:
    orders = [tuple(as_text(key) for key, _ in pairs) for pairs in rows]
    counts = Counter(key for order in orders for key in order)
    spelt = spellings((key for key, _ in counts.most_common()), max(orders, key=len))
    orders = [tuple(spelt[key] for key in order) for order in orders]
    keys = list(dict.fromkeys(spelt[key] for key in counts))
    ordered = len(set(orders)) == 1
    if "" in keys:
        raise InputError(
            f"{places(next(row for row, order in enumerate(orders) if '' in order))}: a label is empty."
        )
    if numbers := numbering(keys):
        keys = [key for _, key in sorted(zip(numbers, keys, strict=True))]
    elif not ordered:
        keys.sort()
    check_cells((len(rows), len(keys)))
    position = {key: index for index, key in enumerate(keys)}
    matrix = np.full((len(rows), len(keys)), np.nan)
    for row, (order, pairs) in enumerate(zip(orders, rows, strict=True)):
        values = [_number(value) for _, value in pairs]
        if len(set(order)) < len(order):
            raise InputError(f"{places(row)} lists a class twice.")
        for key, value in zip(order, values, strict=True):
            if value is None or value != value:
                raise InputError(
                    f"{places(row)}: the score of {some([key])} is missing, NaN or not a number."
                )
        matrix[row, [position[key] for key in order]] = values
    listed = any(len(order) < len(keys) for order in orders)
    return Column(name, matrix, keys=tuple(keys), ordered=ordered, listed=listed)
