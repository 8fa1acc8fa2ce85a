"""Whether an input column was forgotten: the outputs must neither follow it nor give it away."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vestige.audits.calibration import Calibration
from vestige.audits.records.advantage import Advantage, side_by_side
from vestige.audits.records.cuts import Cut
from vestige.audits.records.model import RecordModel
from vestige.audits.records.sample import Sample, sample_of
from vestige.audits.records.scores import AnyOutputs, lead_of
from vestige.audits.records.skill import KEPT, damage
from vestige.audits.ruling import Ruling, cleared, inconclusive, leak
from vestige.evidence.outputs import Losses
from vestige.evidence.precision import is_coarse
from vestige.stats.arrays import Floats, Mask
from vestige.stats.excess import seed_variance

_MOST_TAUGHT = 20_000
_BEYOND_ROUNDING = 0.05


@dataclass(frozen=True, eq=False)
class ColumnEvidence:
    """The sample's two sets are the rows on either side of the column's cut.

    Attributes:
        changed: The share of rows whose outputs change when the column is shuffled.
        harm: The share of rows whose score falls then, less the share where it rises.
        calls: For the model and then each reference, whether an attacker puts each row above the cut.
    """

    model: RecordModel
    references: Sequence[RecordModel]
    cut: Cut
    changed: float
    harm: Advantage
    calls: Sequence[Floats]


def measure(
    outputs: AnyOutputs, shuffled: AnyOutputs, references: Sequence[AnyOutputs], cut: Cut, seed: int
) -> ColumnEvidence:
    """All hold the same held-out rows in the same order."""
    halves = replace(outputs, split=np.where(cut.high, "forget", "test"))
    sample = sample_of([halves, *references], cut.known)
    before, after = _seen([outputs, shuffled])
    changed = ~np.isclose(before, after, rtol=1e-4, atol=1e-5 * np.median(np.abs(before - np.median(before))))
    moved = side_by_side(lead_of(outputs), lead_of(shuffled)) * _beyond_saving(outputs, shuffled)
    held_out = np.full(len(outputs), "test")
    model, *others = (RecordModel(replace(each, split=held_out), sample) for each in (outputs, *references))
    calls = [_guesses(seen[sample.rows], sample, seed) for seen in _seen([outputs, *references])]
    harm = _mean(moved[sample.rows], sample)
    return ColumnEvidence(model, others, cut, float(changed.any(axis=1).mean()), harm, calls)


def decide(evidence: ColumnEvidence, calibration: Calibration) -> tuple[Ruling, Advantage | None]:
    """Also gives the excess of the attacker's advantage over that on the references."""
    limits, sample = calibration.records, evidence.model.sample
    level = limits.false_alarm_rate / 2
    others = zip(evidence.references, evidence.calls[1:], strict=True)
    usable = [(other, calls) for other, calls in others if not other.is_same_as(evidence.model, calibration)]
    excess = None
    if usable:
        theirs = [sample.measure(calls).value for _, calls in usable]
        excess = replace(
            sample.contrast(evidence.calls[0], [calls for _, calls in usable], cross_fitted=True),
            drift=math.sqrt(seed_variance(theirs, limits.column_deviation, limits.assumed_runs)),
        )
    count = max(sample.sizes) if evidence.cut.is_narrow else min(sample.sizes)
    if count < limits.least_rows:
        return inconclusive("few-records", count=round(count)), excess
    if evidence.harm.value > 0 and evidence.harm.beyond_chance(level):
        return leak("uses-column"), excess
    if excess and excess.value > 0 and excess.beyond_drift(level):
        return leak("reveals-column"), excess
    if obstacle := _obstacle(evidence):
        return obstacle, excess
    if excess is None:
        return inconclusive("same-as-reference" if evidence.references else "no-references"), excess
    if damaged := damage([evidence.model.outputs], [other.outputs for other, _ in usable], KEPT, calibration):
        return damaged, excess
    if excess.value > 0 and excess.beyond_chance(level):
        return inconclusive("may-be-seeds"), excess
    if excess.value + excess.half_width >= limits.tolerance:
        return inconclusive("more-records"), excess
    return cleared("within-tolerance"), excess


def _obstacle(evidence: ColumnEvidence) -> Ruling | None:
    """A reason why an attacker who finds nothing would prove nothing."""
    if evidence.changed:
        return inconclusive("follows-column")
    if evidence.cut.is_narrow:
        return inconclusive("many-names")
    models = [each.outputs for each in (evidence.model, *evidence.references)]
    return inconclusive("only-losses") if _only_losses(models) else None


def _only_losses(models: Sequence[AnyOutputs]) -> bool:
    return any(isinstance(each, Losses) and each.estimates is None for each in models)


def _seen(models: Sequence[AnyOutputs]) -> list[Floats]:
    """What all the models show of each row, as (rows, figures)."""
    only_losses, seen = _only_losses(models), []
    for outputs in models:
        if not isinstance(outputs, Losses):
            seen.append(np.maximum(outputs.log_probs, -100.0))
        elif only_losses or outputs.estimates is None:
            seen.append(outputs.loss[:, None])
        else:
            seen.append(outputs.estimates[:, None])
    return seen


def _beyond_saving(first: AnyOutputs, second: AnyOutputs) -> Mask | bool:
    """Rounding one run alone takes its small probabilities away, which would pass for better answers."""
    if isinstance(first, Losses) or isinstance(second, Losses):
        return True
    ours, theirs = (
        replace(run.precision, zeros=0, floored=bool(run.precision.floored)) for run in (first, second)
    )
    if ours == theirs or not (is_coarse(ours) or is_coarse(theirs)):
        return True
    gaps: Floats = np.abs(np.exp(first.log_probs) - np.exp(second.log_probs)).max(axis=1)
    return gaps > _BEYOND_ROUNDING


def _mean(values: Floats, sample: Sample) -> Advantage:
    """Over the units. One made-up disagreement keeps the error above 0."""
    means = np.bincount(sample.units, values) / np.bincount(sample.units)
    error = math.sqrt(float(means.var()) / max(1, len(means) - 1) + len(means) ** -2)
    return Advantage(float(means.mean()), error, max(1, len(means) - 1))


def _guesses(seen: Floats, sample: Sample, seed: int) -> Floats:
    """Small boosted trees tell the two sets apart. Each row's are fitted on the other folds."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    folds, calls = sample.folds(seed), np.zeros(len(seen))
    order = np.random.default_rng(seed).permutation(len(seen))
    for fold in np.unique(folds):
        taught = order[folds[order] != fold][:_MOST_TAUGHT]
        if len(np.unique(sample.forget[taught])) == 2:
            trees = HistGradientBoostingClassifier(
                max_iter=20, max_depth=3, early_stopping=False, random_state=0
            ).fit(seen[taught], sample.forget[taught])
            # Cutting at the set's share balances the two, as class weights would at many times the cost.
            calls[folds == fold] = (
                trees.predict_proba(seen[folds == fold])[:, 1] > sample.forget[taught].mean()
            )
    return calls
