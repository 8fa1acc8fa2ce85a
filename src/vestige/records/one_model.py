"""Attacking one model's forget and test rows, beside retrained references where there are some."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vestige.outputs.evidence import Outputs
from vestige.records.advantage import Advantage, contrast, drawn_alike, percentiles, side_by_side
from vestige.records.attacks.registry import Calls, Lesson, calibration_lesson, draw_folds, run_attacks
from vestige.records.evidence import Evidence
from vestige.records.scores import Scores, labels_of, rows_in, scores_of, stack
from vestige.stats.arrays import Floats, Ints, Mask

_MOST_TAUGHT = 20_000  # forget records, and as many test records


@dataclass(frozen=True, eq=False)
class Records:
    """The forget and test rows of the classes that have both, sorted by id.

    The weights give the test rows the forget rows' class mix, so that no attack wins by class alone.
    """

    rows: Ints
    forget: Mask
    weights: Floats


@dataclass(frozen=True, eq=False)
class Attacked:
    """`calls` has the model's values first, and then each reference's."""

    calls: dict[str, Calls]
    advantages: dict[str, Advantage]
    evidence: Evidence


def comparable_records(outputs: Outputs) -> Records:
    labels, forget, test = labels_of(outputs), rows_in(outputs, "forget"), rows_in(outputs, "test")
    forgotten, unseen = (
        np.bincount(labels[side], minlength=len(outputs.label_names)) for side in (forget, test)
    )
    rows = np.flatnonzero((forget | test) & ((forgotten > 0) & (unseen > 0))[labels])
    if outputs.ids is not None:
        rows = rows[np.argsort(outputs.ids[rows])]
    return Records(
        rows, forget[rows], np.where(forget[rows], 1.0, forgotten[labels[rows]] / unseen[labels[rows]])
    )


def attack_model(outputs: Outputs, references: Sequence[Outputs], records: Records, seed: int) -> Attacked:
    """The references hold the same rows in the same order. The evidence is the excess over them, if any."""
    forget, weights = records.forget, records.weights
    models = [scores_of(model.take(records.rows)) for model in (outputs, *references)]
    folds = draw_folds(forget, seed)
    own = _lesson(models, forget, folds, seed)
    calls = run_attacks(models, folds, own, calibration_lesson([outputs, *references[:1]]))
    advantages = {
        name: contrast(found.member[0], forget, weights, cross_fitted=found.cross_fitted)
        for name, found in calls.items()
    }
    if not references:
        return Attacked(calls, advantages, Evidence(advantages, None, None, drawn_alike=False))

    excesses = {
        name: contrast(
            found.member[0] - found.member[1:].mean(axis=0), forget, weights, cross_fitted=found.cross_fitted
        )
        for name, found in calls.items()
    }
    # One reference at a time: against their mean, skewed noise would move hard and easy rows differently.
    moved = np.mean([side_by_side(models[0].margin, other.margin) for other in models[1:]], axis=0)
    ours, *theirs = (percentiles(model.margin) for model in models)
    usual = np.mean(theirs, axis=0)
    evidence = Evidence(
        attacks=excesses,
        side_by_side=contrast(moved, forget, weights).halved(),
        reordering=contrast(ours - usual, forget, weights),
        drawn_alike=drawn_alike(usual, models[0].labels, forget),
    )
    return Attacked(calls, advantages, evidence)


def _lesson(models: Sequence[Scores], forget: Mask, folds: Ints, seed: int) -> Lesson:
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
