"""What every built-in attack produces: a score for each row, and a cut."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vestige.audits.classes.columns import Columns
from vestige.evidence.outputs import Outputs
from vestige.stats.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Ranking:
    """Rows that score above `threshold` are given `forgotten`, and the others `retained` (Eq. 15)."""

    scores: Floats
    threshold: float
    forgotten: Ints
    retained: Ints

    @cached_property
    def predictions(self) -> Ints:
        return np.where(self.scores > self.threshold, self.forgotten, self.retained)


class RankingAttack:
    """An attack that ranks the rows, so that its whole trade-off can be drawn."""

    needs_logits: bool = False

    @property
    def described(self) -> object:
        """What has the docstring that `vestige list` shows."""
        return self

    def rank(self, columns: Columns) -> Ranking:
        raise NotImplementedError

    def __call__(self, outputs: Outputs, forgotten: Ints) -> Ints:
        return self.rank(Columns(outputs, np.asarray(forgotten))).predictions
