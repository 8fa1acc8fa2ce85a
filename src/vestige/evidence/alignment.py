"""Finding classes by name, and putting two models' evidence in the same order."""

from dataclasses import replace
from typing import cast

import numpy as np

from vestige.errors import InputError, unknown_name
from vestige.evidence.classes import Classes, Wanted, listed
from vestige.evidence.language_logs import check_same_texts
from vestige.evidence.outputs import Losses, Outputs, SameKind
from vestige.evidence.rows import rows_by_id
from vestige.plurals import counted
from vestige.stats.arrays import Floats, Ints, Mask, Texts, row_blocks
from vestige.tables.messages import NAME_THE_COLUMNS, blaming, some
from vestige.tables.names import locate, whole_numbers

_KINDS: dict[type, str] = {Outputs: "class outputs", Losses: "one loss a row"}
_ROUNDING = 0.05  # of the targets' deviation


def find_classes(outputs: Outputs, names: Wanted) -> Ints:
    """Indices into `label_names`. A class may also go by its column's whole name, such as prob_cat."""
    known = Classes(outputs.label_names)
    wanted = [
        name if locate([name], known) != [None] else outputs.headers.get(name, name) for name in listed(names)
    ]
    with blaming(outputs.source.name):
        is_whole = not outputs.absent and outputs.indexed in (None, outputs.classes)
        if not is_whole and None in (found := locate(wanted, known)):  # a position would be no column's
            raise unknown_name("class", wanted[found.index(None)], known)
        return np.array(known.find(wanted), dtype=np.intp)


def align(other: Outputs | Losses, to: SameKind) -> SameKind:
    """`other` with the rows and the groups of `to`, and for class outputs its columns and labels too.

    Rows are matched by id where both have ids, else by position. `other` keeps its own split, if it has one.
    """
    with blaming(other.source.name):
        if type(other) is not type(to):
            raise InputError(f"holds {_KINDS[type(other)]}, but {to.source.name} holds {_KINDS[type(to)]}.")
        if isinstance(other, Losses) and isinstance(to, Losses):
            check_same_texts(other.logged, to.logged)
        other = _match_rows(other, to)
        by_id = other.ids is not None and to.ids is not None
        if other.groups is not None and to.groups is not None:
            _refuse_differences("groups", other.groups != to.groups, other.groups, to.groups, to, by_id)
        if isinstance(other, Losses) and isinstance(to, Losses):
            _check_targets(other, to, by_id)
        if not by_id:
            _check_order(other, to)
    if isinstance(other, Outputs) and isinstance(to, Outputs):
        other = _match_classes(other, to)
    split = to.split if other.split is None else other.split
    return cast("SameKind", replace(other, ids=to.ids, split=split, groups=to.groups))


def _match_classes(other: Outputs, to: Outputs) -> Outputs:
    """Columns are matched by name. A class of `to` that `other` lacks becomes a column of −inf.

    Where `other` has more classes, as an original model has when an output was removed, the result's
    columns are `to.label_names` and then any others, so that an index means the same class in both.
    """
    with blaming(other.source.name):
        names = _column_names(other, to)
        _check_labels(other, names, to)
    shared = set(to.classes)
    extra = [name for name in names if name not in shared]
    classes = tuple(dict.fromkeys((*to.label_names, *extra))) if extra else to.classes
    unknown = [name for name in extra if name not in to.absent]
    if unknown and to.labels is not None and to.precision.top_k is None:
        warning = f"Its column {some(unknown)} is neither a class nor a label of {to.source.name}."
        other = replace(other, warnings=(*other.warnings, f"{warning} {NAME_THE_COLUMNS}"))
    return replace(
        other,
        log_probs=other.log_probs if names == classes else _rearranged(other, names, classes),
        classes=classes,
        labels=to.labels,
        absent=() if extra else to.absent,
        named=to.named,
        indexed=to.indexed,
    )


def _match_rows(other: Outputs | Losses, to: Outputs | Losses) -> Outputs | Losses:
    if other.ids is not None and to.ids is not None:
        if np.array_equal(other.ids, to.ids):
            return other
        return other.take(rows_by_id(other.ids, to.ids, to.source.name))
    if len(other) != len(to):
        raise InputError(
            f"has {len(other):,} rows, but {to.source.name} has {len(to):,}. "
            "Save both on the same rows, or give both an id column."
        )
    labelled = all(isinstance(each, Outputs) and each.labels is not None for each in (other, to))
    if (other.ids is None) != (to.ids is None) and not labelled:
        warning = f"Rows were matched with {to.source.name} by position, as only one of the two has ids."
        return replace(other, warnings=(*other.warnings, warning))
    return other


