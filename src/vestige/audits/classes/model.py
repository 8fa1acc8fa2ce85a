"""One model under audit, whether the suspect, a reference or the original, and what it plainly shows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean

import numpy as np

from vestige.audits.calibration import Calibration
from vestige.audits.class_limits import ClassLimits
from vestige.audits.classes.column_faults import ColumnFault, column_fault
from vestige.audits.classes.columns import Columns
from vestige.audits.classes.effects import ClassRows, Tested
from vestige.audits.classes.features import FeatureMeasures
from vestige.audits.classes.inheritance import Inheritance
from vestige.audits.classes.measures import OutputMeasures
from vestige.audits.classes.predicted import still_predicted
from vestige.audits.classes.sameness import are_same, feature_similarity, kinship, output_change
from vestige.audits.classes.scoring import Scorer
from vestige.audits.skill import Skill, accuracy_skill
from vestige.audits.vetting import Trace
from vestige.evidence.outputs import Outputs
from vestige.results.audit import Effect


def with_every_column(outputs: Outputs) -> Outputs:
    """Give each label that has no column one of exact zeros."""
    if not outputs.absent:
        return outputs
    log_probs = np.pad(outputs.log_probs, [(0, 0), (0, len(outputs.absent))], constant_values=-np.inf)
    return replace(outputs, log_probs=log_probs, classes=outputs.label_names, absent=())


class Model:
    """Each measure is taken when it is first asked for, and kept."""

    def __init__(
        self, columns: Columns, rows: ClassRows | None, original: "Model | None", calibration: Calibration
    ) -> None:
        """`columns` holds no labels. `rows` is None where there are none."""
        self.columns, self.rows, self.original = columns, rows, original
        self.name = columns.outputs.source.name
        self.labels = None if rows is None else rows.labels
        self.scorer = Scorer(columns, self.labels)
        self.names = [columns.outputs.classes[column] for column in columns.forgotten]
        self._most_tied = calibration.classes.most_tied
        self._own_tests: dict[Calibration, list[Tested]] = {}

    @cached_property
    def measures(self) -> OutputMeasures:
        assert self.rows is not None
        silent = [name in self.faults and self.faults[name].kind != "too-low" for name in self.names]
        positions = frozenset(np.flatnonzero(silent).tolist())
        return OutputMeasures(self.columns, self.rows.labels, self.rows.others, positions)

    @cached_property
    def features(self) -> FeatureMeasures | None:
        features = self.columns.outputs.features
        if self.rows is None or features is None:
            return None
        return FeatureMeasures(features, self.rows.labels, self.rows.others, self.columns.forgotten)

    @cached_property
    def inheritance(self) -> Inheritance | None:
        if self.rows is None or self.original is None:
            return None
        return Inheritance(self.measures, self.original.measures)

    @cached_property
    def output_change(self) -> float | None:
        """Since the original, like `feature_change`. Both are 0 for none."""
        return None if self.original is None else output_change(self.columns, self.original.columns)

    @cached_property
    def feature_change(self) -> float | None:
        alike = None if self.original is None else feature_similarity(self.columns, self.original.columns)
        return None if alike is None else math.sqrt(1 - alike)

    def kinship(self, references: Sequence["Model"]) -> float:
        """With the original, on the retained classes' rows. 0 where it cannot be measured."""
        if self.original is None or self.rows is None:
            return 0.0
        found = [
            kinship(self.columns, self.original.columns, r.columns, self.rows.others) for r in references
        ]
        return fmean([each for each in found if each is not None] or [0.0])

    def own_tests(self, calibration: Calibration) -> list[Tested]:
        """The tests that need no retrained model."""
        if calibration not in self._own_tests:
            self._own_tests[calibration] = [] if self.rows is None else self._tested(self.rows, calibration)
        return self._own_tests[calibration]

    def _tested(self, rows: ClassRows, calibration: Calibration) -> list[Tested]:
        limits = calibration.classes
        tests, caution = rows.tested("response", limits, self.measures.response), self.caution(limits)
        # Honest models resemble each other too, so only an original that knows the class is a standard.
        if self.inheritance and self.original and self.original.trace(calibration):
            tests += rows.tested("flatness", limits, self.inheritance.flatness)
            if caution == 1 and len(self.columns.working) >= limits.rivals_to_resemble:
                tests += rows.tested("resemblance", limits, self.inheritance.resemblance)
        return [replace(tested, caution=caution) for tested in tests]

    def caution(self, limits: ClassLimits) -> float:
        """An untrained output can act like a trained one among few rivals, or after little training."""
        sureness = min(model.sureness for model in (self, self.original or self))
        has_few_rivals = len(self.columns.working) < limits.fewest_rivals
        return limits.caution ** (has_few_rivals + (sureness < limits.least_sureness))

    @cached_property
    def sureness(self) -> float:
        """How well its confidence matches its accuracy, up to 1. Training brings them together."""
        if self.rows is None or self.skill is None or not self.rows.others.any():
            return 1.0
        confidence = float(np.exp(self.columns.best_retained_log_prob[self.rows.others]).mean())
        lesser, greater = sorted(
            [confidence - 1 / len(self.columns.outputs.classes), self.skill.above_chance]
        )
        return lesser / greater if lesser > 0 else 0.0

    @cached_property
    def peakedness(self) -> float:
        """How far the best retained logit stands out, as a log. A recipe sets it; temperature does not."""
        columns = self.columns
        rows = (columns.confidence > 1e-9) & (columns.best_retained_log_prob > -np.inf)
        rows &= True if self.rows is None else self.rows.others
        lead = (columns.best_retained_log_prob - columns.retained_mean)[rows] / columns.confidence[rows]
        return math.log(np.median(lead)) if rows.any() else 0.0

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
        responds = any(tested.leaks for tested in self.own_tests(calibration))
        return "responds-to-class" if responds else None

    def still_predicted(self, limits: ClassLimits) -> list[Effect]:
        return still_predicted(self.columns, self.rows, limits)
