"""Finding out what storage did to the values, even where they were saved again in a wider type."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from vestige.errors import InputError
from vestige.plurals import counted
from vestige.stats.arrays import row_blocks
from vestige.tables.json_text import parse_json
from vestige.tables.names import Array

Values = Literal["logits", "log-probabilities", "probabilities", "percentages"]

SCALES: dict[Values, float] = {"probabilities": 1.0, "percentages": 100.0}  # what a row sums to
SLACK = 0.02  # in a row's total: covers bfloat16, and values printed with three digits
_SAMPLE_CELLS = 2000
HALVES = ("float16", "bfloat16")
_SAVED = {
    "dtype": str,
    "decimals": int,
    "top_k": int,
    "logit_decimals": int,
    "digits": int,
    "floored": int,
    "rescaled": bool,
}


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


def measure(matrix: Array, kind: Values) -> Precision:
    """The precision of values as they were stored."""
    dtype, decimals = storage(matrix)
    zero = 0.0 if kind in SCALES else -np.inf
    zeros, top_k = count_zeros(matrix, zero) if matrix.min() == zero else (0, None)
    if kind == "percentages" and decimals is not None:
        decimals += 2
    is_fine = dtype in ("float32", "float64") and (decimals is None or decimals > 6)
    may_be_floored = kind != "logits" and dtype != "float16" and (kind not in SCALES or decimals is None)
    return Precision(
        dtype,
        decimals=decimals if kind in SCALES else None,
        logit_decimals=None if kind in SCALES else decimals,
        top_k=top_k,
        zeros=zeros,
        digits=_significant_digits(matrix) if is_fine else None,
        floored=_count_floored(matrix, zero) if may_be_floored else 0,
    )


def count_zeros(matrix: Array, zero: float) -> tuple[int, int | None]:
    """How many values are `zero`, and k if every row keeps exactly k classes but not the same ones."""
    present = matrix != zero
    kept = present.sum(axis=1)
    is_top_k = kept.min() == kept.max() < present.any(axis=0).sum()
    return matrix.size - int(kept.sum()), int(kept[0]) if is_top_k else None


def _count_floored(matrix: Array, zero: float) -> int:
    floor = np.min(matrix, where=matrix > zero, initial=matrix.max())
    count = int(np.count_nonzero(matrix == floor))
    is_tiny = floor <= (1e-3 if zero == 0 else np.log(1e-3))
    return count if is_tiny and count >= max(10, len(matrix) // 100) else 0  # repeated rows tie too


def storage(matrix: Array) -> tuple[str, int | None]:
    """The narrowest type that holds every value, and the decimals that they were rounded to, if any."""
    if matrix.dtype.kind != "f":
        return matrix.dtype.name, 0
    sample = matrix[:: max(1, matrix.size // _SAMPLE_CELLS)]
    decimals = _decimals(matrix, sample, matrix.dtype)
    if decimals is not None and decimals <= 3:  # such short numbers fit a narrow type by chance
        return matrix.dtype.name, decimals
    for name in ("bfloat16", "float16", "float32"):
        if name == matrix.dtype.name:
            break
        if matrix.dtype != np.float16 and _everywhere(partial(_fits, name), matrix, sample):
            return name, _decimals(matrix, sample, np.dtype(np.float16 if name == "float16" else np.float32))
    if matrix.dtype == np.float64:
        if _printed_from(np.float16, sample):
            return "float16", None
        if (decimals is None or decimals > 8) and _printed_from(np.float32, sample):
            return "float32", decimals
    return matrix.dtype.name, decimals


def _significant_digits(matrix: Array) -> int | None:
    """Of values that were printed in a form like 1.2e-07, judged from a sample."""
    values = np.unique(matrix[:: max(1, matrix.size // _SAMPLE_CELLS)])
    if len(values) < 10:
        return None
    with np.errstate(over="ignore"):
        return next(
            (n for n in range(1, 5) if all(v == values.dtype.type(f"{v:.{n}g}") for v in values)), None
        )


def _everywhere(holds: Callable[[Array], bool], matrix: Array, sample: Array) -> bool:
    with np.errstate(all="ignore"):
        return holds(sample) and all(holds(matrix[block]) for block in row_blocks(*matrix.shape))


def _fits(dtype: str, values: Array) -> bool:
    if dtype == "bfloat16":  # the upper half of a float32
        return _fits("float32", values) and not (values.astype(np.float32).view(np.uint32) & 0xFFFF).any()
    return np.array_equal(values.astype(dtype), values)


def _printed_from(dtype: type[np.floating], sample: Array) -> bool:
    """Whether the values are a narrow type's shortest decimal forms, as a CSV file holds them."""
    values = np.unique(sample)
    with np.errstate(all="ignore"):
        return len(values) >= 30 and np.array_equal(values.astype(dtype).astype(str).astype(float), values)


