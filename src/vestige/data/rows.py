"""`Rows`: a user's examples as they were stored, with their labels, ids, people and split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vestige.errors import InputError, unknown_name
from vestige.evidence.classes import Classes
from vestige.evidence.rows import PART_OF, PARTS
from vestige.stats.arrays import Floats, Ints, Mask, Texts
from vestige.tables.columns import Column, Table
from vestige.tables.messages import Places, some
from vestige.tables.names import Array, as_texts, text_array, whole_numbers

Inputs = Any
"""One example a row, in whatever container the user holds and the model takes: see `take`."""

INDEX_HEADERS = ("", "unnamed: 0", "index")


@dataclass(frozen=True)
class Schema:
    """The columns that the user named, and what the model needs of the others.

    Attributes:
        text: One column of texts, or two for pairs.
        features: The columns that the model was fitted on, in its order.
        typed: Whether the model takes a table's columns with their own types, and not a matrix of numbers.
        texts: Whether the model takes texts, even if their column is not named.
        prompts: Whether it continues texts, so that a row may be a conversation or a task.
        fields: Whether it takes rows that are dictionaries, and passes their fields by name.
        raw: Whether it prepares texts or images itself, so that a row may be one of them with its label.
        labels: Whether the labels are needed at all.
        regression: Whether the label is a number to predict, and no class.
    """

    label: str | None = None
    text: tuple[str, ...] = ()
    group: str | None = None
    features: tuple[str, ...] = ()
    typed: bool = False
    texts: bool = False
    prompts: bool = False
    fields: bool = False
    raw: bool = False
    labels: bool = True
    regression: bool = False

    @property
    def names_any(self) -> bool:
        return bool(self.text) or (self.label, self.group) != (None, None)


@dataclass(frozen=True, eq=False)
class Rows:
    """Examples, with whatever the source says about them.

    Attributes:
        labels: Indices into `classes`, or None.
        targets: The numbers that a regressor should predict, in place of labels, as (rows, outputs).
        label_cells: The labels as the source has them, before any class was named.
        groups: The person, or other group, that each row belongs to.
        split: Each row's part, as `as_split` spells it.
        table: All columns of the table that the rows are from.
        features: Those of them that are the inputs, in order.
        id_columns: Its columns that look like ids. `id_column` and `group_column` are those in use.
            The latter is "" where the user has said that there is none.
        notes: How the source was read.
    """

    source: str
    x: Inputs
    labels: Ints | None = None
    classes: Classes = Classes()
    targets: Floats | None = None
    label_cells: Array | None = None
    ids: Texts | None = None
    groups: Texts | None = None
    split: Texts | None = None
    table: Table | None = None
    features: tuple[str, ...] = ()
    id_columns: tuple[str, ...] = ()
    id_column: str | None = None
    group_column: str | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len(self) == 0:
            raise InputError(f"{self.source}: has no rows.")
        for name in ("labels", "ids", "split", "groups", "targets"):
            column = getattr(self, name)
            if column is not None and column.shape[: 1 if name == "targets" else None] != (len(self),):
                raise InputError(f"{self.source}: has {len(self):,} rows but {len(column):,} {name}.")

    def __len__(self) -> int:
        return count(self.x)

    @property
    def has_lasting_ids(self) -> bool:
        """A frame's index only counts the rows, and is counted anew once some are deleted."""
        is_index = self.id_column is not None and self.id_column.lower() in INDEX_HEADERS
        return self.ids is not None and not (is_index and self.ids[0].isdigit())

    def marked(self, *parts: str) -> Mask:
        return np.zeros(len(self), np.bool_) if self.split is None else np.isin(self.split, parts)

    @cached_property
    def trained(self) -> Mask:
        """The rows that the model was trained on. A row of no known part is refused, and never left out."""
        if self.split is None:
            return np.ones(len(self), np.bool_)
        if (unknown := ~self.marked(*PARTS)).any():
            place = (Places() if self.table is None else self.table.places)(unknown.argmax())
            words = some(sorted(set(self.split[unknown].tolist())))
            raise InputError(
                f"{self.source}: the split of {unknown.sum():,} rows, from {place}, is {words}. Mark each "
                "row train, val or test, or else retain or forget."
            )
        return self.marked("train", "retain", "forget")

    @property
    def held_out(self) -> Mask:
        """The rows to test on, which the model never saw: those marked test, or else val."""
        return test if (test := self.marked("test")).any() else self.marked("val")

    def part(self, name: str | None) -> Ints:
        """The positions of a part, or of "all".

        By default the held-out rows, unless some are marked forget.
        """
        if name is None:
            plain = self.marked("train").any() and self.held_out.any() and not self.marked("forget").any()
            return np.flatnonzero(self.held_out) if plain else np.arange(len(self))
        if name == "all":
            return np.arange(len(self))
        if not (chosen := self.marked(*as_split([name]))).any():
            parts = [] if self.split is None else sorted(set(self.split.tolist()))
            raise InputError(f"{self.source}: {unknown_name('part', name, [*parts, 'all'])}")
        return np.flatnonzero(chosen)

    def described(self, chosen: Ints) -> str:
        """Which rows these are, for a message."""
        parts = [] if self.split is None or len(chosen) == len(self) else factorize(self.split[chosen])[0]
        which = f"the {len(chosen):,} {parts[0]}" if len(parts) == 1 else f"{len(chosen):,}"
        return f"{which} rows of {self.source}"

    def roles(self) -> Texts | None:
        """The split as an audit of records reads it, if it is one for that."""
        if not self.marked("retain", "forget", "calibration").any():
            return None
        marks = [self.marked("forget"), self.trained, self.held_out]
        return np.select(marks, ["forget", "retain", "test"], "calibration")

    def with_labels(
        self, labels: ArrayLike, *, regression: bool, names: Sequence[str] | None = None
    ) -> "Rows":
        """With these labels or targets. Labels that are whole numbers are positions in any `names`."""
        if regression:
            return replace(self, targets=_as_targets(labels, self.source))
        cells = _one_per_row(np.asarray(labels), self.source)
        indices, classes = _indexed(cells, names, self.source)
        return replace(self, labels=indices, classes=classes, label_cells=cells)

    def named(self, names: Sequence[str]) -> "Rows":
        """With labels that are numbers taken as positions among these names."""
        if not names or self.labels is None or (numbers := whole_numbers(self.classes)) is None:
            return self
        return self.with_labels(np.array(numbers)[self.labels], regression=False, names=names)


