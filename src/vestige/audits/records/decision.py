"""The verdict on one model's records."""

from dataclasses import dataclass

import numpy as np

from vestige.audits.calibration import Calibration
from vestige.audits.records.attacking import Attacked, attack_model
from vestige.audits.records.comparison import Comparison
from vestige.audits.records.evidence import RecordEvidence
from vestige.audits.records.exposure import Exposures, exposures
from vestige.audits.records.model import Candidate
from vestige.audits.records.rules import rule
from vestige.audits.records.skill import KEPT, damage
from vestige.audits.ruling import Ruling, inconclusive, leak
from vestige.audits.vetting import Objection, vet
from vestige.evidence.outputs import Outputs

# A reference under such a doubt clears nothing. But if the model knows the forget rows better than even
# that reference does, the doubt does not explain it.
_MAY_ACCUSE: tuple[Objection, ...] = ("knows-records", "less-accurate")


@dataclass(frozen=True)
class RecordDecision:
    ruling: Ruling
    objections: list[Objection | None]
    """One for each reference."""
    compared: int
    """How many references the figures rest on."""
    attacked: Attacked
    before: Comparison | None
    """The original against the references."""
    exposures: Exposures
    exposed: int | None
    """How many of the first `exposures` are marked. None where the sets are not exchangeable."""


class _Case:
    """The evidence under one calibration: the references that pass, and the comparisons with them."""

    def __init__(self, evidence: RecordEvidence, calibration: Calibration) -> None:
        self.evidence, self.calibration, self.limits = evidence, calibration, calibration.records
        model, original = evidence.model, evidence.original
        self.objections = vet(evidence.references, model, calibration)
        self.trusted = self._references(None)
        self.compared = self.trusted or self._references(*_MAY_ACCUSE)
        self.before = None
        if original is not None and self.trusted:
            self.before = attack_model(original, self.trusted, evidence, self.limits).comparison
        self.attacked = attack_model(model, self.compared, evidence, self.limits)
        self.found = self.attacked.comparison
        self.unchanged = original is not None and model.equals(original, self.limits)
        self.exposures = exposures(model, self.compared)
        self.marked = int((self.exposures.q_values <= self.limits.false_discovery_rate).sum())

    def _references(self, *allowed: Objection | None) -> list[Candidate]:
        pairs = zip(self.evidence.references, self.objections, strict=True)
        return [reference for reference, objection in pairs if objection in allowed]


def decide(evidence: RecordEvidence, calibration: Calibration) -> RecordDecision:
    case = _Case(evidence, calibration)
    ruling = _unchanged(case) or _tested(case)
    exposed = None
    if case.found.drawn_alike and (case.trusted or not case.compared) and ruling.code != "may-be-seeds":
        exposed = case.marked if ruling.verdict == "leak" or ruling.code == "some-exposed" else 0
    return RecordDecision(
        ruling, case.objections, len(case.compared), case.attacked, case.before, case.exposures, exposed
    )


def _unchanged(case: _Case) -> Ruling | None:
    """The original was trained on the forget rows, so in its very outputs a difference needs no control."""
    if not case.unchanged or len(np.unique(case.evidence.model.lead)) < case.limits.least_values:
        return None
    largest = max(abs(found.value) for found in case.attacked.advantages.values())
    return leak("unchanged") if case.found.has_sign or largest > case.limits.unlike_size else None


def _tested(case: _Case) -> Ruling:
    evidence, obstacle = case.evidence, _obstacle(case)
    grouped = evidence.model.outputs.groups is not None
    ruling = rule(case.found, min(evidence.sample.sizes), obstacle, grouped=grouped)
    if case.trusted or obstacle is None:
        return obstacle if obstacle and case.unchanged and ruling.verdict != "leak" else ruling
    is_fair = case.found.reordering.value > 0 if case.compared else evidence.random_split
    if ruling.verdict == "leak":
        return ruling if is_fair else obstacle
    return obstacle if case.unchanged else ruling


def _obstacle(case: _Case) -> Ruling | None:
    """A reason why finding nothing would mean nothing."""
    evidence, outputs = case.evidence, case.evidence.model.outputs
    if case.unchanged:
        return inconclusive("like-original")
    if not case.trusted:
        return _without_references(case)
    if isinstance(outputs, Outputs) and outputs.labels is None:
        return inconclusive("no-labels")
    for roles in (KEPT, ["retain"]):
        if damaged := damage([outputs], [other.outputs for other in case.trusted], roles, case.calibration):
            return damaged
    if case.found.has_sign:
        return None
    if case.found.drawn_alike and case.marked >= case.limits.many_exposed:
        return inconclusive("some-exposed", exposed=case.marked)
    if case.before is not None and not case.before.has_sign:
        return inconclusive("no-power")
    return inconclusive("untested-rows", untested=evidence.untested) if evidence.untested else None


def _without_references(case: _Case) -> Ruling:
    if "audited-model" in case.objections:
        return inconclusive("same-as-reference")
    if "knows-records" in case.objections:
        return inconclusive("references-know")
    if case.objections:
        return inconclusive("unfit-references")
    if case.found.has_sign:
        name = case.found.strongest
        return inconclusive("sets-may-differ", attack=name, size=abs(case.found.attacks[name].value))
    return inconclusive("no-references")
