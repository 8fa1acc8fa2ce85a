"""Turning rows, as users hold them, into the tensors of a batch."""

import warnings
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from vestige.errors import InputError
from vestige.evidence.classes import Classes
from vestige.training.calling import MASK, Inputs

_PADDING = {"labels": -100}  # cross-entropy skips a token with this label
UNPREPARED = (
    "Turn texts and images into numbers, or give a Hugging Face model with its tokenizer or processor."
)


def as_tensor(values: object, what: str) -> Tensor:
    """A tensor that shares the array's memory where it can. Nothing here writes to it."""
    if isinstance(values, Tensor):
        return values.detach()
    try:
        array = np.asarray(values)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            return torch.from_numpy(np.ascontiguousarray(array)).reshape(array.shape)
    except (TypeError, ValueError):
        raise InputError(f"the {what} must be an array of numbers. {UNPREPARED}") from None


def as_labels(values: Any, names: Classes = Classes()) -> Tensor:
    if not isinstance(values, Tensor) and np.iterable(values) and isinstance(next(iter(values), 0), str):
        known = {name: names.find(name)[0] for name in dict.fromkeys(values)}
        values = [known[name] for name in values]
    labels = as_tensor(values, "labels (class indices)").cpu()
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError(f"labels must be one class index a row, not of shape {tuple(labels.shape)}.")
    indices = labels.long()
    wrong = (indices < 0) | (indices.double() != labels.double())
    if wrong.any():
        raise InputError(f"labels must be class indices from 0 up, but one is {labels[wrong][0].item()}.")
    return indices


def split_label(fields: Mapping[str, Any]) -> tuple[dict[str, Any], Any]:
    """A dictionary's other fields, and its label or labels."""
    name = next((name for name in ("label", "labels") if name in fields), None)
    if name is None:
        raise InputError(f"a dictionary of data needs a label or labels, but has only {list(fields)}.")
    return {key: value for key, value in fields.items() if key != name}, fields[name]


def rows_of(x: Any, count: int) -> list[Any]:
    """Each of the `count` rows of a tensor, or of a dictionary of columns."""
    if not isinstance(x, Mapping):
        return list(x)
    sizes = {name: len(values) if isinstance(values, Sized) else 0 for name, values in x.items()}
    if set(sizes.values()) != {count}:
        raise InputError(f"there are {count} labels, but the inputs' rows number {sizes}.")
    return [dict(zip(x, values, strict=True)) for values in zip(*x.values(), strict=True)]


def collated(rows: Sequence[Any], chosen: Iterable[int] | None = None) -> Inputs:
    """One batch. Of dictionaries it has the numbers, with masked tokens padded on the right."""
    rows = rows if chosen is None else [rows[row] for row in chosen]
    if not isinstance(rows[0], Mapping):
        return _stacked(rows)
    names = [name for name, value in rows[0].items() if _is_numeric(value)]
    if not names:
        raise InputError(f"none of the fields {list(rows[0])} holds numbers. {UNPREPARED}")
    padded = MASK in names
    return {
        name: _stacked([row[name] for row in rows], _PADDING.get(name, 0) if padded else None)
        for name in names
    }


def _is_numeric(value: object) -> bool:
    if isinstance(value, list | tuple):
        return not value or _is_numeric(value[0])
    return isinstance(value, Tensor | np.ndarray | np.number | int | float)


def _stacked(values: Sequence[object], padding: int | None = None) -> Tensor:
    if not all(map(_is_numeric, values)):
        kind = type(values[0]).__name__
        raise InputError(f"a Dataset must give tensors or arrays, not {kind}. Add a transform.")
    tensors = [as_tensor(each, "Dataset's inputs") for each in values]
    if len({each.shape for each in tensors}) == 1:
        return torch.stack(tensors)
    if padding is None or len({each.shape[1:] for each in tensors}) > 1:
        raise InputError(f"the inputs differ in shape. Resize or pad them; for tokens, give their {MASK}.")
    return pad_sequence(tensors, batch_first=True, padding_value=padding)
