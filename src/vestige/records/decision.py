"""The verdict on one model's records."""

from dataclasses import dataclass

from vestige.records.advantage import effective_rows
from vestige.records.comparison import Comparison
from vestige.records.evidence import Attacked, RecordEvidence, attack_model
from vestige.records.rules import damage, rule
from vestige.verdicts.calibration import Calibration
from vestige.verdicts.ruling import Ruling, inconclusive, leak


@dataclass(frozen=True)
class RecordDecision:
    ruling: Ruling
    attacked: Attacked | None = None
    before: Comparison | None = None
    """The original against the references."""


def decide(evidence: RecordEvidence, calibration: Calibration) -> RecordDecision:
    forget, limits = evidence.forget, calibration.records
    if not forget.any():
        return RecordDecision(inconclusive("no-shared-class"))
    attacked, before = attack_model(evidence.model, evidence, limits), None
    if evidence.original is not None and evidence.references:
        before = attack_model(evidence.original, evidence, limits).comparison
    rows = round(min(forget.sum(), effective_rows(evidence.weights[~forget])))
    ruling = rule(attacked.comparison, rows, _obstacle(evidence, attacked.comparison, before, calibration))
    if ruling.verdict == "leak" and not evidence.references:
        ruling = leak("stands-out", **ruling.facts)
    return RecordDecision(ruling, attacked, before)


def _obstacle(
    evidence: RecordEvidence, found: Comparison, before: Comparison | None, calibration: Calibration
) -> Ruling | None:
    """A reason why finding nothing would mean nothing."""
    if not evidence.references:
        size = abs(found.attacks[found.strongest].value)
        code = "sets-may-differ" if found.has_sign else "no-references"
        return inconclusive(code, attack=found.strongest, size=size)
    if found.has_sign:
        return None
    if damaged := damage(
        [evidence.model], evidence.references, ("retain", "test", "calibration"), calibration
    ):
        return damaged
    if before is not None and not before.has_sign:
        return inconclusive("no-power")
    return inconclusive("untested-rows", untested=evidence.untested) if evidence.untested else None
