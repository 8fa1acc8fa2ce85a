"""The verdict of a SWAP test."""

from collections.abc import Sequence
from dataclasses import dataclass

from vestige.audits.calibration import Calibration
from vestige.audits.record_limits import RecordLimits
from vestige.audits.records.advantage import over_pairs
from vestige.audits.records.comparison import Comparison
from vestige.audits.records.rules import rule
from vestige.audits.records.scores import rows_in
from vestige.audits.records.skill import KEPT, damage, shows_skill
from vestige.audits.records.swap.game import Game
from vestige.audits.records.swap.pairs import models_of
from vestige.audits.ruling import Ruling, inconclusive


@dataclass(frozen=True)
class SwapEvidence:
    games: Sequence[Game]
    originals: Sequence[Game]
    """The same pairs before unlearning."""
    planned: bool
    """The models are only said to have followed random plans."""
    random_split: bool


@dataclass(frozen=True)
class SwapDecision:
    ruling: Ruling
    comparison: Comparison
    before: Comparison | None
    looks_random: bool


def decide(evidence: SwapEvidence, calibration: Calibration) -> SwapDecision:
    games, limits = evidence.games, calibration.records
    looks_random = min(game.likeness for game in games) >= limits.unlike_level
    alike = looks_random or evidence.planned or evidence.random_split
    comparison = _pooled(games, alike, limits)
    before = _pooled(evidence.originals, alike, limits) if evidence.originals else None
    obstacle = _obstacle(evidence, before, calibration)
    if obstacle is None and evidence.planned and not looks_random:
        obstacle = inconclusive("plan-not-followed")
    units = sum(min(game.sample.sizes) for game in games)
    ruling = rule(comparison, units, obstacle, grouped=games[0].pair.first.groups is not None)
    return SwapDecision(ruling, comparison, before, looks_random)


def _pooled(games: Sequence[Game], alike: bool, limits: RecordLimits) -> Comparison:
    names = [name for name in games[0].calls if all(name in game.calls for game in games)]
    level = limits.disagreement_level
    return Comparison(
        attacks={name: over_pairs([game.advantage(name) for game in games], level) for name in names},
        side_by_side=over_pairs([game.side_by_side for game in games], level),
        reordering=over_pairs([game.reordering for game in games], level),
        drawn_alike=alike,
        limits=limits,
    )


def _obstacle(evidence: SwapEvidence, before: Comparison | None, calibration: Calibration) -> Ruling | None:
    """A reason why finding nothing would mean nothing."""
    after, originals = ([game.pair for game in some] for some in (evidence.games, evidence.originals))
    models = models_of(after)
    roles = ["retain"] if rows_in(models[0], "retain").any() else KEPT
    if damaged := damage(models, models_of(originals), roles, calibration):
        return damaged
    if before is None:
        return None if all(map(shows_skill, models)) else inconclusive("skill-unknown")
    if any(pair.agrees for pair in originals):
        return inconclusive("same-originals")
    if not before.has_sign and not all(pair.agrees for pair in after):
        return inconclusive("no-power")
    return None
