"""How large a source may be."""

import math
from collections.abc import Sequence

from vestige.errors import InputError

MAX_CELLS = 500_000_000  # ten times ImageNet's 50,000 × 1,000; 4 GB as float64
MAX_COLUMNS = 100_000  # each is examined by name; a matrix or a column of lists counts as one
MAX_BYTES = 4 << 30
MAX_INPUT_BYTES = 16 << 30  # images and weights are far larger than scores


def check_cells(shape: Sequence[int]) -> None:
    if math.prod(shape) > MAX_CELLS:
        size = " × ".join(f"{length:,}" for length in shape)
        raise InputError(f"holds {size} values; the limit is {MAX_CELLS:,}. Audit a sample of the rows.")


def check_table(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"has {columns:,} columns; the limit is {MAX_COLUMNS:,}. If it is transposed, save one row per "
            "example. Otherwise save the values as one matrix, in an .npz file."
        )
    check_cells((rows, columns))


def check_bytes(size: int, most: int | None = None) -> None:
    if size > (most := most or MAX_BYTES):
        raise InputError(
            f"holds more than {most / 2**30:g} GiB once decompressed, which is the limit. "
            "Use a part of the rows."
        )
