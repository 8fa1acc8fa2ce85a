"""The class check of an audit: decide, and put the finding into a result that attacks when it is asked to."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from pydantic import JsonValue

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
from vestige.audits.classes.attacks.restrictions import replay
from vestige.audits.classes.attacks.scoring import Scorer
from vestige.audits.classes.attacks.theory import rescaling, theory
from vestige.audits.classes.columns import Columns, with_every_column
from vestige.audits.classes.decision import ClassDecision
from vestige.audits.classes.detection import Detection, detect, stray_labels
from vestige.audits.classes.forgotten import ClassNames, choose_forgotten, detection_warnings
from vestige.audits.classes.model import Model, measure
from vestige.audits.classes.sameness import feature_similarity
from vestige.audits.classes.scale import Excess
from vestige.audits.judge import Finding
from vestige.audits.units import repeated_rows
from vestige.audits.vetting import Objection
from vestige.errors import InputError
from vestige.evidence.outputs import Outputs
from vestige.plurals import counted
from vestige.report.rulings.classes import describe_classes, fault_warnings
from vestige.report.rulings.wording import OBJECTIONS
from vestige.results.audit import AuditResult, Change, ClassDetection, Effect, Fingerprint, OtherModel
from vestige.results.base import Provenance, Skipped
from vestige.stats.arrays import Ints, Mask
from vestige.stats.intervals import Estimate, proportion

Fields = dict[str, object]
_TENTHS = 10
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
        if not math.isfinite(self.kappa):
            raise InputError(f"kappa must be a fraction, not {self.kappa}.")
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
    left_out = []
    if outputs.split is not None and "retain" in outputs.split and "forget" not in outputs.split:
        if not (unseen := outputs.split != "retain").any():
            raise InputError(
                f"{outputs.source.name}: its split marks every row as trained on, and classes are checked on "
                "held-out rows. Add those or, if the split is not this model's, pass --split-column ''."
            )
        outputs, references, original = _taken(unseen, outputs, references, original)
        left_out = [
            f"Left out, as the split marks them as trained on: {counted(int((~unseen).sum()), 'row')}."
        ]
    found = detect(outputs, rule=settings.detection, kappa=settings.kappa)
    chosen, named = choose_forgotten(outputs, forgotten, found, original)
    warnings = left_out + detection_warnings(outputs, chosen, found, original)
    common = {
        "provenance": provenance,
        "rows": len(outputs),
        "classes": len(outputs.label_names),
        "forgotten": [outputs.label_names[column] for column in chosen],
        "named": named,
        "attack": DEFAULT_ATTACK,
        "detection": _detection(outputs, found),
        "zeros": outputs.precision.zeros,
        "features": None if outputs.features is None else outputs.features.shape[1],
    }
    if not len(chosen):
        return AuditResult.model_validate(
            common | _nothing_forgotten(outputs, found) | {"warnings": warnings}
        )

    remarks = []
    if outputs.split is not None and not (unseen := np.isin(outputs.split, ["test", "calibration"])).all():
        if outputs.labels is not None and set(chosen) < set(outputs.labels[unseen]):
            outputs, references, original = _taken(unseen, outputs, references, original)
            remarks = [f"Classes were checked on the {unseen.sum():,} rows that the split marks as held out."]
        else:
            remarks = [
                "Classes were checked on rows that the model was trained on, which inflates every figure."
            ]
    decision = ClassDecision(*measure(outputs, references, original, chosen))
    ours, first = _scorer(outputs, chosen), None if original is None else _scorer(original, chosen)
    was, now = (None if each is None else each.before.retain_accuracy for each in (first, ours))
    figures = {
        "before": ours.before,
        "forget_rows": None if ours.forget_rows is None else int(ours.forget_rows.sum()),
        "people": None if outputs.groups is None else len(np.unique(outputs.groups)),
        "retain_cost": None if was is None or now is None else was - now,
        "warnings": warnings + remarks + _warnings(decision),
    }
    result = AuditResult.model_validate(common | figures | _decided(decision))
    others = [_scorer(each, chosen) for each in references]
    run_attacks = cache(partial(_attacked, decision, ours, others, first, settings))
    if settings.extra_attacks:  # which were asked for, and may fail
        run_attacks()
    return result.deferring(run_attacks)


def _taken(
    rows: Mask, outputs: Outputs, references: Sequence[Outputs], original: Outputs | None
) -> tuple[Outputs, list[Outputs], Outputs | None]:
    return outputs.take(rows), [each.take(rows) for each in references], original and original.take(rows)


def _scorer(outputs: Outputs, forgotten: Ints) -> Scorer:
    return Scorer(Columns(with_every_column(outputs).without_labels(), forgotten), outputs.labels)


def _decided(decision: ClassDecision) -> Fields:
    finding, model, outputs = decision.finding, decision.model, decision.model.columns.outputs
    effects = [_stored(excess, decision) for excess in decision.excesses]
    separations = [effect.size for effect in effects if effect.measure == "excess-separation"]
    words = describe_classes(
        finding,
        covers=decision.covers,
        references=len(decision.references),
        forgotten=model.names,
        has_original=decision.original is not None,
        has_logits=outputs.log_normaliser is not None,
        has_features=outputs.features is not None,
    )
    return {
        **words,
        "rows_needed": finding.rows_needed,
        "remaining": decision.remaining,
        "effect": _deciding(decision),
        "effects": effects,
        "excess": separations[-1] if separations else None,
        "covers": decision.covers,
        "change": _change(model),
        "fingerprint": _fingerprint(decision),
        "has_power": decision.has_power,
        "skipped": _skipped(decision),
    }


def _stored(excess: Excess, decision: ClassDecision) -> Effect:
    scaled, unit = excess.effect(decision.kinship), excess.unit
    return Effect(
        measure=excess.code,
        classes=excess.classes,
        size=Estimate(scaled.size * unit, scaled.low * unit, scaled.high * unit),
        leak_above=scaled.leak_above and scaled.leak_above * unit,
        clear_below=scaled.clear_below and scaled.clear_below * unit,
        unit=unit,
    )


def _deciding(decision: ClassDecision) -> Effect | None:
    """The effect that the finding rests on or, if none, the one that came nearest to a leak."""
    finding = decision.finding
    if (effect := finding.effect) and finding.code in ("still-predicted", "surely-predicted"):
        return Effect(
            measure="forget-accuracy" if finding.code == "still-predicted" else "predicted-share",
            classes=effect.facts["classes"],
            size=Estimate(effect.size, effect.low, effect.high),
            leak_above=effect.leak_above,
        )
    if finding.basis != "statistics":
        effect = max(decision.effects, key=lambda each: each.strength, default=None)
    return _stored(effect.facts["excess"], decision) if effect else None


def _attacked(
    decision: ClassDecision,
    model: Scorer,
    references: Sequence[Scorer],
    original: Scorer | None,
    settings: ClassSettings,
) -> Fields:
    """The result's `ATTACK_FIELDS`, from all the rows."""
    share = settings.share or expected_share(model.columns)
    standard = built_in(share=share, threshold=settings.threshold)
    has_logits = model.columns.outputs.log_normaliser is not None
    attacks = {name: attack for name, attack in standard.items() if has_logits or not attack.needs_logits}
    findings, trade_offs = model.attacked({**attacks, **settings.extra_attacks}, settings.delta)
    eq_2 = [finding.recoverable for name, finding in findings.items() if name not in OOD_BASELINES]

    def beside(scorer: Scorer, measured: Model, objection: Objection | None = None) -> OtherModel:
        headline = {name: standard[name] for name in (DEFAULT_ATTACK, PAPER_ATTACK)}
        found, curves = scorer.attacked(headline, settings.delta)
        return OtherModel(
            name=scorer.columns.outputs.source.name,
            before=scorer.before,
            attacks=found,
            trade_offs=curves,
            set_aside=objection and OBJECTIONS[objection],
            set_aside_code=objection,
            change=_change(measured),
            feature_cka=feature_similarity(decision.model.columns, measured.columns),
        )

    return {
        "recoverable": None if None in eq_2 else any(eq_2),
        "attacks": findings,
        "trade_offs": trade_offs,
        "assumed_share": share,
        "references": [*map(beside, references, decision.given, decision.objections)],
        "original": beside(original, decision.original) if original and decision.original else None,
        "rescaling": rescaling(model, settings.threshold),
        "restrictions": replay(model, share),
        "theory": theory(model, None if original is None else original.before.retain_accuracy),
    }


