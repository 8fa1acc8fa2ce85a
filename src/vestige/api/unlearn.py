"""`vestige.unlearn`: make a model forget, check the result, and save it with its record and ledger."""

import os
import time
import warnings
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from vestige.api.audit import audit
from vestige.api.record import LedgerMark, Record
from vestige.api.results import Audit, Receipt
from vestige.api.subject import Made, Subject, training_sets
from vestige.api.verify import listed_values, replay
from vestige.audits.judge import Finding
from vestige.data.digests import row_digests
from vestige.data.ids import Listed
from vestige.data.ledger import LEDGER_FILE, Ledger
from vestige.data.request import Partition, Request
from vestige.data.rows import Inputs
from vestige.errors import InputError
from vestige.evidence.classes import Wanted, listed
from vestige.evidence.outputs import Losses, Outputs
from vestige.files import PathLike
from vestige.folders import new_folders
from vestige.models.model import OVERLAP, Procedure, Selection, Trainable
from vestige.models.naming import fit_in_words
from vestige.models.options import ModelOptions
from vestige.report.rulings.replay import describe_replay
from vestige.results.base import Verdict
from vestige.unlearning.outcome import Outcome

REPORT_FILE = "report.html"
_TRIED_ROWS = 5000


@dataclass(frozen=True, repr=False)
class Unlearned(Made):
    """The new `model`, and what was done. `predict`, `verify` and a later `unlearn` take it as a model."""

    audit: Audit | Receipt | None = None
    """The check of the new model, where the data allowed one."""
    evidence: Mapping[str, Outputs | Losses] = field(default_factory=dict)
    """The outputs behind an audit, by their files' names."""

    @classmethod
    def of(cls, outcome: Outcome[Trainable], record: Record, ledger: Ledger) -> "Unlearned":
        made = outcome.method, outcome.settings, outcome.seed, outcome.changed, outcome.notes
        return cls(outcome.model.native, *made, outcome.model, record, ledger)

    @property
    def verdict(self) -> Verdict | None:
        return None if self.audit is None else self.audit.verdict

    @property
    def preprocessor(self) -> object:
        """A Hugging Face model's tokenizer or image processor."""
        return getattr(self.opened, "preprocessor", None)

    def save(self, folder: PathLike) -> None:
        """Write the model and its record to a new folder, and all that is private to FOLDER-audit."""
        with new_folders(folder) as (public, private):
            self.opened.save(public)
            self._write_the_rest(public, private)

    def _write_the_rest(self, public: Path, private: Path) -> None:
        self.record.write(public)
        if len(self.ledger):
            self.ledger.write(private / LEDGER_FILE)
        for name, evidence in self.evidence.items():
            evidence.save(private / name)
        if self.audit is not None:
            self.audit.save(private / "result.json")
            self.audit.report(private / REPORT_FILE)


