"""`Request`: what is to be forgotten. `Partition`: the rows that it, and all earlier requests, come to."""

import json
import os
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

import numpy as np

from vestige.data.ids import (
    Keys,
    Kind,
    Listed,
    candidates,
    canonical,
    check_unmatched,
    column_keys,
    read_list,
    with_people,
)
from vestige.data.ledger import Entry, Ledger, now
from vestige.data.rows import Rows
from vestige.errors import InputError
from vestige.evidence.classes import Wanted, listed
from vestige.stats.arrays import Ints, Mask
from vestige.tables.messages import blaming, some
from vestige.tables.names import as_texts, locate, whole_number

_MOST_RETAINED = 5000  # rows to audit beside forgotten records


@dataclass(frozen=True)
class Request:
    """Classes, ids or both. Where it names neither, it is for the rows that the split marks `forget`.

    Attributes:
        people: Whether the user has named the column of people, so that the ids are surely theirs.
        may_be_gone: Whether it may name what has no rows. Otherwise that is taken for a mistake.
        name: The user's own reference, such as a ticket.
    """

    classes: Wanted = ()
    ids: Listed | None = None
    people: bool = False
    may_be_gone: bool = False
    name: str | None = None
    date: str = field(default_factory=now)

    def resolve(self, before: "Partition") -> "Partition":
        """This request on top of the earlier ones."""
        entry = Entry(date=self.date, name=self.name, classes=self._classes(before), rows=0)
        if self.ids is not None:
            entry = self._listed(self.ids, before, entry)
        elif not listed(self.classes):
            marked = before.rows.marked("forget") & ~before.covered(before.ledger.entries)
            entry = _of_rows(marked, before, entry) if marked.any() else entry
        old = before.ledger.entries
        if not (new := entry.without(old)).is_empty:
            matched = replace(before, ledger=before.ledger.added(new)).covered([new])
            new = new.model_copy(update={"rows": int(matched.sum())})
            return replace(before, ledger=before.ledger.added(new))
        # A request that is only made again is carried out again.
        again = [at for at, each in enumerate(old) if entry.without([each]) != entry]
        return replace(before, honoured=min([before.honoured, *again]))

    def _classes(self, before: "Partition") -> tuple[str, ...]:
        rows, names = before.rows, listed(self.classes)
        if names and rows.labels is None:
            raise InputError("there are no classes to forget here. List rows or people with --forget-ids.")
        # A class that was forgotten earlier may be gone from both the model and the data.
        gone = [name for name in before.classes if name not in rows.classes]
        places = locate(names, gone)
        there = rows.classes.find([name for name, at in zip(names, places, strict=True) if at is None])
        return (*(rows.classes[at] for at in there), *(gone[at] for at in places if at is not None))

    def _listed(self, given: Listed, before: "Partition", entry: Entry) -> Entry:
        rows, ledger = before.rows, before.ledger
        ids, keys = read_list(given, candidates(rows, people=self.people))
        is_lasting = keys.kind == "people" or rows.has_lasting_ids
        with blaming(os.fspath(given) if isinstance(given, str | os.PathLike) else "forget_ids"):
            chosen = keys.rows_of(ids)
            earlier = {each for old in ledger.entries for each in old.ids}
            absent = [text for text in ids if canonical(text) not in keys.known]
            hashes = ledger.hashed(map(canonical, absent))
            if unknown := [text for text, each in zip(absent, hashes, strict=True) if each not in earlier]:
                check_unmatched(unknown, keys, rows)
            if unknown and not (is_lasting and self.may_be_gone):
                remedy = (
                    "Mend the list or, if their rows are deleted already, use `vestige request --deleted`."
                )
                if keys.kind != "people":
                    remedy = "If it lists people, name their column with --group-column."
                raise InputError(
                    f"lists {some(unknown)}, which {rows.source} does not have among its {keys}. {remedy}"
                )
        if not is_lasting:
            return _of_rows(chosen, before, entry)
        before.remember(keys)
        return _with_ids(entry, keys, ids, ledger).model_copy(update={"unmatched": len(unknown)})


