"""From models, their data and a request to an audit's evidence, or to a replay that makes it needless."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from vestige.api.audit_records import audit_records
from vestige.api.results import Receipt
from vestige.api.retrain import job_of, references
from vestige.api.subject import Subject
from vestige.api.verify import replay
from vestige.data.download import cache_folder
from vestige.data.ids import Listed
from vestige.data.request import Partition
from vestige.data.rows import Inputs
from vestige.errors import InputError
from vestige.evidence.classes import Wanted
from vestige.evidence.outputs import Losses, Outputs
from vestige.files import PathLike
from vestige.models.model import Selection, Trainable
from vestige.models.opening import beside
from vestige.models.options import ModelOptions
from vestige.plurals import counted

_EARLIER = "People of earlier requests are still, or again, in the data."
_THEIR_VERDICT = "These are the people of earlier requests. The verdict is not on the latest one."
_SIGNS_OF_A_LEAK = ("may-be-seeds", "some-exposed")


class Gathered(NamedTuple):
    """The arguments of an audit of outputs."""

    outputs: Outputs | Losses
    original: Outputs | Losses | None
    references: Sequence[object]
    forgotten: list[str] | None
    doubt: "Receipt | Gathered | None" = None
    """What replay, or the people of earlier requests, show against the model. Only a leak says more."""


def gather(
    model: object,
    data: Inputs,
    original: object,
    given_references: list[object],
    forgotten: Wanted | None,
    forget_ids: Listed | None,
    ledger: PathLike | None,
    retrain: int,
    **options: Any,
) -> Receipt | Gathered:
    """A receipt where replay decides, or where there are no held-out rows for anything else."""
    subject = Subject.open(model, ModelOptions(**options), ledger)
    before = None if original is None else Subject.open(*beside(model, original, subject.model.options))
    subject = replace(subject, honoured=0 if before is None else before.honoured)
    partition = subject.partition(data, forgotten, forget_ids)
    if not partition.pending:
        raise InputError(
            "say what was to be forgotten: --forgotten CLASS, --forget-ids FILE or --ledger FILE."
        )
    has_rows, doubt = len(partition.audited()[1]) > 0, None
    if isinstance(subject.model, Trainable) and (
        subject.record or not subject.model.takes_steps or not has_rows
    ):
        receipt = replay(subject.for_training(), partition)
        if receipt.verdict != "inconclusive" or not has_rows:
            return receipt
        doubt = receipt if receipt.code == "lists-their-values" else None
    if not has_rows:
        raise InputError(
            f"{partition.rows.source}: an audit needs the forgotten rows, and others that are marked test."
        )
    found = _measured(subject, before, partition, given_references, retrain)
    return found._replace(doubt=doubt or found.doubt)


def _measured(
    subject: Subject,
    before: Subject | None,
    partition: Partition,
    given_references: list[object],
    retrain: int,
) -> Gathered:
    """People whom the original had forgotten may have been learnt again, so their rows are run too."""
    entries = partition.ledger.entries
    back = [at for at, entry in enumerate(entries[: partition.honoured]) if partition.present(entry)]
    whole = replace(partition, honoured=min([partition.honoured, *back]))
    if not len(whole.audited()[1]):  # none of theirs is a training row
        whole = partition
    outputs, first = _evidence(subject, whole), None if before is None else _evidence(before, whole)
    made = _references((before or subject).for_training(), whole, retrain) if retrain else []
    if gone := sum(len(entry.ids) - partition.present(entry) for entry in entries):
        outputs = _warned(
            outputs, f"Not tested, as the data has no rows of theirs: {counted(gone, 'erased id')}."
        )
    is_forget = np.asarray(outputs.split == "forget")
    is_earlier = is_forget & ~partition.covered(partition.pending)[whole.audited()[1]]
    doubt = None
    if is_earlier.any():  # the original has no trace of them, so they are tested apart
        if given_references and not made:  # which could clear a model that has learnt them again
            raise InputError(f"{_EARLIER} Add --retrain 3 to test them too.")
        theirs, *usual = (each.take(~is_forget | is_earlier) for each in (outputs, *made))
        own, found = (
            Gathered(_warned(theirs, _THEIR_VERDICT), None, usual, None),
            "Only --retrain tests them.",
        )
        if made:
            finding = audit_records(theirs, usual)
            if finding.verdict == "leak":
                return own
            doubt = own if finding.code in _SIGNS_OF_A_LEAK else None
            found = f"The verdict is not on them; their own is {finding.verdict}."
        outputs, *made = (each.take(~is_earlier) for each in (outputs, *made))
        outputs, first = _warned(outputs, f"{_EARLIER} {found}"), first and first.take(~is_earlier)
    return Gathered(outputs, first, [*given_references, *made], partition.classes or None, doubt)


def _warned(evidence: Outputs | Losses, warning: str) -> Outputs | Losses:
    return replace(evidence, warnings=(*evidence.warnings, warning))


def _evidence(subject: Subject, partition: Partition) -> Outputs | Losses:
    """Under the model's own name and hash."""
    model, (rows, chosen) = subject.model, partition.audited()
    features = isinstance(model, Trainable) and model.has_features(
        Selection(rows, np.flatnonzero(partition.retain))
    )
    evidence = model.evidence(rows, chosen, features=features)
    if not subject.inputs:
        return evidence
    source = subject.inputs.get("weights") or subject.inputs["model"]
    hashed = next(iter(source.sha256.values()), None)
    return replace(evidence, source=replace(evidence.source, name=source.name, sha256=hashed))


def _references(subject: Subject, partition: Partition, count: int) -> list[Outputs | Losses]:
    """They hold people's rows, so they stay in the cache only until the last is done."""
    folder = cache_folder() / "references" / job_of(subject, partition)[:16]
    made = references(subject, partition, range(1, 1 + count), folder)
    shutil.rmtree(folder)
    return [
        replace(each, source=replace(each.source, name=f"reference {n}", sha256=None))
        for n, each in enumerate(made, 1)
    ]
