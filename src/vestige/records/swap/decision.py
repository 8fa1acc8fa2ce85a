"""The verdict of a SWAP test."""

from collections.abc import Sequence
from dataclasses import dataclass

from vestige.records.advantage import effective_rows, over_pairs
from vestige.records.comparison import Comparison
from vestige.records.rules import damage, rule
from vestige.records.swap.game import Game
from vestige.records.swap.pairs import Pair, models_of
from vestige.verdicts.calibration import Calibration
from vestige.verdicts.record_limits import RecordLimits
from vestige.verdicts.ruling import Ruling, inconclusive


@dataclass(frozen=True)
class SwapEvidence:
    games: Sequence[Game]
    originals: Sequence[Game]
    """The same pairs before unlearning."""
    planned: bool


@dataclass(frozen=True)
class SwapDecision:
    ruling: Ruling
    comparison: Comparison
    before: Comparison | None


def decide(evidence: SwapEvidence, calibration: Calibration) -> SwapDecision:
    games = evidence.games
    comparison = _pooled(games, calibration.records)
    before = _pooled(evidence.originals, calibration.records) if evidence.originals else None
    after, originals = ([game.pair for game in some] for some in (games, evidence.originals))
    obstacle = damage(models_of(after), models_of(originals), ["retain"], calibration)
    obstacle = obstacle or _no_power(after, originals, before)
    if obstacle is None and evidence.planned and not comparison.drawn_alike:
        obstacle = inconclusive("plan-not-followed")
    rows = sum(min(effective_rows(g.weights[g.forget]), effective_rows(g.weights[~g.forget])) for g in games)
    return SwapDecision(rule(comparison, round(rows), obstacle), comparison, before)


def _pooled(games: Sequence[Game], limits: RecordLimits) -> Comparison:
    names = [name for name in games[0].calls if all(name in game.calls for game in games)]
    level = limits.disagreement_level
    return Comparison(
        attacks={name: over_pairs([game.advantage(name) for game in games], level) for name in names},
        side_by_side=over_pairs([game.side_by_side for game in games], level),
        reordering=over_pairs([game.reordering for game in games], level),
        drawn_alike=min(game.likeness for game in games) >= limits.unlike_level,
        limits=limits,
    )


def _no_power(after: Sequence[Pair], originals: Sequence[Pair], before: Comparison | None) -> Ruling | None:
    if any(pair.agrees for pair in originals):
        return inconclusive("same-originals")
    if before is not None and not before.has_sign and not all(pair.agrees for pair in after):
        return inconclusive("no-power")
    return None
