"""Saving outputs and predictions, whole or not at all."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vestige.errors import InputError
from vestige.files import PathLike, replacing
from vestige.outputs.evidence import Outputs
from vestige.outputs.precision import is_coarse, to_record
from vestige.stats.arrays import Texts, row_blocks
from vestige.tables.names import Array, positions

FORMAT = 1
FORMAT_KEY = "vestige_format"
PRECISION_KEY = "vestige_precision"
SUFFIXES = (".npz", ".csv", ".parquet")

# A spreadsheet runs a cell that starts like this as a formula. A plain negative number is harmless.
_FORMULA = re.compile(r"'*(?:[=+@\t\r]|-(?![0-9.]+$))")


def check_suffix(path: PathLike) -> None:
    """Refuse a name that `write_outputs` would refuse, before the work of making the outputs."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: the name of an outputs file must end in {', '.join(SUFFIXES)}.")


def write_outputs(outputs: Outputs, path: PathLike) -> None:
    """Save as .npz, .csv or .parquet, by the name's ending."""
    check_suffix(path)
    suffix = Path(path).suffix.lower()
    with replacing(path) as staged:
        if suffix == ".npz":
            with staged.open("wb") as file:
                np.savez(file, allow_pickle=False, **_arrays(outputs))
        else:
            _write_table(outputs, staged, as_csv=suffix == ".csv")


def write_predictions(ids: Sequence[str] | Texts, names: Sequence[str] | Texts, path: PathLike) -> None:
    """Save a CSV file with the columns id and prediction."""
    with replacing(path) as staged, staged.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["id", "prediction"])
        writer.writerows(zip(_as_cells(ids), _as_cells(names), strict=True))


def _as_cells(texts: Sequence[str] | Texts) -> list[str]:
    """A leading apostrophe keeps a cell text in a spreadsheet. The CSV reader takes it off again."""
    return ["'" + text if _FORMULA.match(text) else text for text in np.asarray(texts, np.str_).tolist()]


def _values(outputs: Outputs) -> Array:
    """Logits where the source had them, else log-probabilities, which keep the smallest values."""
    if outputs.log_normaliser is None:
        return outputs.log_probs
    narrow = outputs.precision.dtype in ("float32", "float16", "bfloat16")
    logits: Array = np.empty(outputs.log_probs.shape, np.float32 if narrow else np.float64)
    for rows in row_blocks(*logits.shape):
        logits[rows] = outputs.log_probs[rows] + outputs.log_normaliser[rows, None]
    return logits


def _label_names(outputs: Outputs) -> Texts | None:
    return None if outputs.labels is None else np.array(outputs.label_names)[outputs.labels]


def _arrays(outputs: Outputs) -> dict[str, Array]:
    by_position = outputs.classes == positions(len(outputs.classes))
    arrays = {
        FORMAT_KEY: np.array(FORMAT),
        PRECISION_KEY: np.array(to_record(outputs.precision)),
        "logits": _values(outputs),
        "class_names": np.array(outputs.classes) if outputs.named or not by_position else None,
        "labels": outputs.labels if by_position and not outputs.absent else _label_names(outputs),
        "ids": outputs.ids,
        "split": outputs.split,
    }
    return {key: array for key, array in arrays.items() if array is not None}


def _write_table(outputs: Outputs, path: Path, *, as_csv: bool) -> None:
    import polars as pl

    texts = {"id": outputs.ids, "label": _label_names(outputs), "split": outputs.split}
    columns = [
        pl.Series(name, _as_cells(column) if as_csv else column)
        for name, column in texts.items()
        if column is not None
    ]
    prefix = "logprob_" if outputs.log_normaliser is None else "logit_"
    values = _values(outputs)
    for index, name in enumerate(outputs.classes):
        # Text holds a float32 exactly only with float64's digits.
        columns.append(pl.Series(prefix + name, values[:, index], pl.Float64 if as_csv else None))
    frame = pl.DataFrame(columns)
    if is_coarse(outputs.precision):
        frame = frame.with_columns(pl.lit(to_record(outputs.precision)).alias(PRECISION_KEY))
    with path.open("wb") as file:
        if as_csv:
            frame.write_csv(file)
        else:
            frame.write_parquet(file)