def _with_ids(entry: Entry, keys: Keys, ids: Sequence[str], ledger: Ledger) -> Entry:
    hashes = tuple(sorted(ledger.hashed(set(map(canonical, ids)))))
    return entry.model_copy(update={"kind": keys.kind, "column": keys.column, "ids": hashes})


def _of_rows(chosen: Mask, before: "Partition", entry: Entry) -> Entry:
    """Rows as whole people where they are that, else by their ids, and else by their contents."""
    rows = before.rows
    if rows.groups is not None:
        keys = before.keys("people", rows.group_column)
        theirs = rows.groups[chosen].tolist()
        if not (keys.rows_of(theirs) & rows.trained & ~chosen).any():
            return _with_ids(entry, keys, theirs, before.ledger)
    if rows.has_lasting_ids:
        keys = before.keys("records", rows.id_column)
        return _with_ids(entry, keys, keys.texts[chosen].tolist(), before.ledger)
    keys = before.keys("contents", json.dumps(rows.features) if rows.features else None)
    stays, ids = ~chosen & ~before.covered(before.ledger.entries), set()
    staying, trained = (
        Counter(name for text in keys.texts[each].tolist() for name in _names_of(text))
        for each in (stays, stays & rows.trained)
    )
    for row in np.flatnonzero(chosen).tolist():
        # Its inputs if no row that stays has them, else its label too, and else its place among its copies.
        inputs, labelled = _names_of(keys.texts[row])
        [key] = before.ledger.hashed([labelled if staying[inputs] else inputs])
        if staying[labelled]:
            key += f" {bisect_left(before.training_copies(keys.column, key), row)} {trained[labelled]}"
        ids.add(key)
    return entry.model_copy(update={"kind": keys.kind, "column": keys.column, "ids": tuple(sorted(ids))})


def _names_of(contents: str) -> tuple[str, str]:
    return contents.partition(":")[0], contents.partition(" ")[0]


