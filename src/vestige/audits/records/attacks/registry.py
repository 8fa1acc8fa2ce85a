"""The set of attacks, fitted so that no record's rule has seen that record."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vestige.audits.records.attacks.rules import (
    MembershipAttack,
    correctness,
    per_class,
    shadow_attack,
    two_sided,
)
from vestige.audits.records.attacks.svm import svm_attack
from vestige.audits.records.scores import (
    AnyOutputs,
    ClassifierScores,
    RecordScores,
    rows_in,
    scores_of,
    stack,
)
from vestige.stats.arrays import Floats, Ints, Mask

NO_FOLD = -1
_LEAST_KNOWN = 20  # of retain rows, and of calibration rows


@dataclass(frozen=True, eq=False)
class FittingRows:
    """Rows to fit attacks on. A row of a record under test carries that record's fold; others, NO_FOLD."""

    rows: RecordScores
    member: Mask
    folds: Ints


@dataclass(frozen=True, eq=False)
class Calls:
    """An attack's numbers as (models, records). At least 0 means "member"."""

    values: Floats
    cross_fitted: bool = False

    @property
    def member(self) -> Floats:
        return (self.values >= 0).astype(np.float64)


def attacks_on(rows: RecordScores) -> dict[str, MembershipAttack[Any]]:
    """A threshold on each score and the two-sided attack, and those that need a classifier's outputs."""
    attacks: dict[str, MembershipAttack[Any]] = {name: per_class(name) for name in rows.named}
    if isinstance(rows, ClassifierScores):
        attacks = {"correctness": correctness, **attacks, "shadow-model": shadow_attack, "svm": svm_attack}
    return attacks | {"two-sided": two_sided}


def fitting_rows(members: RecordScores, others: RecordScores, folds: Ints) -> FittingRows:
    """`folds` covers the members and then the others."""
    return FittingRows(stack([members, others]), np.arange(len(folds)) < len(members), folds)


def calibration_rows(models: Sequence[AnyOutputs]) -> FittingRows | None:
    """Retain rows against calibration rows, pooled over models with the same rows. None if too few."""
    sides = [rows_in(models[0], role) for role in ("retain", "calibration")]
    if min(side.sum() for side in sides) < _LEAST_KNOWN:
        return None
    members, others = (stack([scores_of(model, side) for model in models]) for side in sides)
    members, others = members.take(members.order()), others.take(others.order())
    return fitting_rows(members, others, np.full(len(members) + len(others), NO_FOLD))


def run_attacks(
    models: Sequence[RecordScores], folds: Ints, own: FittingRows, known: FittingRows | None
) -> dict[str, Calls]:
    """Put each record through one rule under every model.

    `own` is made of the records under test. `known` holds plain members and non-members, and is
    preferred, except by the two-sided attack: only forgotten rows show how they were forgotten.
    """
    return {
        name: _calls(attack, own if known is None or attack is two_sided else known, models, folds)
        for name, attack in attacks_on(models[0]).items()
    }


def _calls(
    attack: MembershipAttack[Any], fitting: FittingRows, models: Sequence[RecordScores], folds: Ints
) -> Calls:
    if attack is correctness or (fitting.folds == NO_FOLD).all():
        rule = attack(fitting.rows, fitting.member)
        return Calls(np.array([rule(model) for model in models]))
    values = np.zeros((len(models), len(folds)))
    for fold in np.unique(folds):
        fitted, tested = fitting.folds != fold, folds == fold
        member = fitting.member[fitted]
        if member.any() and not member.all():  # otherwise there is nothing to learn, and all rows tie
            rule = attack(fitting.rows.take(fitted), member)
            values[:, tested] = [rule(model.take(tested)) for model in models]
    return Calls(values, cross_fitted=True)
