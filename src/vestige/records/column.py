"""Whether an input column was forgotten: the outputs must neither follow it nor give it away."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vestige.outputs.evidence import Losses
from vestige.records.advantage import Advantage, side_by_side
from vestige.records.model import RecordModel
from vestige.records.sample import Sample, sample_of
from vestige.records.scores import AnyOutputs, lead_of
from vestige.records.skill import KEPT, damage
from vestige.stats.arrays import Floats, Mask
from vestige.stats.excess import seed_variance
from vestige.verdicts.calibration import Calibration
from vestige.verdicts.ruling import Ruling, cleared, inconclusive, leak

_MOST_TAUGHT = 20_000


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
    changed: float
    harm: Advantage
    calls: Sequence[Floats]


def measure(
    outputs: AnyOutputs, shuffled: AnyOutputs, references: Sequence[AnyOutputs], high: Mask, seed: int
) -> ColumnEvidence:
    """All hold the same held-out rows in the same order. `high` marks those above the cut."""
    halves = replace(outputs, split=np.where(high, "forget", "test"))
    sample = sample_of([halves, *references], np.ones(len(high), dtype=np.bool_))
    moved = side_by_side(lead_of(outputs), lead_of(shuffled))[sample.rows]
    changed = ~np.isclose(_seen(outputs), _seen(shuffled), rtol=1e-4, atol=1e-5 * _seen(outputs).std())
    held_out = np.full(len(high), "test")
    model, *others = (RecordModel(replace(each, split=held_out), sample) for each in (outputs, *references))
    calls = [_guesses(_seen(each.outputs)[sample.rows], sample, seed) for each in (model, *others)]
    return ColumnEvidence(model, others, float(changed.any(axis=1).mean()), _mean(moved, sample), calls)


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
            drift=math.sqrt(seed_variance(theirs, limits.seed_deviation, limits.assumed_runs)),
        )
    if min(sample.sizes) < limits.least_rows:
        return inconclusive("few-records", count=round(min(sample.sizes))), excess
    if evidence.harm.value > 0 and evidence.harm.beyond_chance(level):
        return leak("uses-column"), excess
    if excess and excess.value > 0 and excess.beyond_drift(level):
        return leak("reveals-column"), excess
    if evidence.changed:
        return inconclusive("follows-column"), excess
    if excess is None:
        return inconclusive("same-as-reference" if evidence.references else "no-references"), excess
    if damaged := damage([evidence.model.outputs], [other.outputs for other, _ in usable], KEPT, calibration):
        return damaged, excess
    if excess.value > 0 and excess.beyond_chance(level):
        return inconclusive("may-be-seeds"), excess
    if excess.value + excess.half_width >= limits.tolerance:
        return inconclusive("more-records"), excess
    return cleared("within-tolerance"), excess


def _seen(outputs: AnyOutputs) -> Floats:
    """What an attacker sees of each row, as (rows, figures)."""
    return outputs.loss[:, None] if isinstance(outputs, Losses) else np.maximum(outputs.log_probs, -100.0)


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
