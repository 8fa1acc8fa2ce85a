"""The verdict on forgotten classes: what may be a leak, and what would make finding none meaningless."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import fmean

from vestige.audits.classes.column_faults import is_muted, is_reset
from vestige.audits.classes.model import Model
from vestige.audits.classes.rows import ClassRows
from vestige.audits.classes.scale import CLEAR_BELOW, INDEPENDENT_BELOW, SCALES, Excess, Scales
from vestige.audits.judge import Blocker, Effect, Finding, judge
from vestige.audits.vetting import Objection, vet
from vestige.results.audit import Coverage
from vestige.stats.intervals import Estimate

_BROADEST_FIRST = ("combined", "resemblance", "response", "direction", "separation")
_ROWS_TO_CLEAR = 30  # of one class
_UNCHANGED_BELOW = 0.005  # half precision can change outputs or features this much; retraining does more
_LARGEST_KINSHIP = 0.8  # a model that is more akin to the original is never cleared
_LARGEST_MARGIN_GAP = 0.15  # between the logarithms of the normalised margins of two models of one recipe
_MORE_ZEROS = 0.1  # a reference with this much more of its probabilities at zero was saved less precisely


class ClassDecision:
    """Which of the `given` references pass, the effects and the finding."""

    def __init__(self, model: Model, given: Sequence[Model], scales: Scales = SCALES) -> None:
        self.model, self.original, self.given, self.scales = model, model.original, given, scales
        self.objections = vet(given, model, Model.is_same_as, self._objection)
        self.references = self._with_objection(None)
        self.kinship = self._kinship()
        # References that react to the class clear nothing, but may show that honest models of this kind do.
        found = self.model.excesses(self.references or self._with_objection("responds-to-class"), scales)
        # Chance raises both parts of the sum at once, so it is only tried on a model that has inherited.
        descends = self.kinship > INDEPENDENT_BELOW
        self.excesses = [each for each in found if each.measure != "combined" or descends]
        self.effects = [each.effect(self.kinship) for each in self.excesses]

    def _kinship(self) -> float:
        """Without the original it is unknown, and taken to be the most that counts as independent."""
        if self.original is None:
            return INDEPENDENT_BELOW
        return min(self.model.kinship(self.references), _LARGEST_KINSHIP)

    def _with_objection(self, *objections: Objection | None) -> list[Model]:
        return [each for each, why in zip(self.given, self.objections, strict=True) if why in objections]

    def _objection(self, reference: Model) -> Objection | None:
        if trace := reference.trace(self.scales):
            return trace
        if reference.is_guessing:
            return "guessing"
        if reference.skill and self.model.skill and reference.skill.is_far_below(self.model.skill):
            return "less-accurate"
        if reference.zero_share > self.model.zero_share + _MORE_ZEROS:
            return "less-precise"
        # Unlearning changes a model's outputs too, so a reference need only be like it or the original.
        peers = [each.normalised_margin for each in (self.model, self.original) if each]
        gap = min(abs(reference.normalised_margin - margin) for margin in peers)
        return "other-recipe" if gap > _LARGEST_MARGIN_GAP else None

    @cached_property
    def finding(self) -> Finding:
        blocker = next(self._blockers(), None)
        return judge([*self._in_plain_sight(), *self.effects], [blocker] if blocker else [])

    @property
    def covers(self) -> list[Coverage]:
        if self.finding.verdict != "no-leak-found":
            return []
        outputs: Coverage = "retained-outputs" if self.model.faults else "outputs"
        return [outputs, "features"] if any(e.measure == "direction" for e in self.excesses) else [outputs]

    @cached_property
    def has_power(self) -> bool | None:
        """Whether every class would be found in the original, if it were hidden as the model may hide it."""
        if self.original is None or self.model.rows is None:
            return None
        found = {each.classes[0] for each in self._shown_in_original if len(each.classes) == 1}
        if self.model.faults:  # a mask on the original shows as outputs that did not change
            found |= {effect.facts["classes"][0] for effect in self.original.still_predicted}
        return found >= set(self.model.names)

    @cached_property
    def _shown_in_original(self) -> list[Excess]:
        """The measures by which an excess as large as the original's would be a leak."""
        return [each for each in self.excesses if (each.of_original or 0) > each.least_leak]

    @property
    def remaining(self) -> Estimate | None:
        """The share of the original's trace: by the measure that stands in the way, else by the broadest."""
        finding, shown = self.finding, self._shown_in_original
        deciding = [each for each in shown if each is finding.facts.get("excess")]
        if finding.code in ("only-column-changed", "only-head-changed"):
            return Estimate(1.0)
        if finding.verdict == "leak":
            chosen = deciding or [each for each in shown if each.effect().leaks]
        elif finding.code in ("like-retraining", "no-references"):
            broadest = min((each.measure for each in shown), key=_BROADEST_FIRST.index, default=None)
            chosen = [each for each in shown if each.measure == broadest]
        else:
            chosen = deciding
        return max((each.share for each in chosen), key=lambda share: share.value, default=None)

    def _in_plain_sight(self) -> Iterator[Effect]:
        model, limit = self.model, _UNCHANGED_BELOW
        # Without labels, a model that is stuck on one class would seem to know it.
        if model.rows is not None or not model.is_guessing:
            yield from sorted(model.still_predicted, key=lambda effect: -effect.size)
        if self.original is None or not self.original.trace(self.scales):
            return
        retrained = self._with_objection(None, "responds-to-class", "repeated")
        outputs = [other.output_change for other in retrained if other.output_change is not None]
        if model.output_change is not None and model.output_change < limit:
            # A model with one part for each class forgets exactly by dropping one, which looks like a mask.
            faults = [model.faults.get(name) for name in model.names]
            has_column = any(fault is None or fault.kind == "copied" for fault in faults)
            if min(outputs) > 2 * limit if outputs else has_column:
                yield Effect.in_plain_sight("only-column-changed", classes=model.names)
        # A frozen encoder has the same features after honest retraining too, which only references can show.
        features = [other.feature_change for other in retrained if other.feature_change is not None]
        if model.feature_change is not None and model.feature_change < limit < min(features, default=0) / 2:
            yield Effect.in_plain_sight("only-head-changed", classes=model.names)

    def _blockers(self) -> Iterator[Blocker]:
        """The first decides, so each may assume that the earlier ones do not apply."""
        yield from self._damage()
        if self.objections and set(self.objections) <= {"audited-model"}:
            yield Blocker("same-as-reference")
        yield from self._lost_columns()
        if (rows := self.model.rows) is None:
            yield Blocker("no-labels")
            return
        yield from self._too_little(rows)
        yield from self._unlike_retraining(rows)
        # A trace beyond chance, however small a share of the original's. Honest models differ in flatness.
        traces = (each for each in self.effects if each.low > 0 and each.code != "flatness")
        yield from (Blocker("borderline", each.facts) for each in traces)

    def _damage(self) -> Iterator[Blocker]:
        if self.model.is_guessing:
            yield Blocker("guessing")
        # Damage can make a model's outputs look like another recipe's, so those references still count here.
        references = self._with_objection(None, "other-recipe")
        for whose, models in (
            ("references", references),
            ("original", [self.original] if self.original else []),
        ):
            ours, peers = self.model.accuracy, [each.accuracy for each in models if each.accuracy]
            if ours and ours.is_ruined_beside(peers):
                theirs = fmean(peer.value for peer in peers)
                yield Blocker("ruined", {"ours": ours.value, "theirs": theirs, "peers": whose})

    def _lost_columns(self) -> Iterator[Blocker]:
        """A column that proves nothing, unless features speak for it or retraining leaves none either."""
        in_features = [each.classes for each in self._shown_in_original if each.measure == "direction"]
        for name, fault in self.model.faults.items():
            theirs = [other.faults.get(name) for other in self.references]
            none_has = fault.kind == "empty" and set(theirs) == {fault}
            if none_has and self.original is None:  # it could be the original with the column dropped
                yield Blocker("no-column-no-original", {"classes": [name]})
            if not none_has and [name] not in in_features:
                code = "no-column" if fault.kind == "empty" else "column-fault"
                yield Blocker(code, {"classes": [name], "fault": fault})
        # Most of what unlearning leaves is in the column, so only an independent model can do without.
        if self.model.faults and self.kinship > INDEPENDENT_BELOW:
            yield Blocker("descends-from-original", {"classes": list(self.model.faults)})

    def _too_little(self, rows: ClassRows) -> Iterator[Blocker]:
        own, scarcest = min(zip(rows.own_counts, self.model.names, strict=True))
        if min(own, rows.other_count) < _ROWS_TO_CLEAR:
            needs = (each.rows_needed(CLEAR_BELOW) or 0 for each in self.excesses)
            facts = {"classes": [scarcest], "own": own, "others": rows.other_count}
            yield Blocker("few-rows", facts, max([2 * _ROWS_TO_CLEAR, *needs]))
        if self.model.retained_rise is None:
            yield Blocker("one-retained-class")
        if not self.references:
            objections = [objection for objection in self.objections if objection]
            yield (
                Blocker("references-set-aside", {"objection": objections[0]})
                if objections
                else Blocker("no-references")
            )
        if self.has_power is False:
            yield Blocker("no-power")

    def _unlike_retraining(self, rows: ClassRows) -> Iterator[Blocker]:
        """Signs that are too unsteady to accuse a model."""
        if self.kinship >= _LARGEST_KINSHIP:
            yield Blocker("close-to-original")
        ours, *theirs = (each.feature_change for each in (self.model, *self.references))
        if ours is not None and ours < _UNCHANGED_BELOW and set(theirs) == {None}:
            yield Blocker("same-features")
        for each in self.excesses:
            if each.measure == "response" and fmean(each.references or [0.0]) - each.own > each.least_leak:
                yield Blocker("inverted-response", {"classes": each.classes})
        if self.original is None:  # which would show an edited column by the outputs that did not change
            for position, name in enumerate(self.model.names):
                columns = self.model.columns
                others = [other.columns for other in self.references if name not in other.faults]
                if is_muted(columns, others, position):
                    yield Blocker("muted-output", {"classes": [name]})
                if is_reset(columns, others, position, rows.others):
                    yield Blocker("reset-output", {"classes": [name]})
