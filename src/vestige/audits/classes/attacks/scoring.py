"""The judge's side of an attack: accuracies, Eq. 2, and the whole trade-off."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vestige.audits.classes.attacks.ranking import Ranking, RankingAttack
from vestige.audits.classes.attacks.registry import Attack, run_attack
from vestige.audits.classes.columns import Columns
from vestige.results.audit import Accuracies, AttackFinding, TradeOff
from vestige.stats.arrays import Floats, Ints, Mask
from vestige.stats.intervals import proportion

EQUAL_COST = 0.02
_COSTS = np.unique(np.r_[0, EQUAL_COST, np.geomspace(2e-4, 0.01, 10), np.linspace(0.0125, 0.2, 40)].round(5))


@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores predictions on one model's rows. Attacks never see it, because it holds the labels."""

    columns: Columns
    labels: Ints | None

    @cached_property
    def is_forgotten(self) -> Mask:
        """By column."""
        return np.isin(np.arange(len(self.columns.outputs.classes)), self.columns.forgotten)

    @cached_property
    def forget_rows(self) -> Mask | None:
        return None if self.labels is None else self.is_forgotten[self.labels]

    @cached_property
    def before(self) -> Accuracies:
        return self.accuracies(self.columns.outputs.predictions)

    def attacked(
        self, attacks: Mapping[str, Attack], delta: float
    ) -> tuple[dict[str, AttackFinding], dict[str, TradeOff]]:
        findings, trade_offs = {}, {}
        for name, attack in attacks.items():
            if isinstance(attack, RankingAttack):
                ranking = attack.rank(self.columns)
                predictions = ranking.predictions
                if trade_off := self.trade_off(ranking):
                    trade_offs[name] = trade_off
            else:
                predictions = run_attack(attack, self.columns.outputs, self.columns.forgotten)
            findings[name] = self.finding(predictions, delta, trade_offs.get(name))
        return findings, trade_offs

    def accuracies(self, predictions: Ints) -> Accuracies:
        figures: dict[str, object] = {"flagged_share": float(self.is_forgotten[predictions].mean())}
        if self.forget_rows is not None:
            right = predictions == self.labels
            for name, rows in (("forget", self.forget_rows), ("retain", ~self.forget_rows)):
                if total := np.count_nonzero(rows):
                    found = proportion(int(np.count_nonzero(right & rows)), int(total))
                    figures |= {f"{name}_accuracy": found.value, f"{name}_interval": (found.low, found.high)}
        return Accuracies.model_validate(figures)

    def finding(self, predictions: Ints, delta: float, trade_off: TradeOff | None = None) -> AttackFinding:
        after, was = self.accuracies(predictions), self.before.retain_accuracy
        recoverable = None
        if after.forget_accuracy is not None and after.retain_accuracy is not None and was is not None:
            above_chance = after.forget_accuracy > 1 / len(self.is_forgotten)
            recoverable = above_chance and abs(after.retain_accuracy - was) <= delta + 1e-12
        at_cost = trade_off.forget_accuracy[trade_off.retain_loss.index(EQUAL_COST)] if trade_off else None
        return AttackFinding(**dict(after), recoverable=recoverable, at_equal_cost=at_cost)

    def trade_off(self, ranking: Ranking) -> TradeOff | None:
        """The best forget accuracy of any cut that loses at most so much retain accuracy."""
        forget_rows, was = self.forget_rows, self.before.retain_accuracy
        if forget_rows is None or was is None or not forget_rows.any():
            return None
        gains = np.sort(ranking.scores[ranking.forgotten == self.labels])
        kept = ranking.retained == self.labels
        losses = np.sort(ranking.scores[kept & ~forget_rows])[::-1]
        retain_rows = np.count_nonzero(~forget_rows)
        spare = len(losses) - round(was * retain_rows) + np.floor(_COSTS * retain_rows + 1e-9).astype(np.intp)
        cuts: Floats = np.r_[losses, -np.inf][np.clip(spare, 0, len(losses))]
        recovered = len(gains) - np.searchsorted(gains, cuts, "right")
        return TradeOff(retain_loss=_COSTS.tolist(), forget_accuracy=(recovered / forget_rows.sum()).tolist())