@dataclass(frozen=True, eq=False)
class Partition:
    """A request laid over rows. `ledger` ends with it, and the model has yet to forget the `pending` ones."""

    rows: Rows
    ledger: Ledger
    honoured: int
    _lookups: dict[tuple[Kind, str | None], tuple[Keys, dict[str, list[int]]]] = field(default_factory=dict)

    @property
    def pending(self) -> Sequence[Entry]:
        return self.ledger.entries[self.honoured :]

    @property
    def has_records(self) -> bool:
        return any(entry.ids for entry in self.pending)

    @property
    def classes(self) -> list[str]:
        """Every class that was ever to be forgotten."""
        return list(dict.fromkeys(name for entry in self.ledger.entries for name in entry.classes))

    @cached_property
    def erased(self) -> Mask:
        """The rows that no model may be trained on again."""
        return self.covered(self.ledger.entries) | self.rows.marked("forget")

    @cached_property
    def retain(self) -> Mask:
        return self.rows.trained & ~self.erased

    @cached_property
    def forget(self) -> Mask:
        """The training rows that a method may read in order to forget them. Earlier people's are not."""
        classes = self._of_classes(self.pending if self.has_records else self.ledger.entries)
        allowed = classes & ~self._of_ids(self.ledger.entries)
        return self.rows.trained & (self._of_ids(self.pending) | allowed)

    @cached_property
    def held_out(self) -> Mask:
        return self.rows.held_out & ~self._of_ids(self.ledger.entries)

    def audited(self) -> tuple[Rows, Ints]:
        """The rows with their roles in an audit, and which of them it takes: none, if none is held out."""
        rows, held_out = self.rows, self.held_out
        if not self.has_records:
            return replace(rows, split=None), np.flatnonzero(held_out)
        forget = rows.trained & self._of_ids(self.pending)
        roles = np.select([held_out, forget, self.retain], ["test", "forget", "retain"], "val")
        retained = np.random.default_rng(0).permutation(np.flatnonzero(self.retain))[:_MOST_RETAINED]
        chosen = np.union1d(np.flatnonzero(held_out | forget), retained)
        last = next(entry for entry in reversed(self.pending) if entry.ids)
        if last.kind == "people":
            rows = replace(rows, groups=self.keys("people", last.column).unified())
        ids = as_texts(np.arange(len(rows))) if rows.ids is None else rows.ids
        rows = with_people(replace(rows, split=roles, ids=ids))
        return rows, chosen if held_out.any() and forget.any() else chosen[:0]

    def covered(self, entries: Sequence[Entry]) -> Mask:
        """The rows that these requests name."""
        return self._of_ids(entries) | self._of_classes(entries)

    @property
    def copies(self) -> Mask:
        """The erased rows that have no id, and copies that stay. Any of those could be a newcomer's."""
        entries = self.ledger.entries
        return self._of_ids(
            [e.model_copy(update={"ids": [key for key in e.ids if " " in key]}) for e in entries]
        )

    def present(self, entry: Entry) -> int:
        """How many of a request's ids have rows."""
        return sum(map(bool, self._places(entry)))

    def training_copies(self, column: str | None, hashed: str) -> list[int]:
        return [row for row in self._lookup("contents", column)[1].get(hashed, []) if self.rows.trained[row]]

    @cached_property
    def _erased_copies(self) -> dict[str, list[int]]:
        """Each such id takes one more of its copies, until only as many are left as were to stay."""
        found: dict[str, list[int]] = {}
        taken = set[int]()
        for entry in self.ledger.entries:
            for key in (key for key in entry.ids if " " in key):
                hashed, place, staying = key.split()
                copies = self.training_copies(entry.column, hashed)
                free = [row for row in copies[int(place) :] + copies[: int(place)] if row not in taken]
                found[key] = free[:1] if len(free) > int(staying) else []
                taken.update(found[key])
        return found

    def _places(self, entry: Entry) -> list[list[int]]:
        """Where each of a request's ids is among the keys."""
        index = {} if entry.kind is None else self._lookup(entry.kind, entry.column)[1]
        return [self._erased_copies[key] if " " in key else index.get(key, []) for key in entry.ids]

    def keys(self, kind: Kind, column: str | None) -> Keys:
        return self._lookup(kind, column)[0]

    def remember(self, keys: Keys) -> None:
        if (keys.kind, keys.column) not in self._lookups:
            index = defaultdict(list)
            for ids in zip(*map(_names_of, keys.ids), strict=True) if keys.kind == "contents" else [keys.ids]:
                for at, each in enumerate(self.ledger.hashed(ids)):
                    index[each].append(at)
            self._lookups[keys.kind, keys.column] = keys, dict(index)

    def _lookup(self, kind: Kind, column: str | None) -> tuple[Keys, dict[str, list[int]]]:
        """The keys, and where each hash is among their ids."""
        if (kind, column) not in self._lookups:
            if (keys := column_keys(self.rows, kind, column)) is None:
                lacking = f"column {column}" if column else "column of people" if kind == "people" else "ids"
                raise InputError(
                    f"{self.rows.source}: has no {lacking}, by which an earlier request went, so its rows "
                    "could be trained on again. Give a table that has it, and name people's with "
                    "--group-column."
                )
            self.remember(replace(keys, column=column))
        return self._lookups[kind, column]

    def _of_ids(self, entries: Sequence[Entry]) -> Mask:
        found: dict[Keys, list[int]] = defaultdict(list)
        for entry in entries:
            if entry.kind is not None:
                found[self.keys(entry.kind, entry.column)] += chain.from_iterable(self._places(entry))
        rows = np.zeros(len(self.rows), np.bool_)
        for keys, places in found.items():
            rows |= np.isin(keys.codes, places, kind="table") if places else False
        return rows

    def _of_classes(self, entries: Sequence[Entry]) -> Mask:
        rows, names = self.rows, [name for entry in entries for name in entry.classes]
        if not names:
            return np.zeros(len(rows), np.bool_)
        found = locate(names, rows.classes)
        for name, at in zip(names, found, strict=True):
            if rows.labels is None or (
                at is None and rows.classes.are_numbers == (whole_number(name) is None)
            ):
                raise InputError(
                    f"{rows.source}: does not label its rows as when {name!r} was forgotten, so that class "
                    "could be trained on again. Give the same labels, or list them with --class-names."
                )
        return np.isin(np.asarray(rows.labels), [at for at in found if at is not None])
