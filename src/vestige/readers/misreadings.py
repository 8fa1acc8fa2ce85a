"""What the labels reveal about a reading that was wrong."""

import difflib

import numpy as np

from vestige.errors import InputError
from vestige.evidence.outputs import Outputs
from vestige.readers.parts import Guesses
from vestige.tables.messages import NAME_THE_COLUMNS, some
from vestige.tables.names import locate

_PLENTY = 10  # where every labelled class has this many rows, one with none is not merely rare


def check_guesses(outputs: Outputs, guesses: Guesses) -> list[str]:
    """Refuse a choice of columns that the labels speak against, or warn where they only fail to back it."""
    if outputs.labels is None:
        return []
    for name, at in zip(outputs.absent, locate(outputs.absent, guesses.left_out), strict=True):
        if at is not None:
            raise InputError(
                f"{some([name])} is a label, but its column does not look like a class. {NAME_THE_COLUMNS}"
            )
    counts = np.bincount(outputs.labels, minlength=len(outputs.classes))[: len(outputs.classes)]
    strays = [name for column, name in guesses.unconfirmed.items() if counts[column] == 0]
    if not strays:
        return []
    labelled = counts[counts > 0]
    doubt = f"{some(strays)}, which may not be a class"
    if outputs.named and len(strays) < len(labelled) and labelled.min() >= _PLENTY:
        raise InputError(f"no label matches the column {doubt}. {NAME_THE_COLUMNS}")
    return [f"No label matches the column {doubt} but was read as one. {NAME_THE_COLUMNS}"]


def label_warnings(outputs: Outputs, dropped: tuple[str, ...]) -> list[str]:
    return [*_respelled(outputs, dropped), *_predicted(outputs)]


def _respelled(outputs: Outputs, dropped: tuple[str, ...]) -> list[str]:
    """A label without a column is normal, unless it looks like another spelling or name of a class."""
    labels = np.asarray(outputs.labels)
    warnings = []
    for index, name in enumerate(outputs.absent[:5], len(outputs.classes)):
        nearest = [] if name.isdigit() else difflib.get_close_matches(name, outputs.classes, 1, 0.75)
        usual = np.bincount(outputs.predictions[labels == index], minlength=1).argmax()
        if not nearest and outputs.precision.top_k is None and usual not in labels:
            nearest = [outputs.classes[usual]]
        if nearest and name not in dropped:
            warnings.append(
                f"The label {some([name])} has no column, so it is its own class. Is it {some(nearest)}?"
            )
    return warnings


def _predicted(outputs: Outputs) -> list[str]:
    """Pipelines call their prediction "label". Taken for the truth, it hides a suppressed class's rows."""
    if len(outputs) < 2 * _PLENTY or not np.array_equal(np.asarray(outputs.labels), outputs.predictions):
        return []
    counts = np.bincount(outputs.predictions, minlength=len(outputs.classes))
    unseen = [outputs.classes[column] for column in np.flatnonzero(counts == 0)]
    if not unseen:
        return []
    return [
        f"Every label is the predicted class, and none is {some(unseen)}. If these are the model's "
        "predictions, give the true classes with --labels or --label-column."
    ]
