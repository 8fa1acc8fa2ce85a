"""Matching labels to columns: by name wherever names allow it, and by index only where that is safe."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vestige.errors import InputError
from vestige.evidence.outputs import Outputs
from vestige.stats.arrays import Ints
from vestige.tables.messages import Places, some
from vestige.tables.names import MISSING, Array, as_texts, locate, numbering, spellings, whole_numbers

_FRACTION = re.compile(r"-?[0-9]*[.,]0*[1-9][0-9]*(e-[0-9]+)?")
_TRUTH = {"false": 0, "true": 1}
_NO_ORDER = (
    "the labels are indices, but the outputs name their classes in no fixed order. "
    "Give the order with --class-names."
)


def distinct_labels(labels: Array) -> tuple[list[str], Ints]:
    """The distinct labels as text, and which of them each row has."""
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError(
            f"the labels have shape {labels.shape}; one label a row, or one-hot rows, are needed."
        )
    values, rows = np.unique(labels if labels.dtype.kind in "biuf" else as_texts(labels), return_inverse=True)
    return as_texts(values).tolist(), rows


def from_one_hot(labels: Array, places: Places) -> Ints:
    if labels.dtype.kind not in "biuf":
        raise InputError(f"the labels have {labels.shape[1]} columns of text; one label a row is needed.")
    if (bad := ((labels == 1).sum(axis=1) != 1) | ((labels != 0).sum(axis=1) != 1)).any():
        raise InputError(
            f"{places(bad.argmax())}: labels in {labels.shape[1]} columns must be one-hot, "
            "with a single 1 and otherwise 0."
        )
    indices: Ints = labels.argmax(axis=1)
    return indices


def attach_labels(outputs: Outputs, labels: Array, places: Places, one_based: bool) -> tuple[Outputs, str]:
    """The outputs with these labels, and a word for how they were matched."""
    if labels.ndim == 2 and labels.shape[1] > 1:
        indices = from_one_hot(labels, places)
        order = _one_hot_order(outputs, labels.shape[1])
        used, rows = np.unique(indices, return_inverse=True)
        names, how = [order[index] for index in used], "one-hot"
    else:
        names, rows = distinct_labels(labels)
        _refuse_non_labels(names, rows, outputs.indexed or outputs.classes, places)
        names, how = _as_names(outputs, names, one_based)

    unknown = [name for name, at in zip(names, locate(names, outputs.classes), strict=True) if at is None]
    absent = tuple(dict.fromkeys(spellings(unknown, outputs.classes).values()))
    indices = np.array(locate(names, outputs.classes + absent), dtype=np.intp)
    return replace(outputs, absent=absent, labels=indices[rows]), how


def _refuse_non_labels(names: list[str], rows: Ints, known: tuple[str, ...], places: Places) -> None:
    fractions_are_names = any(map(_FRACTION.fullmatch, known))
    for index, (name, column) in enumerate(zip(names, locate(names, known), strict=True)):
        is_fraction = _FRACTION.fullmatch(name) and whole_numbers([name]) is None and not fractions_are_names
        if column is None and (is_fraction or name.casefold() in MISSING):
            fault = f"{name} is neither a name nor a whole number" if is_fraction else "is missing"
            raise InputError(f"{places((rows == index).argmax())}: the label {fault}.")


def label_warnings(outputs: Outputs, dropped: tuple[str, ...]) -> list[str]:
    """A label without a column is normal, unless it looks like another spelling or name of a class."""
    labels, warnings = np.asarray(outputs.labels), []
    for index, name in enumerate(outputs.absent[:5], len(outputs.classes)):
        nearest = [] if name.isdigit() else difflib.get_close_matches(name, outputs.classes, 1, 0.75)
        usual = np.bincount(outputs.predictions[labels == index], minlength=1).argmax()
        if not nearest and outputs.precision.top_k is None and usual not in labels:
            nearest = [outputs.classes[usual]]
        if nearest and name not in dropped:
            warnings.append(
                f"The label {some([name])} has no column, so it is its own class. Is it {some(nearest)}?"
            )
    unseen = [outputs.classes[column] for column in np.setdiff1d(range(len(outputs.classes)), labels)]
    if unseen and len(outputs) >= 20 and np.array_equal(labels, outputs.predictions):
        warnings.append(
            f"Every label is the predicted class, and none is {some(unseen)}. If these are the model's "
            "predictions, give the true classes with --labels or --label-column."
        )
    return warnings


def looks_reordered(outputs: Outputs) -> bool:
    """Whether whole classes are predicted as one another, as when indices follow another order.

    Unlearning sends a class to a neighbour that keeps its own rows. It does not form such chains.
    """
    labels, count = np.asarray(outputs.labels), len(outputs.label_names)
    pairs, sizes = np.unique(labels * count + outputs.predictions, return_counts=True)
    label, predicted = np.divmod(pairs, count)
    moved = (label != predicted) & (sizes >= 5) & (sizes >= 0.7 * np.bincount(labels)[label])
    return bool(np.isin(predicted[moved], label[moved]).any())


def _one_hot_order(outputs: Outputs, width: int) -> tuple[str, ...]:
    for order in (outputs.indexed, outputs.classes):
        if order == ():
            raise InputError(_NO_ORDER)
        if order is not None and len(order) == width:
            return order
    raise InputError(
        f"the one-hot labels have {width} columns and the outputs {len(outputs.classes)}. "
        "List the labels' classes with --class-names, and those that have no output with --dropped."
    )


def _as_names(outputs: Outputs, labels: list[str], one_based: bool) -> tuple[list[str], str]:
    known = outputs.indexed or outputs.classes
    found = locate(labels, known)
    if None not in found:
        return [known[index] for index in found if index is not None], "names" if outputs.named else "indices"
    numbers = whole_numbers(labels)
    if numbers is None and all(label.casefold() in _TRUTH for label in labels) and len(known) == 2:
        return [known[_TRUTH[label.casefold()]] for label in labels], "false and true"
    if numbers is None:
        return _text_labels(outputs, labels, found), "names"
    if not outputs.named:
        raise InputError(_outside_columns(numbers, len(known), named=False))
    own = numbering(known)
    if own is not None and (not outputs.indexed or whole_numbers(known) is not None):
        counts_columns = whole_numbers(known) is None and sorted(own) == list(range(len(own)))
        if counts_columns and max(numbers) >= len(own) and outputs.precision.top_k is None:
            raise InputError(_outside_columns(numbers, len(known), named=False))
        by_number = dict(zip(own, known, strict=True))
        _refuse_if_indices_too(numbers, by_number)
        return [by_number.get(number, str(number)) for number in numbers], "names"
    if outputs.indexed == ():
        raise InputError(_NO_ORDER)
    first = int(one_based)
    if min(numbers) < first or max(numbers) >= len(known) + first:
        raise InputError(_outside_columns(numbers, len(known), named=True))
    return [known[number - first] for number in numbers], f"indices from {first}"


def _text_labels(outputs: Outputs, labels: list[str], found: Sequence[int | None]) -> list[str]:
    unknown = [label for label, index in zip(labels, found, strict=True) if index is None]
    if not outputs.named:
        raise InputError(
            f"the labels include {some(unknown)}, but the columns have no names. "
            "Name them in order with --class-names."
        )
    if len(unknown) == len(labels):
        raise InputError(
            f"none of the labels ({some(labels)}) is a class of the outputs ({some(outputs.classes)}). "
            "Name the columns with --class-names, or choose other labels with --label-column."
        )
    numbers = [label for label in unknown if whole_numbers([label])]
    if numbers and not any(whole_numbers([name]) for name in outputs.classes):
        raise InputError(f"the labels mix class names with numbers ({some(numbers)}); use one or the other.")
    return labels


def _refuse_if_indices_too(numbers: list[int], by_number: dict[int, str]) -> None:
    """Numbered classes are matched by name, unless the labels look more like another numbering."""
    known = list(by_number.values())
    unused = len(set(by_number) - set(numbers))
    shifted = max(numbers) - min(numbers) < len(known) and min(numbers) in (0, 1)
    if min(numbers) < min(0, *by_number) or unused == len(known) or (unused and shifted):
        raise InputError(
            f"the labels run from {min(numbers)} to {max(numbers)}, but the classes are named {some(known)}, "
            "so it is unclear which column each label means. List the labels' classes, in the order of "
            "the columns, with --class-names (such as 0..9)."
        )


def _outside_columns(numbers: list[int], count: int, *, named: bool) -> str:
    low, high = min(numbers), max(numbers)
    start = f"the labels run from {low} to {high}, but there are {count} class columns."
    if low < 0:
        return f"{start} Remove the rows that have no label, or list the classes with --class-names."
    every = "NAME,NAME,…" if named else f"{min(low, 1)}..{high}"
    removed = f"If an output was removed, say which: --class-names {every} --dropped CLASS."
    if low >= 1 and high == count:
        shifted = f"If labels count from 1, give --class-names 1..{count}, or in an audit --one-based."
        return f"{start} {shifted} {removed.replace('1..', '0..')}"
    return f"{start} {removed}"
