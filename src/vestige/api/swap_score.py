"""Unlearning Quality from the outputs of swapped pairs (Tu, Hu and Ma, 2025)."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from vestige.api.audit_inputs import provenance_of, warnings_of
from vestige.api.results import Swap
from vestige.audits.records.attacks.figures import summary
from vestige.audits.records.attacks.svm import mia_efficacy
from vestige.audits.records.limits import check_tolerance
from vestige.audits.records.scores import AnyOutputs, rows_in, scores_of
from vestige.audits.records.skill import mean_over
from vestige.audits.records.swap.decision import Games, decide
from vestige.audits.records.swap.game import LIRA, epsilon_at_least, play
from vestige.audits.records.swap.pairs import Pair, check_alike, check_independent, models_of, pair_of
from vestige.audits.records.swap.plan_files import plan_files, read_weights, with_planned_split
from vestige.audits.units import repeated_rows
from vestige.errors import InputError
from vestige.evidence.alignment import align
from vestige.evidence.outputs import Losses, Outputs
from vestige.evidence.rows import ROLES
from vestige.files import PathLike
from vestige.readers.options import Reading
from vestige.readers.reading import check_reading, read_outputs
from vestige.report.rulings.records import Given
from vestige.report.rulings.swap import describe_swap
from vestige.results.base import Skipped
from vestige.results.swap import PlainMia, SwapAttack
from vestige.stats.intervals import Estimate
from vestige.stats.roc import auroc

Halves = tuple[AnyOutputs, AnyOutputs]


def swap_score(
    outputs: Sequence[object],
    *,
    labels: object = None,
    plans: Sequence[PathLike] | PathLike = (),
    originals: Sequence[object] = (),
    shadow: object = None,
    lira_shadows: Sequence[object] = (),
    sensitivity: Mapping[str, float] | PathLike | None = None,
    random_split: bool = False,
    tolerance: float | None = None,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> Swap:
    """Score pairs of unlearned models whose forget and test sets are exchanged.

    Args:
        outputs: The first and the second model's, in any form that `read_outputs` takes. More may follow.
        labels: The rows' true classes, where the outputs lack them.
        plans: For each pair, the folder that `swap_plan` wrote, if the outputs have no split.
        originals: The same models before unlearning. They show what there was to find, and what
            accuracy the unlearning cost.
        shadow: A model trained in the same way on other data, to fit the one-sided attacks on. Without
            it they learn from retain and calibration rows, or failing those from the other records.
        lira_shadows: Models that unlearned other deals of the same records. They add U-LiRA.
        sensitivity: A weight for each record's id, or an id,weight file. Uniform by default.
        random_split: The splits were drawn at random, so any difference beyond chance is a leak.
        tolerance: An advantage to stay below for `no-leak-found`. Without originals it is 0.1 by default.
        reading: The options of `read_outputs`, for every input.
    """
    check_reading(reading, "swap_score")
    if not isinstance(outputs, list | tuple) or len(outputs) % 2:
        raise InputError("outputs come in pairs: give a first and a second model's.")
    folders = [plans] if isinstance(plans, str | os.PathLike) else plans
    splits = [path for folder in folders for path in plan_files(folder)]
    if splits and len(splits) != len(outputs):
        raise InputError(f"give one --plan for each pair: {len(outputs) // 2}, not {len(folders)}.")
    if originals and len(originals) != len(outputs):
        raise InputError(f"give one original for each model: {len(outputs)}, not {len(originals)}.")

    def paired(sources: Sequence[object]) -> list[Halves]:
        models = [read_outputs(source, labels=labels, **reading) for source in sources]
        models = list(map(with_planned_split, models, splits)) or models
        return list(zip(models[::2], models[1::2], strict=True))

    return score_pairs(
        paired(outputs),
        shadow=None if shadow is None else read_outputs(shadow, **reading),
        lira_shadows=[read_outputs(source, labels=labels, **reading) for source in lira_shadows],
        originals=paired(originals),
        sensitivity=read_weights(sensitivity) if isinstance(sensitivity, str | os.PathLike) else sensitivity,
        planned=bool(splits),
        random_split=random_split,
        tolerance=tolerance,
        seed=seed,
    )


def score_pairs(
    pairs: Sequence[Halves],
    *,
    shadow: AnyOutputs | None = None,
    lira_shadows: Sequence[AnyOutputs] = (),
    originals: Sequence[Halves] = (),
    sensitivity: Mapping[str, float] | None = None,
    planned: bool = False,
    random_split: bool = False,
    tolerance: float | None = None,
    seed: int = 0,
) -> Swap:
    """As `swap_score`. `planned` splits come from plans, which the models are only said to have followed."""
    check_tolerance(tolerance)
    if not pairs:
        raise InputError("the SWAP test needs at least one pair of models.")
    after, before = ([pair_of(*halves, sensitivity) for halves in given] for given in (pairs, originals))
    model = after[0].first
    for other in lira_shadows:
        check_alike(other, model)
    check_independent(after, lira_shadows)
    _check_originals(after, before)
    found = Games([play(pair, shadow, lira_shadows, seed) for pair in after], seed)
    original = Games([play(pair, shadow, (), seed) for pair in before], seed) if before else None
    decision = decide(found, original, tolerance, planned=planned, random_split=random_split)
    finding, (at_least, at_most) = decision.finding, found.advantage_interval
    inputs = [
        (role, half) for halves in pairs for role, half in zip(("first", "second"), halves, strict=True)
    ]
    inputs += [] if shadow is None else [("shadow", shadow)]
    inputs += [("u-lira shadow", other) for other in lira_shadows]
    inputs += [("original", half) for halves in originals for half in halves]
    return Swap(
        provenance=provenance_of(inputs, {"tolerance": tolerance, "weighted": sensitivity is not None}, seed),
        warnings=warnings_of(inputs) + _warnings(after, decision.looks_random),
        **describe_swap(finding, Given.of(model, original=bool(before))),
        remaining=decision.remaining,
        quality=1 - found.advantage,
        quality_interval=Estimate(1 - found.advantage, 1 - at_most, 1 - at_least),
        set_by=found.strongest,
        tolerance=decision.tolerance,
        epsilon_at_least=epsilon_at_least(1 - at_least),
        attacks={name: _attack(name, found) for name in found.attacks},
        side_by_side=found.side_by_side.estimate,
        drawn_alike=decision.looks_random,
        fitted_on=found.games[0].fitted_on,
        pairs=len(after),
        forget_rows_needed=finding.rows_needed,
        plain_mia=_plain_mia(after, seed),
        original_quality=None if original is None else 1 - original.advantage,
        skipped=_skipped(found, bool(lira_shadows), bool(before)),
        **_counts(model),
        **_usefulness(after, before),
    )


def _check_originals(after: Sequence[Pair], before: Sequence[Pair]) -> None:
    for model, original in zip(models_of(after), models_of(before), strict=False):
        if not np.array_equal(rows_in(align(original, model), "forget"), rows_in(model, "forget")):
            raise InputError(
                f"{original.source.name}: has other forget rows than {model.source.name}. "
                "Give the originals in the order of the unlearned models."
            )


def _attack(name: str, found: Games) -> SwapAttack:
    games = found.games
    values = np.concatenate([game.calls[name].values.ravel() for game in games])
    forgotten = np.concatenate([np.r_[game.sample.forget, ~game.sample.forget] for game in games])
    first, second = np.mean([game.halves(name) for game in games], axis=0).tolist()
    return SwapAttack(
        advantage=found.attacks[name].estimate,
        halves=(first, second),
        by_pair=[game.advantage(name).value for game in games],
        **summary(values, forgotten, sum(len(game.sample.firsts) for game in games)),
    )


def _counts(model: AnyOutputs) -> dict[str, Any]:
    rows, groups = {role: rows_in(model, role) for role in ROLES}, model.groups
    return {
        "rows": {role: int(marked.sum()) for role, marked in rows.items()},
        "people": None if groups is None else {role: len(set(groups[rows[role]].tolist())) for role in ROLES},
    }


def _usefulness(after: Sequence[Pair], before: Sequence[Pair]) -> dict[str, Any]:
    measure = "loss" if isinstance(after[0].first, Losses) else "accuracy"
    roles = ("retain", "forget", "test")
    fields = dict.fromkeys(f"{role}_accuracy" for role in roles)
    fields |= {f"{role}_{measure}": mean_over(models_of(after), role) for role in roles}
    return fields | {f"original_retain_{measure}": mean_over(models_of(before), "retain")}


def _plain_mia(pairs: Sequence[Pair], seed: int) -> PlainMia:
    aurocs = [auroc(scores_of(pair.first, pair.sample.rows).main, pair.sample.forget) for pair in pairs]
    classifiers = [pair.first for pair in pairs if isinstance(pair.first, Outputs)]
    efficacies = [mia_efficacy(model, seed=seed) for model in classifiers if rows_in(model, "retain").any()]
    return PlainMia(auroc=float(np.mean(aurocs)), efficacy=float(np.mean(efficacies)) if efficacies else None)


def _warnings(pairs: Sequence[Pair], looks_random: bool) -> list[str]:
    warnings = []
    if copies := sum(repeated_rows(pair.sample.units) for pair in pairs if pair.first.groups is None):
        warnings.append(f"{copies:,} forget and test rows repeat others. Each is counted once.")
    if not looks_random:
        warnings.append(
            "The forget and test sets differ in difficulty or class mix more than a random split would, so "
            "the intervals may miss some training noise."
        )
    return warnings


def _skipped(found: Games, has_shadows: bool, has_originals: bool) -> list[Skipped]:
    skipped = []
    if LIRA not in found.attacks:
        reason = (
            "no record was forgotten by one shadow model and unseen by another"
            if has_shadows
            else "it needs shadow models that unlearned other deals of the same records"
        )
        skipped.append(Skipped(check=LIRA, reason=reason))
    if not has_originals:
        reason = "without the models before unlearning, lost accuracy and the attacks' power are unknown"
        skipped.append(Skipped(check="comparison with the original", reason=reason))
    return skipped
