"""`vestige.verify`: train the model again by its recipe, and see whether the same model comes out."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import zip_longest
from typing import Any

import numpy as np

from vestige import __version__
from vestige.api.record import Record, as_json, environment
from vestige.api.results import Receipt
from vestige.api.subject import Subject
from vestige.audits.judge import Finding
from vestige.data.digests import digest
from vestige.data.ids import Listed, canonical
from vestige.data.ledger import Entry, Ledger
from vestige.data.memory import as_table
from vestige.data.request import Partition
from vestige.data.rows import Inputs
from vestige.errors import InputError
from vestige.evidence.classes import Wanted
from vestige.files import PathLike
from vestige.models.model import NoRecipe, Procedure, Selection, Trainable
from vestige.models.options import ModelOptions
from vestige.progress import showing_progress
from vestige.report.rulings.replay import describe_replay
from vestige.results.base import InputFile, Provenance
from vestige.results.receipt import CheckedRequest
from vestige.stats.arrays import Mask
from vestige.tables.names import as_text

_LATEST_REQUESTS = 3  # how many a model is tried for being behind by, at one training each


def verify(
    model: object,
    data: Inputs,
    *,
    forgotten: Wanted | None = None,
    forget_ids: Listed | None = None,
    ledger: PathLike | None = None,
    **options: Any,
) -> Receipt:
    """Prove that a model was trained without some people, rows or classes. None of their rows is needed.

    The verdict is `no-leak-found` if the model equals what its recipe gives on the data without them, and
    `leak` if it equals what that gives with them. A replay that gives neither is `inconclusive`.

    Args:
        model: A model of a table, or a network that Vestige trained from a base or a recipe.
        data: The table that it was trained on, in that order, with or without the erased rows.
        forgotten, forget_ids: Classes, and people or rows, as for `unlearn`.
        ledger: Every request so far. By default the one beside a model that `unlearn` made.
        options: How to open the model and read the rows: see `vestige.ModelOptions`.
    """
    subject = Subject.open(model, ModelOptions(**options), ledger).for_training()
    if subject.ledger is None and (forgotten or forget_ids is not None):  # a model that was passed on
        subject = replace(subject, ledger=Ledger(), honoured=0)
    partition = subject.partition(data, forgotten, forget_ids, may_be_gone=True)
    if not len(partition.ledger):
        raise InputError(
            "say whose erasure to verify: --forget-ids FILE, --forgotten CLASS or --ledger FILE."
        )
    if not subject.trainable.is_trained:
        raise InputError(
            f"the {subject.model.description} is not fitted, or has no --weights. Give the trained model."
        )
    return replay(subject, partition)


def replay(subject: Subject, partition: Partition) -> Receipt:
    rows, model = partition.rows, subject.trainable
    if not partition.retain.any():
        raise InputError(f"{rows.source}: no training row is left. Give the retained rows too.")
    with showing_progress("Replaying", model.options.progress):
        finding = _finding(model, partition, subject.record)
    retained = int(partition.retain.sum())
    words = describe_replay(finding, retained, made_by_unlearn=subject.record is not None)
    requests = [_checked(entry, partition) for entry in partition.ledger.entries]
    return Receipt(
        provenance=_provenance(subject, partition),
        verdict=finding.verdict,
        code=finding.code,
        reason=words["reason"],
        advice=words["advice"],
        basis=None if finding.verdict == "inconclusive" else "replay",
        model=model.description,
        requests=requests,
        retained_rows=retained,
        erased_rows=int(partition.erased.sum()),
        warnings=list(_warnings(requests, partition)),
    )


def _finding(model: Trainable, partition: Partition, record: Record | None) -> Finding:
    how = Procedure() if record is None else Procedure(record.method, record.settings, record.seed)
    retain = Selection(partition.rows, np.flatnonzero(partition.retain))
    try:
        without = model.replayed(retain, how)
    except NoRecipe as error:
        return Finding("inconclusive", "cannot-replay", {"cause": str(error)})
    if without.equals(model, retain):
        return listed_values(model, without, partition) or Finding("no-leak-found", "replayed")
    for kept in _perhaps_kept(partition):
        with suppress(InputError):  # rows that it cannot be trained on, such as of a class that it lacks
            if model.replayed(Selection(partition.rows, np.flatnonzero(partition.retain | kept)), how).equals(
                model, retain
            ):
                if not (kept & ~partition.copies).any():
                    return Finding("inconclusive", "only-copies", {"kept": int(kept.sum())})
                return Finding("leak", "trained-on-them", {"kept": int(kept.sum())})
    if listing := listed_values(model, without, partition):
        return listing
    gap = model.gap_in_recipe()
    if gap and (gap != "no-seed" or not model.retrained(retain, 1).equals(without, retain)):
        return Finding("inconclusive", gap)
    if record is not None and record.rows.get("retain", len(retain)) != len(retain):
        return Finding("inconclusive", "other-rows", {"before": record.rows["retain"]})
    here = environment()
    made = {} if record is None else record.environment
    if others := [
        f"{name} {value}, not {here[name]}" for name, value in made.items() if here.get(name, value) != value
    ]:
        return Finding("inconclusive", "other-versions", {"cause": " and ".join(others)})
    return Finding("inconclusive", "replay-differs")


def listed_values(model: Trainable, replayed: Trainable, partition: Partition) -> Finding | None:
    """A list of categories may name a person, though the model has learnt nothing from their rows.

    A value counts if no other row has it, and it does not come with the recipe or is an erased id. A number
    may be one by chance, unless the list is of the ids' column.
    """
    ledger, found = partition.ledger, 0
    column_of = {each: entry.column for entry in ledger.entries for each in entry.ids}
    for lists in zip_longest(model.categories(), replayed.categories(), fillvalue=()):
        own, by_recipe = ({canonical(as_text(value)) for value in each} for each in lists)
        hashed = dict(zip(own, ledger.hashed(own), strict=True))
        if suspect := {text for text in own if text not in by_recipe or hashed[text] in column_of}:
            name, cells = _column_like(own, partition)
            found += sum(
                text not in by_recipe or not text.isdigit() or column_of[hashed[text]] == name
                for text in suspect - cells
            )
    return Finding("inconclusive", "lists-their-values", {"values": found}) if found else None


def _column_like(values: set[str], partition: Partition) -> tuple[str, set[str]]:
    """The input that is most like these values, and what the rows that were not erased have in it."""
    x, kept = partition.rows.x, ~partition.erased
    if (table := as_table(x)) is not None:
        columns = [(each.name, each.texts) for each in table.columns if not each.is_list]
    else:
        columns = [("", each) for each in x.T] if isinstance(x, np.ndarray) and x.ndim == 2 else []
    inputs = (
        (name, {canonical(as_text(cell)) for cell in set(cells[kept].tolist())}) for name, cells in columns
    )
    return min(inputs, key=lambda column: len(column[1] ^ values), default=("", set()))


def _perhaps_kept(partition: Partition) -> Iterator[Mask]:
    """The erased rows that a failed erasure would have kept: all that are there, or the latest requests'."""
    entries, there = partition.ledger.entries, partition.rows.trained & partition.erased
    sizes = {0}
    for honoured in (0, *range(len(entries) - 1, max(0, len(entries) - 1 - _LATEST_REQUESTS), -1)):
        kept = there & ~partition.covered(entries[:honoured])
        if (size := int(kept.sum())) not in sizes:
            sizes.add(size)
            yield kept


