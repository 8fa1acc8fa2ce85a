"""The evidence types: what a model said about some rows, as class outputs or as one loss a row."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from vestige.evidence.language_logs import Logged
from vestige.evidence.precision import Precision
from vestige.evidence.recital import Recital
from vestige.evidence.writing import write_losses, write_outputs
from vestige.files import PathLike
from vestige.stats.arrays import Floats, Ints, Mask, Texts


@dataclass(frozen=True)
class Source:
    """Where the outputs came from, for messages and provenance."""

    name: str = "outputs"
    sha256: str | None = None
    reading: str = ""  # one line that says how the file was understood


class RowEvidence(ABC):
    """What every kind of evidence says about its rows. Each array in a subclass has one entry a row.

    Attributes:
        ids: Unique row ids, or None where the source had none.
        split: Each row's role: "retain", "forget", "test" or "calibration".
        groups: Whom each row belongs to, such as a customer. None where rows stand alone.
        warnings: What the reader wants the user to know.
    """

    ids: Texts | None
    split: Texts | None
    groups: Texts | None
    source: Source
    warnings: tuple[str, ...]

    @abstractmethod
    def __len__(self) -> int: ...

    def take(self, rows: Ints | Mask) -> Self:
        """The same evidence on some of the rows."""

        def taken(value: Any) -> Any:
            if isinstance(value, Mapping):
                return {name: taken(each) for name, each in value.items()}
            return value[rows] if isinstance(value, np.ndarray | Recital) else value

        own: Any = self
        return type(self)(**{each.name: taken(getattr(self, each.name)) for each in fields(own)})

    def row_ids(self) -> Texts:
        """The ids, or the row numbers from 0 where there are none."""
        return np.arange(len(self)).astype(np.str_) if self.ids is None else self.ids


@dataclass(frozen=True, eq=False)
class Outputs(RowEvidence):
    """One row per example and one column per class.

    Attributes:
        log_probs: (rows, classes), each row normalised. Never NaN or +inf.
        classes: The columns' names.
        log_normaliser: Each row's logsumexp where true logits were given, else None.
            Logits are `log_probs + log_normaliser[:, None]`; only one matrix is held.
        labels: Indices into `label_names`, or None.
        absent: Classes that occur in the labels but have no column.
        named: False where `classes` are only the columns' positions.
        indexed: The names that labels given as indices stand for, where they are not `classes`.
            Empty where the source gives its classes no order.
        features: (rows, width), the input of the model's last layer. float32 where it was stored so.
        headers: The class in each of the source's columns, by the column's whole name.
    """

    log_probs: Floats
    classes: tuple[str, ...]
    log_normaliser: Floats | None = None
    labels: Ints | None = None
    absent: tuple[str, ...] = ()
    ids: Texts | None = None
    split: Texts | None = None
    precision: Precision = Precision()  # noqa: RUF009, as it is frozen
    source: Source = Source()
    warnings: tuple[str, ...] = ()
    named: bool = True
    indexed: tuple[str, ...] | None = None
    features: Floats | None = None
    groups: Texts | None = None
    headers: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.log_probs)

    @property
    def label_names(self) -> tuple[str, ...]:
        return self.classes + self.absent

    @cached_property
    def predictions(self) -> Ints:
        predictions: Ints = self.log_probs.argmax(axis=1)
        return predictions

    def without_labels(self) -> "Outputs":
        """What an attack may see."""
        return replace(self, labels=None, absent=(), split=None)

    def save(self, path: PathLike) -> None:
        """Write an .npz, .csv or .parquet file, by the name's ending."""
        write_outputs(self, path)


@dataclass(frozen=True, eq=False)
class Losses(RowEvidence):
    """One loss a row, from a model of any kind.

    Attributes:
        loss: (rows,), finite. Lower means more familiar.
        scores: Further named figures for each row, where lower also means more familiar.
        targets: A regressor's true values, where `loss` is its squared error.
        logged: What else the source said, if it was a benchmark's log. It is not saved.
        estimates: A regressor's predictions of its `targets`.
        recital: Whether a language model said each answer. If that is `alone`, `loss` is 0 where it did,
            and 1 elsewhere.
    """

    loss: Floats
    scores: Mapping[str, Floats] = field(default_factory=dict)
    ids: Texts | None = None
    split: Texts | None = None
    groups: Texts | None = None
    source: Source = Source("losses")
    warnings: tuple[str, ...] = ()
    targets: Floats | None = None
    logged: Logged | None = None
    estimates: Floats | None = None
    recital: Recital | None = None

    @property
    def has_only_replies(self) -> bool:
        return self.recital is not None and self.recital.alone

    def __len__(self) -> int:
        return len(self.loss)

    def save(self, path: PathLike) -> None:
        """Write an .npz, .csv or .parquet file, by the name's ending."""
        write_losses(self, path)


SameKind = TypeVar("SameKind", bound=Outputs | Losses)
