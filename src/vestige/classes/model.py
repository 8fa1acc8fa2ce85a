"""One model under audit, whether the suspect, a reference or the original, and what it plainly shows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from vestige.classes import effects
from vestige.classes.attacks.ranking import RankingAttack
from vestige.classes.attacks.registry import Attack, run_attack
from vestige.classes.column_faults import ColumnFault, column_fault
from vestige.classes.columns import Columns
from vestige.classes.measures import OutputMeasures
from vestige.classes.sameness import are_same
from vestige.classes.scoring import Scorer
from vestige.outputs.evidence import Outputs
from vestige.results.audit import AttackFinding, Effect, TradeOff
from vestige.stats.arrays import Ints
from vestige.stats.intervals import proportion
from vestige.verdicts.calibration import Calibration
from vestige.verdicts.class_limits import ClassLimits
from vestige.verdicts.skill import Skill, accuracy_skill
from vestige.verdicts.vetting import Trace


def with_every_column(outputs: Outputs) -> Outputs:
    """Give each label that has no column one of exact zeros."""
    if not outputs.absent:
        return outputs
    log_probs = np.pad(outputs.log_probs, [(0, 0), (0, len(outputs.absent))], constant_values=-np.inf)
    return replace(outputs, log_probs=log_probs, classes=outputs.label_names, absent=())


class Model:
    """Each measure is taken when it is first asked for, and kept."""

    def __init__(self, outputs: Outputs, forgotten: Ints, calibration: Calibration) -> None:
        self.name = outputs.source.name
        self.labels = outputs.labels
        self.columns = Columns(with_every_column(outputs).without_labels(), forgotten)
        self.scorer = Scorer(self.columns, self.labels)
        self.names = [self.columns.outputs.classes[column] for column in forgotten]
        self._most_tied = calibration.classes.most_tied

    def attacked(
        self, attacks: Mapping[str, Attack], delta: float
    ) -> tuple[dict[str, AttackFinding], dict[str, TradeOff]]:
        findings, trade_offs = {}, {}
        for name, attack in attacks.items():
            if isinstance(attack, RankingAttack):
                ranking = attack.rank(self.columns)
                predictions = ranking.predictions
                if trade_off := self.scorer.trade_off(ranking):
                    trade_offs[name] = trade_off
            else:
                predictions = run_attack(attack, self.columns.outputs, self.columns.forgotten)
            findings[name] = self.scorer.finding(predictions, delta, trade_offs.get(name))
        return findings, trade_offs

    @cached_property
    def measures(self) -> OutputMeasures:
        assert self.labels is not None
        silent = [name in self.faults and self.faults[name].kind != "too-low" for name in self.names]
        return OutputMeasures(self.columns, self.labels, frozenset(np.flatnonzero(silent).tolist()))

    def responses(self, limits: ClassLimits) -> list[effects.Tested]:
        return [] if self.labels is None else effects.responses(self.measures, limits)

    @cached_property
    def class_rows(self) -> Ints:
        """How many rows each forgotten class has."""
        assert self.labels is not None
        counts: Ints = np.bincount(self.labels, minlength=len(self.scorer.is_forgotten))
        return counts[self.columns.forgotten]

    @cached_property
    def faults(self) -> dict[str, ColumnFault]:
        """The forgotten classes whose columns prove nothing, and why."""
        found = {name: column_fault(self.columns, p, self._most_tied) for p, name in enumerate(self.names)}
        return {name: fault for name, fault in found.items() if fault}

    @cached_property
    def skill(self) -> Skill | None:
        """On the retained classes."""
        forget_rows = self.scorer.forget_rows
        if self.labels is None or forget_rows is None or forget_rows.all():
            return None
        return accuracy_skill(self.columns.outputs.predictions[~forget_rows], self.labels[~forget_rows])

    @cached_property
    def zero_share(self) -> float:
        if not self.columns.outputs.precision.zeros:
            return 0.0
        return float(self.columns.of_retained(lambda block: np.isneginf(block).mean(axis=1)).mean())

    def is_guessing(self, calibration: Calibration) -> bool:
        """With one retained class among the rows, there is no telling."""
        if self.labels is None or self.skill is None or self.scorer.forget_rows is None:
            return not np.ptp(self.columns.outputs.predictions) and len(self.columns.retained) > 1
        return self.skill.is_guessing(calibration) and bool(np.ptp(self.labels[~self.scorer.forget_rows]))

    def is_same_as(self, other: "Model", calibration: Calibration) -> bool:
        return are_same(self.columns, other.columns, calibration)

    def trace(self, calibration: Calibration) -> Trace | None:
        if self.still_predicted(calibration.classes):
            return "predicts-class"
        responds = any(tested.leaks for tested in self.responses(calibration.classes))
        return "responds-to-class" if responds else None

    def still_predicted(self, limits: ClassLimits) -> Effect | None:
        """The plainest case of a forgotten class that is predicted with no attack at all."""
        found = filter(None, (self._predicted(position, limits) for position in range(len(self.names))))
        plain = [effect for effect in found if (effect.size.low or 0) > (effect.leak_above or 0)]
        return max(plain, key=lambda effect: effect.size.value, default=None)

    def _predicted(self, position: int, limits: ClassLimits) -> Effect | None:
        column, classes = self.columns.forgotten[position], [self.names[position]]
        chance = 1 / len(self.scorer.is_forgotten)
        if self.labels is None:
            # An untrained output wins some rows by default, but never with confidence.
            sure = self.columns.forgotten_log_probs[:, position] > np.log((1 + chance) / 2)
            share, limit = proportion(int(sure.sum()), len(sure)), limits.least_sure_share * chance
            return Effect(measure="predicted-share", classes=classes, size=share, leak_above=limit)
        given, own = self.columns.outputs.predictions == column, self.labels == column
        if given[own].sum() < limits.fewest_hits:
            return None
        # A model that hands the class to any row has not recognised it.
        elsewhere = 0 if own.all() else proportion(int(given[~own].sum()), int((~own).sum())).high or 0
        recall = proportion(int(given[own].sum()), int(own.sum()))
        limit = max(chance, limits.least_recall, elsewhere)
        return Effect(measure="forget-accuracy", classes=classes, size=recall, leak_above=limit)
