"""Checking that two models' outputs are a swapped pair, and picking out the records under test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vestige.errors import InputError
from vestige.outputs.evidence import Outputs
from vestige.outputs.matching import align
from vestige.records.attacks.registry import NO_FOLD, Lesson
from vestige.records.scores import labels_of, rows_in, scores_of
from vestige.stats.arrays import Floats, Ints, Mask, Texts

ROLES = ("retain", "forget", "test", "calibration")
_EXCHANGED = {"forget": "test", "test": "forget"}


@dataclass(frozen=True, eq=False)
class Pair:
    """Two models' outputs on the same rows in the same order.

    Attributes:
        records: The rows that are forget in one half and test in the other, sorted by id.
        forget: For each record, whether the first model is the one that forgot it.
    """

    first: Outputs
    second: Outputs
    records: Ints
    forget: Mask

    @property
    def ids(self) -> Texts:
        return self.first.row_ids()[self.records]

    @property
    def agrees(self) -> bool:
        """Whether both models say the same about every record, so that no attack could have an advantage."""
        first, second = (half.log_probs[self.records] for half in (self.first, self.second))
        return first.shape == second.shape and bool(np.allclose(first, second, rtol=1e-6, atol=0))


def models_of(pairs: Sequence[Pair]) -> list[Outputs]:
    return [model for pair in pairs for model in (pair.first, pair.second)]


def pair_of(first: Outputs, second: Outputs) -> Pair:
    """Match the rows by id, and refuse anything but the same split with forget and test exchanged."""
    labels_of(first)
    for outputs in (first, second):
        _check_sizes(outputs)
    names = f"{first.source.name} and {second.source.name}"
    if (first.ids is None) != (second.ids is None):
        raise InputError(f"{names}: only one has ids, so their rows cannot be matched; give ids to both.")
    if len(lone := np.setxor1d(first.row_ids(), second.row_ids())):
        raise InputError(
            f"{names} are not a swapped pair: {len(lone)} rows, such as {str(lone[0])!r}, are in only one."
        )
    first, second = _by_id(first), _by_id(second)
    _check_exchanged(first, second, names)
    records = np.flatnonzero(rows_in(first, "forget", "test"))
    second = replace(align(second, first), split=second.split)
    return Pair(first, second, records, rows_in(first, "forget")[records])


def weights_of(pair: Pair, sensitivity: Mapping[str, float] | None) -> Floats:
    """How often the game's oracle draws each record, up to a factor."""
    if sensitivity is None:
        return np.ones(len(pair.records))
    ids = pair.ids.tolist()
    if missing := [name for name in ids if name not in sensitivity]:
        raise InputError(f"the sensitivity weights lack {len(missing)} records, such as {missing[0]!r}.")
    weights = np.array([sensitivity[name] for name in ids], dtype=np.float64)
    check_weights(weights, ids)
    if not (weights[pair.forget].any() and weights[~pair.forget].any()):
        raise InputError("the sensitivity weights are all 0 on the forget set or on the test set.")
    return weights / float(weights.max())


def check_weights(weights: Floats, ids: Sequence[str]) -> None:
    if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise InputError(
            f"record {ids[bad[0]]!r} has the sensitivity weight {weights[bad[0]]}; "
            "it must be finite and at least 0."
        )


def shadow_lesson(shadow: Outputs, pair: Pair, folds: Ints) -> Lesson:
    """A shadow model's retain rows (or else its forget rows) against its test and calibration rows."""
    name, ours = shadow.source.name, pair.first.label_names
    if set(shadow.classes) != set(pair.first.classes):
        raise InputError(f"{name}: a shadow model needs the same classes as {pair.first.source.name}.")
    member = rows_in(shadow, "retain" if rows_in(shadow, "retain").any() else "forget")
    unseen = rows_in(shadow, "test", "calibration")
    if not (member.any() and unseen.any()):
        raise InputError(f"{name}: mark the shadow model's training rows retain and its unseen rows test.")
    shadow = shadow.take(member | unseen)
    index = np.array([ours.index(label) if label in ours else len(ours) for label in shadow.label_names])
    rows = replace(scores_of(shadow), labels=index[labels_of(shadow)])
    fold_of = dict(zip(pair.ids.tolist(), folds.tolist(), strict=True))
    own_folds = np.array([fold_of.get(row, NO_FOLD) for row in shadow.row_ids().tolist()])
    return Lesson(rows, member[member | unseen], own_folds)


def check_independent(pairs: Sequence[Pair], lira_shadows: Sequence[Outputs]) -> None:
    """Refuse what would make chance look like a leak: a repeated pair, or a shadow with a pair's split."""
    seen: set[frozenset[tuple[bytes, bytes]]] = set()
    shadow_sets = {frozenset(s.row_ids()[rows_in(s, "forget")].tolist()): s for s in lira_shadows}
    for pair in pairs:
        halves = ((pair.first, pair.forget), (pair.second, ~pair.forget))
        key = frozenset((side.tobytes(), model.log_probs[pair.records].tobytes()) for model, side in halves)
        if key in seen:
            raise InputError(
                f"{pair.first.source.name}: this pair is given twice; each needs its own training."
            )
        seen.add(key)
        for _, side in halves:
            if (shadow := shadow_sets.get(frozenset(pair.ids[side].tolist()))) is not None:
                raise InputError(
                    f"{shadow.source.name}: a U-LiRA shadow model has the forget set of a model under test; "
                    "deal the forget and test rows afresh for it."
                )


def _by_id(outputs: Outputs) -> Outputs:
    """Sorted, so that the order of a file's rows changes nothing."""
    return outputs if outputs.ids is None else outputs.take(np.argsort(outputs.ids))


def _check_sizes(outputs: Outputs) -> None:
    forget, test = (int(rows_in(outputs, role).sum()) for role in ("forget", "test"))
    if forget != test or not forget:
        raise InputError(
            f"{outputs.source.name}: has {forget} forget rows and {test} test rows, but the SWAP test needs "
            "sets of equal size, and not empty. `vestige swap plan` draws such splits."
        )


def _check_exchanged(first: Outputs, second: Outputs, names: str) -> None:
    wrong = np.zeros(len(first), dtype=np.bool_)
    for role in ROLES:
        wrong |= rows_in(first, role) != rows_in(second, _EXCHANGED.get(role, role))
    if wrong.any():
        row = int(wrong.argmax())
        here, there = (next(role for role in ROLES if rows_in(half, role)[row]) for half in (first, second))
        raise InputError(
            f"{names} are not a swapped pair: row {str(first.row_ids()[row])!r} is {here} in the first and "
            f"{there} in the second ({wrong.sum()} rows are wrong). Forget and test rows must be exchanged, "
            "and all others must keep their split."
        )
