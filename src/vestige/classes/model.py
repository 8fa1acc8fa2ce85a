"""One model under audit, whether the suspect, a reference or the original, and what it plainly shows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from vestige.classes import effects
from vestige.classes.attacks.ranking import RankingAttack
from vestige.classes.attacks.registry import Attack, run_attack
from vestige.classes.column_faults import TOO_LOW, blindness
from vestige.classes.columns import Columns
from vestige.classes.measures import Signals
from vestige.classes.scoring import Scorer
from vestige.outputs.evidence import Outputs
from vestige.results.audit import AttackFinding, Effect, TradeOff
from vestige.stats.arrays import Ints
from vestige.stats.intervals import proportion

_PLAINLY_PREDICTED = 0.3  # of an equal share of the rows, where there are no labels
_FEWEST_HITS = 5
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
        silent = [self.blind.get(name, TOO_LOW) != TOO_LOW for name in self.names]
        return Signals(self.columns, self.labels, frozenset(np.flatnonzero(silent).tolist()))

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
        """With one retained class among the rows, there is no telling."""
        interval, forget_rows = self.scorer.before.retain_interval, self.scorer.forget_rows
        if self.labels is None or self.skill is None or interval is None or forget_rows is None:
            return not np.ptp(self.columns.outputs.predictions) and len(self.columns.retained) > 1
        return bool(np.ptp(self.labels[~forget_rows])) and self.skill < max(
            0.02, (interval[1] - interval[0]) / 2
        )

    @cached_property
    def still_predicted(self) -> Effect | None:
        """The plainest case of a forgotten class that is predicted with no attack at all."""
        found = filter(None, map(self._predicted, range(len(self.names))))
        plain = [effect for effect in found if (effect.size.low or 0) > (effect.leak_above or 0)]
        return max(plain, key=lambda effect: effect.size.value, default=None)

    def _predicted(self, position: int) -> Effect | None:
        column, classes = self.columns.forgotten[position], [self.names[position]]
        chance = 1 / len(self.scorer.is_forgotten)
        if self.labels is None:
            # An untrained output wins some rows by default, but never with confidence.
            sure = self.columns.forgotten_log_probs[:, position] > np.log((1 + chance) / 2)
            share, limit = proportion(int(sure.sum()), len(sure)), _PLAINLY_PREDICTED * chance
            return Effect(measure="predicted-share", classes=classes, size=share, leak_above=limit)
        given, own = self.columns.outputs.predictions == column, self.labels == column
        if given[own].sum() < _FEWEST_HITS:
            return None
        # A model that hands the class to any row has not recognised it.
        elsewhere = 0 if own.all() else proportion(int(given[~own].sum()), int((~own).sum())).high or 0
        recall, limit = (
            proportion(int(given[own].sum()), int(own.sum())),
            max(chance, _LEAST_RECALL, elsewhere),
        )
        return Effect(measure="forget-accuracy", classes=classes, size=recall, leak_above=limit)


def named(classes: Sequence[str]) -> str:
    return f"class “{classes[0]}”" if len(classes) == 1 else f"the {len(classes)} forgotten classes"
