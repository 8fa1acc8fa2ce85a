"""The models of an audit: the audited one, its references and the original, each with what it shows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from vestige.audits.classes import measures, sameness
from vestige.audits.classes.column_faults import ColumnFault, column_fault
from vestige.audits.classes.columns import Columns, with_every_column
from vestige.audits.classes.fingerprint import Fingerprints
from vestige.audits.classes.measures import Measure
from vestige.audits.classes.rows import ClassRows, sampled_rows, still_predicted
from vestige.audits.classes.scale import NEED_REFERENCES, Excess, Measured, MeasureKind, Scales, excesses
from vestige.audits.judge import Effect
from vestige.audits.skill import Skill, accuracy_skill, balanced_skill
from vestige.audits.units import units_of
from vestige.audits.vetting import Trace
from vestige.evidence.outputs import Outputs
from vestige.stats.arrays import Floats, Ints

_FEWEST_ROWS = 10  # of a class, to measure it


class Model:
    """Each measure is taken when it is first asked for, and kept. A class is given by its position."""

    def __init__(self, columns: Columns, rows: ClassRows | None, original: "Model | None") -> None:
        """`columns` holds no labels. `rows` is None where there are none."""
        self.columns, self.rows, self.original = columns, rows, original
        self.names = [columns.outputs.classes[column] for column in columns.forgotten]
        self._measures: dict[tuple[MeasureKind, int, bool], Measure | None] = {}
        self._places: dict[Model, float | None] = {}

    def excesses(self, references: Sequence["Model"], scales: Scales) -> list[Excess]:
        """Of every measure that these models allow."""
        if self.rows is None:
            return []
        counts = (min(count, self.rows.other_count) for count in self.rows.own_counts)
        positions = [position for position, count in enumerate(counts) if count >= _FEWEST_ROWS]
        kinds = tuple(scales)
        # Honest models resemble each other too, so only an original that knows the class is a standard.
        if self.original is None or not self.original.trace(scales):
            kinds = ("response", "separation", "direction")
        found = []
        for kind in kinds:
            if references or kind not in NEED_REFERENCES:
                measured = (self._beside(references, kind, position) for position in positions)
                found += excesses(kind, scales[kind], [each for each in measured if each], self.rows)
        return found

    def _beside(self, references: Sequence["Model"], kind: MeasureKind, position: int) -> Measured | None:
        # The best of three scores would beat the best of two even after honest retraining.
        own_column = all(each.has_column(position) for each in (self, *references))
        ours, *others = (each.measure(kind, position, own_column) for each in (self, *references))
        theirs = [each for each in others if each]
        if ours is None or (kind in NEED_REFERENCES and not theirs):
            return None
        before = None
        if self.original is not None and kind != "flatness":  # the original is no flatter than itself
            before = self.original.measure(kind, position, self.original.has_column(position))
        return Measured(self.names[position], position, ours, theirs, before)

    def measure(self, kind: MeasureKind, position: int, own_column: bool = True) -> Measure | None:
        """None where it cannot be taken. `own_column` lets the separation use the class's own output."""
        key = kind, position, own_column or kind not in ("separation", "combined")
        if key not in self._measures:
            self._measures[key] = self._measure(*key)
        return self._measures[key]

    def _measure(self, kind: MeasureKind, position: int, own_column: bool) -> Measure | None:
        columns, rows, original = self.columns, self.rows, self.original or self
        assert rows is not None
        match kind:
            case "response" if self.retained_rise and self.has_column(position):
                return measures.response(columns, rows, position, self.retained_rise)
            case "resemblance" if original.has_column(position):
                # By chance a retrained model may have some of either part, but seldom of both.
                response = self.measure("response", position)
                fingerprint = response and self.fingerprints.correlation(position)
                return response.plus(fingerprint) if response and fingerprint else None
            case "flatness" if flat := measures.flatness(columns, original.columns, rows, position):
                response = self.measure("response", position)
                return replace(flat, noise=response.noise if response else 0.0)
            case "separation":
                return measures.separation(columns, rows, position, own_column=own_column)
            case "combined" if resemblance := self.measure("resemblance", position):
                separation = self.measure("separation", position, own_column)
                return separation and resemblance.plus(separation)
            case "direction" if columns.outputs.features is not None:
                return measures.direction(columns.outputs.features, self._feature_means, rows, position)
        return None

    @cached_property
    def retained_rise(self) -> float | None:
        return None if self.rows is None else measures.retained_rise(self.columns, self.rows)

    @cached_property
    def fingerprints(self) -> Fingerprints:
        assert self.rows is not None
        return Fingerprints(self.columns, (self.original or self).columns, self.rows)

    @cached_property
    def _feature_means(self) -> Floats:
        assert self.rows is not None and self.columns.outputs.features is not None
        return measures.feature_means(self.columns.outputs.features, self.rows)

    @cached_property
    def output_change(self) -> float | None:
        """Since the original, like `feature_change`. Both are 0 for none."""
        return sameness.output_change(self.columns, self.original.columns) if self.original else None

    @cached_property
    def feature_change(self) -> float | None:
        alike = sameness.feature_similarity(self.columns, self.original.columns) if self.original else None
        return None if alike is None else math.sqrt(1 - alike)

    def kinship(self, references: Sequence["Model"]) -> float:
        """How much of the original's own quirks it shares, from 0 for a retraining to 1 for the original."""
        ours = self._mean_place(references)
        pairs = zip(references, [*references[1:], *references[:1]], strict=True)
        theirs = [one._mean_place([other]) for one, other in pairs if one is not other]
        # Retrainings lie nearer to each other than to the original, and so below 0.
        usual = min(0.0, sum(theirs) / max(1, len(theirs)))
        return max(0.0, (ours - usual) / (1 - usual))

    def _mean_place(self, references: Sequence["Model"]) -> float:
        if self.original is None or self.rows is None:
            return 0.0
        for other in set(references) - set(self._places):
            three = self.columns, self.original.columns, other.columns
            self._places[other] = sameness.place_between(*three, self.rows.others)
        known = [place for other in references if (place := self._places[other]) is not None]
        return sum(known) / max(1, len(known))

    @cached_property
    def normalised_margin(self) -> float:
        return measures.normalised_margin(self.columns, self.rows)

    @cached_property
    def faults(self) -> dict[str, ColumnFault]:
        """The forgotten classes whose columns prove nothing, and why."""
        found = {name: column_fault(self.columns, position) for position, name in enumerate(self.names)}
        return {name: fault for name, fault in found.items() if fault}

    def has_column(self, position: int) -> bool:
        """False where it has lost its values, so that a floor or a mask would be measured."""
        fault = self.faults.get(self.names[position])
        return fault is None or fault.kind == "too-low"

    @cached_property
    def accuracy(self) -> Skill | None:
        """On the retained classes' rows, like `skill`."""
        if self.rows is None or not (kept := self.rows.retained).any():
            return None
        return accuracy_skill(self.columns.outputs.predictions[kept], self.rows.labels[kept])

    @cached_property
    def skill(self) -> Skill | None:
        if self.rows is None or not (kept := self.rows.retained).any():
            return None
        return balanced_skill(self.columns.outputs.log_probs[kept], self.rows.labels[kept])

    @cached_property
    def zero_share(self) -> float:
        """Of its retained probabilities, the share that were saved as exactly zero."""
        if not self.columns.outputs.precision.zeros:
            return 0.0
        return float(self.columns.of_retained(lambda block: np.isneginf(block).mean(axis=1)).mean())

    @property
    def is_guessing(self) -> bool:
        if self.accuracy is None:
            return not np.ptp(self.columns.outputs.predictions) and len(self.columns.retained) > 1
        return self.skill is not None and self.skill.is_guessing

    def is_same_as(self, other: "Model") -> bool:
        return sameness.are_same(self.columns, other.columns)

    @cached_property
    def still_predicted(self) -> list[Effect]:
        return [effect for effect in still_predicted(self.columns, self.rows) if effect.leaks]

    def trace(self, scales: Scales) -> Trace | None:
        if self.still_predicted:
            return "predicts-class"
        return "responds-to-class" if any(each.effect().leaks for each in self.excesses([], scales)) else None


def measure(
    outputs: Outputs, references: Sequence[Outputs], original: Outputs | None, forgotten: Ints
) -> tuple[Model, list[Model]]:
    """The audited model and its references. All hold the same held-out rows and classes, in one order."""
    sample = sampled_rows(outputs, forgotten)

    def sampled(each: Outputs) -> Outputs:
        return with_every_column(each if sample is None else each.take(sample))

    audited, rows = sampled(outputs), None
    ours, *theirs = (
        Columns(each.without_labels(), forgotten) for each in (audited, *map(sampled, references))
    )
    first = None if original is None else Columns(sampled(original).without_labels(), forgotten)
    if (labels := audited.labels) is not None:
        units = units_of(
            audited.groups, [each.retained_mean for each in (ours, first, *theirs) if each], labels
        )
        rows = ClassRows(labels, forgotten, np.isin(labels, ours.working), units)
    before = None if first is None else Model(first, rows, None)
    return Model(ours, rows, before), [Model(each, rows, before) for each in theirs]
