"""Reading the files that are marked as Vestige's own. Every key has one meaning, so nothing is guessed."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from vestige.errors import InputError
from vestige.evidence.outputs import Losses, Outputs, Source
from vestige.evidence.precision import SLACK, Values, describe, measure, precision_warnings, with_record
from vestige.evidence.recital import COLUMNS, Recital
from vestige.evidence.rows import RowKeys
from vestige.evidence.writing import FORMAT_KEY, LOSSES_FORMAT, OUTPUTS_FORMAT, PRECISION_KEY, SCORE_PREFIX
from vestige.plurals import counted
from vestige.stats.arrays import log_softmax
from vestige.tables.columns import Table
from vestige.tables.json_text import parse_json
from vestige.tables.limits import check_cells
from vestige.tables.messages import Places, some
from vestige.tables.names import Array, as_text, as_texts, positions

_ROW_KEYS = {"id", "ids", "split", "groups"}
_OUTPUT_KEYS = {"logits", "class_names", "labels", "features", PRECISION_KEY}


def read_saved(content: object, source: Source) -> Outputs | Losses | None:
    """None unless the content has the mark and the form that Vestige wrote: a copy may have been edited."""
    if isinstance(content, Table) and any(column.name == FORMAT_KEY for column in content.columns):
        places = content.places
        entries = {c.name: c.stored if c.name in _ROW_KEYS else c.numbers for c in content.columns}
    elif isinstance(content, Mapping) and FORMAT_KEY in content:
        places, entries = Places(), dict(content)
    else:
        return None
    arrays = {key: unpacked(value) for key, value in entries.items() if isinstance(value, np.ndarray)}
    if len(arrays) < len(entries):
        return None
    version = checked_format(arrays.pop(FORMAT_KEY))
    keys = RowKeys(arrays.get("ids", arrays.get("id")), arrays.get("split"), arrays.get("groups"))
    arrays = {key: array for key, array in arrays.items() if key not in _ROW_KEYS}
    read = _losses(arrays, source) if version == LOSSES_FORMAT else _outputs(arrays, source)
    if read is None:
        return None
    warnings = [*read.warnings]
    keys = keys.checked(len(read), places, warnings)
    return replace(read, ids=keys.ids, split=keys.split, groups=keys.groups, warnings=tuple(warnings))


def checked_format(stored: object) -> int:
    """The format number, given once or on every row."""
    number = as_text(next(np.asarray(stored, object).flat, ""))
    if number not in (str(OUTPUTS_FORMAT), str(LOSSES_FORMAT)):
        raise InputError(
            f"has format {some([number])}, but this Vestige reads up to format {LOSSES_FORMAT}. "
            "Upgrade Vestige."
        )
    return int(number)


def unpacked(array: Array) -> Array:
    """The array, or the texts that were packed in it as one JSON list."""
    if array.dtype.kind == "S" and array.shape == (1,) and array[0].startswith(b'["'):
        return as_texts(np.array(parse_json(array[0].decode(errors="replace")), object))
    return array


def _is_finite(array: Array, ndim: int, rows: int) -> bool:
    is_shaped = array.dtype.kind == "f" and array.ndim == ndim and len(array) == rows
    return is_shaped and bool(np.isfinite(array).all())


def _losses(arrays: dict[str, Array], source: Source) -> Losses | None:
    if recital := Recital.of_columns(arrays, alone="loss" not in arrays):
        arrays = {"loss": 1 - recital.said} | {key: arrays[key] for key in arrays if key not in COLUMNS}
    rows = np.size(arrays.get("loss", ()))
    if not rows or not all(_is_finite(array, 1, rows) for array in arrays.values()):
        return None
    scores = {key: array.astype(np.float64) for key, array in arrays.items()}
    loss, targets, estimates = scores.pop("loss"), scores.pop("target", None), scores.pop("prediction", None)
    if not all(key.startswith(SCORE_PREFIX) for key in scores):
        return None
    scores = {key.removeprefix(SCORE_PREFIX): values for key, values in scores.items()}
    reading = f"{source.reading} in Vestige's format, {counted(rows, 'row')} of "
    reading += (
        "losses" if recital is None else "what was said" if recital.alone else "losses and what was said"
    )
    reading += f"; scores {some(list(scores), 12)}" if scores else ""
    source = replace(source, reading=reading)
    return Losses(loss, scores, source=source, targets=targets, estimates=estimates, recital=recital)


def _outputs(arrays: dict[str, Array], source: Source) -> Outputs | None:
    logits, features = arrays.get("logits", np.empty(0)), arrays.get("features")
    is_matrix = logits.dtype.kind == "f" and logits.ndim == 2 and logits.size > len(logits)
    if not (is_matrix and arrays.keys() <= _OUTPUT_KEYS and np.isfinite(logits.max(axis=1)).all()):
        return None
    check_cells(logits.shape)
    rows, width = logits.shape
    named, stored = "class_names" in arrays, arrays.get("labels")
    classes = tuple(as_texts(arrays["class_names"].ravel()).tolist()) if named else positions(width)
    if not len(classes) == len(set(classes)) == width or not (
        features is None or _is_finite(features, 2, rows)
    ):
        return None
    labels, absent = None, ()
    if stored is not None:
        texts, labels = np.unique(as_texts(stored), return_inverse=True)
        absent = tuple(sorted(set(texts.tolist()) - set(classes)))
        # Labels are written as names, and as numbers only where those are the columns' names too.
        if stored.shape != (rows,) or (
            absent and (stored.dtype.kind not in "UT" or len(absent) == len(texts))
        ):
            return None
        place = {name: index for index, name in enumerate(classes + absent)}
        labels = np.array([place[name] for name in texts.tolist()], np.intp)[labels]

    log_probs, log_totals = log_softmax(logits)
    kind: Values = "logits" if np.abs(log_totals).max() > SLACK else "log-probabilities"
    precision = with_record(measure(logits, kind), as_text(arrays.get(PRECISION_KEY, "{}")))
    notes = [f"{source.reading} in Vestige's format, {describe(precision, kind, rows, width)}"]
    notes += [] if features is None else [f"{features.shape[1]:,} features"]
    notes += [f"no column for {some(absent)}"] if absent else []
    return Outputs(
        log_probs,
        classes,
        log_totals if kind == "logits" else None,
        labels,
        absent,
        precision=precision,
        source=replace(source, reading="; ".join(notes)),
        warnings=precision_warnings(precision),
        named=named,
        indexed=classes if named else None,
        features=features,
    )
