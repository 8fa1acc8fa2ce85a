"""The class check of an audit: attack every model alike, decide, and put the findings into a result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import JsonValue

from vestige.audits.calibration import CALIBRATION
from vestige.audits.classes import context
from vestige.audits.classes.attacks.rebalance import expected_share
from vestige.audits.classes.attacks.registry import (
    ATTACKS,
    DEFAULT_ATTACK,
    OOD_BASELINES,
    PAPER_ATTACK,
    Attack,
    built_in,
    find_attack,
)
from vestige.audits.classes.columns import Columns
from vestige.audits.classes.decision import ClassDecision, decide
from vestige.audits.classes.detection import Detection, detect, stray_labels
from vestige.audits.classes.evidence import ClassEvidence, measure
from vestige.audits.classes.forgotten import ClassNames, choose_forgotten, detection_warnings
from vestige.audits.classes.model import Model, with_every_column
from vestige.audits.classes.restrictions import replay
from vestige.audits.classes.sameness import feature_similarity
from vestige.audits.classes.scoring import Scorer
from vestige.audits.ruling import Ruling
from vestige.audits.units import repeated_rows
from vestige.audits.vetting import Objection
from vestige.errors import InputError
from vestige.evidence.outputs import Outputs
from vestige.plurals import counted
from vestige.report.rulings.classes import describe_classes, fault_warnings
from vestige.report.rulings.wording import OBJECTIONS
from vestige.results.audit import AuditResult, ClassDetection, Effect, Fingerprint, OtherModel
from vestige.results.base import Provenance, Skipped
from vestige.stats.arrays import Ints
from vestige.stats.intervals import proportion

_NEED_LABELS = [
    "whether the class can be recovered",
    "tests for a leak",
    "API restrictions",
    "residual information",
]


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
    chosen, named = choose_forgotten(outputs, forgotten, found, original)
    warnings = detection_warnings(outputs, chosen, found, original)
    if len(chosen):
        held_out, remarks = _held_out(outputs, chosen)
        before = None if original is None else held_out(original)
        evidence = measure(held_out(outputs), [*map(held_out, references)], before, chosen, CALIBRATION)
        fields = _findings(evidence, settings)
        warnings += remarks + fields.pop("warnings")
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
        features=None if outputs.features is None else outputs.features.shape[1],
        warnings=warnings,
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
    findings, trade_offs = model.scorer.attacked({**attacks, **settings.extra_attacks}, settings.delta)
    eq_2 = [finding.recoverable for name, finding in findings.items() if name not in OOD_BASELINES]

    def beside(other: Model, objection: Objection | None = None) -> OtherModel:
        headline = {name: standard[name] for name in (DEFAULT_ATTACK, PAPER_ATTACK)}
        found, curves = other.scorer.attacked(headline, settings.delta)
        return OtherModel(
            name=other.name,
            before=other.scorer.before,
            attacks=found,
            trade_offs=curves,
            set_aside=objection and OBJECTIONS[objection],
            set_aside_code=objection,
            change=context.change(other),
            feature_cka=feature_similarity(model.columns, other.columns),
        )

    decision = decide(evidence, CALIBRATION)
    compared = [*map(beside, evidence.references, decision.objections)]
    effects = [tested.effect() for tested in decision.tests]
    separations = [effect for effect in effects if effect.measure == "excess-separation"]
    groups = model.columns.outputs.groups
    was = None if original is None else original.scorer.before.retain_accuracy
    now = model.scorer.before.retain_accuracy
    skipped = [Skipped(check=name, reason="it needs logits") for name in standard if name not in attacks]
    set_aside = [f"{o.name} was not used as a reference: {o.set_aside}." for o in compared if o.set_aside]
    return _ruled(decision.ruling) | {
        "effect": decision.effect,
        "forget_rows": None if model.scorer.forget_rows is None else int(model.scorer.forget_rows.sum()),
        "recoverable": None if None in eq_2 else any(eq_2),
        "before": model.scorer.before,
        "attacks": findings,
        "trade_offs": trade_offs,
        "assumed_share": share,
        "excess": separations[-1].size if separations else None,
        "effects": effects,
        "covers": decision.ruling.facts.get("covers", []),
        "change": context.change(model),
        "fingerprint": _fingerprint(evidence, decision),
        "people": None if groups is None else len(np.unique(groups)),
        "references": compared,
        "original": None if original is None else beside(original),
        "has_power": decision.has_power,
        "retain_cost": None if was is None or now is None else was - now,
        "rescaling": context.rescaling(model.scorer, settings.threshold),
        "restrictions": replay(model.scorer, share),
        "theory": context.theory(model.scorer, was),
        "skipped": skipped + _skipped(evidence, None in decision.objections),
        "warnings": fault_warnings(model.faults) + set_aside + _repeats(model),
    }


def _repeats(model: Model) -> list[str]:
    if model.rows is None or model.columns.outputs.groups is not None:
        return []
    copies = repeated_rows(model.rows.units)
    return [f"The tests of classes leave out {counted(copies, 'repeated row')}."] if copies else []


def _fingerprint(evidence: ClassEvidence, decision: ClassDecision) -> Fingerprint | None:
    """Of the class that resembles the original's most."""
    tests = [t for t in decision.tests if t.measure == "resemblance" and len(t.classes) == 1]
    if not tests:
        return None
    name = max(tests, key=lambda tested: tested.strength).classes[0]
    usable = [other for other, no in zip(evidence.references, decision.objections, strict=True) if not no]
    return context.fingerprint(evidence.model, usable, evidence.model.names.index(name))


def _skipped(evidence: ClassEvidence, has_references: bool) -> list[Skipped]:
    if evidence.model.labels is None:
        return [Skipped(check=check, reason="there are no labels") for check in _NEED_LABELS]
    skipped = []
    if not has_references:
        skipped.append(Skipped(check="comparison with retraining", reason="there is no usable --reference"))
    if evidence.original is None:
        skipped.append(Skipped(check="comparison with the original", reason="there is no --original"))
    if evidence.model.features is None:
        skipped.append(Skipped(check="comparison of features", reason="the outputs come without features"))
    elif not any(other.features for other in evidence.references):
        skipped.append(Skipped(check="comparison of features", reason="no --reference has features"))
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


def _nothing_forgotten(model: Outputs, found: Detection) -> dict[str, Any]:
    of_its_due = (found.predicted_share + 1e-9) / (found.expected_share + 1e-12)
    least = int(np.argmin(np.where(stray_labels(model), np.inf, of_its_due)))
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
