"""The verdict of a SWAP test: what goes before the judge."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vestige.audits.judge import Blocker, Effect, Finding, judge
from vestige.audits.records.limits import CLEAR_BELOW, FALSE_ALARM_RATE, TOLERANCE, bound
from vestige.audits.records.sample import over_pairs
from vestige.audits.records.skill import damage, shows_skill
from vestige.audits.records.swap.game import Game
from vestige.audits.records.swap.pairs import models_of
from vestige.stats.intervals import Estimate
from vestige.stats.permutation import LargestOf

_UNLIKE_LEVEL = 0.002  # the p-value below which two sets do not pass for a random split
# Between sets that are not alike, a leak needs both an advantage and a change of order beyond these.
_UNLIKE_ADVANTAGE = 0.2
_UNLIKE_REORDERING = 0.05


class Games:
    """Every attack on some pairs, under one permutation test."""

    def __init__(self, games: Sequence[Game], seed: int) -> None:
        self.games = games
        names = [name for name in games[0].calls if all(name in game.calls for game in games)]
        self.attacks = {name: over_pairs([game.advantage(name) for game in games]) for name in names}
        self.side_by_side = over_pairs([game.sample.contrast(game.moves).halved() for game in games])
        self.reordering = over_pairs([game.reordering for game in games])
        self.strongest = max(names, key=lambda name: abs(self.attacks[name].value))
        self.advantage = min(1.0, abs(self.attacks[self.strongest].value))

        values = np.hstack([game.by_part(names) for game in games])
        forgotten = np.concatenate([game.sample.forgotten for game in games])
        test = LargestOf(np.vstack([values, -values]), forgotten, seed)
        # Folds that are fitted on each other err together, which can double the variance.
        widening = [math.sqrt(2) if games[0].calls[name].cross_fitted else 1 for name in names] + [1]
        limits = test.limits(FALSE_ALARM_RATE) * np.tile(widening, 2)
        larger = np.arange(len(values)) + len(values) * (test.observed[: len(values)] < 0)
        as_advantage = 0.5 / np.mean(~forgotten)
        self.tested = [
            (name, as_advantage * test.observed[row], as_advantage * limits[row])
            for name, row in zip([*names, None], larger, strict=True)
        ]
        """Each attack, and None for side by side, with its size and the most that chance gives it."""
        self.beyond_chance = [name for name, size, limit in self.tested if size > limit]

    @property
    def advantage_interval(self) -> tuple[float, float]:
        """Only the lower end need allow for the number of attacks: every one of them has to be small."""
        level, attacks = FALSE_ALARM_RATE / len(self.attacks), self.attacks.values()
        low = max(min(each.beyond_chance(level), abs(each.value) - each.half_width) for each in attacks)
        return max(0.0, low), min(1.0, max(each.at_most for each in attacks))

    def effects(self, *, alike: bool) -> Iterator[Effect]:
        moved = self.reordering.beyond_chance(FALSE_ALARM_RATE)
        # A warmer model moves easy and hard records by different amounts, but keeps their order.
        floor = 0.0 if alike else _UNLIKE_ADVANTAGE if moved > _UNLIKE_REORDERING else None
        code = "forgotten-too-hard" if moved and self.reordering.value < 0 else "told-apart"
        for name, size, limit in self.tested:
            if name is not None:
                facts = {"attack": name, "size": abs(self.attacks[name].value)}
                yield Effect(code, size, size - limit, size + limit, floor, None, facts)
            elif alike and self.beyond_chance == [None]:
                yield Effect.against_chance("shifted", size, limit)


@dataclass(frozen=True)
class SwapDecision:
    finding: Finding
    remaining: Estimate | None
    tolerance: float | None
    """The one that binds, if any."""
    looks_random: bool


def decide(
    after: Games, before: Games | None, tolerance: float | None, *, planned: bool, random_split: bool
) -> SwapDecision:
    """`before` has the originals. `planned` models are only said to follow random plans."""
    looks_random = min(game.likeness for game in after.games) >= _UNLIKE_LEVEL
    effects = [*after.effects(alike=looks_random or planned or random_split)]
    blockers = [*_blockers(after, before)]
    if planned and not looks_random:
        blockers.append(Blocker("plan-not-followed"))
    if after.beyond_chance:
        blockers.append(Blocker("sets-differ"))

    units, remaining = sum(min(game.sample.sizes) for game in after.games), None
    if before is not None and any(before.beyond_chance):
        whole = before.advantage
        remaining = Estimate(*(size / whole for size in (after.advantage, *after.advantage_interval)))
        for each in after.attacks.values():
            effects.append(bound("share", each.value / whole, each.half_width / whole, CLEAR_BELOW, units))
    elif tolerance is None:
        tolerance = TOLERANCE
    if tolerance is not None:
        for each in after.attacks.values():
            effects.append(bound("advantage", each.value, each.half_width, tolerance, units))
    finding = judge(effects, blockers, "like-retraining" if tolerance is None else "within-tolerance")
    return SwapDecision(finding, remaining, tolerance, looks_random)


def _blockers(after: Games, before: Games | None) -> Iterator[Blocker]:
    pairs, originals = [game.pair for game in after.games], [g.pair for g in before.games] if before else []
    if damaged := damage(models_of(pairs), models_of(originals)):
        yield damaged
    if before is None:
        if not all(map(shows_skill, models_of(pairs))):
            yield Blocker("skill-unknown")
    elif any(pair.agrees for pair in originals) or not (before.beyond_chance or all(p.agrees for p in pairs)):
        yield Blocker("no-power")
