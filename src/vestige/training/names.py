"""A module's classes: its own labels, or else its data's."""

from torch import nn

from vestige.errors import InputError
from vestige.evidence.classes import Classes, classes_of_dataset
from vestige.tables.names import locate


def class_names(model: nn.Module, *data: object) -> Classes:
    """Each output's name, if anything gives one. Refuses data that numbers the model's classes otherwise."""
    own = Classes.of_labels(getattr(getattr(model, "config", None), "id2label", None) or {})
    found = [
        names for names in (own, *(classes_of_dataset(each, unwrap=bool(own)) for each in data)) if names
    ]
    for other in found[1:]:
        for index, (name, place) in enumerate(zip(other, locate(other, found[0]), strict=True)):
            if place is not None and found[0][index : index + 1] != (found[0][place],):
                raise InputError(
                    f"{name!r} is class {index} in one set of rows, but class {place} in the "
                    "model or the other set. Number the labels as the model's outputs are."
                )
    return found[0] if found else own
