"""Playing every attack against one swapped pair."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from vestige.audits.records.attacks.likelihood import lira_from
from vestige.audits.records.attacks.registry import Calls, calibration_rows, fitting_rows, run_attacks
from vestige.audits.records.sample import Advantage, Sample, side_by_side
from vestige.audits.records.scores import AnyOutputs, scores_of, stack
from vestige.audits.records.swap.pairs import Pair, shadow_rows
from vestige.stats.arrays import Floats
from vestige.stats.roc import percentiles

LIRA = "u-lira"


@dataclass(frozen=True, eq=False)
class Game:
    """What the attacks said about one pair's records."""

    pair: Pair
    calls: dict[str, Calls]
    moves: Floats
    """1 where a record's score is the higher under the first model, and −1 where under the second."""
    reordering: Advantage
    likeness: float
    fitted_on: Literal["shadow", "calibration", "folds"]

    @property
    def sample(self) -> Sample:
        return self.pair.sample

    def advantage(self, attack: str) -> Advantage:
        calls = self.calls[attack]
        return swap_advantage(calls.member, self.sample, cross_fitted=calls.cross_fitted)

    def halves(self, attack: str) -> tuple[float, float]:
        first, second = self.calls[attack].member
        return self.sample.contrast(first).value, -self.sample.contrast(second).value

    def by_part(self, attacks: Sequence[str]) -> Floats:
        """(attacks and side by side, parts): the first model's calls less the second's, centred."""
        rows = [*(np.subtract(*self.calls[name].member) for name in attacks), self.moves]
        parts, weights = self.sample.parts, self.sample.weights
        weights = weights * (parts.max() + 1) / weights.sum()
        return np.array(
            [np.bincount(parts, weights * (row - np.average(row, weights=weights))) for row in rows]
        )


def swap_advantage(member: Floats, sample: Sample, *, cross_fitted: bool = False) -> Advantage:
    """(a_s + a_s′) / 2, signed, where a is the member rate on the forget set minus that on the test set.

    `member` holds the calls under the two models as (2, records). The sample has the first one's split.
    """
    return sample.contrast(member[0] - member[1], cross_fitted=cross_fitted).halved()


def epsilon_at_least(quality: float) -> float:
    """The least ε of a certified removal (δ = 0) with this quality, which is at least 4 / (e^ε + 1) − 1."""
    return math.log(max(1.0, 4 / (quality + 1) - 1))


def play(pair: Pair, shadow: AnyOutputs | None, lira_shadows: Sequence[AnyOutputs], seed: int) -> Game:
    sample, forget = pair.sample, pair.sample.forget
    first, second = (scores_of(half, sample.rows) for half in (pair.first, pair.second))
    folds = sample.folds(seed)
    both, rows = stack([first, second]), np.arange(len(folds))
    forgotten, held_out = (both.take(rows + len(rows) * side) for side in (~forget, forget))
    own = fitting_rows(forgotten, held_out, np.tile(folds, 2))
    known = (
        calibration_rows([pair.first, pair.second]) if shadow is None else shadow_rows(shadow, pair, folds)
    )

    calls = run_attacks([first, second], folds, own, known)
    if lira_shadows and (lira := lira_from(lira_shadows, pair.ids)).covered.any():
        calls[LIRA] = Calls(np.array([lira(first.main), lira(second.main)]))
    # A leak of the same size in both halves does not show in the sum, and no leak shows in held-out scores.
    difficulties = (first.main + second.main, held_out.main)
    return Game(
        pair=pair,
        calls=calls,
        moves=side_by_side(first.main, second.main),
        reordering=sample.contrast(percentiles(first.main) - percentiles(second.main)),
        likeness=max(sample.likeness(difficulty, first.labels) for difficulty in difficulties),
        fitted_on="shadow" if shadow is not None else "folds" if known is None else "calibration",
    )
