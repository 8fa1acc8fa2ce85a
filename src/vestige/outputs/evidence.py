"""The `Outputs` type: what a classifier said about some rows, and how precisely it was stored."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vestige.stats.arrays import Floats, Ints, Mask, Texts


@dataclass(frozen=True)
class Precision:
    """What storage did to the values. Nothing is clipped: an exact zero is held as −inf."""

    dtype: str = "float64"  # the narrowest type that the values went through, such as "bfloat16"
    decimals: int | None = None  # of probabilities that were rounded
    top_k: int | None = None  # where each row lists only its best classes
    zeros: int = 0  # exact zero probabilities, or −inf logits
    logit_decimals: int | None = None  # of logits or log-probabilities that were rounded
    digits: int | None = None  # significant digits, where values were printed with four or fewer
    floored: int = 0  # probabilities tied at the smallest value above zero, as clipping leaves them
    rescaled: bool = False  # rows did not sum to 1, so their totals held something that is now gone


@dataclass(frozen=True)
class Source:
    """Where the outputs came from, for messages and provenance."""

    name: str = "outputs"
    sha256: str | None = None
    reading: str = ""  # one line that says how the file was understood


@dataclass(frozen=True, eq=False)
class Outputs:
    """One row per example and one column per class.

    Attributes:
        log_probs: (rows, classes), each row normalised. Never NaN or +inf.
        classes: The columns' names.
        log_normaliser: Each row's logsumexp where true logits were given, else None.
            Logits are `log_probs + log_normaliser[:, None]`; only one matrix is held.
        labels: Indices into `label_names`, or None.
        absent: Classes that occur in the labels but have no column.
        ids: Unique row ids, or None where the source had none.
        split: Each row's role: "retain", "forget", "test" or "calibration".
        warnings: What the reader wants the user to know.
        named: False where `classes` are only the columns' positions.
        indexed: The names that labels given as indices stand for, where they are not `classes`.
            Empty where the source gives its classes no order.
    """

    log_probs: Floats
    classes: tuple[str, ...]
    log_normaliser: Floats | None = None
    labels: Ints | None = None
    absent: tuple[str, ...] = ()
    ids: Texts | None = None
    split: Texts | None = None
    precision: Precision = Precision()
    source: Source = Source()
    warnings: tuple[str, ...] = ()
    named: bool = True
    indexed: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return len(self.log_probs)

    @property
    def label_names(self) -> tuple[str, ...]:
        return self.classes + self.absent

    @cached_property
    def predictions(self) -> Ints:
        predictions: Ints = self.log_probs.argmax(axis=1)
        return predictions

    def take(self, rows: Ints | Mask) -> "Outputs":
        """The same outputs on some of the rows."""
        columns = {name: getattr(self, name) for name in ("log_normaliser", "labels", "ids", "split")}
        taken = {name: None if column is None else column[rows] for name, column in columns.items()}
        return replace(self, log_probs=self.log_probs[rows], **taken)  # type: ignore[arg-type]

    def without_labels(self) -> "Outputs":
        """What an attack may see."""
        return replace(self, labels=None, absent=(), split=None)

    def row_ids(self) -> Texts:
        """The ids, or the row numbers from 0 where there are none."""
        return np.arange(len(self)).astype(np.str_) if self.ids is None else self.ids
