"""`vestige.audit`: read the outputs, run the checks that apply, and give one verdict."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vestige import __version__
from vestige.api.audit_classes import ClassSettings, audit_classes, extra_attacks
from vestige.api.results import Audit
from vestige.classes.attacks.registry import Attack
from vestige.classes.forgotten import ClassNames
from vestige.files import sha256
from vestige.outputs.evidence import Outputs
from vestige.outputs.reading import check_reading, read_aligned, read_outputs
from vestige.report.rulings.records import ADVICE
from vestige.results.audit import AuditResult
from vestige.results.base import InputFile, Provenance


def audit(
    outputs: Any,
    *,
    labels: Any = None,
    forgotten: ClassNames = None,
    references: Any = (),
    original: Any = None,
    share: float | None = None,
    attacks: Mapping[str, Attack] | Sequence[str] = (),
    detection: str = "predictions",
    kappa: float = 0.1,
    delta: float = 0.05,
    threshold: str = "otsu",
    **reading: Any,
) -> Audit:
    """Tell whether a classifier forgot some classes or records, from its outputs on held-out rows.

    Args:
        outputs: A path, array, tensor, data frame or mapping; see `read_outputs`.
        labels: The rows' true classes, where `outputs` lacks them.
        forgotten: The classes that should be forgotten. By default they are detected.
        references: Outputs, on the same rows, of models retrained without the forgotten data.
        original: The outputs of the model before unlearning.
        share: The forgotten classes' total share of the rows, for the default attack.
        attacks: Further attacks, by name or as `{name: attack}`. They are reported but not judged.
        detection: "predictions", or "paper" for Eq. 8.
        kappa: A class is suppressed if it gets less than this fraction of its due.
        delta: How far retain accuracy may move for a recovery to count (Eq. 2), as a fraction.
        threshold: How the paper's attack and the baselines cut: "otsu", "gmm" or "kmeans".
        reading: The options of `read_outputs`, for every input.
    """
    check_reading(reading, "audit")
    settings = ClassSettings(share, detection, kappa, delta, threshold, extra_attacks(attacks))
    model = read_outputs(outputs, labels=labels, **reading)
    retrained = [
        read_aligned(source, model, name=f"reference {number}", **reading)
        for number, source in enumerate(_as_list(references), 1)
    ]
    before = None if original is None else read_aligned(original, model, name="original", **reading)

    inputs = [("outputs", model), *(("reference", other) for other in retrained)]
    inputs += [] if before is None else [("original", before)]
    provenance = Provenance(
        version=__version__,
        inputs=[InputFile(role=role, **vars(read.source)) for role, read in inputs] + _labels_file(labels),
        settings={**settings.recorded, **{name: str(value) for name, value in reading.items()}},
        seed=0,
    )
    warnings = [*model.warnings, *(f"{o.source.name}: {w}" for _, o in inputs[1:] for w in o.warnings)]
    result = audit_classes(model, retrained, before, forgotten, settings, provenance)
    if model.split is not None and {"forget", "test"} <= set(np.unique(model.split)):
        result = _with_records(result, model, retrained, before)
    return Audit.of(result.model_copy(update={"warnings": warnings + result.warnings}))


def _as_list(references: Any) -> list[Any]:
    """One reference may be given bare, even as nested lists."""
    if references is None:
        return []
    is_list = isinstance(references, list | tuple)
    is_matrix = (
        is_list and references and isinstance(references[0], list | tuple) and np.ndim(references[0]) == 1
    )
    return list(references) if is_list and not is_matrix else [references]


def _labels_file(labels: Any) -> list[InputFile]:
    if not isinstance(labels, str | os.PathLike):
        return []
    return [InputFile(role="labels", name=str(labels), sha256=sha256(labels))]


def _with_records(
    result: AuditResult, model: Outputs, references: Sequence[Outputs], original: Outputs | None
) -> AuditResult:
    """Add the records check. It decides where no class was forgotten, or where it alone finds a leak."""
    from vestige.api.audit_records import audit_records

    records = audit_records(model, references, original)
    added = {
        "records": records,
        "warnings": result.warnings + records.warnings,
        "skipped": result.skipped + records.skipped,
    }
    if result.verdict == "nothing-forgotten" or (records.verdict == "leak" and result.verdict != "leak"):
        ruled = {"verdict": records.verdict, "code": records.code, "reason": records.reason}
        result = result.model_copy(update=ruled | {"advice": ADVICE[records.verdict], "effect": None})
    return result.model_copy(update=added)
