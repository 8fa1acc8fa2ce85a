"""One model under audit, whether the suspect, a reference or the original, and what it plainly shows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from vestige.outputs.table import Outputs
from vestige.recovery.attacks import Attack, run_attack
from vestige.recovery.columns import Columns
from vestige.recovery.ranking import RankingAttack
from vestige.results.audit import AttackFinding, Effect, TradeOff
from vestige.stats.arrays import Ints
from vestige.stats.intervals import proportion
from vestige.verdicts import effects
from vestige.verdicts.blindness import blindness
from vestige.verdicts.scoring import Scorer
from vestige.verdicts.signals import Signals

_PLAINLY_PREDICTED = 0.5  # of an equal share of the predictions, where there are no labels
_LEAST_RECALL = 0.3  # an untrained output can win this many of an unfamiliar class's rows by default


def with_every_column(outputs: Outputs) -> Outputs:
    """Give each label that has no column one of exact zeros."""
    if not outputs.absent:
        return outputs
    log_probs = np.pad(outputs.log_probs, [(0, 0), (0, len(outputs.absent))], constant_values=-np.inf)
    return replace(outputs, log_probs=log_probs, classes=outputs.label_names, absent=())


class Model:
    def __init__(self, outputs: Outputs, forgotten: Ints, delta: float) -> None:
        self.name = outputs.source.name
        self.labels = outputs.labels
        self.columns = Columns(with_every_column(outputs).without_labels(), forgotten)
        self.scorer = Scorer(self.columns, self.labels, delta)
        self.names = [self.columns.outputs.classes[column] for column in forgotten]

    def attacked(self, attacks: Mapping[str, Attack]) -> tuple[dict[str, AttackFinding], dict[str, TradeOff]]:
        findings, trade_offs = {}, {}
        for name, attack in attacks.items():
            if isinstance(attack, RankingAttack):
                ranking = attack.rank(self.columns)
                predictions = ranking.predictions
                if trade_off := self.scorer.trade_off(ranking):
                    trade_offs[name] = trade_off
            else:
                predictions = run_attack(attack, self.columns.outputs, self.columns.forgotten)
            findings[name] = self.scorer.finding(predictions, trade_offs.get(name))
        return findings, trade_offs

    @cached_property
    def signals(self) -> Signals:
        assert self.labels is not None
        return Signals(self.columns, self.labels)

    @cached_property
    def responses(self) -> list[effects.Tested]:
        return [] if self.labels is None else effects.responses(self.signals)

    @cached_property
    def class_rows(self) -> Ints:
        """How many rows each forgotten class has."""
        assert self.labels is not None
        counts: Ints = np.bincount(self.labels, minlength=len(self.scorer.is_forgotten))
        return counts[self.columns.forgotten]

    @cached_property
    def blind(self) -> dict[str, str]:
        """The forgotten classes whose columns prove nothing, and why."""
        faults = {name: blindness(self.columns, position) for position, name in enumerate(self.names)}
        return {name: fault for name, fault in faults.items() if fault}

    @cached_property
    def skill(self) -> float | None:
        """Retain accuracy less what the model would get if its predictions were shuffled."""
        accuracy, forget_rows = self.scorer.before.retain_accuracy, self.scorer.forget_rows
        if self.labels is None or accuracy is None or forget_rows is None:
            return None
        classes, rows = len(self.scorer.is_forgotten), ~forget_rows
        predicted = np.bincount(self.columns.outputs.predictions[rows], minlength=classes)
        return accuracy - float(
            predicted @ np.bincount(self.labels[rows], minlength=classes) / rows.sum() ** 2
        )

    @cached_property
    def is_guessing(self) -> bool:
        if self.skill is None or self.scorer.before.retain_interval is None:
            return len(np.unique(self.columns.outputs.predictions)) == 1 and len(self.columns.retained) > 1
        low, high = self.scorer.before.retain_interval
        return len(self.columns.retained) > 1 and self.skill < max(0.02, (high - low) / 2)

    @cached_property
    def still_predicted(self) -> Effect | None:
        """The plainest case of a forgotten class that is predicted with no attack at all."""
        predictions, chance = self.columns.outputs.predictions, 1 / len(self.scorer.is_forgotten)
        found = []
        for column, name in zip(self.columns.forgotten, self.names, strict=True):
            given = predictions == column
            if self.labels is None:
                share = proportion(int(given.sum()), len(given))
                found.append(
                    Effect(
                        measure="predicted-share",
                        classes=[name],
                        size=share,
                        leak_above=_PLAINLY_PREDICTED * chance,
                    )
                )
            elif (own := self.labels == column).any() and not own.all():
                # A model that hands the class to any row has not recognised it.
                limit = max(
                    chance, _LEAST_RECALL, proportion(int(given[~own].sum()), int((~own).sum())).high or 0
                )
                recall = proportion(int(given[own].sum()), int(own.sum()))
                if given[own].sum() >= 5:
                    found.append(
                        Effect(measure="forget-accuracy", classes=[name], size=recall, leak_above=limit)
                    )
        plain = [effect for effect in found if (effect.size.low or 0) > (effect.leak_above or 0)]
        return max(plain, key=lambda effect: effect.size.value, default=None)
