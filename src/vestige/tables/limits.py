"""How large a source may be. Sizes are checked from headers, before anything is allocated."""

import math
from collections.abc import Sequence

from vestige.errors import InputError

MAX_CELLS = 500_000_000  # ten times ImageNet's 50,000 × 1,000; 4 GB as float64
MAX_BYTES = 4 << 30


def check_cells(shape: Sequence[int]) -> None:
    if math.prod(shape) > MAX_CELLS:
        size = " × ".join(f"{length:,}" for length in shape)
        raise InputError(f"holds {size} values; the limit is {MAX_CELLS:,}. Audit a sample of the rows.")


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"holds more than {MAX_BYTES / 2**30:g} GiB once decompressed, which is the limit. "
            "Audit a sample of the rows."
        )