def count(x: Inputs) -> int:
    if isinstance(x, Table):
        return len(x.columns[0])
    return int(x.shape[0]) if hasattr(x, "shape") else len(x)  # a sparse matrix has no length


def take(x: Inputs, rows: Ints) -> Inputs:
    """These rows, in the same kind of container."""
    if isinstance(x, Table):
        lines = rows + 1 if x.places.numbers is None else x.places.numbers[rows]
        return replace(
            x, columns=[_cells(each, rows) for each in x.columns], places=Places(x.places.unit, lines)
        )
    if hasattr(x, "iloc"):
        return x.iloc[rows]
    return [x[row] for row in rows] if isinstance(x, Sequence) else x[rows]


def _cells(column: Column, rows: Ints) -> Column:
    numbers = None if column.numbers is None else column.numbers[rows]
    return Column(column.name, numbers, lambda: column.stored[rows])


def as_numpy(values: Inputs) -> Array:
    """An array from a tensor on any device, a data frame, or anything else that NumPy takes."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if str(values.dtype) == "torch.bfloat16" else values
    return np.asarray(values)


def factorize(texts: Texts) -> tuple[list[str], Ints]:
    """The distinct texts in their order of appearance, and which of them each row has."""
    index: dict[str, int] = {}
    codes = np.fromiter((index.setdefault(text, len(index)) for text in texts.tolist()), np.intp, len(texts))
    return list(index), codes


def as_split(values: ArrayLike) -> Texts:
    """Each row's part under its one name. Other words stay, in lower case."""
    words, codes = factorize(as_texts(np.ravel(values)))
    return text_array([PART_OF.get(word.lower(), word.lower()) for word in words])[codes]


def _as_targets(values: ArrayLike, source: str) -> Floats:
    given = np.asarray(values)
    if given.dtype.kind not in "biuf" or given.ndim not in (1, 2):
        raise InputError(f"{source}: a regressor's targets must be numbers, not {given.dtype} {given.shape}.")
    targets = given.astype(np.float64).reshape(len(given), -1)
    if not (finite := np.isfinite(targets).all(axis=1)).all():
        raise InputError(f"{source}: row {finite.argmin() + 1} has no number as its target.")
    return targets


def _indexed(values: Array, names: Sequence[str] | None, source: str) -> tuple[Ints, Classes]:
    """Labels as indices, and their classes. Without `names`, the classes are the sorted labels."""
    are_indices = values.dtype.kind in "iu"
    if names is not None and len(set(names)) < len(names):
        raise InputError(f"{source}: class_names has the same name twice.")
    if names is not None and are_indices and values.min() >= 0 and values.max() < len(names):
        return values.astype(np.intp), Classes(names)
    texts, codes = factorize(as_texts(values))
    if "" in texts:
        raise InputError(f"{source}: row {np.argmax(codes == texts.index('')) + 1} has no label.")
    if names is None:
        numbers = whole_numbers(texts)
        names = (
            sorted(texts)
            if numbers is None
            else [text for _, text in sorted(zip(numbers, texts, strict=True))]
        )
    position = {name: index for index, name in enumerate(names)}
    if unknown := [text for text in texts if text not in position]:
        stray = max(unknown, key=lambda text: are_indices and not 0 <= int(text) < len(position))
        raise InputError(
            f"{source}: the label {stray!r} is neither a class name nor a position among the "
            f"{len(names)} class names, counted from 0."
        )
    return np.array([position[text] for text in texts], np.intp)[codes], Classes(names)


def _one_per_row(values: Array, source: str) -> Array:
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    elif values.ndim == 2 and np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all():
        values = values.argmax(axis=1)
    if values.ndim != 1:
        raise InputError(f"{source}: the labels have shape {values.shape}; give one label a row, or one-hot.")
    if values.dtype.kind == "O":
        if missing := [row for row, value in enumerate(values) if value is None or value != value]:
            raise InputError(f"{source}: row {missing[0] + 1} has no label.")
        if not isinstance(values[0], str):
            values = np.array(values.tolist())
    if values.dtype.kind != "f":
        return values
    if not (whole := np.isfinite(values) & (values == np.round(values))).all():
        row = int(np.argmin(whole))
        raise InputError(f"{source}: row {row + 1} has the label {values[row]}, which is not a class.")
    return values.astype(np.int64)
