"""Classes by name: the model's own labels, or else the data's."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any

from torch import nn
from torch.utils.data import DataLoader, Subset

from vestige.errors import InputError, unknown_name

Names = tuple[str, ...]


def names_in(data: Any) -> Names:
    """The classes of a `Data`, of an ImageFolder or of a Hugging Face Dataset. No row is read."""
    if isinstance(data, Subset | DataLoader):
        return names_in(data.dataset)
    columns = getattr(data, "features", None)
    column = columns.get("label", columns.get("labels")) if isinstance(columns, Mapping) else None
    for names in (
        getattr(data, "class_names", ()),
        getattr(data, "classes", ()),
        getattr(column, "names", ()),
    ):
        if isinstance(names, list | tuple) and names:
            return tuple(map(str, names))
    return ()


def class_names(model: nn.Module, *data: Any) -> Names:
    """Each output's name, if anything gives one. Refuses data that numbers the model's classes otherwise."""
    labels = getattr(getattr(model, "config", None), "id2label", None) or {}
    own = tuple(str(labels[key]) for key in sorted(labels, key=int))
    placeholders = own == tuple(f"LABEL_{index}" for index in range(len(own)))
    found = [names for names in (() if placeholders else own, *map(names_in, data)) if names]
    for other in found[1:]:
        for index, name in enumerate(other):
            if name in found[0] and found[0][index : index + 1] != (name,):
                raise InputError(
                    f"{name!r} is class {index} in one set of rows, but class {found[0].index(name)} in the "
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
