"""Saving evidence, whole or not at all."""

import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vestige.errors import InputError
from vestige.evidence.precision import is_coarse, to_record
from vestige.files import PathLike, replacing
from vestige.stats.arrays import Texts, row_blocks
from vestige.tables.names import Array, positions, text_array
from vestige.tables.writing import as_cell

if TYPE_CHECKING:
    from vestige.evidence.outputs import Losses, Outputs

# A file has the oldest format that holds it. Readers of format 1 would take further scores for classes.
OUTPUTS_FORMAT, LOSSES_FORMAT = 1, 2
FORMAT_KEY = "vestige_format"
PRECISION_KEY = "vestige_precision"
SCORE_PREFIX = "score_"
SUFFIXES = (".npz", ".csv", ".parquet")

Entries = Mapping[str, Array | None]


def check_suffix(path: PathLike) -> None:
    """Refuse a name that `save` would refuse, before the work of making the evidence."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: the name of an outputs file must end in {', '.join(SUFFIXES)}.")


def write_outputs(outputs: "Outputs", path: PathLike) -> None:
    _write(_arrays(outputs) if _is_archive(path) else _columns(outputs), path)


def write_losses(losses: "Losses", path: PathLike) -> None:
    rows = {"split": losses.split, "groups": losses.groups, "target": losses.targets}
    rows |= {"prediction": losses.estimates, "loss": None if losses.has_only_replies else losses.loss}
    rows |= {SCORE_PREFIX + name: values for name, values in losses.scores.items()}
    rows |= {} if losses.recital is None else losses.recital.columns()
    if _is_archive(path):
        _write({FORMAT_KEY: np.array(LOSSES_FORMAT), "ids": losses.ids, **rows}, path)
    else:
        is_plain = not losses.scores and losses.targets is None and losses.recital is None
        number = None if is_plain else np.full(len(losses), LOSSES_FORMAT)
        _write({"id": losses.ids, **rows, FORMAT_KEY: number}, path)


def _is_archive(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".npz"


def _values(outputs: "Outputs") -> Array:
    """Logits where the source had them, else log-probabilities, which keep the smallest values."""
    if outputs.log_normaliser is None:
        return outputs.log_probs
    narrow = outputs.precision.dtype in ("float32", "float16", "bfloat16")
    logits: Array = np.empty(outputs.log_probs.shape, np.float32 if narrow else np.float64)
    for rows in row_blocks(*logits.shape):
        logits[rows] = outputs.log_probs[rows] + outputs.log_normaliser[rows, None]
    return logits


def _label_names(outputs: "Outputs") -> Texts | None:
    names = outputs.label_names
    return None if outputs.labels is None else text_array([names[at] for at in outputs.labels.tolist()])


def _arrays(outputs: "Outputs") -> Entries:
    by_position = outputs.classes == positions(len(outputs.classes))
    return {
        FORMAT_KEY: np.array(OUTPUTS_FORMAT),
        PRECISION_KEY: np.array(to_record(outputs.precision)),
        "logits": _values(outputs),
        "class_names": np.array(outputs.classes) if outputs.named or not by_position else None,
        "labels": outputs.labels if by_position and not outputs.absent else _label_names(outputs),
        "ids": outputs.ids,
        "split": outputs.split,
        "groups": outputs.groups,
        "features": outputs.features,
    }


def _columns(outputs: "Outputs") -> Entries:
    prefix = "logprob_" if outputs.log_normaliser is None else "logit_"
    features = () if outputs.features is None else outputs.features.T
    # A column called label that always names the best class is read as a prediction.
    is_perfect = outputs.labels is not None and np.array_equal(outputs.labels, outputs.predictions)
    record = np.broadcast_to(to_record(outputs.precision), len(outputs))
    return {
        "id": outputs.ids,
        "true_label" if is_perfect else "label": _label_names(outputs),
        "split": outputs.split,
        "groups": outputs.groups,
        **{prefix + name: values for name, values in zip(outputs.classes, _values(outputs).T, strict=True)},
        **{f"features_{index}": values for index, values in enumerate(features)},
        PRECISION_KEY: record if is_coarse(outputs.precision) else None,
    }


def _write(entries: Entries, path: PathLike) -> None:
    check_suffix(path)
    arrays = {key: array for key, array in entries.items() if array is not None}
    with replacing(path, private=True) as staged, staged.open("wb") as file:
        if _is_archive(path):
            np.savez(file, **{key: _packed(array) for key, array in arrays.items()})  # type: ignore[arg-type]
            return
        import polars as pl

        if Path(path).suffix.lower() == ".parquet":
            # Through memory, because Polars reports a full disk as an error of its own.
            pl.DataFrame(arrays).write_parquet(held := io.BytesIO())
            file.write(held.getbuffer())
        else:
            pl.DataFrame({as_cell(key): _cells(array) for key, array in arrays.items()}).write_csv(file)


def _packed(array: Array) -> Array:
    """An archive pads every text to the longest, so texts of very uneven length go in as one JSON list."""
    return np.array([json.dumps([*map(str, array.tolist())]).encode()]) if array.dtype.kind in "OT" else array


def _cells(array: Array) -> Array | list[str]:
    if array.dtype.kind == "f":
        return array.astype(np.float64, copy=False)  # text holds a float32 exactly only with these digits
    return [as_cell(str(value)) for value in array.tolist()]
