"""The evidence under one calibration: the references that pass, and every test of the audited model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from statistics import fmean

from vestige.audits.calibration import Calibration
from vestige.audits.classes.effects import Tested
from vestige.audits.classes.evidence import ClassEvidence
from vestige.audits.classes.model import Model
from vestige.audits.vetting import Objection, vet


class ClassComparison:
    def __init__(self, evidence: ClassEvidence, calibration: Calibration) -> None:
        self.model, self.original = evidence.model, evidence.original
        self.calibration, self.limits = calibration, calibration.classes
        given = evidence.references
        self.objections = [
            objection or self._other_recipe(reference)
            for reference, objection in zip(given, vet(given, self.model, calibration), strict=True)
        ]
        judged = list(zip(given, self.objections, strict=True))
        self.references = [reference for reference, objection in judged if objection is None]
        self.retrainings = [other for other, no in judged if no in (None, "responds-to-class", "repeated")]
        """Those that cannot clear the model may still show that honest models fail a test."""
        self.peers = [other for other, no in judged if no in (None, "other-recipe")]
        """Damage can make a model's outputs look like another recipe's, so these still show its accuracy."""

    @cached_property
    def tests(self) -> list[Tested]:
        return [self._on_scale_of_original(tested) for tested in self._tests(self.model)]

    @cached_property
    def shown_in_original(self) -> list[Tested]:
        """The tests that find a single class in the original."""
        return [tested for tested in self._of_original if tested.leaks and len(tested.classes) == 1]

    @cached_property
    def has_power(self) -> bool | None:
        """Whether every class would be found in the original, if it were hidden as the model may hide it."""
        if self.original is None or self.model.labels is None:
            return None
        found = {tested.classes[0] for tested in self.shown_in_original}
        if self.model.faults:  # a mask on the original shows as outputs that did not change
            found |= {effect.classes[0] for effect in self.original.still_predicted(self.limits)}
        return found >= set(self.model.names)

    @cached_property
    def _of_original(self) -> list[Tested]:
        return [] if self.original is None else self._tests(self.original)

    def _on_scale_of_original(self, tested: Tested) -> Tested:
        """An excess that is small beside what training left, or where it left none, may be a rare seed's."""
        if not tested.references or not (same := _like(tested, self._of_original)):
            return tested
        if same[0].leaks:
            return replace(tested, least_to_accuse=self.limits.least_kept * same[0].value)
        return replace(tested, least_to_accuse=self.limits.caution * tested.leak_above)

    def _tests(self, suspect: Model) -> list[Tested]:
        theirs = [tested for other in self.retrainings for tested in other.own_tests(self.calibration)]
        tests = [_beside(tested, theirs) for tested in suspect.own_tests(self.calibration)]
        if suspect.rows is None or not self.references:
            return tests
        models = [suspect, *self.references]
        # The best of three scores would beat the best of two even after honest retraining.
        silent = frozenset().union(*(model.measures.silent for model in models))
        separations = [partial(model.measures.separation, silent=silent) for model in models]
        responses = [model.measures.response for model in models]
        excesses = suspect.rows.tested("excess-separation", self.limits, *separations)
        excesses += suspect.rows.tested("excess-response", self.limits, *responses)
        directions = [model.features.direction for model in models if model.features]
        if suspect.features and len(directions) > 1:
            excesses += suspect.rows.tested("excess-direction", self.limits, *directions)
        return tests + [replace(tested, caution=suspect.caution(self.limits)) for tested in excesses]

    def _other_recipe(self, reference: Model) -> Objection | None:
        """Unlearning changes a model's outputs too, so a reference need only be like it or the original."""
        peers = [self.model, *([self.original] if self.original else [])]
        gap = min(abs(reference.peakedness - peer.peakedness) for peer in peers)
        return "other-recipe" if gap > self.limits.largest_recipe_gap else None


def _beside(tested: Tested, retrained: Sequence[Tested]) -> Tested:
    """With its limits raised by what retrained models show in the same test."""
    same = [other.value for other in _like(tested, retrained)]
    return replace(tested, allowance=max(0.0, fmean(same))) if same else tested


def _like(tested: Tested, others: Sequence[Tested]) -> list[Tested]:
    return [other for other in others if (other.measure, other.classes) == (tested.measure, tested.classes)]
