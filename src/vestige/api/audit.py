"""`vestige.audit`: read the outputs, run the checks that apply, and give one verdict."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import JsonValue

from vestige import __version__
from vestige.api.results import Audit
from vestige.classes.attacks.registry import ATTACKS, DEFAULT_ATTACK, Attack, built_in, find_attack
from vestige.classes.check import Settings, Subject, check_classes
from vestige.classes.columns import Columns
from vestige.classes.detection import Detection, detect
from vestige.classes.forgotten import ClassNames, choose_forgotten
from vestige.classes.model import with_every_column
from vestige.classes.scoring import Scorer
from vestige.errors import InputError
from vestige.files import sha256
from vestige.outputs.evidence import Outputs
from vestige.outputs.reading import check_reading, read_aligned, read_outputs
from vestige.results.audit import AuditResult, ClassDetection, Effect
from vestige.results.base import InputFile, Provenance
from vestige.stats.arrays import Ints
from vestige.stats.intervals import proportion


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
    if not 0 <= delta < 1:
        raise InputError(f"delta must be a fraction, such as 0.05 for 5 points, not {delta}.")
    built_in(share=share, threshold=threshold)  # refuses a bad setting before any file is read
    settings = Settings(share, threshold, delta, _extra_attacks(attacks))
    model = read_outputs(outputs, labels=labels, **reading)
    retrained = [
        read_aligned(source, model, name=f"reference {number}", **reading)
        for number, source in enumerate(_as_list(references), 1)
    ]
    before = None if original is None else read_aligned(original, model, name="original", **reading)

    found = detect(model, rule=detection, kappa=kappa)
    chosen, named = choose_forgotten(model, forgotten, found)
    inputs = [("outputs", model), *(("reference", other) for other in retrained)]
    inputs += [] if before is None else [("original", before)]
    chosen_settings: dict[str, JsonValue] = {
        "share": share,
        "detection": detection,
        "kappa": kappa,
        "delta": delta,
        "threshold": threshold,
    }
    subject = Subject(
        provenance=Provenance(
            version=__version__,
            inputs=[InputFile(role=role, **vars(read.source)) for role, read in inputs]
            + _labels_file(labels),
            settings={**chosen_settings, **{name: str(value) for name, value in reading.items()}},
            seed=0,
        ),
        rows=len(model),
        classes=len(model.label_names),
        forgotten=[model.label_names[column] for column in chosen],
        named=named,
        attack=DEFAULT_ATTACK,
        detection=_detection(model, found),
        zeros=model.precision.zeros,
    )
    warnings = [*model.warnings, *(f"{o.source.name}: {w}" for _, o in inputs[1:] for w in o.warnings)]
    if len(chosen):
        held_out, remarks = _held_out(model, chosen)
        warnings += remarks + _also_suppressed(model, chosen, found)
        result = check_classes(
            subject,
            held_out(model),
            chosen,
            [*map(held_out, retrained)],
            None if before is None else held_out(before),
            settings,
        )
    else:
        result = _nothing_forgotten(subject, model, found)
    if model.split is not None and {"forget", "test"} <= set(np.unique(model.split)):
        result = _with_records(result, model, retrained, before)
    return Audit.of(result.model_copy(update={"warnings": warnings + result.warnings}))


def _extra_attacks(attacks: Mapping[str, Attack] | Sequence[str]) -> dict[str, Attack]:
    if not isinstance(attacks, Mapping):
        names = [attacks] if isinstance(attacks, str) else attacks
        if not all(isinstance(name, str) for name in names):
            raise InputError("give your own attacks names: attacks={'name': attack}.")
        return {name: find_attack(name) for name in names if name not in ATTACKS}
    if taken := [name for name in attacks if name in ATTACKS]:
        raise InputError(f"{taken[0]!r} is the name of a built-in attack; give yours another.")
    return dict(attacks)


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


def _held_out(model: Outputs, forgotten: Ints) -> tuple[Callable[[Outputs], Outputs], list[str]]:
    """Picks the rows for the class check, where a split says that some were trained on."""
    if model.split is None or (unseen := np.isin(model.split, ["test", "calibration"])).all():
        return lambda outputs: outputs, []
    if model.labels is not None and set(forgotten) < set(model.labels[unseen]):
        return lambda outputs: outputs.take(unseen), [
            f"Classes were checked on the {unseen.sum():,} rows that the split marks as held out."
        ]
    return lambda outputs: outputs, [
        "Classes were checked on rows that the model was trained on, which inflates every figure."
    ]


def _also_suppressed(model: Outputs, forgotten: Ints, found: Detection) -> list[str]:
    others = [
        model.label_names[column] for column in np.setdiff1d(np.flatnonzero(found.suppressed), forgotten)
    ]
    listed = ", ".join(f"“{name}”" for name in others[:5]) + (", …" if len(others) > 5 else "")
    return [f"Classes that were not named look suppressed too: {listed}."] if others else []


def _nothing_forgotten(subject: Subject, model: Outputs, found: Detection) -> AuditResult:
    least = int(np.argmin((found.predicted_share + 1e-9) / (found.expected_share + 1e-12)))
    share = proportion(round(found.predicted_share[least] * len(model)), len(model))
    return AuditResult(
        **subject,
        verdict="nothing-forgotten",
        reason="No class was named as forgotten, and none looks suppressed.",
        advice="If a class should have been forgotten, name it with --forgotten.",
        effect=Effect(measure="predicted-share", classes=[model.label_names[least]], size=share),
        before=Scorer(Columns(with_every_column(model), np.empty(0, np.intp)), model.labels).before,
    )


def _with_records(
    result: AuditResult, model: Outputs, references: Sequence[Outputs], original: Outputs | None
) -> AuditResult:
    """Add the records check. It decides where no class was forgotten, or where it alone finds a leak."""
    from vestige.records.check import check_records

    records = check_records(model, references, original)
    added = {
        "records": records,
        "warnings": result.warnings + records.warnings,
        "skipped": result.skipped + records.skipped,
    }
    if result.verdict == "nothing-forgotten" or (records.verdict == "leak" and result.verdict != "leak"):
        advice = {
            "leak": "Do not treat the records as forgotten. Confirm with vestige swap, or retrain.",
            "no-leak-found": "Keep this result with the model. It is evidence, not a certificate.",
        }.get(records.verdict, "Add retrained references, or run the SWAP test (vestige swap).")
        result = result.model_copy(
            update={"verdict": records.verdict, "reason": records.reason, "advice": advice, "effect": None}
        )
    return result.model_copy(update=added)


def _detection(model: Outputs, found: Detection) -> list[ClassDetection]:
    return [
        ClassDetection(
            name=name,
            rows=None if model.labels is None else round(found.expected_share[column] * len(model)),
            **{field: values[column].item() for field, values in vars(found).items()},
        )
        for column, name in enumerate(model.label_names)
    ]