def _warnings(decision: ClassDecision) -> list[str]:
    model, warnings = decision.model, fault_warnings(decision.model.faults, decision.finding)
    for other, objection in zip(decision.given, decision.objections, strict=True):
        if objection:
            warnings.append(
                f"{other.columns.outputs.source.name} was not used as a reference: {OBJECTIONS[objection]}."
            )
    if model.rows and model.columns.outputs.groups is None and (copies := repeated_rows(model.rows.units)):
        warnings.append(f"The tests of classes leave out {counted(copies, 'repeated row')}.")
    return warnings


def _change(model: Model) -> Change | None:
    if model.original is None:
        return None
    alike = None if model.feature_change is None else 1 - model.feature_change**2
    return Change(outputs=model.output_change, feature_cka=alike)


def _fingerprint(decision: ClassDecision) -> Fingerprint | None:
    """Of the class that resembles the original's most."""
    single = [e for e in decision.excesses if e.measure == "resemblance" and len(e.classes) == 1]
    if not single:
        return None
    name = max(single, key=lambda excess: excess.value).classes[0]
    position = decision.model.names.index(name)
    models = [each for each in (decision.model, *decision.references) if each.has_column(position)]
    ours, *theirs = (
        [float(part.mean()) for part in np.array_split(ranks[0][np.argsort(ranks[1])], _TENTHS)]
        for each in models
        if (ranks := each.fingerprints.ranks(position)) is not None
    )
    return Fingerprint(name=name, model=ours, references=theirs)


def _skipped(decision: ClassDecision) -> list[Skipped]:
    outputs, reasons = decision.model.columns.outputs, {}
    if outputs.log_normaliser is None:
        reasons = {name: "it needs logits" for name, attack in ATTACKS.items() if attack.needs_logits}
    if decision.model.rows is None:
        reasons |= dict.fromkeys(_NEED_LABELS, "there are no labels")
    else:
        if not decision.references:
            reasons["comparison with retraining"] = "there is no usable --reference"
        if decision.original is None:
            reasons["comparison with the original"] = "there is no --original"
        if outputs.features is None:
            reasons["comparison of features"] = "the outputs come without features"
        elif all(other.columns.outputs.features is None for other in decision.given):
            reasons["comparison of features"] = "no --reference has features"
    return [Skipped(check=check, reason=reason) for check, reason in reasons.items()]


def _nothing_forgotten(model: Outputs, found: Detection) -> Fields:
    of_expected = (found.predicted_share + 1e-9) / (found.expected_share + 1e-12)
    least = int(np.argmin(np.where(stray_labels(model), np.inf, of_expected)))
    share = proportion(round(found.predicted_share[least] * len(model)), len(model))
    finding = Finding("nothing-forgotten", "nothing-forgotten")
    return {
        **describe_classes(finding),
        "effect": Effect(measure="predicted-share", classes=[model.label_names[least]], size=share),
        "before": _scorer(model, np.empty(0, np.intp)).before,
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
