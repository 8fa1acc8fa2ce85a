"""Classes by name: the model's own labels, or else the data's."""

import numbers
from collections.abc import Iterable
from typing import Any

from torch import nn

from vestige.data.names import names_in
from vestige.errors import InputError, unknown_name
from vestige.tables.names import locate

Names = tuple[str, ...]


def class_names(model: nn.Module, *data: Any) -> Names:
    """Each output's name, if anything gives one. Refuses data that numbers the model's classes otherwise."""
    labels = getattr(getattr(model, "config", None), "id2label", None) or {}
    own = tuple(str(labels[key]) for key in sorted(labels, key=int))
    placeholders = own == tuple(f"LABEL_{index}" for index in range(len(own)))
    theirs = [names_in(each, unwrap=not placeholders) for each in data]
    found = [names for names in (() if placeholders else own, *theirs) if names]
    for other in found[1:]:
        for index, (name, place) in enumerate(zip(other, locate(other, found[0]), strict=True)):
            if place is not None and found[0][index : index + 1] != (found[0][place],):
                raise InputError(
                    f"{name!r} is class {index} in one set of rows, but class {place} in the "
                    "model or the other set. Number the labels as the model's outputs are."
                )
    return found[0] if found else own


def index_of(name: str, names: Names) -> int:
    if not names:
        raise InputError(
            f"{name!r} is a name, but neither the model nor the data names its classes. Use class indices, "
            "or give class_names= to Data.from_arrays."
        )
    if name not in names:
        raise unknown_name("class", name, names)
    if names.count(name) > 1:
        raise InputError(f"{names.count(name)} classes are named {name!r}. Use class indices.")
    return names.index(name)


def class_indices(classes: Any, names: Names) -> tuple[int, ...]:
    """One class or several, by index or by name, as sorted indices."""
    given = classes.tolist() if hasattr(classes, "tolist") else classes
    given = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    given = [index_of(each, names) if isinstance(each, str) else each for each in given]
    for each in given:
        if isinstance(each, bool) or not isinstance(each, numbers.Integral) or int(each) < 0:
            raise InputError(f"classes must be names, or indices of the outputs such as [3], not {each!r}.")
    return tuple(sorted({int(each) for each in given}))
