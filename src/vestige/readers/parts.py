"""What a reader found in a source, before the values are normalised and the labels matched."""

from dataclasses import dataclass, field

from vestige.evidence.precision import Values
from vestige.evidence.rows import RowKeys
from vestige.tables.messages import Places
from vestige.tables.names import Array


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
    dtype: str | None = None  # where NumPy has no such type and `matrix` was widened
    saved_precision: str | None = None  # as `write_outputs` recorded it
    places: Places = field(default_factory=Places)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
