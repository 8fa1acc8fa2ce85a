"""From the parts that a reader found to checked `Outputs`."""

from dataclasses import replace

import numpy as np

from vestige.errors import InputError
from vestige.outputs.classes import Naming, name_columns, with_negative_class
from vestige.outputs.labels import attach_labels, distinct_labels, looks_reordered
from vestige.outputs.limits import check_cells
from vestige.outputs.names import locate, numbering
from vestige.outputs.options import Options
from vestige.outputs.parts import Array, Parts, Places, some
from vestige.outputs.precision import describe, limitation
from vestige.outputs.rows import checked_ids, checked_split
from vestige.outputs.table import Outputs, Source
from vestige.outputs.values import normalise


def assemble(parts: Parts, options: Options, source: Source, labels: Array | None) -> Outputs:
    """Outputs without labels. `labels` only help to name a lone column's other class."""
    _check_shape(parts)
    rows, columns = parts.matrix.shape
    options = replace(options, class_names=options.class_names or parts.class_names)
    values = normalise(parts, options.values)
    log_probs = values.log_probs
    own = parts.classes
    if columns == 1:
        parts.notes.append("the one column is the positive class")
        if own is not None:
            known = options.class_names or ([] if labels is None else distinct_labels(labels, Places())[0])
            own = with_negative_class(own[0], list(known))
            if own == ("1", "0"):
                own, log_probs = ("0", "1"), log_probs[:, ::-1].copy()
    naming = name_columns(own, log_probs.shape[1], options)
    if not parts.ordered and naming.indexed is None and numbering(naming.classes) is None:
        naming = Naming(naming.classes, naming.named, ())
    if rows < columns and labels is None and parts.classes is None:
        parts.warnings.append(f"There are more classes ({columns:,}) than rows ({rows:,}); is it transposed?")
    if parts.classes is None and _is_sorted(log_probs):
        parts.warnings.append("Every row is sorted. If these are top scores, their classes are needed too.")
    if warning := limitation(values.precision, log_probs.size):
        parts.warnings.append(warning)
    ids = None if parts.ids is None else checked_ids(parts.ids, rows, parts.places)
    split = None if parts.split is None else checked_split(parts.split, rows, parts.places, parts.warnings)
    size = f"{rows:,} rows × {log_probs.shape[1]:,} classes of {values.kind} ({', '.join(describe(values.precision))})"
    outputs = Outputs(
        log_probs,
        naming.classes,
        values.log_normaliser,
        ids=ids,
        split=split,
        precision=values.precision,
        source=replace(source, reading="; ".join([f"{source.reading}, {size}", *parts.notes])),
        warnings=tuple(parts.warnings),
        named=naming.named,
        indexed=naming.indexed,
    )
    if parts.listed and options.class_names:
        found = locate(options.class_names, outputs.classes)
        unlisted = [name for name, at in zip(options.class_names, found, strict=True) if at is None]
        return _with_empty_columns(outputs, tuple(unlisted))
    return outputs


def _is_sorted(log_probs: Array) -> bool:
    head = log_probs[:1000]
    return min(head.shape[0] // 7, head.shape[1]) >= 3 and bool((head[:, :-1] > head[:, 1:]).all())


def _check_shape(parts: Parts) -> None:
    matrix = parts.matrix
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"the outputs must be real numbers, not {matrix.dtype.name}.")
    if matrix.size == 0:
        raise InputError("has no rows." if len(matrix) == 0 else "has no class columns.")
    check_cells(matrix.shape)
    if parts.classes is not None and len(parts.classes) != matrix.shape[1]:
        raise InputError(f"has {matrix.shape[1]} class columns but {len(parts.classes)} class names.")


def renamed(outputs: Outputs, options: Options) -> Outputs:
    """Outputs that were read earlier, with the class names of `options` if it has any."""
    if options.class_names is None:
        return outputs
    naming = name_columns(outputs.classes if outputs.named else None, len(outputs.classes), options)
    return replace(outputs, classes=naming.classes, named=naming.named, indexed=naming.indexed)


def with_labels(outputs: Outputs, labels: Array, places: Places, origin: str, options: Options) -> Outputs:
    """Attach labels that are in the rows' order, and say so in the reading."""
    if labels.ndim == 0 or len(labels) != len(outputs):
        count = len(labels) if labels.ndim else 1
        hint = " The outputs may be transposed." if count == len(outputs.classes) else ""
        raise InputError(f"there are {count:,} labels for {len(outputs):,} rows of outputs.{hint}")
    outputs, how = attach_labels(outputs, labels, places, options.one_based)
    guessed = how.startswith(("indices from", "one-hot")) and outputs.named and not outputs.indexed
    if guessed and looks_reordered(outputs):
        raise InputError(
            f"the labels are indices, and do not seem to follow the order of the columns ({some(outputs.classes)}): "
            "whole classes are predicted as one another. Give the labels' order with --class-names."
        )
    if outputs.absent and outputs.precision.top_k is not None:
        outputs = _with_empty_columns(outputs, outputs.absent)
    reading = f"{outputs.source.reading}; labels ({how}){origin}"
    if outputs.absent:
        reading += f"; no column for {some(outputs.absent)}"
    return replace(outputs, source=replace(outputs.source, reading=reading))


def _with_empty_columns(outputs: Outputs, names: tuple[str, ...]) -> Outputs:
    """A class that no top-k list mentions was not removed from the model: it is only out of sight."""
    check_cells((len(outputs), len(outputs.classes) + len(names)))
    return replace(
        outputs,
        log_probs=np.pad(outputs.log_probs, ((0, 0), (0, len(names))), constant_values=-np.inf),
        classes=outputs.classes + names,
        absent=(),
        precision=replace(outputs.precision, zeros=outputs.precision.zeros + len(outputs) * len(names)),
    )
