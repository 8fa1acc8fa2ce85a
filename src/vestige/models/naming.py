"""From a model's scores to evidence: which output is which class, or how far each prediction is off."""

from dataclasses import dataclass, replace

import numpy as np

from vestige.audits.records.recital import GUESSABLE
from vestige.data.rows import Rows
from vestige.errors import InputError
from vestige.evidence.classes import Classes, listed
from vestige.evidence.labels import attach_labels, label_warnings, looks_reordered
from vestige.evidence.naming import name_columns
from vestige.evidence.outputs import Losses, Outputs, SameKind
from vestige.evidence.precision import Values
from vestige.evidence.rows import RowKeys
from vestige.evidence.scores import losses_of, outputs_of
from vestige.models.options import ModelOptions
from vestige.readers.options import checked_options
from vestige.stats.arrays import Ints
from vestige.tables.messages import Places, some
from vestige.tables.names import Array, locate, text_array

WRONG_ORDER = (
    "the model does not name its classes, and the data's order does not fit its predictions, so the wrong "
    "labels would be used. List the model's classes in order with --class-names."
)


@dataclass(frozen=True)
class Naming:
    """The class of each output.

    Attributes:
        order: All classes, dropped ones too, as labels that are indices count them. Empty if none is named.
        assumed: Whether the data's sorted names were laid over outputs that have none.
    """

    columns: Classes
    order: Classes
    description: str
    assumed: bool = False

    def named(self, outputs: Outputs, rows: Rows, chosen: Ints) -> Outputs:
        """With these names, and with the labels of the chosen rows."""
        outputs = replace(outputs, classes=self.columns, named=bool(self.order), indexed=self.order or None)
        if rows.labels is None:
            return outputs
        used, places = np.unique(rows.labels[chosen], return_inverse=True)
        outputs = attach_labels(outputs, text_array(rows.classes)[used], Places(), False)[0]
        return replace(outputs, labels=np.asarray(outputs.labels)[places])

    def labelled(self, rows: Rows) -> Rows:
        """The rows with their classes as the model calls them."""
        named = self.named(Outputs(np.empty((0, 0)), ()), rows, np.arange(len(rows)))
        classes = Classes(dict.fromkeys((*self.order, *named.label_names)))
        places = np.array([classes.index(name) for name in named.label_names])
        return replace(rows, labels=places[named.labels], classes=classes)

    def outputs_for(self, rows: Rows, chosen: Ints) -> Ints:
        """Each row's output, for training.

        The rows are `labelled`, and one that is not chosen may have none.
        """
        found, labels = locate(rows.classes, self.columns), np.asarray(rows.labels)
        if unknown := [rows.classes[label] for label in np.unique(labels[chosen]) if found[label] is None]:
            raise InputError(f"{rows.source}: has the labels {some(unknown)}, which the model does not know.")
        outputs: Ints = np.array([at or 0 for at in found])[labels]
        return outputs


def given_classes(options: ModelOptions) -> Classes:
    return Classes(checked_options(class_names=options.class_names).class_names or ())


def name_outputs(width: int, own: Classes, rows: Rows, options: ModelOptions) -> Naming:
    """By the names that were given, or else the model's own, or else the data's, or else by position."""
    count, dropped = max(2, width), tuple(listed(options.dropped or ()))
    order, description, assumed = given_classes(options), "named as given", False
    if not order and (order := _of_the_data(rows, own, count, bool(dropped))):
        description, assumed = f"taken to be in the data's order: {some(order, 3)}", not order.are_numbers
    if order:
        return Naming(
            Classes(name_columns(own or None, count, order, dropped, False)), order, description, assumed
        )
    if dropped:
        raise InputError("--dropped needs the list of all classes too, such as --class-names 0..9.")
    if own and len(own) != count:
        raise InputError(f"the model has {count} outputs, but names {len(own)} classes.")
    return Naming(own or Classes.numbered(count), own, "named by the model" if own else "numbered from 0")


