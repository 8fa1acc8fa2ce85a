"""From the parts that a reader found to checked `Outputs`."""

from dataclasses import replace

import numpy as np

from vestige.errors import InputError
from vestige.evidence.labels import attach_labels, distinct_labels, label_warnings, looks_reordered
from vestige.evidence.naming import name_columns, with_negative_class
from vestige.evidence.outputs import Outputs, Source
from vestige.evidence.precision import describe, precision_warnings
from vestige.readers.options import Options
from vestige.readers.parts import Parts
from vestige.readers.values import normalise
from vestige.tables.limits import check_cells
from vestige.tables.messages import Places, some
from vestige.tables.names import Array, loosely, numbering, positions


def assemble(parts: Parts, options: Options, source: Source, labels: Array | None) -> Outputs:
    """Outputs without labels. `labels` only help to name a lone column's other class."""
    _check_shape(parts)
    options = replace(options, class_names=options.class_names or parts.class_names)
    values = normalise(parts, options.values)
    log_probs, own = values.log_probs, parts.classes
    rows, columns = log_probs.shape
    if parts.matrix.shape[1] == 1:
        own = _two_classes(parts, options, labels)
        if own == ("1", "0"):
            own, log_probs = ("0", "1"), log_probs[:, ::-1].copy()
    parts.matrix = log_probs  # lets the stored values go before ids and labels take their room
    keys = parts.keys.checked(rows, parts.places, parts.warnings)
    if rows < columns and labels is None and own is None:
        parts.warnings.append(f"There are more classes ({columns:,}) than rows ({rows:,}). Is it transposed?")
    _check_unsorted(parts, options)
    parts.warnings += precision_warnings(values.precision)
    reading = f"{source.reading}, {describe(values.precision, values.kind, rows, columns)}"
    classes = own or positions(columns, int(options.one_based))
    outputs = Outputs(
        log_probs,
        classes,
        values.log_normaliser,
        ids=keys.ids,
        split=keys.split,
        groups=keys.groups,
        precision=values.precision,
        source=replace(source, reading="; ".join([reading, *parts.notes])),
        warnings=tuple(parts.warnings),
        named=own is not None,
        indexed=None if parts.ordered or numbering(classes) else (),
        features=_checked_features(parts),
    )
    outputs = renamed(outputs, options)
    outputs = replace(outputs, headers=dict(zip(parts.headers, outputs.classes, strict=False)))
    if parts.listed and options.class_names:
        return _with_empty_columns(outputs, tuple(n for n in options.class_names if n not in outputs.classes))
    return outputs


def _check_shape(parts: Parts) -> None:
    matrix = parts.matrix
    if matrix.size == 0:
        raise InputError("has no rows." if len(matrix) == 0 else "has no class columns.")
    check_cells(matrix.shape)
    if parts.classes is not None and len(parts.classes) != matrix.shape[1]:
        raise InputError(f"has {matrix.shape[1]} class columns but {len(parts.classes)} class names.")


def _two_classes(parts: Parts, options: Options, labels: Array | None) -> tuple[str, ...] | None:
    """The names, negative class first, for a lone column."""
    seen = [] if labels is None or labels.ndim != 1 else distinct_labels(labels)[0]
    if (count := len(set(map(loosely, seen)) - {""})) > 2:
        raise InputError(
            f"has one score a row, but the labels have {count:,} classes. "
            "An audit needs one row an example, with each class's probability or logit."
        )
    parts.notes.append("one column, read as the positive class")
    return parts.classes and with_negative_class(parts.classes[0], list(options.class_names or seen))


def _check_unsorted(parts: Parts, options: Options) -> None:
    head = parts.matrix[:1000]
    if parts.listed or len(head) < 21 or head.shape[1] < 3 or not (head[:, :-1] > head[:, 1:]).all():
        return
    # A ruined model's rows are in one order too, but hardly differ from each other.
    if options.values is None and parts.declared != "logits" and np.ptp(np.exp(parts.matrix[:, 0])) > 0.3:
        raise InputError(
            "every row is sorted, like the best scores by rank with no classes beside them. Save each "
            "rank's class too, or every class's score. If the columns are classes, say so with --values."
        )
    parts.warnings.append("The rows are sorted. If these are top scores, their classes are needed too.")


def _checked_features(parts: Parts) -> Array | None:
    """Not copied where they are float32 or float64, as they may be large."""
    if (features := parts.features) is None:
        return None
    if len(features) != len(parts.matrix):
        raise InputError(f"has {len(parts.matrix):,} rows of outputs but {len(features):,} rows of features.")
    if not (finite := np.isfinite(features).all(axis=1)).all():
        raise InputError(f"{parts.places(finite.argmin())}: a feature is missing, NaN or infinite.")
    return features if features.dtype in (np.float32, np.float64) else features.astype(np.float32)


def renamed(outputs: Outputs, options: Options) -> Outputs:
    """The outputs under the class names of `options`, if it has any."""
    if (given := options.class_names) is None:
        return outputs
    own = outputs.classes if outputs.named else None
    classes = name_columns(own, len(outputs.classes), given, options.dropped, options.one_based)
    return replace(outputs, classes=classes, named=True, indexed=given)


def with_labels(outputs: Outputs, labels: Array, places: Places, origin: str, options: Options) -> Outputs:
    """Attach labels that are in the rows' order, and say so in the reading."""
    if (count := len(labels)) != len(outputs):
        hint = " The outputs may be transposed." if count == len(outputs.classes) else ""
        if count == len(outputs) + 1 and places.unit == "line":
            hint = " If their first line is a header, say so with --header."
        elif labels.ndim > 1 and labels.size == len(outputs):
            hint = " If they are in batches, concatenate them."
        raise InputError(f"there are {count:,} labels for {len(outputs):,} rows of outputs.{hint}")
    outputs, how = attach_labels(outputs, labels, places, options.one_based)
    warnings = label_warnings(outputs, options.dropped)
    if how.startswith(("indices", "one-hot")) and not outputs.indexed and looks_reordered(outputs):
        doubt = (
            f"indices do not seem to follow the order of the columns ({some(outputs.classes)}): whole "
            "classes are predicted as one another."
        )
        if outputs.named:
            raise InputError(f"the labels' {doubt} Give the labels' order with --class-names.")
        warnings.append(f"The labels' {doubt} Check --class-names, --dropped and, in an audit, --one-based.")
    if outputs.absent and outputs.precision.top_k is not None:
        outputs = _with_empty_columns(outputs, outputs.absent)
    reading = f"{outputs.source.reading}; labels ({how}){origin}"
    if outputs.absent:
        reading += f"; no column for {some(outputs.absent)}"
    source = replace(outputs.source, reading=reading)
    return replace(outputs, source=source, warnings=(*outputs.warnings, *warnings))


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
