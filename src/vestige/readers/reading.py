"""The one way in for evidence: a classifier's outputs, or one loss a row."""

import inspect
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from vestige.errors import InputError, unknown_name
from vestige.evidence.alignment import align
from vestige.evidence.outputs import Losses, Outputs, RowEvidence, SameKind, Source
from vestige.evidence.rows import RowKeys
from vestige.files import PathLike
from vestige.readers.assembly import assemble, renamed, with_labels
from vestige.readers.layout.arrange import arrange
from vestige.readers.layout.label_table import (
    Labels,
    by_index,
    by_shared_column,
    find_labels,
    in_order_of,
    label_names,
)
from vestige.readers.layout.losses import find_losses
from vestige.readers.layout.roles import named_column
from vestige.readers.misreadings import check_guesses
from vestige.readers.options import Options
from vestige.readers.parts import Guesses
from vestige.readers.settings import Names, checked_options
from vestige.readers.sources import source_table, without_label_batches
from vestige.tables.messages import blaming
from vestige.tables.names import Array, whole_numbers

_ABOUT_ONE_FILE = frozenset(
    {"columns", "id_column", "label_column", "split_column", "group_column", "header", "sheet"}
)


def read_outputs(
    source: Any,
    *,
    labels: Any = None,
    values: str | None = None,
    class_names: Names | None = None,
    dropped: Iterable[str | int] | str | int = (),
    one_based: bool = False,
    columns: Iterable[str | int] | str | None = None,
    id_column: str | int | None = None,
    label_column: str | int | None = None,
    split_column: str | int | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    group_column: str | int | None = None,
) -> Outputs:
    """Read a classifier's outputs: one row per example and one column per class.

    Args:
        source: A path, array, tensor, data frame, list of records, or mapping such as
            `{"logits": z, "labels": y, "ids": ids, "split": s, "class_names": names}`, which may also
            have "features" and "groups". It is never changed.
        labels: The true classes, in any of those forms. They are joined by id where both sides have
            ids, else by position, and replace any in `source`.
        values: "logits", "log-probabilities", "probabilities" or "percentages".
        class_names: Every class in the order of the labels' indices: a list, "cat,dog", "0..9" or a file.
        dropped: Classes that have no column, where there are fewer columns than `class_names`.
        one_based: Labels given as indices count from 1.
        columns: The columns, or the array, that hold the outputs: names, a pattern like "prob_*",
            or positions from 1.
        id_column: A name, a position from 1, or "" for none. So are `label_column` and `split_column`.
        header: Whether the first row names the columns.
        sheet: The sheet of an Excel workbook.
        group_column: The column that says whose row it is, if that is not named groups.

    Raises:
        InputError: The source is damaged or ambiguous. The message names the flag that settles it,
            and each flag is the argument of the same name.
    """
    options = checked_options(
        values,
        class_names,
        dropped,
        one_based,
        columns,
        id_column,
        label_column,
        split_column,
        header,
        sheet,
        group_column,
    )
    read = _read(source, labels, replace(options, required=_ABOUT_ONE_FILE), losses_likely=False)
    if isinstance(read, Losses):
        raise InputError(
            f"{read.source.name}: holds one loss a row, or a regressor's predictions, which serve only to "
            "audit records. This needs each class's probability or logit."
        )
    return read


def read_evidence(source: Any, *, labels: Any = None, **reading: Any) -> Outputs | Losses:
    """Read a classifier's outputs or one loss a row, whichever the source holds.

    Losses come from a key or column `loss`, with further scores as `score_NAME`, or from a regressor's
    target and prediction, as the squared error. The arguments are those of `read_outputs`, and
    `values="losses"` says that the source holds losses.
    """
    check_reading(reading, "read_evidence")
    options = replace(checked_options(**reading), required=_ABOUT_ONE_FILE)
    return _read(source, labels, options, losses_likely=None if labels is None else False)


def read_aligned(source: Any, to: SameKind, *, name: str = "the other outputs", **reading: Any) -> SameKind:
    """Another model's evidence on the same rows, in the order of `to`.

    `reading` holds the arguments that `to` was read with. One that names a column or sheet which this
    source lacks is passed over, as the two files may be laid out differently. `name` is what
    messages call a source that is not a file.
    """
    known = to.label_names if isinstance(to, Outputs) else ()
    options = checked_options(**reading)
    return align(_read(source, None, options, name, losses_likely=isinstance(to, Losses), known=known), to)


