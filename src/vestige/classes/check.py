"""The class check of an audit: attack every model alike, and gather the judge's findings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict

from vestige.classes import context, effects
from vestige.classes.attacks.rebalance import expected_share
from vestige.classes.attacks.registry import DEFAULT_ATTACK, OOD_BASELINES, PAPER_ATTACK, Attack, built_in
from vestige.classes.decision import Case, judge
from vestige.classes.model import Model
from vestige.classes.references import RESPONDS, objection
from vestige.classes.restrictions import replay
from vestige.outputs.evidence import Outputs
from vestige.results.audit import AuditResult, ClassDetection, OtherModel
from vestige.results.base import Provenance, Skipped
from vestige.stats.arrays import Ints

_NEED_LABELS = ["accuracies and Eq. 2", "tests for a leak", "API restrictions", "residual information"]


@dataclass(frozen=True)
class Settings:
    share: float | None
    threshold: str
    delta: float
    extra_attacks: Mapping[str, Attack]


class Subject(TypedDict):
    """The fields of the result that say what was audited."""

    provenance: Provenance
    rows: int
    classes: int
    forgotten: list[str]
    named: bool
    attack: str
    detection: list[ClassDetection]
    zeros: int


def check_classes(
    subject: Subject,
    outputs: Outputs,
    forgotten: Ints,
    references: Sequence[Outputs],
    original: Outputs | None,
    settings: Settings,
) -> AuditResult:
    model = Model(outputs, forgotten, settings.delta)
    before = None if original is None else Model(original, forgotten, settings.delta)
    share = settings.share or expected_share(model.columns)
    standard = built_in(share=share, threshold=settings.threshold)
    unusable = [
        name for name, attack in standard.items() if attack.needs_logits and outputs.log_normaliser is None
    ]
    attacks = {name: attack for name, attack in standard.items() if name not in unusable}
    findings, trade_offs = model.attacked({**attacks, **settings.extra_attacks})
    headline = {name: standard[name] for name in (DEFAULT_ATTACK, PAPER_ATTACK)}

    accepted: list[Model] = []
    compared = []
    for reference in (Model(other, forgotten, settings.delta) for other in references):
        set_aside = objection(reference, model, accepted)
        compared.append(_other(reference, headline, set_aside))
        if set_aside is None:
            accepted.append(reference)
    case = Case(model, accepted, before, any(other.set_aside == RESPONDS for other in compared))
    ruling = judge(case)

    eq_2 = [finding.recoverable for name, finding in findings.items() if name not in OOD_BASELINES]
    separations = [tested for tested in case.excesses if tested.test is effects.SEPARATION]
    was = None if before is None else before.scorer.before.retain_accuracy
    now = model.scorer.before.retain_accuracy
    return AuditResult(
        **subject,
        **vars(ruling),
        forget_rows=None if outputs.labels is None else int(model.class_rows.sum()),
        recoverable=None if None in eq_2 else any(eq_2),
        before=model.scorer.before,
        attacks=findings,
        trade_offs=trade_offs,
        assumed_share=share,
        excess=separations[-1].effect().size if separations else None,
        effects=[tested.effect() for tested in [*model.responses, *case.excesses]],
        references=compared,
        original=None if before is None else _other(before, headline, None),
        has_power=case.has_power,
        retain_cost=None if was is None or now is None else was - now,
        rescaling=context.rescaling(model.scorer, settings.threshold),
        restrictions=replay(model.scorer, share),
        theory=context.theory(model.scorer, was),
        skipped=[Skipped(check=name, reason="it needs logits") for name in unusable] + _skipped(case),
        warnings=_warnings(model, compared),
    )


def _other(model: Model, attacks: Mapping[str, Attack], set_aside: str | None) -> OtherModel:
    findings, trade_offs = model.attacked(attacks)
    return OtherModel(
        name=model.name,
        before=model.scorer.before,
        attacks=findings,
        trade_offs=trade_offs,
        set_aside=set_aside,
    )


def _skipped(case: Case) -> list[Skipped]:
    if case.model.labels is None:
        return [Skipped(check=check, reason="there are no labels") for check in _NEED_LABELS]
    skipped = []
    if not case.references:
        skipped.append(Skipped(check="comparison with retraining", reason="there is no usable --reference"))
    if case.original is None:
        skipped.append(
            Skipped(check="power of the audit, and cost of unlearning", reason="there is no --original")
        )
    return skipped


def _warnings(model: Model, references: Sequence[OtherModel]) -> list[str]:
    faults = list(model.blind.items())
    warnings = [
        f"The column of class “{name}” is {fault}: little can be recovered from it."
        for name, fault in faults[:3]
    ]
    if len(faults) > 3:
        warnings.append(f"The columns of {len(faults) - 3} more forgotten classes say as little.")
    return warnings + [
        f"{other.name} was not used as a reference: {other.set_aside}."
        for other in references
        if other.set_aside
    ]
