"""Columns whose cells are lists: plain scores, or scores with their classes."""

import ast
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from vestige.errors import InputError
from vestige.tables.columns import Column, text_column
from vestige.tables.limits import check_cells
from vestige.tables.messages import Places, some
from vestige.tables.names import as_text, as_texts, numbering, spellings

Pairs = list[tuple[object, object]]  # of a class and its score

_CLASS_KEYS = ("label", "class", "class_name", "classname", "name", "category", "class_id", "index", "id")
_SCORE_KEYS = ("logit", "logprob", "log_prob", "prob", "probability", "score", "confidence", "value")
_WRAPPED_NUMBER = re.compile(r"np\.float[0-9]+\(([^()]*)\)")
_BRACKETS = re.compile(r"(?:\w+\()?[\[({]+([^\[\](){}]*)[\])}]+(?:,[^\[\]]*\))?", re.DOTALL)


def parse_list(text: str) -> object:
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


def list_column(name: str, cells: Sequence[object], places: Places) -> Column:
    lists = [_unwrapped(cell) for cell in cells]
    try:
        return _list_column(name, lists, places)
    except InputError as error:
        return Column(name, fault=str(error), cells=lists)


def _unwrapped(cell: object) -> object:
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    inner = cell[0] if isinstance(cell, list) and len(cell) == 1 else cell
    if isinstance(inner, Mapping):
        return _inner_list(inner.values()) or cell
    is_batch_of_one = isinstance(inner, list) and not isinstance(next(iter(inner), None), str)
    return inner if is_batch_of_one else cell


def _inner_list(fields: Iterable[object]) -> Sequence[object] | None:
    """The numbers inside an object such as {"type": 1, "values": […]}, with their names if it has any."""
    lists = [field for field in fields if isinstance(field, list)]
    scores = [each for each in lists if any(isinstance(value, float) for value in each)]
    if len(scores) != 1:
        return None
    others = [each for each in lists if each is not scores[0] and len(each) == len(scores[0])]
    names = [each for each in others if isinstance(each[0], str) and _number(each[0]) is None] or others
    return list(zip(names[0], scores[0], strict=True)) if names else scores[0]


def _list_column(name: str, cells: list[object], places: Places) -> Column:
    lists = []
    for row, cell in enumerate(cells):
        if not isinstance(cell, list | tuple | Mapping) or not cell:
            cut = " NumPy shortened it when it was saved." if "..." in str(cell) else ""
            raise InputError(f"{places(row)}: {some([cell])} is not a list of values.{cut}")
        lists.append(list(cell.items()) if isinstance(cell, Mapping) else cell)
    first = lists[0]
    if isinstance(first[0], Mapping | list | tuple):
        pairs = [[_pair(entry, places(row)) for entry in each] for row, each in enumerate(lists)]
        return scored_column(name, pairs, places)
    for row, each in enumerate(lists):
        if len(each) != len(first):
            raise InputError(f"{places(row)} has {len(each)} values, but {places(0)} has {len(first)}.")
    check_cells((len(lists), len(first)))
    try:
        return Column(name, np.array(lists, dtype=np.float64))
    except (ValueError, TypeError, OverflowError):
        if all(isinstance(value, str) and _number(value) is None for value in first):
            return text_column(name, as_texts(np.array(lists, object)))
        row, value = next((row, v) for row, each in enumerate(lists) for v in each if _number(v) is None)
        raise InputError(f"{places(row)}: {some([value])} is not a number.") from None


def _number(value: object) -> float | None:
    try:
        return float(value)  # type: ignore[arg-type]
    except (ValueError, TypeError, OverflowError):
        return None


def _pair(entry: object, place: str) -> tuple[object, object]:
    if isinstance(entry, Mapping):
        fields = {str(key).casefold(): value for key, value in entry.items()}
        entry = _class_in(fields), _score_in(fields)
    if (
        not isinstance(entry, list | tuple)
        or len(entry) != 2
        or not isinstance(entry[0], str | int | np.integer)
    ):
        raise InputError(
            f"{place}: each entry of the list must be a number, or a label with its score. "
            "If these are batches, concatenate them."
        )
    return entry[0], entry[1]


def _class_in(fields: dict[str, object]) -> object:
    """The field with a usual name, else the only text. A name outranks a number or an id."""
    usual = [key for key in _CLASS_KEYS if key in fields][:1]
    texts = [key for key, value in fields.items() if isinstance(value, str)]
    names = [key for key in texts if key.endswith(("name", "label", "description"))]
    is_sure = bool(usual) and usual[0] in texts and usual != ["id"]
    keys = names if len(names) == 1 and not is_sure else usual or texts
    return fields[keys[0]] if len(keys) == 1 else None


def _score_in(fields: dict[str, object]) -> object:
    """The field with a usual name, else the only fraction, else the only whole number."""
    fractions, wholes = ([key for key in fields if isinstance(fields[key], kind)] for kind in (float, int))
    keys = [key for key in _SCORE_KEYS if key in fields][:1] or fractions or wholes
    return fields[keys[0]] if len(keys) == 1 else None


def scored_column(name: str, rows: list[Pairs], places: Places) -> Column:
    """A matrix with a column for each class that some row lists, and NaN where a row does not."""
    orders = [tuple(as_text(key) for key, _ in pairs) for pairs in rows]
    counts = Counter(key for order in orders for key in order)
    spelt = spellings((key for key, _ in counts.most_common()), max(orders, key=len))
    orders = [tuple(spelt[key] for key in order) for order in orders]
    keys = list(dict.fromkeys(spelt[key] for key in counts))
    ordered = len(set(orders)) == 1
    if numbers := numbering(keys):
        keys = [key for _, key in sorted(zip(numbers, keys, strict=True))]
    elif not ordered:
        keys.sort()
    check_cells((len(rows), len(keys)))
    position = {key: index for index, key in enumerate(keys)}
    matrix = np.full((len(rows), len(keys)), np.nan)
    for row, (order, pairs) in enumerate(zip(orders, rows, strict=True)):
        values = np.array([_number(value) for _, value in pairs], np.float64)
        if "" in order or len(set(order)) < len(order):
            raise InputError(f"{places(row)} lists a class twice, or one without a name.")
        if (missing := np.isnan(values)).any():
            key = some([order[missing.argmax()]])
            raise InputError(f"{places(row)}: the score of {key} is missing, NaN or not a number.")
        matrix[row, [position[key] for key in order]] = values
    listed = any(len(order) < len(keys) for order in orders)
    return Column(name, matrix, keys=tuple(keys), ordered=ordered, listed=listed)
