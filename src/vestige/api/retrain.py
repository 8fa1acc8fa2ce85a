"""`vestige.retrain`: references for an audit, trained from the start without what is to be forgotten."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from vestige.api.record import as_json
from vestige.api.subject import Subject, training_sets
from vestige.data.digests import digest
from vestige.data.ids import Listed
from vestige.data.request import Partition
from vestige.data.rows import Inputs
from vestige.errors import InputError
from vestige.evidence.classes import Wanted
from vestige.evidence.outputs import Losses, Outputs
from vestige.files import PathLike, write_text, writing
from vestige.folders import new_folders
from vestige.models.model import Selection
from vestige.models.options import ModelOptions
from vestige.progress import showing_progress, tracked
from vestige.readers.reading import read_outputs
from vestige.unlearning.outcome import Outcome

_JOB_FILE = ".unfinished"


def retrain(
    model: object,
    data: Inputs,
    *,
    forgotten: Wanted | None = None,
    forget_ids: Listed | None = None,
    ledger: PathLike | None = None,
    out: PathLike | None = None,
    count: int = 3,
    keep: bool = False,
    seed: int = 1,
    **options: Any,
) -> list[Outputs | Losses]:
    """Train models that never saw what is to be forgotten, and give their outputs on the rows of an audit.

    Args:
        model: It gives the form and the recipe. A network needs `recipe`, and a factory or `base`.
        data, forgotten, forget_ids, ledger: As for `unlearn`. Some rows must be marked test.
        out: A private folder for `reference-1.npz` and so on. A run that was cut short goes on from there.
        count: How many to train.
        keep: Whether to save each model in `out` too, for `probe`.
        seed: The first one's seed. The others count up.
        options: How to open the model and read the rows: see `vestige.ModelOptions`.
    """
    if count < 1 or seed < 0 or (keep and out is None):
        raise InputError("--count must be at least 1 and --seed at least 0, and --keep needs --out.")
    subject = Subject.open(model, ModelOptions(**options), ledger).for_training()
    partition = subject.partition(data, forgotten, forget_ids)
    return references(
        subject, partition, range(seed, seed + count), None if out is None else Path(out), keep=keep
    )


def references(
    subject: Subject, partition: Partition, seeds: range, folder: Path | None, *, keep: bool = False
) -> list[Outputs | Losses]:
    model, (retain, _), (rows, chosen) = subject.trainable, training_sets(partition), partition.audited()
    if not len(chosen):
        raise InputError(
            f"{rows.source}: marks no rows as test, and an audit needs some that no model has seen. Add a "
            "column split, or prove the erasure with `vestige verify`."
        )
    model.check_training_rows(retain)
    made: list[Outputs | Losses] = []
    with _private(folder, job_of(subject, partition)), showing_progress("Retraining", model.options.progress):
        for seed in tracked(seeds, len(seeds)):
            path = folder and folder / f"reference-{seed}.npz"
            if path and path.exists() and (not keep or path.with_suffix("").exists()):
                made.append(read_outputs(path))
                continue
            reference = model.retrained(retain, seed)
            if path and keep and not path.with_suffix("").exists():
                _save(
                    subject,
                    Outcome(reference, "retrain", {}, seed, True, ()),
                    partition,
                    retain,
                    path.with_suffix(""),
                )
            made.append(reference.evidence(rows, chosen, features=reference.has_features(retain)))
            if path:
                made[-1].save(path)
    return made


def job_of(subject: Subject, partition: Partition) -> str:
    """A digest of all that decides the references. It goes by the rows' places, and so gives no id away."""
    model, rows = subject.trainable, partition.rows
    given = {
        name: value for name, value in model.options.given().items() if name not in ("progress", "recipe")
    }
    parts = [
        model.digest() if model.is_trained else "",
        digest(rows),
        subject.inputs,
        as_json(given),
        model.recipe,
    ]
    whole = hashlib.sha256(json.dumps(parts, default=str).encode())
    for mask in (partition.retain, partition.forget, partition.held_out):
        whole.update(mask.tobytes())
    return whole.hexdigest()


@contextmanager
def _private(folder: Path | None, job: str) -> Iterator[None]:
    """The folder is its owner's alone. Finished references stay in it, whatever happens to the rest."""
    if folder is None:
        yield
        return
    mark = folder / _JOB_FILE
    with writing(folder):
        is_taken = folder.exists() and (not folder.is_dir() or any(folder.iterdir()))
        if is_taken and not (mark.is_file() and mark.read_text() == job):
            raise InputError(
                f"{folder}: exists already, with other contents, and nothing is overwritten. Name a new "
                "folder."
            )
        is_new = not folder.exists()
        folder.mkdir(0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
    write_text(mark, job)
    try:
        yield
        mark.unlink()  # so that every file in the folder is a reference
    finally:
        if not any(folder.glob("reference-*")):
            with suppress(OSError):
                shutil.rmtree(folder) if is_new else mark.unlink()


def _save(
    subject: Subject, outcome: Outcome[Any], partition: Partition, retain: Selection, folder: Path
) -> None:
    with new_folders(folder) as (public, _):
        outcome.model.save(public, retain)
        subject.record_of(outcome, partition.ledger, partition.rows, rows={"retain": len(retain)}).write(
            public
        )