def _column_names(other: Outputs, to: Outputs) -> tuple[str, ...]:
    """What `to` calls each column of `other`."""
    if not (other.named and to.named):
        numbered = whole_numbers(other.classes) is not None and whole_numbers(to.classes) is not None
        same_count = len(other.classes) == len(to.classes)
        if same_count and not (numbered and set(other.classes) == set(to.classes)):
            if () in (other.indexed, to.indexed):
                raise InputError(
                    f"cannot be matched with {to.source.name}: one has unnamed columns, and the other names "
                    "its classes in no fixed order. Give the order with --class-names."
                )
            return to.classes
        smaller = min(other, to, key=lambda outputs: len(outputs.classes))
        if not same_count and not (numbered and smaller.named):
            most = max(len(other.classes), len(to.classes))
            every = f"0..{most - 1}" if numbered else "NAME,NAME,…"
            raise InputError(
                f"has {len(other.classes)} class columns and {to.source.name} has {len(to.classes)}, and "
                f"not all are named. Say which was removed: --class-names {every} --dropped CLASS."
            )
    found = locate(other.classes, to.label_names)
    names = tuple(
        own if at is None else to.label_names[at] for own, at in zip(other.classes, found, strict=True)
    )
    unknown = [name for name, at in zip(names, found, strict=True) if at is None]
    lacking = sorted(set(to.classes) - set(names))
    partial = other.precision.top_k is not None or to.precision.top_k is not None
    if len(set(names)) < len(names) or len(unknown) == len(names) or (unknown and lacking and not partial):
        raise InputError(
            f"has the classes {some(unknown or other.classes)} where {to.source.name} has "
            f"{some(lacking or to.classes)}. Give both the same class names."
        )
    return names


def _check_labels(other: Outputs, names: tuple[str, ...], to: Outputs) -> None:
    if other.labels is None or to.labels is None:
        return
    own = names + other.absent
    theirs = np.array([-1 if at is None else at for at in locate(own, to.label_names)])
    if (differs := theirs[other.labels] != to.labels).any():
        here, there = np.array(own)[other.labels], np.array(to.label_names)[to.labels]
        _refuse_differences("labels", differs, here, there, to, other.ids is not None and to.ids is not None)


def _check_targets(other: Losses, to: Losses, by_id: bool) -> None:
    if other.targets is not None and to.targets is not None:
        differs = np.abs(other.targets - to.targets) > _ROUNDING * to.targets.std()
        _refuse_differences("targets", differs, other.targets, to.targets, to, by_id)


def _check_order(other: Outputs | Losses, to: Outputs | Losses) -> None:
    """Parts may be renamed or joined, as forget rows are test rows to a reference, but never mixed."""

    def mixed_rows(split: Texts, within: Texts) -> Mask:
        _, firsts, parts = np.unique(within, return_index=True, return_inverse=True)
        return np.asarray(split != split[firsts][parts])

    if other.split is not None and to.split is not None and mixed_rows(to.split, other.split).any():
        _refuse_differences(
            "splits", mixed_rows(other.split, to.split), other.split, to.split, to, by_id=False
        )


def _refuse_differences(
    what: str, differs: Mask, here: Texts | Floats, there: Texts | Floats, to: Outputs | Losses, by_id: bool
) -> None:
    if differs.any():
        row = int(differs.argmax())
        place = f"id {some([to.row_ids()[row]])}" if by_id else f"row {row + 1}"
        raise InputError(
            f"its {what} differ from those of {to.source.name} on {counted(int(differs.sum()), 'row')}: "
            f"{place} is {some([str(here[row])])} here and {some([str(there[row])])} there."
            + ("" if by_id else " If the rows are in another order, give both an id column.")
        )


def _rearranged(other: Outputs, names: tuple[str, ...], classes: tuple[str, ...]) -> np.ndarray:
    position = {name: index for index, name in enumerate(classes)}
    columns = np.array([position[name] for name in names])
    log_probs = np.full((len(other), len(classes)), -np.inf)
    for rows in row_blocks(*log_probs.shape):
        log_probs[rows, columns] = other.log_probs[rows]
    return log_probs
