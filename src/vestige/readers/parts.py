"""What a reader found in a source, before the values are normalised and the labels matched."""

from dataclasses import dataclass, field

from vestige.evidence.rows import RowKeys
from vestige.readers.options import Values
from vestige.tables.messages import Places
from vestige.tables.names import Array


@dataclass(frozen=True)
class Guesses:
    """The choices among a table's columns that only the labels can confirm."""

    unconfirmed: dict[int, str] = field(default_factory=dict)  # column of the matrix → its name in the file
    left_out: tuple[str, ...] = ()  # numeric columns that were not taken for classes


@dataclass
class Parts:
    """The pieces of an outputs file, as stored."""

    matrix: Array
    declared: Values | None = None  # what the file's own names say that the values are
    classes: tuple[str, ...] | None = None
    ordered: bool = True  # False where the file gives the classes no order that indices could refer to
    listed: bool = False  # rows list only some classes, and the others are held as NaN
    class_names: tuple[str, ...] | None = None  # listed apart from the columns, and used as the flag is
    headers: tuple[str, ...] = ()  # of the classes' columns, where each has its own
    labels: Array | None = None
    label_origin: str = ""
    keys: RowKeys = field(default_factory=RowKeys)
    features: Array | None = None
    feature_origin: str = ""
    features_may_be_inputs: bool = False  # their name is also usual for a model's inputs
    dtype: str | None = None  # where NumPy has no such type and `matrix` was widened
    saved_precision: str | None = None  # as `write_outputs` recorded it
    places: Places = field(default_factory=Places)
    guesses: Guesses = field(default_factory=Guesses)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
