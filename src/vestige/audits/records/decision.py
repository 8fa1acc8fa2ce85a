"""The verdict on one model's records: what goes before the judge."""

import math
from collections.abc import Iterator

import numpy as np

from vestige.audits.judge import Blocker, Effect, judge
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


class RecordDecision:
    """Which references pass, the effects and the finding.

    Attributes:
        tolerance: The one that binds, if any.
        saw_test_rows: Whether the model seems to have been trained on the test rows.
        sound: Whether the references, or a random split, make the unseen people a fair control.
    """

    def __init__(self, evidence: RecordEvidence, tolerance: float | None, recital: RecitalCheck) -> None:
        self.evidence, self.objections, original = evidence, evidence.objections(), evidence.original
        self.tolerance = TOLERANCE if tolerance is None and original is None else tolerance
        self._trusted = self._with_objection(None)
        compared = self._trusted or self._with_objection(*_MAY_ACCUSE)
        self.comparison = Comparison(evidence, compared)
        self.exposures = Exposures(self.comparison)
        self._damage = damage([evidence.model.outputs], [each.outputs for each in self._trusted])
        self._unchanged = original is not None and evidence.model.equals(original)
        self.saw_test_rows = bool(compared) and not self._damage and _saw_test_rows(evidence, compared[0])
        self.sound = bool(self._trusted or not compared) and not self.saw_test_rows
        effects = [*self._leaks(), *self._bounds(), *recital.effects]
        cleared = "like-retraining" if self.tolerance is None else "within-tolerance"
        self.finding = judge(effects, [*recital.blockers, *self._blockers()], cleared)

    def _with_objection(self, *objections: Objection | None) -> list[RecordModel]:
        vetted = zip(self.evidence.references, self.objections, strict=True)
        return [reference for reference, why in vetted if why in objections]

    @property
    def remaining(self) -> Estimate | None:
        if self.finding.code == "unchanged":
            return Estimate(1.0, 1.0, 1.0)
        if self.sound and not self._unchanged and (self.finding.verdict == "leak" or not self._damage):
            return self.comparison.remaining(self.finding.facts.get("trace"))
        return None

    def _leaks(self) -> list[Effect]:
        ways = ("up", "down", "both") if self.sound else ("up",)
        effects = [effect for effect in self.comparison.effects() if effect.facts["way"] in ways]
        # Where the whole set leaks, that some of it does goes without saying.
        if not self.saw_test_rows and not any(effect.leaks for effect in effects):
            effects += [effect for effect in self.exposures.effects() if effect.facts["way"] in ways]
        if self._unchanged and _retraining_would_change(self.evidence):
            effects.append(Effect.in_plain_sight("unchanged"))
        return effects

    def _bounds(self) -> Iterator[Effect]:
        comparison = self.comparison
        if not self._trusted:
            return
        if (share := comparison.remaining()) and share.high is not None and share.low is not None:
            reach = (share.high - share.low) / 2
            yield bound("share", share.high - reach, reach, CLEAR_BELOW, comparison.own)
        if self.tolerance is not None:
            for found in comparison.advantages().values():
                yield bound("advantage", found.value, found.half_width, self.tolerance, comparison.own)

    def _blockers(self) -> Iterator[Blocker]:
        if self._unchanged:
            yield Blocker("like-original")
        if self._trusted:
            yield from self._beside_references()
        else:
            unfit = "unfit-references" if self.objections else "no-references"
            yield Blocker("same-as-reference" if "audited-model" in self.objections else unfit)

    def _beside_references(self) -> Iterator[Blocker]:
        evidence, comparison, outputs = self.evidence, self.comparison, self.evidence.model.outputs
        if isinstance(outputs, Outputs) and outputs.labels is None:
            yield Blocker("no-labels")
        if self._damage:
            yield self._damage
        if self.saw_test_rows or comparison.unseen < LEAST_UNITS:
            yield Blocker("few-records", {"least": LEAST_UNITS})
        if evidence.also_retained:
            yield Blocker("still-retained", {"count": evidence.also_retained})
        if comparison.is_doubtful:
            yield Blocker("may-be-seeds")
        if self.exposures.is_doubtful:
            yield Blocker("some-exposed")
        if evidence.original is not None and comparison.remaining() is None:
            yield Blocker("no-power")
        if (kin := kinship(evidence, comparison.references)) > _LARGEST_KINSHIP:
            yield Blocker("descends-from-original", {"kinship": kin})
        if evidence.untested:
            yield Blocker("untested-rows", {"untested": evidence.untested})


def _retraining_would_change(evidence: RecordEvidence) -> bool:
    """Of a model whose outputs are the original's.

    Retraining leaves a model as it was where the forget rows had no pull on it, as rows far from an SVM's
    boundary have none. References show that. Without them, it takes a model that gets every forget row right
    although it does not memorise its training rows.
    """
    model, outputs, original = evidence.model, evidence.model.outputs, evidence.original
    if original is None or model.has_few_values:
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
