"""The published membership attacks on one model. They decide nothing, so they run only to be shown."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vestige.audits.records.attacks.registry import Calls, Lesson, calibration_lesson, run_attacks
from vestige.audits.records.attacks.rmia import RMIA, rmia
from vestige.audits.records.curves import summary
from vestige.audits.records.model import tested_rows
from vestige.audits.records.sample import Sample, sample_to_attack
from vestige.audits.records.scores import AnyOutputs, RecordScores, classes_of, scores_of, stack
from vestige.results.records import RecordsAttack
from vestige.stats.arrays import Ints, Mask

_MOST_TAUGHT = 20_000  # forget records, and as many test records


def attack_figures(models: Sequence[AnyOutputs], drift: float, seed: int) -> dict[str, RecordsAttack]:
    """`models` are the audited one and then its references. `drift` widens each excess's interval."""
    sample = _with_one_class_mix(sample_to_attack(models, tested_rows(models[0])), models[0])
    scores, folds = [scores_of(each, sample.rows) for each in models], sample.folds(seed)
    calls = run_attacks(
        scores, folds, _lesson(scores, sample.forget, folds, seed), calibration_lesson(models[:2])
    )
    if compared := len(models) > 1:
        calls[RMIA] = Calls(rmia(scores, sample.forget))
    figures = {}
    for name, found in calls.items():
        advantage = excess = sample.contrast(found.member[0], cross_fitted=found.cross_fitted)
        if compared:
            # Under RMIA one model's gain is the others' loss, so the baseline is the mean of them all.
            usual = (found.member if name == RMIA else found.member[1:]).mean(axis=0)
            excess = sample.contrast(found.member[0] - usual, cross_fitted=found.cross_fitted)
        # With one class there is one threshold, and the attack's curve is that of its score.
        is_score = name in scores[0].named and not scores[0].labels.any()
        values = scores[0].named[name] if is_score else found.values[0]
        figures[name] = RecordsAttack(
            advantage=advantage.estimate,
            reference_advantage=advantage.value - excess.value if compared else None,
            excess=excess.drifting(drift).estimate if compared else None,
            **summary(values, sample.forget, int((~sample.forgotten).sum())),
        )
    return figures


def _with_one_class_mix(sample: Sample, outputs: AnyOutputs) -> Sample:
    """Give the test rows the forget rows' class mix, so that no attack wins by class alone."""
    labels, forget = classes_of(outputs)[sample.rows], sample.forget
    forgotten, unseen = (np.bincount(labels, sample.weights * side)[labels] for side in (forget, ~forget))
    return replace(sample, weights=sample.weights * np.where(forget, 1.0, forgotten / unseen))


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
