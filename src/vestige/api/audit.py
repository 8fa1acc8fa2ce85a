"""`vestige.audit`: read the outputs, run the checks that apply, and give one verdict."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast, overload

import numpy as np

from vestige.api.audit_classes import ClassSettings, audit_classes, extra_attacks
from vestige.api.audit_inputs import provenance_of, reference_list, warnings_of
from vestige.api.audit_records import RecordSettings, audit_records
from vestige.api.results import Audit, Receipt
from vestige.audits.classes.attacks.registry import Attack
from vestige.audits.classes.forgotten import ClassNames
from vestige.errors import InputError
from vestige.evidence.outputs import Losses, Outputs
from vestige.files import PathLike, sha256
from vestige.readers.reading import check_reading, read_aligned, read_outputs
from vestige.results.audit import AuditResult
from vestige.results.base import InputFile, Provenance
from vestige.results.records import MOST_LISTED, RecordsFinding
from vestige.tables.names import encodable

if TYPE_CHECKING:
    from vestige.data.ids import Listed


@overload
def audit(outputs: object, *, data: None = None, **settings: Any) -> Audit: ...
@overload
def audit(outputs: object, *, data: object, **settings: Any) -> Audit | Receipt: ...
def audit(
    outputs: object,
    *,
    data: object = None,
    forget_ids: "Listed | None" = None,
    ledger: PathLike | None = None,
    retrain: int = 0,
    labels: object = None,
    forgotten: ClassNames = None,
    references: object = (),
    original: object = None,
    share: float | None = None,
    attacks: Mapping[str, Attack] | Sequence[str] | Attack = (),
    detection: str = "predictions",
    kappa: float = 0.1,
    delta: float = 0.05,
    threshold: str = "otsu",
    random_split: bool = False,
    tolerance: float | None = None,
    seed: int = 0,
    most_listed: int | None = MOST_LISTED,
    show_ids: bool = False,
    **reading: Any,
) -> Audit | Receipt:
    """Tell whether a model forgot some classes or records, from its outputs or its losses.

    Args:
        outputs: A path, array, tensor, data frame or mapping; see `read_outputs`. It may hold one
            `loss` a row instead, or a regressor's target and prediction.
        data: With this, `outputs` and `original` are models, and `reading` is as for `predict`.
            They are run on the data, unless replay decides, which gives the receipt of `verify`.
        forget_ids, ledger: With `data`, the request, as for `unlearn`.
        retrain: With `data`, how many references to train. A run that was cut short goes on where it was.
        labels: The rows' true classes, where `outputs` lacks them.
        forgotten: The classes that should be forgotten. By default they are detected.
        references: Outputs, on the same rows, of models retrained without the forgotten data: one,
            a list or other iterator, or a pattern such as "retrained-*.npz".
        original: The outputs of the model before unlearning.
        share: The forgotten classes' total share of the rows, for the default attack.
        attacks: Further attacks: one, their names, or `{name: attack}`. They are reported but not judged.
        detection: "predictions", or "paper" for Eq. 8.
        kappa: A class is suppressed if it gets less than this fraction of its expected share.
        delta: How far retain accuracy may move for a recovery to count (Eq. 2), as a fraction.
        threshold: How the paper's attack and the baselines cut: "otsu", "gmm" or "kmeans".
        random_split: The forget and test rows, or people, were drawn at random from the same pool.
        tolerance: An advantage on records to stay below for `no-leak-found`. Without the original it is
            0.1 by default; with it, the share of the original's trace decides.
        seed: Fixes the permutations and the attacks' folds.
        most_listed: How many of the most exposed people or records to list; None for all.
        show_ids: Whether the JSON and the HTML report name them.
        reading: The options of `read_outputs`, for every input.
    """
    doubt = None
    if data is not None:
        from vestige.api.audit_model import gather  # an audit of files starts sooner without it

        given = reference_list(references)
        found = gather(
            outputs, data, original, given, forgotten, forget_ids, ledger, retrain, labels=labels, **reading
        )
        if isinstance(found, Receipt):
            return found
        outputs, original, references, forgotten, doubt = found
        labels, reading = None, {}
    elif forget_ids is not None or ledger is not None or retrain:
        raise InputError("--forget-ids, --ledger and --retrain are for a model with its --data.")
    check_reading(reading, "audit")
    if callable(attacks):
        attacks = {getattr(attacks, "__name__", type(attacks).__name__): attacks}
    settings = ClassSettings(share, detection, kappa, delta, threshold, extra_attacks(attacks))
    about_records = RecordSettings(random_split, tolerance, seed, most_listed, show_ids)
    model = read_outputs(outputs, labels=labels, **reading)
    retrained = [
        read_aligned(source, model, name=f"reference {number}", **reading)
        for number, source in enumerate(reference_list(references), 1)
    ]
    before = None if original is None else read_aligned(original, model, name="original", **reading)

    inputs = [("outputs", model), *(("reference", other) for other in retrained)]
    inputs += [] if before is None else [("original", before)]
    recorded = {} if isinstance(model, Losses) else settings.recorded
    recorded |= {"tolerance": tolerance, "random_split": random_split} if _marks_records(model) else {}
    recorded |= {name: str(value) for name, value in reading.items()}
    provenance = provenance_of(inputs, recorded, seed, *_labels_file(labels))
    warnings = warnings_of(inputs)
    if isinstance(model, Losses):
        result = _for_losses(model, forgotten, provenance)
    else:
        others, first = cast("list[Outputs]", retrained), cast("Outputs | None", before)
        result = audit_classes(model, others, first, forgotten, settings, provenance)
    if _marks_records(model):
        result = _with_records(result, audit_records(model, retrained, before, about_records), model)
    else:
        warnings += _without_records(model, result, about_records)
    if isinstance(doubt, Receipt) and result.verdict != "leak":
        return doubt
    if isinstance(doubt, tuple) and result.verdict == "no-leak-found":
        return audit(doubt.outputs, references=doubt.references, most_listed=most_listed, show_ids=show_ids)
    return Audit.of(result.model_copy(update={"warnings": warnings + result.warnings}))


def _without_records(model: Outputs | Losses, result: AuditResult, settings: RecordSettings) -> Iterator[str]:
    if model.split is not None and "forget" in model.split and not result.forgotten:
        yield "Rows are marked forget, but none test, so no records were checked. Add unseen rows."
    elif settings != RecordSettings():
        yield "No rows are marked forget and test, so the settings about records had no effect."


def _beyond_classes(model: Outputs | Losses, result: AuditResult) -> bool:
    """Whether some forget rows are of retained classes, of which a verdict on classes says nothing."""
    if isinstance(model, Losses) or model.labels is None:
        return True
    own = np.array(model.label_names)[model.labels[model.split == "forget"]]
    return not np.isin(own, result.forgotten).all()


def _labels_file(labels: object) -> list[InputFile]:
    if not isinstance(labels, str | os.PathLike):
        return []
    return [InputFile(role="labels", name=encodable(str(labels)), sha256=sha256(labels))]


def _for_losses(model: Losses, forgotten: ClassNames, provenance: Provenance) -> AuditResult:
    """A result with no class check, for the records check to decide."""
    name = model.source.name
    if forgotten is not None and (np.ndim(forgotten) == 0 or len(forgotten)):  # type: ignore[arg-type]
        raise InputError(f"{name}: holds losses, which have no classes. Leave out --forgotten.")
    if not _marks_records(model):
        raise InputError(
            f"{name}: holds losses, which can only show whether records were forgotten. Add a column split "
            "that marks the deleted rows forget, and rows that the model never saw test."
        )
    blank = {"reason": "", "advice": "", "classes": 0, "forgotten": [], "attack": ""}
    return AuditResult.model_validate(
        blank | {"provenance": provenance, "verdict": "nothing-forgotten", "rows": len(model)}
    )


def _marks_records(model: Outputs | Losses) -> bool:
    return model.split is not None and all((model.split == role).any() for role in ("forget", "test"))


def _with_records(result: AuditResult, records: RecordsFinding, model: Outputs | Losses) -> AuditResult:
    """The records check decides where no class was forgotten, or where its verdict is the worse one."""
    added = {
        "records": records,
        "warnings": result.warnings + records.warnings,
        "skipped": result.skipped + records.skipped,
    }
    # Without labels, the rows of a forgotten class cannot be set against test rows of the same class.
    only_leak = records.verdict == "leak" and result.verdict != "leak" and result.forget_rows is not None
    unsettled = (result.verdict, records.verdict) == ("no-leak-found", "inconclusive")
    if result.verdict == "nothing-forgotten" or only_leak or (unsettled and _beyond_classes(model, result)):
        fields = ("verdict", "code", "remaining", "basis", "reason", "advice")
        ruled = {name: getattr(records, name) for name in fields}
        result = result.model_copy(update=ruled | {"effect": None, "covers": []})
    return result.model_copy(update=added)