def read_column(path: PathLike, name: str, source: Any, to: RowEvidence, **reading: Any) -> Array:
    """A table's column in the order of `to`, which was read from `source`. It is joined as labels are."""
    options = checked_options(**reading)
    with blaming(os.fspath(path)):
        table = source_table(path, Options(label_column=name))
        if table.named(name) is None:
            raise unknown_name("column", name, [column.name for column in table.columns])
        column = find_labels(table, Options(label_column=name, id_column=options.id_column))
        if options.id_column is None:
            column = by_shared_column(column, source_table(source, options))
        column, how, _ = in_order_of(column, to, Options(header=False))
        # Wrong labels show in the accuracy. A column in the wrong order would just pass.
        counts_rows = to.ids is None or (np.diff(whole_numbers(to.ids) or [0, 0]) == 1).all()
        if how == "by position" and not counts_rows:
            raise InputError(
                f"has no column with the ids of {to.source.name}. Add one, or match rows by position "
                "with --id-column ''."
            )
    return column.values


def check_reading(reading: Iterable[str], function: str) -> None:
    """Refuse keywords that `function` would pass on to `read_outputs`, and that neither of them knows."""
    known = inspect.signature(checked_options).parameters
    if unknown := [keyword for keyword in reading if keyword not in known]:
        raise TypeError(f"{function}() got an unexpected keyword argument {unknown[0]!r}")


def _name(source: Any, unnamed: str) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else unnamed


def _read(
    source: Any,
    labels: Any,
    options: Options,
    unnamed: str = "outputs",
    *,
    losses_likely: bool | None,
    known: Sequence[str] = (),
) -> Outputs | Losses:
    name, labels_name = _name(source, unnamed), _name(labels, "labels")
    apart = None
    if labels is not None:
        with blaming(labels_name):
            apart, options = _find_labels(labels, options)
    guesses = Guesses()
    if isinstance(source, Outputs):
        with blaming(source.source.name):
            read: Outputs | Losses = renamed(source, options)
    elif isinstance(source, Losses):
        read = source
    else:
        with blaming(name):
            read, guesses, apart = _from_source(source, name, options, apart, losses_likely, known)
    if isinstance(read, Losses):
        if apart is not None:
            raise InputError(f"{read.source.name}: holds losses, which need no labels. Leave out --labels.")
        return read
    if apart is not None:
        with blaming(f"{labels_name} (for {read.source.name})"):
            read = _join(read, apart, Path(labels_name).name, options)
    with blaming(name):
        warnings = check_guesses(read, guesses)
    return replace(read, warnings=(*read.warnings, *warnings)) if warnings else read


def _from_source(
    source: Any,
    name: str,
    options: Options,
    apart: Labels | None,
    losses_likely: bool | None,
    known: Sequence[str],
) -> tuple[Outputs | Losses, Guesses, Labels | None]:
    """Also matches the labels that came `apart` to the table, which is too large to keep."""
    table = source_table(source, options)
    if (losses := find_losses(table, name, options, likely=losses_likely)) is not None:
        return losses, Guesses(), apart
    parts = arrange(
        table, options, needs_labels=apart is None, known=known if apart is None else label_names(apart)
    )
    if apart is not None and options.id_column is None:
        apart = by_index(by_shared_column(apart, table), table, parts.matrix)
    origin = Source(name, table.sha256, table.description)
    del table
    outputs = assemble(parts, options, origin, parts.labels if apart is None else apart.values)
    if parts.labels is not None:
        outputs = with_labels(outputs, parts.labels, parts.places, parts.label_origin, options)
    return outputs, parts.guesses, apart


def _find_labels(labels: Any, options: Options) -> tuple[Labels, Options]:
    """The labels, and the options for the outputs: a column that the labels have need not be there too."""
    lenient = replace(options, columns=(), header=None, required=frozenset())
    table = source_table(without_label_batches(labels), lenient)
    wanted = {key: getattr(options, key) for key in ("id_column", "split_column", "group_column")}
    served = {key for key, name in wanted.items() if name and named_column(table, name) is not None}
    if len(table.columns) == 1:  # a position such as 1 was meant for the outputs
        lenient = replace(lenient, id_column=None, split_column=None, group_column=None, label_column=None)
        served = set()
    found = find_labels(table, replace(lenient, required=frozenset({"label_column"})))
    return found, replace(options, required=options.required - served - {"label_column"})


def _join(outputs: Outputs, labels: Labels, name: str, options: Options) -> Outputs:
    labels, how, warning = in_order_of(labels, outputs, options)
    warnings = [*outputs.warnings, *filter(None, [warning])]
    if labels.class_names is not None and options.class_names is None:
        outputs = renamed(outputs, replace(options, class_names=labels.class_names))
    values = (
        labels.names if labels.names is not None and whole_numbers(outputs.classes) is None else labels.values
    )
    outputs = with_labels(
        replace(outputs, warnings=tuple(warnings)), values, labels.places, f" from {name}, {how}", options
    )
    warnings = list(outputs.warnings)
    lacking = RowKeys(
        split=labels.split if outputs.split is None else None,
        groups=labels.groups if outputs.groups is None else None,
    )
    found = {
        key: each
        for key, each in lacking.checked(len(outputs), labels.places, warnings).items()
        if each is not None
    }
    return replace(outputs, warnings=tuple(warnings), **found)