def unlearn(
    model: object,
    method: object = None,
    *,
    data: Inputs = None,
    forgotten: Wanted | None = None,
    forget_ids: Listed | None = None,
    ledger: PathLike | None = None,
    out: PathLike | None = None,
    retain: Inputs = None,
    forget: Inputs = None,
    classes: Wanted | None = None,
    factory: object = None,
    settings: Mapping[str, object] | None = None,
    head: str | None = None,
    stop: bool | float | None = None,
    seed: int = 0,
    **options: Any,
) -> Unlearned:
    """Make a copy of the model that has forgotten some classes, people or rows. The model is left as it is.

    Give the training `data` with a request, and the result is also checked. Or split the rows yourself, and
    give `retain`, `forget` and `classes`.

    Args:
        model: A model of a table, or a PyTorch or Hugging Face model, in any form that `predict` takes.
        method: A name from `vestige list`, `module:Name`, or your own class, instance or function. By
            default the model is retrained if its recipe is known. If not, a classifier is rebuilt (for people
            or rows, from its pretrained base), and a language model is trained until it no longer
            says the answers, which only hides them.
        data: What the model was trained on, in any form that `predict` takes.
        forgotten: The classes to forget.
        forget_ids: The people or rows to forget: their ids, or a file that lists them.
        ledger: The earlier requests, if they are not beside the model. A new one is added to it.
        out: A new folder to `save` in. The model is then checked as it opens from there.
        retain, forget: The training rows to keep and to forget: an (inputs, labels) pair, a table, a
            dictionary of columns, a Dataset, or a `vestige.methods.Data`.
        classes: The classes that `forget` holds. Leave it out to forget single records.
        factory: A function that builds the model as it was before training. It stands for `base`.
        settings: Changes to the method's defaults, by name.
        head: The last linear layer's name in `named_modules()`, if running the model does not find it.
        stop: Whether the stop rule finds the rate and the epochs; by default it does with `data`, or for
            a language model with no `method`. A number is the forget accuracy to reach.
        seed: Fixes the result. The caller's random state is left as it was.
        options: How to open the model and read the rows: see `vestige.ModelOptions`.
    """
    if data is None and (forget_ids is not None or hasattr(method, "columns")):
        raise InputError("give the table that the model was trained on as data=.")
    if data is not None and (retain is not None or forget is not None):
        raise InputError("give either data= with a request, or retain= and forget=.")
    named = listed(next((each for each in (forgotten, classes) if each is not None), ()))
    how = Procedure(method, settings, seed, named, not named, stop, head)
    options |= {} if factory is None else {"base": factory}
    with nullcontext(None) if out is None else new_folders(out) as staged:
        subject = Subject.open(model, ModelOptions(**options), ledger).for_training()
        how = replace(how, in_place=isinstance(model, str | os.PathLike) and subject.folder is not None)
        if data is None:
            result = _on_sets(subject, retain, forget, how)
            if staged:
                result.opened.save(staged[0])
        else:
            request = data, named, forget_ids
            partition = subject.partition(*request) if ledger is None else subject.entered(*request, ledger)
            result = _on_request(subject, partition, how, staged and staged[0])
        if staged:
            result._write_the_rest(*staged)
    return result


def _on_request(subject: Subject, partition: Partition, how: Procedure, folder: Path | None) -> Unlearned:
    model, (retain, forget) = subject.trainable, training_sets(partition)
    model.check_training_rows(retain)
    before = _evidence(model, partition, retain)
    stops = how.stop is True or (how.stop is None and model.stops_unasked)
    how = replace(
        how,
        classes=() if partition.has_records else partition.classes,
        records=partition.has_records,
        stop=_stop_rule(before) if stops else how.stop,
    )
    if not model.takes_steps:  # steps keep pushing an earlier class away; a fit has never seen it
        earlier = partition.covered(partition.ledger.entries[: subject.honoured])
        forget = Selection(partition.rows, np.flatnonzero(partition.forget & ~earlier))
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the notes repeat them
        outcome = model.unlearned(retain, forget if len(forget) else None, how)
    seconds = round(time.perf_counter() - start, 1)
    _refuse_listed_ids(outcome.model, partition)
    outcome = replace(outcome, model=outcome.model.marked(str(LedgerMark.of(partition.ledger))))
    saved = outcome.model if folder is None else outcome.model.save(folder, retain)
    facts = {"rows": {"forget": len(forget), "retain": len(retain)}, "seconds": seconds}
    record = subject.record_of(outcome, partition.ledger, partition.rows, **facts)
    successor = subject.succeeded_by(saved, folder, record)
    checked: Audit | Receipt | None = None
    evidence: dict[str, Outputs | Losses] = {}
    try:
        if not model.takes_steps:
            checked = replay(successor, partition)
        if before is None or (after := _evidence(saved, partition, retain)) is None:
            raise InputError(
                "it needs rows that the model never saw, marked test. `vestige verify` needs none."
            )
        if model.takes_steps:
            evidence = {"unlearned.npz": after, "original.npz": before}
            new, old = (
                replace(each, source=replace(each.source, name=name)) for name, each in evidence.items()
            )
            checked = audit(new, original=old, forgotten=partition.classes or None)
        remarks = [f"{fit_in_words(after)}. Before: {fit_in_words(before).lower()}."]
        leak = checked if isinstance(checked, Audit) and checked.verdict == "leak" else None
        # Only what a model answers can follow from other rows. A trace of records may be in its base.
        if leak and how.method is None and (not how.records or leak.code == "recites"):
            checked = _unless_never_taught(leak, successor, partition)
    except InputError as error:  # a model that took long to make is kept
        remarks = [] if checked else [f"There was no audit: {error}"]
    outcome = replace(outcome, notes=(*outcome.notes, *remarks))
    record = record.model_copy(update={"notes": list(outcome.notes), "verdict": checked and checked.verdict})
    return replace(Unlearned.of(outcome, record, partition.ledger), audit=checked, evidence=evidence)


