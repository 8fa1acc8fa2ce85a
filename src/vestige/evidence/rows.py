"""Row ids, splits and groups: checking them, and joining two sources on them."""

import re
from dataclasses import dataclass

import numpy as np

from vestige.errors import InputError
from vestige.stats.arrays import Ints, Texts
from vestige.tables.messages import Places, some
from vestige.tables.names import MISSING, Array, as_texts, loosely, text_array

ROLES = ("retain", "forget", "test", "calibration")
# What people call each part. Only the first three were trained on.
PARTS = {
    "train": ("train", "training"),
    "retain": ("retain",),
    "forget": ("forget",),
    "test": ("test", "testing", "holdout"),
    "val": ("val", "valid", "validation", "dev", "eval"),
    "calibration": ("calibration",),
}
PART_OF = {word: part for part, words in PARTS.items() for word in words}
_PEOPLE = ("Na", "Nan", "Null")  # names, though they spell a missing value
_IF_REPEATED = (
    "Remove repeated rows, or choose another column with --id-column ('' for none). "
    "If it says whose row it is, name it with --group-column."
)
_FLOATED = re.compile(r"-?[0-9]+[.,]0")  # an integer that passed through a column of floats


def one_per_row(values: Array, what: str, rows: int) -> Array:
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.shape != (rows,):
        found = f"{len(values):,} {what}" if values.ndim == 1 else f"{what} of shape {values.shape}"
        raise InputError(f"has {rows:,} rows but {found}.")
    return values


def checked_keys(stored: Array, what: str, rows: int, places: Places) -> Texts:
    """Ids or groups as text. `what` says which."""
    ids = as_texts(one_per_row(stored, f"{what}s", rows))
    if _FLOATED.fullmatch(ids[0]) and all(map(_FLOATED.fullmatch, ids.tolist())):
        ids = text_array([text[:-2] for text in ids.tolist()])
    empty = ids == "" if what == "id" else np.isin(np.strings.lower(ids), [*MISSING]) & ~np.isin(ids, _PEOPLE)
    if empty.any():
        raise InputError(f"{places(empty.argmax())}: the {what} is missing.")
    return ids


def checked_ids(stored: Array, rows: int, places: Places, remedy: str = _IF_REPEATED) -> Texts:
    ids = checked_keys(stored, "id", rows, places)
    keys = stored.ravel() if stored.dtype.kind in "iu" else ids  # integers sort far faster
    order = np.argsort(keys, kind="stable")
    repeats = np.flatnonzero(keys[order[1:]] == keys[order[:-1]])
    if repeats.size:
        first, second = order[repeats[0]], order[repeats[0] + 1]
        raise InputError(
            f"{places(first)} and {places(second)} have the same id, {some([ids[first]])}. {remedy}"
        )
    return ids


def checked_split(stored: Array, rows: int, places: Places, warnings: list[str]) -> Texts | None:
    """The rows' roles. Rows marked val are the test rows if no others are. A split into folds is none."""
    values, indices = np.unique(as_texts(one_per_row(stored, "split values", rows)), return_inverse=True)
    parts = [PART_OF.get(loosely(value), "") for value in values.tolist()]
    if "" not in parts:
        renamed = {"train": "retain", "val": "calibration" if "test" in parts else "test"}
        return text_array([renamed.get(part, part) for part in parts])[indices]
    if {"train", "retain", "forget"}.isdisjoint(parts):
        warnings.append(
            f"The split ({some(values.tolist())}) marks no rows as trained on, so it was ignored."
        )
        return None
    row = (np.array(parts) == "")[indices].argmax()
    raise InputError(
        f"{places(row)}: the split is {some([values[indices[row]]])}, not one of {', '.join(PARTS)}."
    )


@dataclass(frozen=True)
class RowKeys:
    """The ids, split and groups of a source: as stored, or once checked as `RowEvidence` holds them."""

    ids: Array | None = None
    split: Array | None = None
    groups: Array | None = None

    def checked(self, rows: int, places: Places, warnings: list[str]) -> "RowKeys":
        return RowKeys(
            None if self.ids is None else checked_ids(self.ids, rows, places),
            None if self.split is None else checked_split(self.split, rows, places, warnings),
            None if self.groups is None else checked_keys(self.groups, "group", rows, places),
        )


def rows_by_id(ids: Texts, wanted: Texts, owner: str) -> Ints:
    """Where each of `owner`'s ids is among `ids`."""
    if np.array_equal(ids, wanted):
        return np.arange(len(ids))
    place = {key: row for row, key in enumerate(ids.tolist())}
    rows = np.array([place.get(key, -1) for key in wanted.tolist()], np.intp)
    if (missing := rows < 0).any():
        raise InputError(
            f"lacks {np.count_nonzero(missing):,} of the {len(wanted):,} ids of {owner}: "
            f"{some(wanted[missing].tolist())}. To match rows by position instead, use --id-column ''."
        )
    return rows
