"""The class check of an audit: attack every model alike, decide, and put the findings into a result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import JsonValue

from vestige.classes import context
from vestige.classes.attacks.rebalance import expected_share
from vestige.classes.attacks.registry import (
    ATTACKS,
    DEFAULT_ATTACK,
    OOD_BASELINES,
    PAPER_ATTACK,
    Attack,
    built_in,
    find_attack,
)
from vestige.classes.columns import Columns
from vestige.classes.decision import decide
from vestige.classes.detection import Detection, detect
from vestige.classes.evidence import ClassEvidence, measure
from vestige.classes.forgotten import ClassNames, choose_forgotten
from vestige.classes.model import Model, with_every_column
from vestige.classes.restrictions import replay
from vestige.classes.scoring import Scorer
from vestige.errors import InputError
from vestige.outputs.evidence import Outputs
from vestige.report.rulings.classes import describe_classes, fault_warnings
from vestige.report.rulings.wording import OBJECTIONS
from vestige.results.audit import AuditResult, ClassDetection, Effect, OtherModel
from vestige.results.base import Provenance, Skipped
from vestige.stats.arrays import Ints
from vestige.stats.intervals import proportion
from vestige.verdicts.calibration import CALIBRATION
from vestige.verdicts.ruling import Ruling
from vestige.verdicts.vetting import Objection

_NEED_LABELS = ["accuracies and Eq. 2", "tests for a leak", "API restrictions", "residual information"]


@dataclass(frozen=True)
class ClassSettings:
    """The arguments of `vestige.audit` about classes. A bad one is refused before any file is read."""

    share: float | None
    detection: str
    kappa: float
    delta: float
    threshold: str
    extra_attacks: Mapping[str, Attack]

    def __post_init__(self) -> None:
        if not 0 <= self.delta < 1:
            raise InputError(f"delta must be a fraction, such as 0.05 for 5 points, not {self.delta}.")
        built_in(share=self.share, threshold=self.threshold)

    @property
    def recorded(self) -> dict[str, JsonValue]:
        return {name: value for name, value in vars(self).items() if name != "extra_attacks"}


def extra_attacks(attacks: Mapping[str, Attack] | Sequence[str]) -> dict[str, Attack]:
    if not isinstance(attacks, Mapping):
        names = [attacks] if isinstance(attacks, str) else attacks
        if not all(isinstance(name, str) for name in names):
            raise InputError("give your own attacks names: attacks={'name': attack}.")
        return {name: find_attack(name) for name in names if name not in ATTACKS}
    if taken := [name for name in attacks if name in ATTACKS]:
        raise InputError(f"{taken[0]!r} is the name of a built-in attack; give yours another.")
    return dict(attacks)


def audit_classes(
    outputs: Outputs,
    references: Sequence[Outputs],
    original: Outputs | None,
    forgotten: ClassNames,
    settings: ClassSettings,
    provenance: Provenance,
) -> AuditResult:
    """All the outputs hold the same rows and classes, in the same order."""
    found = detect(outputs, rule=settings.detection, kappa=settings.kappa)
    chosen, named = choose_forgotten(outputs, forgotten, found)
    if len(chosen):
        held_out, remarks = _held_out(outputs, chosen)
        before = None if original is None else held_out(original)
        evidence = measure(held_out(outputs), [*map(held_out, references)], before, chosen, CALIBRATION)
        fields = _findings(evidence, settings)
        fields["warnings"] = remarks + _also_suppressed(outputs, chosen, found) + fields["warnings"]
    else:
        fields = _nothing_forgotten(outputs, found)
    return AuditResult(
        provenance=provenance,
        rows=len(outputs),
        classes=len(outputs.label_names),
        forgotten=[outputs.label_names[column] for column in chosen],
        named=named,
        attack=DEFAULT_ATTACK,
        detection=_detection(outputs, found),
        zeros=outputs.precision.zeros,
        **fields,
    )


def _ruled(ruling: Ruling) -> dict[str, Any]:
    fields = {"verdict": ruling.verdict, "code": ruling.code, "rows_needed": ruling.rows_needed}
    return fields | describe_classes(ruling)._asdict()


def _findings(evidence: ClassEvidence, settings: ClassSettings) -> dict[str, Any]:
    model, original = evidence.model, evidence.original
    share = settings.share or expected_share(model.columns)
    standard = built_in(share=share, threshold=settings.threshold)
    has_logits = model.columns.outputs.log_normaliser is not None
    attacks = {name: attack for name, attack in standard.items() if has_logits or not attack.needs_logits}
    findings, trade_offs = model.attacked({**attacks, **settings.extra_attacks}, settings.delta)
    eq_2 = [finding.recoverable for name, finding in findings.items() if name not in OOD_BASELINES]

    def beside(other: Model, objection: Objection | None = None) -> OtherModel:
        headline = {name: standard[name] for name in (DEFAULT_ATTACK, PAPER_ATTACK)}
        found, curves = other.attacked(headline, settings.delta)
        return OtherModel(
            name=other.name,
            before=other.scorer.before,
            attacks=found,
            trade_offs=curves,
            set_aside=objection and OBJECTIONS[objection],
            set_aside_code=objection,
        )

    decision = decide(evidence, CALIBRATION)
    compared = [*map(beside, evidence.references, decision.objections)]
    separations = [effect for effect in decision.effects if effect.measure == "excess-separation"]
    was = None if original is None else original.scorer.before.retain_accuracy
    now = model.scorer.before.retain_accuracy
    skipped = [Skipped(check=name, reason="it needs logits") for name in standard if name not in attacks]
    set_aside = [f"{o.name} was not used as a reference: {o.set_aside}." for o in compared if o.set_aside]
    return _ruled(decision.ruling) | {
        "effect": decision.effect,
        "forget_rows": None if model.labels is None else int(model.class_rows.sum()),
        "recoverable": None if None in eq_2 else any(eq_2),
        "before": model.scorer.before,
        "attacks": findings,
        "trade_offs": trade_offs,
        "assumed_share": share,
        "excess": separations[-1].size if separations else None,
        "effects": decision.effects,
        "references": compared,
        "original": None if original is None else beside(original),
        "has_power": decision.has_power,
        "retain_cost": None if was is None or now is None else was - now,
        "rescaling": context.rescaling(model.scorer, settings.threshold),
        "restrictions": replay(model.scorer, share),
        "theory": context.theory(model.scorer, was),
        "skipped": skipped + _skipped(evidence, None in decision.objections),
        "warnings": fault_warnings(model.faults) + set_aside,
    }


def _skipped(evidence: ClassEvidence, has_references: bool) -> list[Skipped]:
    if evidence.model.labels is None:
        return [Skipped(check=check, reason="there are no labels") for check in _NEED_LABELS]
    skipped = []
    if not has_references:
        skipped.append(Skipped(check="comparison with retraining", reason="there is no usable --reference"))
    if evidence.original is None:
        skipped.append(
            Skipped(check="power of the audit, and cost of unlearning", reason="there is no --original")
        )
    return skipped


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


def _nothing_forgotten(model: Outputs, found: Detection) -> dict[str, Any]:
    least = int(np.argmin((found.predicted_share + 1e-9) / (found.expected_share + 1e-12)))
    share = proportion(round(found.predicted_share[least] * len(model)), len(model))
    return _ruled(Ruling("nothing-forgotten", "nothing-forgotten")) | {
        "effect": Effect(measure="predicted-share", classes=[model.label_names[least]], size=share),
        "before": Scorer(Columns(with_every_column(model), np.empty(0, np.intp)), model.labels).before,
    }


def _detection(model: Outputs, found: Detection) -> list[ClassDetection]:
    return [
        ClassDetection(
            name=name,
            rows=None if model.labels is None else round(found.expected_share[column] * len(model)),
            **{field: values[column].item() for field, values in vars(found).items()},
        )
        for column, name in enumerate(model.label_names)
    ]
