"""Attacking one model's forget and test rows, beside retrained references where there are some."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vestige.outputs.evidence import Outputs
from vestige.outputs.matching import align
from vestige.records.advantage import Advantage, contrast, likeness, percentiles, side_by_side
from vestige.records.attacks.registry import Calls, Lesson, calibration_lesson, draw_folds, run_attacks
from vestige.records.comparison import Comparison
from vestige.records.scores import RecordScores, labels_of, rows_in, scores_of, stack
from vestige.stats.arrays import Floats, Ints, Mask
from vestige.verdicts.record_limits import RecordLimits

_MOST_TAUGHT = 20_000  # forget records, and as many test records


@dataclass(frozen=True, eq=False)
class RecordEvidence:
    """The models, on the same rows in the same order, and the records under test.

    Attributes:
        rows: The forget and test rows of the classes that have both, sorted by id.
        weights: They give the test rows the forget rows' class mix, so that no attack wins by class alone.
        untested: How many forget rows are of other classes.
    """

    model: Outputs
    references: Sequence[Outputs]
    original: Outputs | None
    rows: Ints
    forget: Mask
    weights: Floats
    untested: int
    seed: int


@dataclass(frozen=True, eq=False)
class Attacked:
    """`calls` has the model's values first, and then each reference's."""

    calls: dict[str, Calls]
    advantages: dict[str, Advantage]
    comparison: Comparison
    """The excess over the references, if there are any."""


def measure(
    outputs: Outputs, references: Sequence[Outputs], original: Outputs | None, seed: int
) -> RecordEvidence:
    def beside(other: Outputs) -> Outputs:
        return replace(align(other, outputs), split=outputs.split)

    labels, forget, test = labels_of(outputs), rows_in(outputs, "forget"), rows_in(outputs, "test")
    forgotten, unseen = (
        np.bincount(labels[side], minlength=len(outputs.label_names)) for side in (forget, test)
    )
    rows = np.flatnonzero((forget | test) & ((forgotten > 0) & (unseen > 0))[labels])
    if outputs.ids is not None:
        rows = rows[np.argsort(outputs.ids[rows])]
    weights = np.where(forget[rows], 1.0, forgotten[labels[rows]] / unseen[labels[rows]])
    before, untested = original and beside(original), int(forget.sum() - forget[rows].sum())
    return RecordEvidence(
        outputs, [*map(beside, references)], before, rows, forget[rows], weights, untested, seed
    )


def attack_model(outputs: Outputs, evidence: RecordEvidence, limits: RecordLimits) -> Attacked:
    forget, weights, references = evidence.forget, evidence.weights, evidence.references
    models = [scores_of(model.take(evidence.rows)) for model in (outputs, *references)]
    folds = draw_folds(forget, evidence.seed)
    own = _lesson(models, forget, folds, evidence.seed)
    calls = run_attacks(models, folds, own, calibration_lesson([outputs, *references[:1]]))
    advantages = {
        name: contrast(found.member[0], forget, weights, cross_fitted=found.cross_fitted)
        for name, found in calls.items()
    }
    if not references:
        return Attacked(calls, advantages, Comparison(advantages, None, None, False, limits))

    excesses = {
        name: contrast(found.member[0], forget, weights, [*found.member[1:]], cross_fitted=found.cross_fitted)
        for name, found in calls.items()
    }
    # One reference at a time: against their mean, skewed noise would move hard and easy rows differently.
    moved = np.mean([side_by_side(models[0].main, other.main) for other in models[1:]], axis=0)
    ours, *theirs = (percentiles(model.main) for model in models)
    comparison = Comparison(
        attacks=excesses,
        side_by_side=contrast(moved, forget, weights).halved(),
        reordering=contrast(ours, forget, weights, theirs),
        drawn_alike=likeness(np.mean(theirs, axis=0), models[0].labels, forget) >= limits.unlike_level,
        limits=limits,
    )
    return Attacked(calls, advantages, comparison)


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
