"""The one way in for evidence: a classifier's outputs, or one loss a row."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from vestige.errors import InputError, unknown_name
from vestige.evidence.alignment import align
from vestige.evidence.language_logs import is_log, read_log, refuse_other_logs
from vestige.evidence.outputs import Losses, Outputs, RowEvidence, SameKind, Source
from vestige.evidence.saved import read_saved
from vestige.files import PathLike
from vestige.readers import label_table
from vestige.readers.assembly import assemble, renamed, with_labels
from vestige.readers.label_table import Labels
from vestige.readers.layout import roles
from vestige.readers.layout.arrange import arrange
from vestige.readers.layout.losses import find_losses
from vestige.readers.options import Options, Reading, checked_options
from vestige.readers.sources import load_source, source_table
from vestige.readers.token_losses import without_recital
from vestige.tables.columns import text_column
from vestige.tables.messages import blaming
from vestige.tables.names import Array, encodable, whole_numbers

_ABOUT_ONE_FILE = frozenset(
    {"columns", "id_column", "label_column", "split_column", "group_column", "header", "sheet"}
)


def read_outputs(source: object, *, labels: object = None, **reading: Unpack[Reading]) -> Outputs | Losses:
    """Read a classifier's outputs, with one column per class, or one loss a row.

    Args:
        source: A path, array, tensor, data frame, list of records, or mapping such as
            `{"logits": z, "labels": y, "ids": ids, "split": s, "class_names": names}`, which may also
            have "features" and "groups". It is never changed. It gives `Losses` if it has a `loss` in place
            of the outputs, or a regressor's target and prediction.
        labels: The true classes, in any of those forms. They are joined by id where both sides have
            ids, else by position, and replace any in `source`.
        values: "logits", "log-probabilities", "probabilities", "percentages" or "losses".
        class_names: Every class in the order of the labels' indices: a list, "cat,dog", "0..9" or a file.
        dropped: Classes that have no column, where there are fewer columns than `class_names`.
        one_based: Labels given as indices count from 1.
        columns: The columns, or the array, that hold the outputs: names, a pattern like "prob_*",
            or positions from 1.
        id_column: A name, a position from 1, or "" for none. So are `label_column`, `split_column` and
            `group_column`, which says whose row it is.
        header: Whether the first row names the columns.
        sheet: The sheet of an Excel workbook.

    Raises:
        InputError: The source is damaged or ambiguous. The message names the flag that settles it,
            and each flag is the argument of the same name.
    """
    check_reading(reading, "read_outputs")
    options = replace(checked_options(**reading), required=_ABOUT_ONE_FILE)
    return _read(source, labels, options, losses_likely=None if labels is None else False)


def read_class_outputs(source: object, **reading: Unpack[Reading]) -> Outputs:
    """As `read_outputs`, for work that losses cannot serve and that counts no people."""
    options = replace(checked_options(**reading), required=_ABOUT_ONE_FILE - {"group_column"})
    if isinstance(read := _read(source, None, options, losses_likely=False), Losses):
        raise InputError(
            f"{read.source.name}: holds one loss a row, or a regressor's predictions, which serve only to "
            "audit records. This needs each class's probability or logit."
        )
    return read


def read_aligned(
    source: object, to: SameKind, *, name: str = "the other outputs", **reading: Unpack[Reading]
) -> SameKind:
    """Another model's evidence on the same rows, in the order of `to`.

    `reading` holds the arguments that `to` was read with. One that names a column or sheet which this
    source lacks is passed over, as the two files may be laid out differently. `name` is what
    messages call a source that is not a file.
    """
    known = to.label_names if isinstance(to, Outputs) else ()
    options = checked_options(**reading)
    return align(_read(source, None, options, name, losses_likely=isinstance(to, Losses), known=known), to)


def read_column(
    path: PathLike, name: str, source: object, to: RowEvidence, **reading: Unpack[Reading]
) -> Array:
    """A table's column in the order of `to`, which was read from `source`. It is joined as labels are."""
    options = checked_options(**reading)
    own = checked_options(label_column=name, id_column=reading.get("id_column"))
    with blaming(os.fspath(path)):
        table = source_table(load_source(path, own), own)
        if table.named(name) is None:
            raise unknown_name("column", name, [column.name for column in table.columns])
        column = label_table.find_labels(table, own)
        if "id" not in options.roles:
            column = label_table.by_shared_column(column, source_table(load_source(source, options), options))
        column, _ = label_table.in_order_of(column, to, header=False)
        # Wrong labels show in the accuracy. A column in the wrong order would just pass.
        counts_rows = to.ids is None or (np.diff(whole_numbers(to.ids) or [0, 0]) == 1).all()
        if column.joined_by is None and not counts_rows:
            raise InputError(
                f"has no column with the ids of {to.source.name}. Add one, or match rows by position "
                "with --id-column ''."
            )
    return column.values


