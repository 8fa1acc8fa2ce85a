"""Unlearning Quality from the outputs of swapped pairs (Tu, Hu and Ma, 2025)."""

from collections.abc import Mapping, Sequence

import numpy as np

from vestige import __version__
from vestige.api.results import Swap
from vestige.errors import InputError
from vestige.outputs.evidence import Outputs
from vestige.records.attacks.svm import mia_efficacy
from vestige.records.comparison import Comparison
from vestige.records.curves import thinned
from vestige.records.rules import skill_of, with_tolerance
from vestige.records.scores import rows_in, scores_of
from vestige.records.swap.bounds import epsilon_at_least
from vestige.records.swap.decision import SwapEvidence, decide
from vestige.records.swap.game import LIRA, Game, play
from vestige.records.swap.pairs import ROLES, Pair, check_independent, models_of, pair_of, weights_of
from vestige.report.rulings.swap import describe_swap
from vestige.results.base import InputFile, Provenance, Skipped
from vestige.results.swap import PlainMia, SwapAttack
from vestige.stats.intervals import Estimate
from vestige.stats.roc import auroc, roc
from vestige.verdicts.record_limits import TOLERANCE

Halves = tuple[Outputs, Outputs]


def score_pairs(
    pairs: Sequence[Halves],
    *,
    shadow: Outputs | None = None,
    lira_shadows: Sequence[Outputs] = (),
    originals: Sequence[Halves] = (),
    sensitivity: Mapping[str, float] | None = None,
    planned: bool = False,
    tolerance: float = TOLERANCE,
    seed: int = 0,
) -> Swap:
    """Score pairs of unlearned models whose forget and test sets are exchanged.

    Args:
        shadow: A model trained in the same way on other data, to fit the one-sided attacks on. Without
            it they learn from retain and calibration rows, or failing those from the other records.
        lira_shadows: Models that unlearned other deals of the same records. They add U-LiRA.
        originals: The same pairs before unlearning. They show what there was to find, and what
            accuracy the unlearning cost.
        sensitivity: A weight for each record's id. Uniform by default.
        planned: The splits come from random plans, and the models are only said to have followed them.
        tolerance: The advantage that the interval must stay below for `no-leak-found`.
    """
    calibration = with_tolerance(tolerance)
    if not pairs:
        raise InputError("the SWAP test needs at least one pair of models.")
    after, before = ([pair_of(*halves) for halves in given] for given in (pairs, originals))
    check_independent(after, lira_shadows)
    games = [play(pair, weights_of(pair, sensitivity), shadow, lira_shadows, seed) for pair in after]
    earlier = [play(pair, weights_of(pair, sensitivity), shadow, (), seed) for pair in before]
    decision = decide(SwapEvidence(games, earlier, planned), calibration)
    ruling, found, original = decision.ruling, decision.comparison, decision.before
    assert found.side_by_side is not None
    quality = _quality(found)
    interval = Estimate(quality, max(0.0, 1 - found.at_most), 1 - found.at_least)
    inputs = [
        (role, half) for halves in pairs for role, half in zip(("first", "second"), halves, strict=True)
    ]
    inputs += [] if shadow is None else [("shadow", shadow)]
    return Swap(
        provenance=Provenance(
            version=__version__,
            inputs=[_input_file(role, outputs) for role, outputs in inputs],
            settings={"tolerance": tolerance, "weighted": sensitivity is not None},
            seed=seed,
        ),
        warnings=_warnings([outputs for _, outputs in inputs], found),
        verdict=ruling.verdict,
        code=ruling.code,
        reason=describe_swap(ruling).reason,
        quality=quality,
        quality_interval=interval,
        set_by=found.strongest,
        tolerance=tolerance,
        epsilon_at_least=epsilon_at_least(1 - found.at_least),
        attacks={name: _attack(name, games, found) for name in found.attacks},
        side_by_side=found.side_by_side.estimate,
        drawn_alike=found.drawn_alike,
        fitted_on=games[0].fitted_on,
        pairs=len(after),
        rows={role: int(rows_in(after[0].first, role).sum()) for role in ROLES},
        forget_rows_needed=ruling.rows_needed,
        retain_accuracy=_retain_accuracy(after),
        forget_accuracy=float(np.mean(_accuracies(after, "forget"))),
        test_accuracy=float(np.mean(_accuracies(after, "test"))),
        plain_mia=_plain_mia(after, seed),
        original_quality=None if original is None else _quality(original),
        original_retain_accuracy=_retain_accuracy(before),
        skipped=_skipped(found, bool(lira_shadows), bool(before)),
    )


def _quality(found: Comparison) -> float:
    return max(0.0, 1 - abs(found.attacks[found.strongest].value))


def _attack(name: str, games: Sequence[Game], found: Comparison) -> SwapAttack:
    values = np.concatenate([game.calls[name].values.ravel() for game in games])
    curve = roc(values, np.concatenate([np.r_[game.forget, ~game.forget] for game in games]))
    first, second = np.mean([game.halves(name) for game in games], axis=0).tolist()
    return SwapAttack(
        advantage=found.attacks[name].estimate,
        halves=(first, second),
        by_pair=[game.advantage(name).value for game in games],
        auroc=curve.auroc,
        roc=thinned(curve),
    )


def _accuracies(pairs: Sequence[Pair], role: str) -> list[float]:
    found = [skill_of(model, rows_in(model, role)) for model in models_of(pairs)]
    return [estimate.value for estimate in found if estimate is not None]


def _retain_accuracy(pairs: Sequence[Pair]) -> float | None:
    values = _accuracies(pairs, "retain")
    return float(np.mean(values)) if values else None


def _plain_mia(pairs: Sequence[Pair], seed: int) -> PlainMia:
    aurocs = [auroc(scores_of(pair.first.take(pair.records)).main, pair.forget) for pair in pairs]
    efficacies = [
        mia_efficacy(pair.first, seed=seed) for pair in pairs if rows_in(pair.first, "retain").any()
    ]
    return PlainMia(auroc=float(np.mean(aurocs)), efficacy=float(np.mean(efficacies)) if efficacies else None)


def _input_file(role: str, outputs: Outputs) -> InputFile:
    source = outputs.source
    return InputFile(role=role, name=source.name, sha256=source.sha256, reading=source.reading)


def _warnings(inputs: Sequence[Outputs], found: Comparison) -> list[str]:
    warnings = [f"{outputs.source.name}: {warning}" for outputs in inputs for warning in outputs.warnings]
    if not found.drawn_alike:
        warnings.append(
            "The forget and test sets differ in difficulty or class mix more than a random split would, so "
            "the intervals may miss some training noise."
        )
    return warnings


def _skipped(found: Comparison, has_shadows: bool, has_originals: bool) -> list[Skipped]:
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
