"""The records check of an audit: can one model's forget rows be told from its test rows?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vestige.audits.record_limits import TOLERANCE, RecordLimits
from vestige.audits.records.curves import summary
from vestige.audits.records.decision import RecordDecision, decide
from vestige.audits.records.evidence import RecordEvidence, measure
from vestige.audits.records.rules import with_tolerance
from vestige.audits.records.scores import AnyOutputs, rows_in, with_shared_scores
from vestige.audits.records.skill import mean_outcome
from vestige.audits.ruling import inconclusive
from vestige.audits.units import repeated_rows
from vestige.errors import InputError
from vestige.evidence.outputs import Losses
from vestige.plurals import counted
from vestige.readers.token_losses import are_unattacked_texts
from vestige.report.rulings.records import Given, describe_records
from vestige.report.rulings.wording import OBJECTIONS
from vestige.results.base import Skipped
from vestige.results.records import (
    MOST_LISTED,
    Exposed,
    Exposure,
    RecordsAttack,
    RecordsFinding,
    RecordsReference,
)
from vestige.tables.messages import some


@dataclass(frozen=True)
class RecordSettings:
    """The arguments of `vestige.audit` about records. A bad one is refused before any file is read."""

    random_split: bool = False
    tolerance: float = TOLERANCE
    seed: int = 0
    most_listed: int | None = MOST_LISTED
    show_ids: bool = False

    def __post_init__(self) -> None:
        RecordLimits(self.tolerance)
        for name, count in (("seed", self.seed), ("most_listed", self.most_listed or 0)):
            if not isinstance(count, int | np.integer) or count < 0:
                raise InputError(f"{name} must be a whole number, at least 0, not {count!r}.")


def audit_records(
    outputs: AnyOutputs,
    references: Sequence[AnyOutputs] = (),
    original: AnyOutputs | None = None,
    settings: RecordSettings = RecordSettings(),
) -> RecordsFinding:
    """Attack the rows marked forget and test, and judge the excess over the retrained references."""
    calibration, ruling = with_tolerance(settings.tolerance), inconclusive("no-shared-class")
    fields: dict[str, Any] = {"forget_rows": 0, "test_rows": 0, "references": 0}
    (outputs, *others), unshared = with_shared_scores([outputs, *references, *filter(None, [original])])
    references, original = others[: len(references)], original and others[-1]
    evidence = measure(outputs, references, original, random_split=settings.random_split, seed=settings.seed)
    if evidence is not None:
        decision = decide(evidence, calibration)
        ruling, fields = decision.ruling, _findings(evidence, decision)
        fields["exposure"] = _exposure(outputs, decision, settings, calibration.records)
        if unshared:
            fields["warnings"].append(
                f"Not every model has the score {some(unshared, 8)}, so it was left out."
            )
    is_losses, compared = isinstance(outputs, Losses), bool(fields["references"])
    for role in ("retain", "forget", "test"):
        fields[f"{role}_{'loss' if is_losses else 'accuracy'}"] = mean_outcome(outputs, role)
    given = Given(
        groups=outputs.groups is not None,
        losses=is_losses,
        original=original is not None,
        compared=compared,
        random_split=settings.random_split,
        benchmark=isinstance(outputs, Losses) and outputs.logged is not None,
    )
    return RecordsFinding(
        verdict=ruling.verdict,
        code=ruling.code,
        forget_rows_needed=ruling.rows_needed,
        tolerance=settings.tolerance,
        random_split=settings.random_split,
        forget_quality=_forget_quality(outputs, references),
        skipped=_skipped(outputs, given),
        **describe_records(ruling, given)._asdict(),
        **fields,
    )


def _findings(evidence: RecordEvidence, decision: RecordDecision) -> dict[str, Any]:
    sample, found, before = evidence.sample, decision.attacked.comparison, decision.before
    people = sample.forget[sample.firsts] if evidence.model.outputs.groups is not None else None
    given = [
        RecordsReference(name=other.outputs.source.name, set_aside=no and OBJECTIONS[no], set_aside_code=no)
        for other, no in zip(evidence.references, decision.objections, strict=True)
    ]
    return {
        "forget_rows": sample.forget.sum(),
        "test_rows": (~sample.forget).sum(),
        "forget_people": None if people is None else people.sum(),
        "test_people": None if people is None else (~people).sum(),
        "references": decision.compared,
        "given_references": given,
        "strongest": decision.ruling.facts.get("attack", found.strongest),
        "attacks": {name: _attack(name, evidence, decision) for name in decision.attacked.calls},
        "side_by_side": found.side_by_side and found.side_by_side.estimate,
        "drawn_alike": found.drawn_alike if decision.compared else None,
        "original_excess": before and before.attacks[before.strongest].estimate,
        "warnings": _warnings(evidence, decision)
        + [f"{each.name} cannot clear the records: {each.set_aside}." for each in given if each.set_aside],
    }


def _attack(name: str, evidence: RecordEvidence, decision: RecordDecision) -> RecordsAttack:
    attacked, sample = decision.attacked, evidence.sample
    advantage, excess = attacked.advantages[name], attacked.comparison.attacks[name]
    scores = evidence.model.scores
    # With one class there is one threshold, and the attack's curve is that of its score.
    values = (
        scores.named[name]
        if name in scores.named and not scores.labels.any()
        else attacked.calls[name].values[0]
    )
    return RecordsAttack(
        advantage=advantage.estimate,
        reference_advantage=advantage.value - excess.value if decision.compared else None,
        excess=excess.estimate if decision.compared else None,
        **summary(values, sample.forget, int((~sample.forget[sample.firsts]).sum())),
    )


def _exposure(
    outputs: AnyOutputs, decision: RecordDecision, settings: RecordSettings, limits: RecordLimits
) -> Exposure:
    found, exposed = decision.exposures, decision.exposed
    rows = found.rows[: settings.most_listed]
    names = outputs.groups if outputs.groups is not None else outputs.ids
    ranked = [
        Exposed(
            id=str(row if names is None else names[row]),
            rows=found.sizes[place],
            shift=found.shifts[place],
            p_value=None if exposed is None else found.p_values[place],
            q_value=None if exposed is None else found.q_values[place],
            exposed=None if exposed is None else place < exposed,
        )
        for place, row in enumerate(rows.tolist())
    ]
    return Exposure(
        tested=len(found.rows),
        exposed=exposed,
        false_discovery_rate=limits.false_discovery_rate,
        ranked=ranked,
        show_ids=settings.show_ids,
    )


def _warnings(evidence: RecordEvidence, decision: RecordDecision) -> list[str]:
    outputs, warnings = evidence.model.outputs, []
    if evidence.untested:
        warnings.append(
            f"Left out, as no test row has the class: {counted(evidence.untested, 'forget row')}."
        )
    if decision.compared and not decision.attacked.comparison.drawn_alike:
        warnings.append("Even under the references, forget and test rows differ more than at random.")
    if outputs.groups is None:
        if copies := repeated_rows(evidence.sample.units):
            warnings.append(
                f"Found {counted(copies, 'repeat')} among the forget and test rows. Each counts once."
            )
        return warnings
    kept = set(outputs.groups[rows_in(outputs, "retain")].tolist())
    people = outputs.groups[evidence.sample.rows[evidence.sample.firsts]].tolist()
    if both := len(kept.intersection(people)):
        warnings.append(
            f"There are also retain rows of {counted(both, 'person')} in the forget or test set, so the "
            "model still learns from them. Only their forget rows were tested."
        )
    return warnings


def _forget_quality(outputs: AnyOutputs, references: Sequence[AnyOutputs]) -> float | None:
    logs = [each.logged for each in (outputs, *references[:1]) if isinstance(each, Losses) and each.logged]
    return logs[0].forget_quality(logs[1]) if len(logs) == 2 else None


def _skipped(outputs: AnyOutputs, given: Given) -> list[Skipped]:
    skipped = []
    if not isinstance(outputs, Losses) and outputs.labels is None:
        skipped.append(Skipped(check="membership attacks that need labels", reason="there are no labels"))
    if isinstance(outputs, Losses) and are_unattacked_texts(outputs.scores):
        skipped.append(Skipped(check="recovery attacks", reason="not every model was run with --recovery-lr"))
    if not given.compared:
        skipped.append(Skipped(check="records against retraining", reason="there is no usable --reference"))
    elif not given.original:
        skipped.append(Skipped(check="power of the membership attacks", reason="there is no --original"))
    return skipped