def check_reading(reading: Iterable[str], function: str) -> None:
    """Refuse keywords that `function` would pass on to `read_outputs`, and that neither of them knows."""
    if unknown := [keyword for keyword in reading if keyword not in Reading.__annotations__]:
        raise TypeError(f"{function}() got an unexpected keyword argument {unknown[0]!r}")


def _read(
    source: object,
    labels: object,
    options: Options,
    unnamed: str = "outputs",
    *,
    losses_likely: bool | None,
    known: Sequence[str] = (),
) -> Outputs | Losses:
    name, labels_name = _name_of(source, unnamed), _name_of(labels, "labels")
    separate = people = None
    if labels is not None:
        with blaming(labels_name):
            separate, options = label_table.read_labels(labels, options)
    if isinstance(source, Outputs | Losses):
        with blaming(source.source.name):
            read = renamed(source, options) if isinstance(source, Outputs) else source
    else:
        with blaming(name):
            read, separate, people = _from_source(source, name, options, separate, losses_likely, known)
    if separate is not None:
        if isinstance(read, Losses):
            raise InputError(f"{read.source.name}: holds losses, which need no labels. Leave out --labels.")
        with blaming(f"{labels_name} (for {read.source.name})"):
            read = label_table.join(read, separate, Path(labels_name).name, options)
        people = people or roles.unnamed_people(separate.others)
    if people is None or read.groups is not None or "group" in options.roles:
        return read
    if "group_column" in options.required and read.split is not None and "forget" in read.split:
        options = replace(options, roles={**options.roles, "group": people})
        read = _read(source, labels, options, unnamed, losses_likely=losses_likely, known=known)
        return replace(read, warnings=(*read.warnings, roles.taken_for_people(people)))
    hint = f"If {people!r} says whose each row is, name it with --group-column."
    return replace(read, warnings=(*read.warnings, hint))


def _name_of(source: object, otherwise: str) -> str:
    return encodable(os.fspath(source)) if isinstance(source, str | os.PathLike) else otherwise


def _from_source(
    source: object,
    name: str,
    options: Options,
    separate: Labels | None,
    losses_likely: bool | None,
    known: Sequence[str],
) -> tuple[Outputs | Losses, Labels | None, str | None]:
    """Also matches the `separate` labels, and looks for people, as the table is too large to keep."""
    loaded, logged = load_source(source, options), None
    has_no_flags = options == Options(required=options.required)
    if has_no_flags and (
        saved := read_saved(loaded.content, Source(name, loaded.sha256, loaded.description))
    ):
        return saved, separate, None
    refuse_other_logs(loaded.content)
    if isinstance(loaded.content, Mapping) and is_log(loaded.content):
        loaded.content, logged = read_log(loaded.content)
        options = replace(options, losses=True)
    table, recital = without_recital(source_table(loaded, options))
    origin = Source(name, table.sha256, table.description)
    free = roles.without(table.columns, roles.flagged_roles(table, options).values())
    if (losses := find_losses(table, origin, options, likely=losses_likely)) is not None:
        return replace(losses, logged=logged, recital=recital), separate, roles.unnamed_people(free)
    if separate is not None:
        known = roles.classes_in(text_column("", separate.names))
        if "id" not in options.roles:
            separate = label_table.by_index(label_table.by_shared_column(separate, table), table)
    parts = arrange(table, options, needs_labels=separate is None, known=known)
    classes = set(parts.headers)
    people = roles.unnamed_people(column for column in free if column.name not in classes)
    del loaded, table, free
    outputs = assemble(parts, options, origin, parts.labels if separate is None else separate.values)
    if parts.labels is not None:
        outputs = with_labels(outputs, parts.labels, parts.places, parts.label_origin, options)
    return outputs, separate, people
