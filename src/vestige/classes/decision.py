"""The verdict on forgotten classes: first look for a leak, then for any reason not to clear."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from vestige.classes import effects
from vestige.classes.differences import find_difference
from vestige.classes.effects import Tested
from vestige.classes.evidence import ClassEvidence
from vestige.classes.model import Model
from vestige.results.audit import Effect
from vestige.verdicts.calibration import Calibration
from vestige.verdicts.ruling import Ruling, cleared, inconclusive, leak
from vestige.verdicts.vetting import Objection, vet


@dataclass(frozen=True)
class ClassDecision:
    ruling: Ruling
    effect: Effect | None
    """The size that the ruling rests on."""
    effects: list[Effect]
    objections: list[Objection | None]
    """One for each reference."""
    has_power: bool | None


class _Case:
    """The evidence under one calibration: the references that pass, and the comparisons with them."""

    def __init__(self, evidence: ClassEvidence, calibration: Calibration) -> None:
        self.model, self.original = evidence.model, evidence.original
        self.calibration, self.limits = calibration, calibration.classes
        self.objections = vet(evidence.references, self.model, calibration)
        self.references = [r for r, no in zip(evidence.references, self.objections, strict=True) if not no]
        self.responses = self.model.responses(self.limits)
        self.excesses = self._excesses(self.model)
        self.tests = self.excesses if self.references else self.responses

    @cached_property
    def has_power(self) -> bool | None:
        """Whether the same tests find every class in the original."""
        if self.original is None or self.model.labels is None:
            return None
        leaks = self.leaks(self.original, self._excesses(self.original))
        return {tested.classes[0] for tested in leaks if len(tested.classes) == 1} >= set(self.model.names)

    def leaks(self, suspect: Model, excesses: list[Tested]) -> list[Tested]:
        """The response alone accuses too, unless the references show that retraining has one."""
        honest = [tested.value for other in self.references for tested in other.responses(self.limits)]
        is_fair = (
            "responds-to-class" not in self.objections
            and max(honest, default=0) < self.limits.response.leak_above / 2
        )
        found = [tested for tested in excesses if tested.leaks]
        return found or [tested for tested in suspect.responses(self.limits) if is_fair and tested.leaks]

    def _excesses(self, suspect: Model) -> list[Tested]:
        if not self.references or suspect.labels is None:
            return []
        return effects.excesses(suspect.measures, [other.measures for other in self.references], self.limits)


def decide(evidence: ClassEvidence, calibration: Calibration) -> ClassDecision:
    case = _Case(evidence, calibration)
    ruling = _leak(case) or _obstacle(case) or _unsettled(case) or _cleared(case)
    strongest = max(case.tests, key=lambda tested: tested.strength, default=None)
    return ClassDecision(
        ruling,
        ruling.facts.get("effect") or (strongest.effect() if strongest else None),
        [tested.effect() for tested in [*case.responses, *case.excesses]],
        case.objections,
        case.has_power,
    )


def _leak(case: _Case) -> Ruling | None:
    model = case.model
    if (plain := model.still_predicted(case.limits)) and not model.is_guessing(case.calibration):
        return leak("still-predicted" if model.labels is not None else "surely-predicted", effect=plain)
    if leaks := case.leaks(model, case.excesses):
        worst = max(leaks, key=lambda tested: tested.strength)
        return leak(worst.measure, effect=worst.effect())
    return None


def _obstacle(case: _Case) -> Ruling | None:
    """A reason why finding nothing would mean nothing."""
    model, least = case.model, case.limits.rows_to_clear
    if damage := _damage(case):
        return damage
    for name, fault in model.faults.items():
        return inconclusive(
            "no-column" if fault.kind == "empty" else "column-fault", classes=[name], fault=fault
        )
    if model.labels is None:
        return inconclusive("no-labels")
    others = len(model.labels) - int(model.class_rows.sum())
    if min(model.class_rows.min(), others) < least:
        needed = max([2 * least, *(tested.rows_needed() or 0 for tested in case.tests)])
        scarce = model.names[int(model.class_rows.argmin())]
        return inconclusive("few-rows", needed, classes=[scarce], own=model.class_rows.min(), others=others)
    if not case.responses:
        return inconclusive("one-retained-class")
    if not case.references:
        return inconclusive(
            "references-respond" if "responds-to-class" in case.objections else "no-references"
        )
    return inconclusive("no-power") if case.has_power is False else None


def _damage(case: _Case) -> Ruling | None:
    if case.model.is_guessing(case.calibration):
        return inconclusive("guessing")
    ours = case.model.skill
    originals = [case.original] if case.original else []
    for whose, models in {"references": case.references, "original": originals}.items():
        peers = [other.skill for other in models if other.skill]
        if ours and ours.is_ruined_beside(peers, case.calibration):
            return inconclusive("ruined", ours=ours.value, theirs=fmean(p.value for p in peers), peers=whose)
    return None


def _unsettled(case: _Case) -> Ruling | None:
    """Nothing is beyond chance, but an interval is too wide or a sign too odd to clear the model."""
    widest = max([*case.tests, *case.responses], key=lambda tested: tested.overshoot)
    if widest.overshoot >= 1:
        if (needed := widest.rows_needed()) is None:
            return inconclusive("more-references", effect=widest.effect())
        return inconclusive("more-rows", max(needed, widest.own_rows + 10), effect=widest.effect())
    if not any(tested.measure == "excess-response" for tested in case.tests):
        return inconclusive("weak-reference")
    return find_difference(case.model, case.references, case.tests, case.limits)


def _cleared(case: _Case) -> Ruling:
    return cleared(
        "like-retraining",
        effect=max(case.tests, key=lambda tested: tested.overshoot).effect(),
        classes=case.model.names,
        references=len(case.references),
        limits=case.limits,
    )
