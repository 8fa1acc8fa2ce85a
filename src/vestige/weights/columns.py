"""Which class each of a model's outputs stands for. Where that is unclear, the model is refused."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from vestige.errors import InputError
from vestige.evidence.classes import Classes, classes_of_dataset
from vestige.evidence.naming import checked_names
from vestige.stats.arrays import Floats, Ints
from vestige.tables.messages import some
from vestige.tables.names import locate, whole_numbers
from vestige.training.calling import Inputs, forward
from vestige.training.data import class_names

_ENOUGH_ROWS = 5  # of a class, to tell which output answers to it


def label_names(
    model: nn.Module, original: nn.Module | None, references: Sequence[nn.Module], train: object, test: object
) -> Classes:
    """What the labels' indices stand for, if anything says: the data, else the original, else the model."""
    first = model if original is None else original
    given, ours, theirs = classes_of_dataset(train), class_names(model), class_names(first)
    # A model without names may follow either order, and so may names that are only numbers.
    all_named = all(map(class_names, (model, first, *references))) and whole_numbers(given) is None
    if all_named and given == classes_of_dataset(test) and set(theirs) <= set(given):
        return given
    if not (given or classes_of_dataset(test)) and set(ours) == set(theirs) and ours != theirs:
        raise InputError(
            "the model and the original list their classes in different orders, and the data does not say "
            "which its labels follow. Give class_names= to Data.from_arrays."
        )
    return class_names(first if theirs or not ours else model, train, test)


@dataclass(frozen=True)
class Labels:
    """A probe's classes, by label. Those `present` have rows. `counted`: the original tells how many."""

    names: Classes
    named: bool
    forgotten: tuple[int, ...]
    present: tuple[int, ...]
    counted: bool

    @classmethod
    def of(
        cls, names: Classes, forgotten: Sequence[int], labels: Ints, original_width: int | None
    ) -> "Labels":
        """From the labels of the training and the test rows, and the original's number of outputs."""
        present = tuple(np.unique(labels).tolist())
        named = bool(names)
        names = names or Classes.numbered(max(present[-1] + 1, original_width or 0))
        if present[-1] >= len(names):
            raise InputError(
                f"the labels run to {present[-1]}, but only {len(names)} classes are named: {some(names)}. "
                "Name them all, the forgotten ones too, with class_names= in Data.from_arrays."
            )
        if original_width is not None and original_width < len(names):
            found = f"{len(names)} classes are named" if named else f"the labels run to {present[-1]}"
            raise InputError(
                f"the original model has {original_width} outputs, but {found}. It needs one for each class, "
                "counted from 0."
            )
        return cls(
            Classes(checked_names(names)), named, tuple(forgotten), present, original_width is not None
        )

    def of_outputs(self, model: nn.Module, scores: Floats, labels: Ints) -> list[int]:
        """The label of each of the model's outputs, which are `scores` on rows with these labels."""
        width, own = scores.shape[1], class_names(model)
        if width < 2:
            raise InputError("has one output. It needs one logit for each class, so two for two classes.")
        if own and len(own) != width:
            raise InputError(f"has {width} outputs, but its id2label names {len(own)} classes.")
        if own and self.named:
            return self._by_name(own)
        straight = list(range(width))
        skipping = [label for label in range(width + len(self.forgotten)) if label not in self.forgotten]
        lacks_outputs = self._lacks_outputs(width)
        chosen, other = (skipping, straight) if lacks_outputs else (straight, skipping)
        if self._answers_as(np.array(other), np.array(chosen), scores.argmax(1), labels):
            raise InputError(
                f"has {width} outputs for {len(self.names)} classes, yet answers as if it had "
                f"{'an' if lacks_outputs else 'no'} output for each forgotten class. Give rows of every "
                "class, numbered from 0 as the original's outputs are."
            )
        return chosen

    def _by_name(self, own: Classes) -> list[int]:
        found = locate(own, self.names)
        if strangers := [name for name, label in zip(own, found, strict=True) if label is None]:
            raise InputError(
                f"has outputs for {some(strangers)}, but the classes are {some(self.names)}. Give all models "
                "the same names in id2label."
            )
        if len(set(found)) < len(found):
            raise InputError("gives two outputs the same name in id2label. Give each its own.")
        if lacking := [self.names[label] for label in self.present if label not in (*found, *self.forgotten)]:
            raise InputError(f"has no output for {some(lacking)}, which is not to be forgotten.")
        return [label for label in found if label is not None]

    def _lacks_outputs(self, width: int) -> bool:
        """Whether a head without names leaves out the forgotten classes. Only its width can say."""
        count = len(self.names)
        if width == count or (width > count and not self.named):
            return False
        if width != count - len(self.forgotten):
            raise InputError(
                f"has {width} outputs, but there are {count} classes, or {count - len(self.forgotten)} "
                "without the forgotten ones."
            )
        if not self.counted and len(self.present) < count:
            unseen = [name for label, name in enumerate(self.names) if label not in self.present]
            raise InputError(
                f"has {width} outputs for {count} classes, of which {some(unseen)} has no rows, so it is "
                "unclear which class has no output. Give rows of every class, numbered from 0, or the "
                "original."
            )
        return True

    def _answers_as(self, other: Ints, chosen: Ints, answers: Ints, labels: Ints) -> bool:
        """Whether the other reading gets most retained classes right, also where the two readings differ."""
        retained = [
            label
            for label in np.flatnonzero(np.bincount(labels) >= _ENOUGH_ROWS)
            if label not in self.forgotten
        ]
        recalls = np.array([np.mean(other[answers[labels == label]] == label) for label in retained])
        moved = np.isin(retained, other[other != chosen])
        return bool(moved.any() and recalls.mean() > 0.5 and recalls[moved].mean() > 0.5)


class InLabelOrder(nn.Module):
    """The model, with each output at the position of its label, so that it can be trained on the labels."""

    def __init__(self, model: nn.Module, labels: Sequence[int]) -> None:
        super().__init__()
        self.model, self.order = model, np.argsort(labels).tolist()

    def forward(self, _inputs: Inputs) -> Tensor:
        return forward(self.model, _inputs)[:, self.order]
