"""Playing every attack against one swapped pair."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from vestige.outputs.evidence import Outputs
from vestige.records.advantage import Advantage, contrast, likeness, percentiles, side_by_side
from vestige.records.attacks.lira import lira_from
from vestige.records.attacks.registry import Calls, calibration_lesson, draw_folds, lesson_of, run_attacks
from vestige.records.scores import scores_of, stack
from vestige.records.swap.pairs import Pair, shadow_lesson
from vestige.stats.arrays import Floats, Mask

LIRA = "u-lira"


@dataclass(frozen=True, eq=False)
class Game:
    """What the attacks said about one pair's records. `forget` marks the first model's forget set."""

    pair: Pair
    calls: dict[str, Calls]
    forget: Mask
    weights: Floats
    side_by_side: Advantage
    reordering: Advantage
    likeness: float
    fitted_on: Literal["shadow", "calibration", "folds"]

    def advantage(self, attack: str) -> Advantage:
        calls = self.calls[attack]
        return swap_advantage(calls.member, self.forget, self.weights, cross_fitted=calls.cross_fitted)

    def halves(self, attack: str) -> tuple[float, float]:
        first, second = self.calls[attack].member
        return contrast(first, self.forget, self.weights).value, contrast(
            second, ~self.forget, self.weights
        ).value


def swap_advantage(member: Floats, forget: Mask, weights: Floats, *, cross_fitted: bool = False) -> Advantage:
    """(a_s + a_s′) / 2, signed, where a is the member rate on the forget set minus that on the test set.

    `member` holds the calls under the two models as (2, records). `forget` marks the first one's forget set.
    """
    return contrast(member[0] - member[1], forget, weights, cross_fitted=cross_fitted).halved()


def play(
    pair: Pair, weights: Floats, shadow: Outputs | None, lira_shadows: Sequence[Outputs], seed: int
) -> Game:
    first, second = (scores_of(half.take(pair.records)) for half in (pair.first, pair.second))
    folds = draw_folds(pair.forget, seed)
    both, rows = stack([first, second]), np.arange(len(folds))
    forgotten, held_out = (both.take(rows + len(rows) * side) for side in (~pair.forget, pair.forget))
    own = lesson_of(forgotten, held_out, np.tile(folds, 2))
    known = (
        calibration_lesson([pair.first, pair.second])
        if shadow is None
        else shadow_lesson(shadow, pair, folds)
    )

    calls = run_attacks([first, second], folds, own, known)
    if lira_shadows and (lira := lira_from(lira_shadows, pair.ids)).covered.any():
        calls[LIRA] = Calls(np.array([lira(first.main), lira(second.main)]))
    return Game(
        pair=pair,
        calls=calls,
        forget=pair.forget,
        weights=weights,
        side_by_side=contrast(side_by_side(first.main, second.main), pair.forget, weights).halved(),
        reordering=contrast(percentiles(first.main) - percentiles(second.main), pair.forget, weights),
        # Every record is forgotten once and held out once, so a leak does not show in this sum.
        likeness=likeness(first.main + second.main, first.labels, pair.forget),
        fitted_on="shadow" if shadow is not None else "folds" if known is None else "calibration",
    )
