"""The verdict on forgotten classes: first look for a leak, then for any reason not to clear."""

from dataclasses import dataclass
from statistics import fmean

from vestige.audits.calibration import Calibration
from vestige.audits.classes.comparison import ClassComparison
from vestige.audits.classes.differences import differences
from vestige.audits.classes.effects import Tested
from vestige.audits.classes.evidence import ClassEvidence
from vestige.audits.ruling import Ruling, cleared, inconclusive, leak
from vestige.audits.vetting import Objection
from vestige.results.audit import Coverage, Effect


@dataclass(frozen=True)
class ClassDecision:
    ruling: Ruling
    effect: Effect | None
    """The size that the ruling rests on or, where it rests on none, the one that came nearest to a leak."""
    tests: list[Tested]
    objections: list[Objection | None]
    """One for each reference."""
    has_power: bool | None


def decide(evidence: ClassEvidence, calibration: Calibration) -> ClassDecision:
    case = ClassComparison(evidence, calibration)
    ruling = _leak(case) or _unchanged(case) or _damage(case) or _obstacle(case) or _unsettled(case)
    ruling = ruling or _cleared(case)
    strongest = max(case.tests, key=lambda tested: tested.strength, default=None)
    effect = ruling.facts.get("effect") or (strongest.effect() if strongest else None)
    return ClassDecision(ruling, effect, case.tests, case.objections, case.has_power)


def _leak(case: ClassComparison) -> Ruling | None:
    model = case.model
    if predicted := model.still_predicted(case.limits):
        plainest = max(predicted, key=lambda effect: effect.size.value)
        if model.labels is not None:
            return leak("still-predicted", effect=plainest)
        if not model.is_guessing(case.calibration):
            return leak("surely-predicted", effect=plainest)
    leaks = [tested for tested in case.tests if tested.leaks]
    # A resemblance includes the response, and says less plainly what is wrong.
    worst = max(leaks, key=lambda tested: (tested.measure != "resemblance", tested.strength), default=None)
    return leak(worst.measure, effect=worst.effect()) if worst else None


def _unchanged(case: ClassComparison) -> Ruling | None:
    """The model is the original, but for its forgotten outputs or for its last layer."""
    model, limit = case.model, case.limits.unchanged_below
    if case.original is None or not case.original.trace(case.calibration):
        return None
    outputs = [other.output_change for other in case.retrainings if other.output_change is not None]
    if model.output_change is not None and model.output_change < limit:
        # A model with one part for each class forgets exactly by dropping one, which looks like a mask.
        faults = [model.faults.get(name) for name in model.names]
        has_column = any(fault is None or fault.kind == "copied" for fault in faults)
        if min(outputs) > 2 * limit if outputs else has_column:
            return leak("only-column-changed", classes=model.names)
    # A frozen encoder has the same features after honest retraining too, which only references can show.
    features = [other.feature_change for other in case.retrainings if other.feature_change is not None]
    if model.feature_change is not None and model.feature_change < limit < min(features, default=0) / 2:
        return leak("only-head-changed", classes=model.names)
    return None


def _damage(case: ClassComparison) -> Ruling | None:
    if case.model.is_guessing(case.calibration):
        return inconclusive("guessing")
    ours, originals = case.model.skill, [case.original] if case.original else []
    for whose, models in {"references": case.peers, "original": originals}.items():
        peers = [other.skill for other in models if other.skill]
        if ours and ours.is_ruined_beside(peers, case.calibration):
            return inconclusive("ruined", ours=ours.value, theirs=fmean(p.value for p in peers), peers=whose)
    return None


def _obstacle(case: ClassComparison) -> Ruling | None:
    """A reason why finding nothing would mean nothing."""
    rows, least = case.model.rows, case.limits.rows_to_clear
    if case.objections and set(case.objections) <= {"audited-model"}:
        return inconclusive("same-as-reference")
    if lost := _lost_column(case):
        return lost
    if rows is None:
        return inconclusive("no-labels")
    own, scarce = min(zip(rows.own_counts, rows.names, strict=True))
    if min(own, rows.other_count) < least:
        needed = max([2 * least, *(tested.rows_needed() or 0 for tested in case.tests)])
        return inconclusive("few-rows", needed, classes=[scarce], own=own, others=rows.other_count)
    if not any(tested.measure == "response" for tested in case.tests):
        return inconclusive("one-retained-class")
    if not case.references:
        if objections := [objection for objection in case.objections if objection]:
            return inconclusive("references-set-aside", objection=objections[0])
        return inconclusive("no-references", has_original=case.original is not None)
    return inconclusive("no-power") if case.has_power is False else None


def _lost_column(case: ClassComparison) -> Ruling | None:
    """A column that proves nothing, unless features speak for it or retraining leaves none either."""
    in_features = {t.classes[0] for t in case.shown_in_original if t.measure == "excess-direction"}
    for name, fault in case.model.faults.items():
        theirs = [other.faults.get(name) for other in case.references]
        none_has = fault.kind == "empty" and bool(theirs) and all(each == fault for each in theirs)
        if none_has and case.original is None:
            return inconclusive("no-column-no-original", classes=[name])
        if not none_has and name not in in_features:
            code = "no-column" if fault.kind == "empty" else "column-fault"
            has_features = case.model.features is not None
            return inconclusive(code, classes=[name], fault=fault, has_features=has_features)
    # Most of what an unlearning method leaves is in the column, so only an independent model can do without.
    if case.model.faults and case.model.kinship(case.references) > case.limits.kinship_without_column:
        return inconclusive("descends-from-original", classes=list(case.model.faults))
    return None


def _unsettled(case: ClassComparison) -> Ruling | None:
    """Nothing is beyond chance, but an interval is too wide or a sign too odd to clear the model."""
    widest = max(case.tests, key=lambda tested: tested.overshoot)
    if widest.overshoot >= 1:
        if (needed := widest.rows_needed()) is not None:
            return inconclusive("more-rows", max(needed, widest.own_rows + 10), effect=widest.effect())
        is_small = widest.value < widest.clear_below and widest.seed_variance > 0
        return inconclusive("more-references" if is_small else "borderline", effect=widest.effect())
    if not any(tested.measure == "excess-response" for tested in case.tests):
        return inconclusive("weak-reference")
    return next(differences(case.model, case.references, case.limits), None)


def _cleared(case: ClassComparison) -> Ruling:
    covers: list[Coverage] = ["retained-outputs" if case.model.faults else "outputs"]
    if any(tested.measure == "excess-direction" for tested in case.tests):
        covers.append("features")
    return cleared(
        "like-retraining",
        effect=max(case.tests, key=lambda tested: tested.overshoot).effect(),
        classes=case.model.names,
        references=len(case.references),
        covers=covers,
    )
