"""`Model`: anything that gives evidence for rows. A `Trainable` one can also be made again, and saved."""

import copy
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Literal, Self

import numpy as np

from vestige.data.loading import load_rows
from vestige.data.rows import Inputs, Rows, Schema, as_numpy, as_split, take
from vestige.errors import InputError
from vestige.evidence.classes import Classes, Wanted
from vestige.evidence.outputs import Losses, Outputs
from vestige.models.options import ModelOptions
from vestige.stats.arrays import Ints
from vestige.tables.messages import some
from vestige.tables.names import Array, as_texts
from vestige.unlearning.outcome import Outcome

MARK = "_vestige_ledger"
"""The name under which a model holds how far its ledger went, so that a copy of it still says so."""

OVERLAP = "the forget rows are in the retain set too, which keeps them learnt. Take them out of it."

State = Iterator[tuple[str, Array]]
"""What a model has learnt, as named arrays in a fixed order."""


class NoRecipe(InputError):
    """It is not known how the model was trained."""


class Model(ABC):
    """A model, with the options that it was opened with."""

    takes: frozenset[str] = frozenset()
    """The options that apply to this kind, beside those that say how to read its rows."""
    schema = Schema()
    """What it needs of the data."""
    classes = Classes()
    """Its own names for its outputs, if it has any."""
    warnings: tuple[str, ...] = ()

    def __init__(self, description: str, options: ModelOptions) -> None:
        options.check_taken(self.takes, description)
        self.description, self.options = description, options

    @abstractmethod
    def evidence(self, rows: Rows, chosen: Ints, *, features: bool = False) -> Outputs | Losses:
        """Its outputs, or its losses, on the chosen rows. `features` asks for its last layer's input too."""

    def rows(self, data: Inputs) -> Rows:
        """The data, read as this model needs it."""
        options, labels = self.options, self.options.labels
        if isinstance(data, tuple):
            if len(data) != 2:
                raise InputError("a tuple of data must be (inputs, labels). Give other sequences as a list.")
            data, labels = data[0], data[1] if labels is None else labels
        labels = None if labels is None else as_numpy(labels)
        fractions = (
            labels is not None and labels.dtype.kind == "f" and bool((np.nan_to_num(labels) % 1).any())
        )
        texts = [options.text_column] if isinstance(options.text_column, str) else options.text_column or ()
        schema = replace(
            self.schema,
            label=options.label_column,
            text=tuple(texts),
            features=self._features(),
            group=options.group_column,
            regression=self.schema.regression or options.regression or fractions,
        )
        rows = load_rows(
            data, schema, options.data_dir, labelled=labels is not None, progress=options.progress
        )
        if labels is not None:
            rows = rows.with_labels(labels, regression=schema.regression)
        if options.groups is not None:
            rows = replace(rows, groups=as_texts(as_numpy(options.groups)), group_column=None)
        if options.ids is not None:
            rows = replace(rows, ids=as_texts(as_numpy(options.ids)), id_column=None)
        return rows if options.split is None else replace(rows, split=as_split(as_numpy(options.split)))

    def _features(self) -> tuple[str, ...]:
        given, own = self.options.feature_columns, self.schema.features
        names = tuple(map(str.strip, given.split(","))) if isinstance(given, str) else tuple(given or own)
        if own and len(names) != len(own):
            raise InputError(f"--feature-columns lists {len(names)}, but the model takes {some(own)}.")
        return names

    def labelled(self, rows: Rows) -> Rows:
        """The rows, with their classes as the model calls them."""
        return rows

    def changed(self, **attributes: object) -> Self:
        """A copy with these attributes, which remembers nothing that was worked out from the old ones."""
        other = copy.copy(self)
        for name in list(vars(other)):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(other, name)
        vars(other).update(attributes)
        other.options.check_taken(self.takes, self.description)
        return other