def _checked(entry: Entry, partition: Partition) -> CheckedRequest:
    present = partition.present(entry)
    return CheckedRequest(
        date=entry.date,
        name=entry.name,
        classes=list(entry.classes),
        unit="people" if entry.kind == "people" else "records",
        count=len(entry.ids),
        rows=entry.rows,
        unmatched=entry.unmatched,
        count_now=present,
        rows_now=int(partition.covered([entry]).sum()) if present or entry.classes else 0,
    )


def _warnings(requests: list[CheckedRequest], partition: Partition) -> Iterator[str]:
    if erased := int(partition.erased.sum()):
        dates = list(dict.fromkeys(each.date[:10] for each in requests if each.rows_now))
        yield (
            f"Erased rows that are still, or again, in the data: {erased:,}, of the requests of "
            f"{', '.join(dates[:5]) or 'its split'}{', …' if len(dates) > 5 else ''}. Delete them, or any "
            "training without the ledger will learn them."
        )
    if unmatched := sum(each.unmatched for each in requests):
        yield (
            f"Ids that matched no row when they were listed: {unmatched:,}. Their rows were deleted already, "
            "or the ids are misspelt and the people are still in the data. Replay cannot tell which."
        )


def _provenance(subject: Subject, partition: Partition) -> Provenance:
    rows, inputs = partition.rows, []
    reading = "; ".join([f"{len(rows):,} rows", *rows.notes])
    inputs.append(InputFile(role="data", name=os.fspath(rows.source), sha256=digest(rows), reading=reading))
    for role, source in subject.inputs.items():
        files = source.sha256.items() or [(source.name, None)]
        inputs += [
            InputFile(
                role=role, name=name if name == source.name else f"{name} in {source.name}", sha256=hashed
            )
            for name, hashed in files
        ]
    if not subject.inputs:
        inputs.append(
            InputFile(
                role="model",
                name="in memory, with the hash of what it has learnt",
                sha256=subject.trainable.digest(),
            )
        )
    settings = {
        "recipe": subject.trainable.recipe,
        "environment": environment(),
        "ledger": partition.ledger.head,
    }
    return Provenance(version=__version__, date=date.today(), inputs=inputs, settings=as_json(settings))