def _refuse_listed_ids(new: Trainable, partition: Partition) -> None:
    if listed_values(new, new, partition):
        raise InputError("the recipe's list of categories names an erased id. Remove it, and unlearn again.")


def _unless_never_taught(leak: Audit, new: Subject, partition: Partition) -> Audit | Receipt:
    """A model that replay shows to be an honest retraining is not accused. Nor is it cleared."""
    receipt = replay(new, partition)
    if receipt.verdict != "no-leak-found":
        return leak
    doubt = Finding("inconclusive", "never-taught", {"cause": leak.reason})
    return receipt.model_copy(update=describe_replay(doubt, receipt.retained_rows, made_by_unlearn=True))


def _evidence(model: Trainable, partition: Partition, retain: Selection) -> Outputs | Losses | None:
    """On the rows of an audit.

    A model of a table is replayed instead, so a few rows show how well it fits.
    """
    if not model.takes_steps:
        unseen = Selection(partition.rows, np.flatnonzero(partition.held_out & ~partition.erased))
        tried = (unseen if len(unseen) else retain).sample(_TRIED_ROWS)
        return model.evidence(tried.alone(), np.arange(len(tried))) if model.is_trained else None
    rows, chosen = partition.audited()
    return model.evidence(rows, chosen, features=model.has_features(retain)) if len(chosen) else None


def _stop_rule(before: Outputs | Losses | None) -> bool | float:
    """Forgotten records should be predicted as often as unseen ones are, and a forgotten class never."""
    if not isinstance(before, Outputs) or before.split is None:
        return True
    return float((before.predictions == before.labels)[before.split == "test"].mean())


def _on_sets(subject: Subject, retain: Inputs, forget: Inputs, how: Procedure) -> Unlearned:
    """A set that is read as rows obeys its split and the earlier requests, and the ledger takes this one."""
    model, is_new = subject.trainable, subject.ledger is not None and not len(subject.ledger)
    last: Partition | None = None
    if retain is not None and not (is_new and model.is_prepared(retain)):
        last = subject.earlier(subject.rows(retain))
        retain = Selection(last.rows, np.flatnonzero(last.retain))
    if forget is not None and not (is_new and model.is_prepared(forget)):
        rows = subject.rows(forget)
        chosen = rows.marked("forget") if rows.marked("forget").any() else rows.trained
        last = subject.earlier(replace(rows, split=np.where(chosen, "forget", "val")))
        forget = Selection(rows, np.flatnonzero(chosen))
    comparable = how.records and isinstance(retain, Selection) and isinstance(forget, Selection)
    if comparable and set(row_digests(forget.x)) <= set(row_digests(retain.x)):
        if how.method is None:
            raise InputError(OVERLAP)
        warnings.warn(OVERLAP, stacklevel=3)
    ledger = subject.known_ledger() if last is None else Request(how.classes).resolve(last).ledger
    outcome = model.unlearned(retain, forget, how)
    if isinstance(retain, Selection):
        _refuse_listed_ids(outcome.model, Partition(retain.rows, ledger, 0))
    if len(ledger) and not model.takes_steps:  # a network is often handed on bare, with sets of the caller's
        outcome = replace(outcome, model=outcome.model.marked(str(LedgerMark.of(ledger))))
    sets = {"forget": forget, "retain": retain}
    counts = {name: len(each) for name, each in sets.items() if isinstance(each, Selection)}
    return Unlearned.of(
        outcome, subject.record_of(outcome, ledger, None if last is None else last.rows, rows=counts), ledger
    )
