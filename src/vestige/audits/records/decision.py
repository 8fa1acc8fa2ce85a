"""The verdict on one model's records: what goes before the judge."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vestige.audits.judge import Blocker, Effect, Finding, judge
from vestige.audits.records.comparison import Comparison
from vestige.audits.records.exposure import Exposures
from vestige.audits.records.limits import CLEAR_BELOW, LEAST_UNITS, TOLERANCE, bound
from vestige.audits.records.model import BEYOND_CHANCE, RecordEvidence, RecordModel
from vestige.audits.records.recital import RecitalCheck
from vestige.audits.records.scores import rows_in
from vestige.audits.records.skill import damage
from vestige.audits.records.traces import kinship
from vestige.audits.vetting import Objection
from vestige.evidence.outputs import Losses, Outputs
from vestige.stats.intervals import Estimate
from vestige.stats.roc import auroc

# A reference under such a doubt clears nothing. But if the model knows the forget rows better than even
# that reference does, the doubt does not explain it.
_MAY_ACCUSE: tuple[Objection, ...] = ("knows-records", "less-accurate")
_LARGEST_KINSHIP = 0.25
_MOST_RANKED = 5000


@dataclass(frozen=True)
class RecordDecision:
    finding: Finding
    remaining: Estimate | None
    tolerance: float | None
    """The one that binds, if any."""
    comparison: Comparison
    exposures: Exposures
    objections: list[Objection | None]
    """One for each reference."""
    saw_test_rows: bool
    """Whether the model seems to have been trained on the test rows."""
    sound: bool
    """Whether the references, or a random split, make the unseen people a fair control."""


def decide(evidence: RecordEvidence, tolerance: float | None, recital: RecitalCheck) -> RecordDecision:
    model, original, objections = evidence.model, evidence.original, evidence.objections()
    vetted = list(zip(evidence.references, objections, strict=True))
    trusted = [reference for reference, objection in vetted if objection is None]
    comparison = Comparison(evidence, trusted or [each for each, no in vetted if no in _MAY_ACCUSE])
    damaged = damage([model.outputs], [each.outputs for each in trusted])
    compared = comparison.references
    saw_test_rows = bool(compared) and not damaged and _saw_test_rows(evidence, compared[0])
    sound = bool(trusted or not compared) and not saw_test_rows
    exposures = Exposures(comparison)
    ways = ("up", "down", "both") if sound else ("up",)
    effects = [effect for effect in comparison.effects() if effect.facts["way"] in ways]
    # Where the whole set leaks, that some of it does goes without saying.
    if not saw_test_rows and not any(effect.leaks for effect in effects):
        effects += [effect for effect in exposures.effects() if effect.facts["way"] in ways]
    if trusted:
        blockers = [*_blockers(comparison, exposures, damaged, saw_test_rows)]
    else:
        unfit = "unfit-references" if objections else "no-references"
        blockers = [Blocker("same-as-reference" if "audited-model" in objections else unfit)]
    unchanged = original is not None and model.equals(original)
    if original is not None and unchanged:
        blockers.insert(0, Blocker("like-original"))
        if _retraining_would_change(evidence, original):
            effects.append(Effect.in_plain_sight("unchanged"))
    if tolerance is None and original is None:
        tolerance = TOLERANCE
    if trusted:
        effects += _bounds(comparison, tolerance)
    effects, blockers = [*effects, *recital.effects], [*recital.blockers, *blockers]
    finding = judge(effects, blockers, "like-retraining" if tolerance is None else "within-tolerance")
    remaining = None
    if finding.code == "unchanged":
        remaining = Estimate(1.0, 1.0, 1.0)
    elif sound and not unchanged and (finding.verdict == "leak" or not damaged):
        remaining = comparison.remaining(finding.facts.get("trace"))
    return RecordDecision(
        finding, remaining, tolerance, comparison, exposures, objections, saw_test_rows, sound
    )


def _bounds(comparison: Comparison, tolerance: float | None) -> Iterator[Effect]:
    if (share := comparison.remaining()) and share.high is not None and share.low is not None:
        reach = (share.high - share.low) / 2
        yield bound("share", share.high - reach, reach, CLEAR_BELOW, comparison.own)
    if tolerance is not None:
        for found in comparison.advantages().values():
            yield bound("advantage", found.value, found.half_width, tolerance, comparison.own)


def _blockers(
    comparison: Comparison,
    exposures: Exposures,
    damaged: Blocker | None,
    saw_test_rows: bool,
) -> Iterator[Blocker]:
    evidence, outputs = comparison.evidence, comparison.evidence.model.outputs
    if isinstance(outputs, Outputs) and outputs.labels is None:
        yield Blocker("no-labels")
    if damaged:
        yield damaged
    if saw_test_rows or comparison.unseen < LEAST_UNITS:
        yield Blocker("few-records", {"least": LEAST_UNITS})
    if evidence.also_retained:
        yield Blocker("still-retained", {"count": evidence.also_retained})
    if comparison.is_doubtful:
        yield Blocker("may-be-seeds")
    if exposures.is_doubtful:
        yield Blocker("some-exposed")
    if evidence.original is not None and comparison.remaining() is None:
        yield Blocker("no-power")
    if (kin := kinship(evidence, comparison.references)) > _LARGEST_KINSHIP:
        yield Blocker("descends-from-original", {"kinship": kin})
    if evidence.untested:
        yield Blocker("untested-rows", {"untested": evidence.untested})


def _retraining_would_change(evidence: RecordEvidence, original: RecordModel) -> bool:
    """Of a model whose outputs are the original's.

    Retraining leaves a model as it was where the forget rows had no pull on it, as rows far from an SVM's
    boundary have none. References show that. Without them, it takes a model that gets every forget row right
    although it does not memorise its training rows.
    """
    model, outputs = evidence.model, evidence.model.outputs
    if model.has_few_values:
        return False
    if evidence.references:
        return not any(reference.equals(model, slack=10) for reference in evidence.references)
    forget, retained = rows_in(outputs, "forget"), int(rows_in(outputs, "retain").sum())
    # A stable learner moves by about the share of its rows that is removed, which can be less than rounding.
    if retained and not model.equals(original, slack=100 * forget.sum() / retained):
        return False
    right_above = np.median(model.lead) if isinstance(outputs, Losses) else 0.0
    if (model.lead[forget] <= right_above).any() or not retained:
        return True
    gap, error = _gap(evidence, model, "test")
    return gap > BEYOND_CHANCE * error


def _saw_test_rows(evidence: RecordEvidence, reference: RecordModel) -> bool:
    """Whether test rows look as familiar as retained ones, although training shows on rows that it saw."""
    if not rows_in(reference.outputs, "retain").any():
        return False
    gap, error = _gap(evidence, evidence.model, "test")
    # The reference may have seen the test rows too. Forget rows that were drawn at random it has not.
    expected, noise = _gap(evidence, reference, "forget" if evidence.random_split else "test")
    return abs(gap) + BEYOND_CHANCE * error < (expected - noise) / 2


def _gap(evidence: RecordEvidence, model: RecordModel, role: str) -> tuple[float, float]:
    """The AUROC of retained rows against those of `role`, less a half, and its standard error."""
    sides = [np.flatnonzero(rows_in(model.outputs, name)) for name in ("retain", role)]
    sides = [rows[:: 1 + len(rows) // _MOST_RANKED] for rows in sides]
    rows = np.concatenate(sides)
    error = math.sqrt(sum(1 / len(np.unique(evidence.units[side])) for side in sides) / 12)
    return auroc(model.lead[rows], np.arange(len(rows)) < len(sides[0])) - 0.5, error