def _of_the_data(rows: Rows, own: Classes, count: int, drops: bool) -> Classes:
    """The data's classes, if they are what names the outputs."""
    names = rows.classes
    if not names or (own and (names.are_numbers or not own.are_numbers)):
        return Classes()
    if names.are_numbers and list(names) != sorted(names, key=float):
        raise InputError(
            f"{rows.source}: the classes are numbers in the order {some(names)}, and the model's columns may "
            "be in that order or in numeric order. List them in the model's order with --class-names."
        )
    if own or drops or len(names) == count:
        return names
    if names.are_numbers:  # so they are the outputs' positions
        return Classes()
    raise InputError(
        f"{rows.source}: has {len(names)} classes, but the model has {count} outputs. List the model's "
        "classes in order with --class-names, or name those whose outputs were removed with --dropped."
    )


def as_outputs(
    scores: Array, features: Array | None, values: Values | None, naming: Naming, rows: Rows, chosen: Ints
) -> Outputs:
    outputs = with_keys(naming.named(outputs_of(scores, values), rows, chosen), rows, chosen)
    if features is not None and not np.isfinite(features).all():
        raise InputError("the model's features hold NaN or infinity.")
    if outputs.labels is None:
        return replace(outputs, features=features)
    if naming.assumed and looks_reordered(outputs):
        raise InputError(WRONG_ORDER)
    dropped = tuple(name for name in naming.order if name not in naming.columns)
    return replace(
        outputs, features=features, warnings=(*outputs.warnings, *label_warnings(outputs, dropped))
    )


def as_losses(estimates: Array, rows: Rows, chosen: Ints) -> Losses:
    """Each row's squared error, averaged over the targets where there are several."""
    targets = np.asarray(rows.targets)[chosen]
    losses = with_keys(losses_of(np.square(estimates - targets).mean(axis=1)), rows, chosen)
    if targets.shape[1] > 1:
        return losses
    return replace(losses, targets=targets[:, 0], estimates=estimates[:, 0].astype(np.float64))


def with_keys(evidence: SameKind, rows: Rows, chosen: Ints) -> SameKind:
    """With the ids, roles and groups that these rows have."""
    roles = rows.roles()
    if roles is None and rows.marked("train")[chosen].any():  # an audit must know which rows to leave out
        roles = rows.split
    given = RowKeys(*(None if each is None else each[chosen] for each in (rows.ids, roles, rows.groups)))
    keys = given.checked(len(chosen), Places(numbers=chosen + 1), [])
    warnings = (*evidence.warnings, *rows.warnings)
    return replace(evidence, ids=keys.ids, split=keys.split, groups=keys.groups, warnings=warnings)


def accuracy(outputs: Outputs) -> float | None:
    return None if outputs.labels is None else float((outputs.predictions == outputs.labels).mean())


def near_chance(outputs: Outputs) -> list[str]:
    right = accuracy(outputs)
    if right is None or right > 1 / len(outputs.classes) + 0.1:
        return []
    return [f"Only {right:.1%} of the rows are right. Check the weights, preprocessing and order of classes."]


def fit_in_words(evidence: Outputs | Losses) -> str:
    if isinstance(evidence, Losses):
        mean = f"Mean {'loss' if evidence.scores else 'squared error'} {evidence.loss.mean():.4g}"
        if (recital := evidence.recital) is None:
            return mean
        forgotten = evidence.split is not None and "forget" in evidence.split
        asked = (recital.asked > 0) & (evidence.split == "forget" if forgotten else True)
        said = f"{np.count_nonzero(recital.said[asked & (recital.chance < GUESSABLE)]):,} of {asked.sum():,} "
        said += "forgotten answers said" if forgotten else "answers said"
        return said if recital.alone else f"{mean}, and {said}"
    return "There are no labels" if evidence.labels is None else f"Accuracy {accuracy(evidence):.1%}"
