"""Checking that two models' outputs are a swapped pair, and picking out the records under test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vestige.audits.records.attacks.registry import NO_FOLD, FittingRows
from vestige.audits.records.sample import Sample, sample_to_attack
from vestige.audits.records.scores import AnyOutputs, labels_of, rows_in, scores_of, with_shared_scores
from vestige.errors import InputError
from vestige.evidence.alignment import align
from vestige.evidence.outputs import Losses, Outputs
from vestige.evidence.rows import ROLES
from vestige.plurals import counted
from vestige.stats.arrays import Floats, Ints, Texts

_EXCHANGED = {"forget": "test", "test": "forget"}


@dataclass(frozen=True, eq=False)
class Pair:
    """Two models' outputs on the same rows in the same order.

    The sample holds the rows that are forget in one half and test in the other, with the first one's split.
    """

    first: AnyOutputs
    second: AnyOutputs
    sample: Sample

    @property
    def ids(self) -> Texts:
        return self.first.row_ids()[self.sample.rows]

    @property
    def agrees(self) -> bool:
        """Whether both models say the same about every record, so that no attack could have an advantage."""
        first, second = (_said(half)[self.sample.rows] for half in (self.first, self.second))
        return first.shape == second.shape and bool(np.allclose(first, second, rtol=1e-6, atol=0))


def models_of(pairs: Sequence[Pair]) -> list[AnyOutputs]:
    return [model for pair in pairs for model in (pair.first, pair.second)]


def pair_of(first: AnyOutputs, second: AnyOutputs, sensitivity: Mapping[str, float] | None = None) -> Pair:
    """Match the rows by id, and refuse anything but the same split with forget and test exchanged."""
    if isinstance(first, Outputs):
        labels_of(first)
    names = f"{first.source.name} and {second.source.name}"
    for outputs in (first, second):
        _check_sizes(outputs, grouped=first.groups is not None)
    if (first.ids is None) != (second.ids is None):
        raise InputError(f"{names}: only one has ids, so their rows cannot be matched; give ids to both.")
    if len(lone := np.setxor1d(first.row_ids(), second.row_ids())):
        raise InputError(
            f"{names} are not a swapped pair: {len(lone)} rows, such as {str(lone[0])!r}, are in only one."
        )
    first, second = map(_by_id, with_shared_scores([first, second])[0])
    _check_exchanged(first, second, names)
    second = replace(align(second, first), split=second.split)
    pair = Pair(first, second, sample_to_attack([first, second], rows_in(first, "forget", "test")))
    return pair if sensitivity is None else replace(pair, sample=_weighted(pair, sensitivity))


def _weighted(pair: Pair, sensitivity: Mapping[str, float]) -> Sample:
    """A weight says how often the game's oracle draws a record, up to a factor."""
    ids, sample = pair.ids.tolist(), pair.sample
    if missing := [name for name in ids if name not in sensitivity]:
        raise InputError(
            f"the sensitivity weights lack {counted(len(missing), 'record')}, such as {min(missing)!r}."
        )
    weights = np.array([sensitivity[name] for name in ids], dtype=np.float64)
    check_weights(weights, ids)
    if not (weights[sample.forget].any() and weights[~sample.forget].any()):
        raise InputError("the sensitivity weights are all 0 on the forget set or on the test set.")
    return replace(sample, weights=sample.weights * (weights / float(weights.max())))


def check_weights(weights: Floats, ids: Sequence[str]) -> None:
    if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise InputError(
            f"record {ids[bad[0]]!r} has the sensitivity weight {weights[bad[0]]}; "
            "it must be finite and at least 0."
        )


def shadow_rows(shadow: AnyOutputs, pair: Pair, folds: Ints) -> FittingRows:
    """A shadow model's retain rows (or else its forget rows) against its test and calibration rows."""
    check_alike(shadow, pair.first)
    member = rows_in(shadow, "retain" if rows_in(shadow, "retain").any() else "forget")
    unseen = rows_in(shadow, "test", "calibration")
    if not (member.any() and unseen.any()):
        raise InputError(
            f"{shadow.source.name}: mark the shadow model's training rows retain and its unseen rows test."
        )
    rows = scores_of(shadow, member | unseen)
    if isinstance(shadow, Outputs) and isinstance(pair.first, Outputs):
        ours = pair.first.label_names
        index = np.array([ours.index(label) if label in ours else len(ours) for label in shadow.label_names])
        rows = replace(rows, labels=index[rows.labels])
    fold_of = dict(zip(pair.ids.tolist(), folds.tolist(), strict=True))
    own_folds = np.array([fold_of.get(row, NO_FOLD) for row in shadow.row_ids()[member | unseen].tolist()])
    order = rows.order()
    return FittingRows(rows.take(order), member[member | unseen][order], own_folds[order])


def check_alike(shadow: AnyOutputs, model: AnyOutputs) -> None:
    if isinstance(shadow, Outputs):
        labels_of(shadow)
    ours, theirs = (set(m.classes if isinstance(m, Outputs) else m.scores) for m in (model, shadow))
    if type(shadow) is not type(model) or ours != theirs:
        what = "classes" if isinstance(model, Outputs) else "scores"
        raise InputError(
            f"{shadow.source.name}: a shadow model needs the same {what} as {model.source.name}."
        )


def check_independent(pairs: Sequence[Pair], lira_shadows: Sequence[AnyOutputs]) -> None:
    """Refuse what would make chance look like a leak: a repeated pair, or a shadow with a pair's split."""
    seen: set[frozenset[tuple[bytes, bytes]]] = set()
    shadow_sets = {frozenset(s.row_ids()[rows_in(s, "forget")].tolist()): s for s in lira_shadows}
    for pair in pairs:
        halves = [(model, rows_in(model, "forget")) for model in (pair.first, pair.second)]
        tested = np.sort(pair.sample.rows)
        key = frozenset((side[tested].tobytes(), _said(model)[tested].tobytes()) for model, side in halves)
        if key in seen:
            raise InputError(
                f"{pair.first.source.name}: this pair is given twice; each needs its own training."
            )
        seen.add(key)
        for model, side in halves:
            if (shadow := shadow_sets.get(frozenset(model.row_ids()[side].tolist()))) is not None:
                raise InputError(
                    f"{shadow.source.name}: a U-LiRA shadow model has the forget set of a model under test; "
                    "deal the forget and test rows afresh for it."
                )


def _said(outputs: AnyOutputs) -> Floats:
    return outputs.loss if isinstance(outputs, Losses) else outputs.log_probs


def _by_id(outputs: AnyOutputs) -> AnyOutputs:
    """Sorted, so that the order of a file's rows changes nothing."""
    return outputs if outputs.ids is None else outputs.take(np.argsort(outputs.ids))


def _check_sizes(outputs: AnyOutputs, *, grouped: bool) -> None:
    """People have different numbers of rows, so sets of people need not have the same."""
    forget, test = (int(rows_in(outputs, role).sum()) for role in ("forget", "test"))
    if not (forget and test) or (forget != test and not grouped):
        raise InputError(
            f"{outputs.source.name}: has {forget} forget rows and {test} test rows, but the SWAP test needs "
            "sets of equal size, and not empty. `vestige swap plan` draws such splits. For sets of people, "
            "give their groups."
        )


def _check_exchanged(first: AnyOutputs, second: AnyOutputs, names: str) -> None:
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