@dataclass(frozen=True, eq=False)
class Selection:
    """Some of the rows, which `Model.labelled` has labelled."""

    rows: Rows
    chosen: Ints

    def __len__(self) -> int:
        return len(self.chosen)

    @property
    def x(self) -> Inputs:
        return self.rows.x if len(self) == len(self.rows) else take(self.rows.x, self.chosen)

    def alone(self) -> Rows:
        """Their inputs and labels, without the other rows."""
        rows = self.rows
        labels = None if rows.labels is None else rows.labels[self.chosen]
        targets = None if rows.targets is None else rows.targets[self.chosen]
        return Rows(rows.source, self.x, labels, rows.classes, targets)

    def sample(self, most: int) -> "Selection":
        return Selection(self.rows, self.chosen[:: 1 + len(self) // most])


@dataclass(frozen=True)
class Procedure:
    """How to unlearn.

    The fields are arguments of `vestige.unlearn`, with `records` for anything but classes. With
    `in_place`, nobody needs the old model afterwards.
    """

    method: object = None
    settings: Mapping[str, object] | None = None
    seed: int = 0
    classes: Wanted = ()
    records: bool = False
    stop: bool | float | None = None
    head: str | None = None
    in_place: bool = False


class Trainable(Model):
    takes_steps = False
    """Whether it is trained by gradient steps. If so, approximate methods apply, and replay is slow."""
    rounding = 1e-9
    """Sums in another order differ by about 1e-15 of their size, and one person in a million by 1e-6."""
    stops_unasked = True
    """Whether the stop rule also applies to a method that was named."""

    @property
    def is_trained(self) -> bool:
        """False for one that may be only a recipe."""
        return True

    @property
    @abstractmethod
    def native(self) -> object:
        """The object of the user's own library."""

    @property
    def recipe(self) -> dict[str, object] | None:
        """What the user has said of its training, as the record keeps it."""
        recipe = self.options.recipe
        return None if recipe is None else dict(recipe if isinstance(recipe, Mapping) else vars(recipe))

    @property
    def mark(self) -> str | None:
        return getattr(self.native, MARK, None)

    def marked(self, mark: str) -> Self:
        """Only for a model that Vestige has just made, as it is changed in place."""
        setattr(self.native, MARK, mark)
        return self

    @abstractmethod
    def retrained(self, retain: Selection, seed: int = 0) -> Self:
        """A new model by this one's recipe. The seed 0 keeps the model's own, if it holds one."""

    @abstractmethod
    def save(self, folder: Path, trial: Selection | None = None) -> Self:
        """Write it in the form in which it came, and give what opens from that, tried on these rows."""

    @abstractmethod
    def state(self) -> State: ...

    def for_training(self) -> Self:
        """The model in the form that is trained."""
        return self

    def is_prepared(self, data: Inputs) -> bool:
        """Whether `unlearned` takes this set as it is, so that it need not be read as rows."""
        return False

    def has_features(self, trial: Selection) -> bool:
        return False

    def check_training_rows(self, trained: Selection) -> None:
        """Refuse rows that are plainly not labelled or prepared as they were in its training."""

    def unlearned(self, retain: Inputs, forget: Inputs, how: Procedure) -> Outcome[Self]:
        """Each set is a `Selection`, None, or one that `is_prepared`.

        Unless it takes steps, it is retrained.
        """
        if how.method not in (None, "retrain") or how.settings or how.head:
            raise InputError(
                f"the {self.description} forgets by retraining, so it takes no other method or settings. To "
                "change how it is trained, give --recipe."
            )
        if retain is None:
            raise InputError("retraining needs the rows to keep: give data= with a request, or retain=.")
        new = self.retrained(retain, how.seed)
        return Outcome(new, "retrain", {}, how.seed, not new.equals(self, retain), ())

    def replayed(self, retain: Selection, how: Procedure) -> Self:
        """The model that its recipe gives on these rows. `how` is what its record says, if it has one."""
        return self.retrained(retain)

    def equals(self, other: Self, trial: Selection) -> bool:
        """Whether the two have learnt the same, rounding aside. Both can run the `trial` rows."""
        pairs = zip_longest(self.state(), other.state(), fillvalue=(None, np.empty(0)))
        return all(
            ours[0] == theirs[0] and are_equal(ours[1], theirs[1], self.rounding) for ours, theirs in pairs
        )

    def categories(self) -> list[Sequence[object]]:
        """Each list of a column's values that it holds, whether or not it has learnt from them."""
        return []

    def digest(self) -> str:
        """SHA-256 of what it has learnt."""
        whole = hashlib.sha256()
        for _, values in self.state():
            whole.update(values.tobytes())
        return whole.hexdigest()

    def gap_in_recipe(self) -> Literal["no-seed", "no-recipe", "rounded-recipe"] | None:
        """What may keep it from being repeated."""
        return None


def are_equal(first: Array, second: Array, rounding: float) -> bool:
    if first.shape != second.shape or not first.dtype.kind == second.dtype.kind == "f":
        return bool(np.array_equal(first, second))
    size = np.abs(first[np.isfinite(first)]).max(initial=0)
    return bool(np.allclose(first, second, rtol=0, atol=rounding * size, equal_nan=True))