def _decimals(matrix: Array, sample: Array, dtype: np.dtype[np.floating]) -> int | None:
    sizes = np.abs(sample[np.isfinite(sample) & (sample != 0)])
    smallest = float(sizes.min()) if sizes.size else 0.0
    error = float(np.finfo(dtype).eps)
    for decimals in range(16):
        if decimals and 10.0**-decimals < 64 * error * smallest:
            break  # a grid this fine holds every value of the type

        def on_grid(values: Array, scale: float = 10.0**decimals) -> bool:
            scaled = values.astype(np.float64) * scale
            return not (np.abs(scaled - np.rint(scaled)) > 2 * error * np.abs(scaled)).any()

        if _everywhere(on_grid, matrix, sample):
            return decimals
    return None


def is_coarse(precision: Precision) -> bool:
    """Whether storage did something that the normalised values no longer show."""
    plain = Precision(dtype=precision.dtype, zeros=precision.zeros)
    return precision != plain or precision.dtype not in ("float32", "float64")


def to_record(precision: Precision) -> str:
    return json.dumps(
        {key: value for key, value in asdict(precision).items() if key in _SAVED and value is not None}
    )


def with_record(precision: Precision, record: str) -> Precision:
    """Restore what `to_record` saved, so that writing outputs again never makes them look more exact."""
    try:
        saved = parse_json(record)
    except InputError:
        saved = None
    if not isinstance(saved, dict) or any(type(value) is not _SAVED.get(key) for key, value in saved.items()):
        raise InputError("its record of precision is damaged, or was written by a newer Vestige.")
    return replace(precision, **saved)


def describe(precision: Precision, kind: Values, rows: int, classes: int) -> str:
    """For the line that says how a file was read."""
    decimals = precision.logit_decimals if precision.decimals is None else precision.decimals
    phrases = [precision.dtype]
    if decimals is not None:
        phrases.append(counted(decimals, "decimal"))
    if precision.digits is not None:
        phrases.append(counted(precision.digits, "significant digit"))
    if precision.top_k is not None:
        phrases.append(f"top {precision.top_k}")
    if precision.zeros:
        phrases.append(counted(precision.zeros, "exact zero"))
    return f"{counted(rows, 'row')} × {classes:,} classes of {kind} ({', '.join(phrases)})"


def precision_warnings(precision: Precision) -> tuple[str, ...]:
    """One warning where storage may have erased the small probabilities that an audit examines."""
    causes = []
    if precision.top_k is not None:
        causes.append(f"each row holds only its top {precision.top_k} classes")
    if precision.decimals is not None and (precision.decimals <= 6 or precision.zeros):
        causes.append(f"probabilities are rounded to {precision.decimals} decimals")
    if precision.logit_decimals is not None and precision.logit_decimals <= 1:
        causes.append(f"values are rounded to steps of {10.0**-precision.logit_decimals:g}")
    if precision.digits is not None and precision.digits <= 2:
        causes.append(f"values have only {'one digit' if precision.digits == 1 else 'two digits'}")
    if precision.dtype in HALVES:
        causes.append(f"values have only {precision.dtype} precision")
    if precision.zeros and precision.top_k is None:
        causes.append("some probabilities are exactly zero")
    if precision.floored:
        causes.append("many probabilities share one smallest value, as if clipped")
    warning = (
        f"Precision limits what Vestige can see: {'; '.join(causes)}. Traces show in very small "
        "probabilities, so if the model has finer or unmasked scores, audit those."
    )
    return (warning,) if causes else ()
