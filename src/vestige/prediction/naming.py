"""From a model's scores to evidence: which column is which class, or how far each prediction is off."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vestige.data.rows import Examples, are_numbers
from vestige.errors import InputError
from vestige.evidence.outputs import Losses, Outputs
from vestige.prediction.feeding import Scored
from vestige.readers.options import Values
from vestige.readers.reading import read_class_outputs, read_outputs
from vestige.stats.arrays import Ints
from vestige.tables.messages import some


@dataclass(frozen=True)
class ColumnNames:
    """The model's own names for its columns, the names laid over them, and where those are from."""

    own: tuple[str, ...] | None
    names: str | Sequence[str] | None
    dropped: tuple[str, ...]
    description: str


def name_columns(
    columns: int,
    own: tuple[str, ...] | None,
    rows: Examples,
    given: str | Sequence[str] | None,
    dropped: Sequence[str],
) -> ColumnNames:
    names, description = given, "named as given"
    if given is None:
        names = _from_data(rows, own, max(2, columns), dropped)
        description = "named by the model" if own else "numbered from 0"
        if names is not None:
            description = f"taken to be in the data's order: {some(names, 3)}"
    if columns == 1 and own is not None:  # one score for two classes
        own, names = None, names or own
    return ColumnNames(own, names, tuple(dropped), description)


def as_outputs(
    scored: Scored, naming: ColumnNames, rows: Examples, chosen: Ints, values: Values | None
) -> Outputs:
    arrays = {
        _key(scored.scores, values): scored.scores,
        "class_names": naming.own,
        "labels": None if rows.labels is None else np.array(rows.class_names)[rows.labels[chosen]],
    }
    given = _with_columns(arrays, scored, rows, chosen)
    return read_class_outputs(given, class_names=naming.names, dropped=naming.dropped, values=values)


def as_losses(scored: Scored, rows: Examples, chosen: Ints) -> Losses:
    """Each row's squared error, averaged over the targets where there are several."""
    assert rows.targets is not None
    loss = np.square(scored.scores - rows.targets[chosen]).mean(axis=1)
    losses = read_outputs(_with_columns({"loss": loss}, scored, rows, chosen))
    assert isinstance(losses, Losses)
    if rows.targets.shape[1] > 1:
        return losses
    return replace(losses, targets=rows.targets[chosen, 0], estimates=scored.scores[:, 0].astype(np.float64))


def row_keys(rows: Examples, chosen: Ints) -> dict[str, Any]:
    """The ids, roles and groups that these rows have."""
    split = None
    if rows.split is not None and np.isin(rows.split, ("retain", "forget", "calibration")).any():
        split = np.where(rows.split == "train", "retain", rows.split)
    columns = {"ids": rows.ids, "split": split, "groups": rows.groups}
    return {key: column[chosen] for key, column in columns.items() if column is not None}


def _with_columns(arrays: dict[str, Any], scored: Scored, rows: Examples, chosen: Ints) -> dict[str, Any]:
    arrays = arrays | row_keys(rows, chosen) | {"features": scored.features}
    return {key: np.asarray(value) for key, value in arrays.items() if value is not None}


def _key(scores: NDArray[Any], values: Values | None) -> str:
    if values is not None:
        return "probs" if values in ("probabilities", "percentages") else "logits"
    return "probs" if scores.min() >= 0 and scores.max() <= 1 else "logits"


def _from_data(
    rows: Examples, own: tuple[str, ...] | None, columns: int, dropped: Sequence[str]
) -> tuple[str, ...] | None:
    """The data's class names, if they are what names the columns."""
    names = rows.class_names
    numbered = are_numbers(names)
    if not names or (own is not None and (numbered or not are_numbers(own))):
        return None
    if numbered and list(names) != sorted(names, key=int):
        raise InputError(
            f"{rows.source}: the classes are numbers in the order {some(names)}, and the model's columns may "
            "be in that order or in numeric order. List them in the model's order with --class-names."
        )
    if own is not None or dropped or len(names) == columns:
        return names
    if numbered:  # so they are the columns' positions
        return None
    raise InputError(
        f"{rows.source}: has {len(names)} classes, but the model has {columns} outputs. List the model's "
        "classes in order with --class-names, or name those whose outputs were removed with --dropped."
    )
