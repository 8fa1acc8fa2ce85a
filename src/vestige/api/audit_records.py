"""The records check of an audit: can one model's forget rows be told from its test rows?"""

from collections.abc import Sequence
from typing import Any

from vestige.outputs.evidence import Outputs
from vestige.records.curves import thinned
from vestige.records.decision import decide
from vestige.records.evidence import Attacked, RecordEvidence, measure
from vestige.records.rules import skill_of, with_tolerance
from vestige.records.scores import rows_in
from vestige.report.rulings.records import describe_records
from vestige.results.base import Skipped
from vestige.results.records import RecordsAttack, RecordsFinding
from vestige.stats.intervals import Estimate
from vestige.stats.roc import roc
from vestige.verdicts.record_limits import TOLERANCE
from vestige.verdicts.ruling import inconclusive


def audit_records(
    outputs: Outputs,
    references: Sequence[Outputs] = (),
    original: Outputs | None = None,
    *,
    tolerance: float = TOLERANCE,
    seed: int = 0,
) -> RecordsFinding:
    """Attack the rows marked forget and test, and judge the excess over the retrained references."""
    calibration, ruling = with_tolerance(tolerance), inconclusive("no-labels")
    fields: dict[str, Any] = {f"{role}_rows": rows_in(outputs, role).sum() for role in ("forget", "test")}
    if outputs.labels is not None:
        evidence = measure(outputs, references, original, seed)
        decision = decide(evidence, calibration)
        ruling, before = decision.ruling, decision.before
        fields = {"forget_rows": evidence.forget.sum(), "test_rows": (~evidence.forget).sum()}
        for role in ("retain", "forget", "test"):
            skill = skill_of(outputs, rows_in(outputs, role))
            fields[f"{role}_accuracy"] = skill and Estimate(skill.value, skill.low, skill.high)
        fields["original_excess"] = before and before.attacks[before.strongest].estimate
        fields |= _findings(decision.attacked, evidence) if decision.attacked else {}
    return RecordsFinding(
        verdict=ruling.verdict,
        code=ruling.code,
        reason=describe_records(ruling).reason,
        forget_rows_needed=ruling.rows_needed,
        references=len(references),
        tolerance=tolerance,
        skipped=_skipped(outputs, references, original),
        **fields,
    )


def _findings(attacked: Attacked, evidence: RecordEvidence) -> dict[str, Any]:
    found, warnings = attacked.comparison, []
    if evidence.untested:
        warnings.append(
            f"{evidence.untested} forget rows were left out, because no test row has their class."
        )
    if evidence.references and not found.drawn_alike:
        warnings.append("Even under the references, forget and test rows differ in difficulty or class mix.")
    return {
        "strongest": found.strongest,
        "attacks": {name: _attack(name, attacked, evidence) for name in attacked.calls},
        "side_by_side": found.side_by_side and found.side_by_side.estimate,
        "drawn_alike": found.drawn_alike if evidence.references else None,
        "warnings": warnings,
    }


def _attack(name: str, attacked: Attacked, evidence: RecordEvidence) -> RecordsAttack:
    curve = roc(attacked.calls[name].values[0], evidence.forget)
    advantage, excess = attacked.advantages[name], attacked.comparison.attacks[name]
    return RecordsAttack(
        advantage=advantage.estimate,
        reference_advantage=advantage.value - excess.value if evidence.references else None,
        excess=excess.estimate if evidence.references else None,
        auroc=curve.auroc,
        roc=thinned(curve),
    )


def _skipped(outputs: Outputs, references: Sequence[Outputs], original: Outputs | None) -> list[Skipped]:
    if outputs.labels is None:
        return [Skipped(check="membership attacks", reason="there are no labels")]
    if not references:
        return [Skipped(check="records against retraining", reason="there is no --reference")]
    if original is None:
        return [Skipped(check="power of the membership attacks", reason="there is no --original")]
    return []
