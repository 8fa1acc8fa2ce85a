"""The attacks' figures as a result holds them. In an audit they decide nothing, and run only to be shown."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypedDict

import numpy as np

from vestige.audits.records.attacks.likelihood import RMIA, rmia
from vestige.audits.records.attacks.registry import Calls, FittingRows, calibration_rows, run_attacks
from vestige.audits.records.model import tested_rows
from vestige.audits.records.sample import Sample, sample_to_attack
from vestige.audits.records.scores import AnyOutputs, RecordScores, classes_of, scores_of, stack
from vestige.results.records import RecordsAttack
from vestige.results.swap import Curve
from vestige.stats.arrays import Floats, Ints, Mask
from vestige.stats.roc import Roc, roc

_MOST_FITTED = 20_000  # forget records, and as many test records
_STEPS = 30
_LOW_RATES = (0.01, 0.001)


class CurveFields(TypedDict):
    auroc: float
    tpr_at_fpr: dict[str, float]
    roc: Curve


def attack_figures(models: Sequence[AnyOutputs], drift: float, seed: int) -> dict[str, RecordsAttack]:
    """`models` are the audited one and then its references. `drift` widens each excess's interval."""
    sample = _with_one_class_mix(sample_to_attack(models, tested_rows(models[0])), models[0])
    scores, folds = [scores_of(each, sample.rows) for each in models], sample.folds(seed)
    calls = run_attacks(
        scores, folds, _own_rows(scores, sample.forget, folds, seed), calibration_rows(models[:2])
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


def _own_rows(models: Sequence[RecordScores], forget: Mask, folds: Ints, seed: int) -> FittingRows:
    """Forget rows are members. Under a reference the roles are exchanged, so attacks seek the excess."""
    chosen, count = _matched(models[0].labels, forget, seed), len(models) - 1
    parts = [chosen, *(chosen[chosen % count == index] for index in range(count))]
    rows = np.concatenate(parts)
    scores = stack([model.take(part) for model, part in zip(models, parts, strict=True)])
    return FittingRows(scores, forget[rows] == (np.arange(len(rows)) < len(chosen)), folds[rows])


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
    return generator.permutation(np.concatenate(couples))[:_MOST_FITTED].ravel()


def summary(values: Floats, member: Mask, unseen_units: int) -> CurveFields:
    """An attack's curve as a result holds it. A low false-positive rate needs enough unseen units."""
    curve = roc(values, member)
    rates = {f"{rate:g}": curve.tpr_at(rate) for rate in _LOW_RATES if unseen_units * rate >= 1}
    return {"auroc": curve.auroc, "tpr_at_fpr": rates, "roc": thinned(curve)}


def thinned(curve: Roc) -> Curve:
    """At most 122 of the curve's own points, spaced for both linear and logarithmic axes."""
    kept = [np.array([0, len(curve.fpr) - 1])]
    for rates, count in ((curve.fpr, curve.negatives), (curve.tpr, curve.positives)):
        grid = np.r_[0, np.geomspace(1 / count, 1, _STEPS - 1), np.linspace(0, 1, _STEPS)]
        kept.append(np.searchsorted(rates, grid + 1e-12, side="right") - 1)
    points = np.unique(np.concatenate(kept))
    return Curve(fpr=curve.fpr[points].round(7).tolist(), tpr=curve.tpr[points].round(7).tolist())
