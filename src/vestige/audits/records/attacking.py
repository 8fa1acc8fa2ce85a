"""Attacking one model's forget and test rows, beside retrained references where there are some."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from vestige.audits.record_limits import RecordLimits
from vestige.audits.records.advantage import Advantage, percentiles, side_by_side
from vestige.audits.records.attacks.registry import Calls, Lesson, calibration_lesson, run_attacks
from vestige.audits.records.attacks.rmia import RMIA, rmia
from vestige.audits.records.comparison import Comparison
from vestige.audits.records.evidence import RecordEvidence
from vestige.audits.records.model import RecordModel
from vestige.audits.records.scores import RecordScores, stack
from vestige.stats.arrays import Floats, Ints, Mask
from vestige.stats.excess import seed_variance
from vestige.stats.intervals import Z_95

_MOST_TAUGHT = 20_000  # forget records, and as many test records


@dataclass(frozen=True, eq=False)
class Attacked:
    """`calls` has the model's values first, and then each reference's."""

    calls: dict[str, Calls]
    advantages: dict[str, Advantage]
    comparison: Comparison
    """The excess over the references, if there are any."""


def attack_model(
    model: RecordModel, references: Sequence[RecordModel], evidence: RecordEvidence, limits: RecordLimits
) -> Attacked:
    sample, seed = evidence.sample, evidence.seed
    scores, folds = [each.scores for each in (model, *references)], sample.folds(seed)
    known = calibration_lesson([each.outputs for each in (model, *references[:1])])
    calls = run_attacks(scores, folds, _lesson(scores, sample.forget, folds, seed), known)
    if references:
        calls[RMIA] = Calls(rmia(scores, sample.forget))
    advantages = {
        name: sample.contrast(found.member[0], cross_fitted=found.cross_fitted)
        for name, found in calls.items()
    }
    ranks = ([percentiles(each.named[name]) for each in scores] for name in model.scores.named)
    reordering = max((sample.contrast(ours, theirs) for ours, *theirs in ranks), key=lambda a: abs(a.value))
    if not references:
        comparison = Comparison(advantages, None, reordering, evidence.random_split, limits)
        return Attacked(calls, advantages, comparison)

    def drifting(found: Advantage, by_reference: Sequence[Floats], assumed: float) -> Advantage:
        """A chosen set can move as a whole between retrainings, which its rows' spread does not show."""
        if evidence.random_split:
            return found
        values = [sample.measure(each).value for each in by_reference]
        seen, drift = (math.sqrt(seed_variance(values, size, limits.assumed_runs)) for size in (0, assumed))
        return replace(found, widened=Z_95 * seen, drift=drift)

    def excess(name: str) -> Advantage:
        ours, *theirs = calls[name].member
        # Under RMIA one model's gain is the others' loss, so the baseline is the mean of them all.
        baseline = [ours, *theirs] if name == RMIA else theirs
        found = sample.contrast(ours, baseline, cross_fitted=calls[name].cross_fitted)
        return drifting(found, theirs, limits.seed_deviation)

    # One reference at a time: against their mean, skewed noise would move hard and easy rows differently.
    moves = [side_by_side(model.scores.main, other.scores.main) for other in references]
    moved = drifting(sample.contrast(np.mean(moves, axis=0)), moves, 2 * limits.shift_deviation).halved()
    excesses = {name: excess(name) for name in calls}
    alike = _are_alike(references, limits.unlike_level)
    return Attacked(calls, advantages, Comparison(excesses, moved, reordering, alike, limits))


def _are_alike(references: Sequence[RecordModel], level: float) -> bool:
    """Whether the sets pass for a random split, and no reference would be accused beside the next."""
    sample, labels = references[0].sample, references[0].scores.labels
    moves = [side_by_side(one.scores.main, other.scores.main) for one, other in pairwise(references)]
    if any(sample.contrast(moved).beyond_chance(level / len(moves)) for moved in moves):
        return False
    return sample.likeness(np.mean([other.places for other in references], axis=0), labels) >= level


def _lesson(models: Sequence[RecordScores], forget: Mask, folds: Ints, seed: int) -> Lesson:
    """Forget rows are members. Under a reference the roles are exchanged, so attacks seek the excess."""
    chosen = _matched(models[0].labels, forget, seed)
    parts, member = [models[0].take(chosen)], [forget[chosen]]
    taught = [chosen]
    for index, reference in enumerate(models[1:]):
        share = chosen[chosen % (len(models) - 1) == index]
        parts.append(reference.take(share))
        member.append(~forget[share])
        taught.append(share)
    return Lesson(stack(parts), np.concatenate(member), folds[np.concatenate(taught)])


def _matched(labels: Ints, forget: Mask, seed: int) -> Ints:
    """Equally many forget and test records of each class."""
    generator = np.random.default_rng(seed)
    couples = []
    for label in np.unique(labels):
        sides = [
            generator.permutation(np.flatnonzero((labels == label) & side)) for side in (forget, ~forget)
        ]
        count = min(map(len, sides))
        couples.append(np.column_stack([side[:count] for side in sides]))
    return generator.permutation(np.concatenate(couples))[:_MOST_TAUGHT].ravel()
