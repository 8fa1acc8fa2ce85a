"""The models of a record audit, what they plainly show, and which of them can stand for retraining."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from vestige.audits.records.sample import Sample, sample_of, units_in
from vestige.audits.records.scores import (
    AnyOutputs,
    classes_of,
    lead_of,
    log_confidence_of,
    named_losses,
    rows_in,
)
from vestige.audits.records.skill import is_far_weaker, is_guessing
from vestige.audits.vetting import LARGEST_LEAD, SAME_MODEL, Objection, vet
from vestige.evidence.outputs import Losses
from vestige.stats.arrays import Floats, Ints, Mask, spread_rows
from vestige.stats.roc import percentiles

BEYOND_CHANCE = 2.33  # standard errors: one in a hundred
_LARGEST_LOSS = 15.0  # so that one probability of zero does not outweigh all other rows
_STORAGE_ERROR = 1e-5  # relative; training moves outputs by more
_LEAST_VALUES = 15  # two models whose outputs take fewer can agree everywhere by honest means
_MOST_COMPARED = 5000


class RecordModel:
    """The audited model, a reference or the original. Each measure is taken when it is first asked for."""

    def __init__(self, outputs: AnyOutputs, *, marks_forget_retained: bool = False) -> None:
        self.outputs, self.lead, self.marks_forget_retained = outputs, lead_of(outputs), marks_forget_retained

    @cached_property
    def scores(self) -> list[tuple[str, Floats]]:
        """Each row's familiarity, named as its attack is. The root evens out the noise of losses."""
        outputs = self.outputs
        if isinstance(outputs, Losses):
            return [
                (name, -np.sign(loss) * np.sqrt(np.abs(loss))) for name, loss in named_losses(outputs).items()
            ]
        name, loss = "label-free" if outputs.labels is None else "confidence", -log_confidence_of(outputs)
        # The loss tells hard rows apart, and the lead those that the model is sure of.
        lead = np.clip(self.lead, -_LARGEST_LOSS, _LARGEST_LOSS)
        return [(name, -np.sqrt(np.clip(loss, 0, _LARGEST_LOSS))), (name, lead)]

    def answers(self, rows: Ints) -> Floats:
        """What the model says, right or wrong: its estimate, or its score for the class that it says most."""
        outputs = self.outputs
        if isinstance(outputs, Losses):
            return np.zeros(len(rows)) if outputs.estimates is None else outputs.estimates[rows]
        return percentiles(outputs.log_probs[rows, np.bincount(outputs.predictions[rows]).argmax()])

    @property
    def has_few_values(self) -> bool:
        return len(np.unique(self.lead)) < _LEAST_VALUES

    def is_same_as(self, other: "RecordModel", rows: Ints) -> bool:
        """Whether both order the rows alike, as one model does under any temperature or way of saving."""
        ours, theirs = self.lead[rows], other.lead[rows]
        if np.array_equal(ours, theirs):
            return True
        if not isinstance(self.outputs, Losses):
            kept = (np.abs(ours) < LARGEST_LEAD) & (np.abs(theirs) < LARGEST_LEAD)
            ours, theirs = ours[kept], theirs[kept]
        if len(ours) < _LEAST_VALUES or not (np.ptp(ours) and np.ptp(theirs)):
            return False
        some = spread_rows(ours, _MOST_COMPARED)
        return bool(np.corrcoef(percentiles(ours[some]), percentiles(theirs[some]))[0, 1] > SAME_MODEL)

    def equals(self, other: "RecordModel", slack: float = 1) -> bool:
        """Whether every row's output is the same, but for a temperature."""
        close = slack * _STORAGE_ERROR
        return bool(np.allclose(self._scaled_lead, other._scaled_lead, rtol=close, atol=close))

    @cached_property
    def _scaled_lead(self) -> Floats:
        return self.lead / (float(np.median(np.abs(self.lead))) or 1.0)


@dataclass(frozen=True, eq=False)
class RecordEvidence:
    """The sample holds the forget and test rows of the classes that have both.

    Attributes:
        references: As they were given, before vetting.
        units: Of every row, tested or not.
        random_split: The user drew the forget set and the test set at random.
    """

    sample: Sample
    model: RecordModel
    references: Sequence[RecordModel]
    original: RecordModel | None
    units: Ints
    random_split: bool
    seed: int

    @property
    def labels(self) -> Ints:
        return classes_of(self.model.outputs)[self.sample.rows]

    @property
    def untested(self) -> int:
        """How many forget rows are of classes without test rows."""
        return int(rows_in(self.model.outputs, "forget").sum() - self.sample.forget.sum())

    @cached_property
    def also_retained(self) -> int:
        """How many forgotten people also have retained rows."""
        outputs = self.model.outputs
        if outputs.groups is None:
            return 0
        has = [np.bincount(self.units, rows_in(outputs, role)) > 0 for role in ("forget", "retain")]
        return int((has[0] & has[1]).sum())

    def objections(self) -> list[Objection | None]:
        are_same = partial(RecordModel.is_same_as, rows=self.sample.rows)
        return vet(self.references, self.model, are_same, self._objection)

    def _objection(self, reference: RecordModel) -> Objection | None:
        if self.original is not None and reference.equals(self.original):
            return "is-original"
        if reference.marks_forget_retained or self._knows_records(reference):
            return "knows-records"
        if is_guessing(reference.outputs):
            return "guessing"
        return "less-accurate" if is_far_weaker(reference.outputs, self.model.outputs) else None

    def _knows_records(self, reference: RecordModel) -> bool:
        """Chosen forget rows may just be easy. That is believed if the original knows them better still."""
        sample = self.sample
        places = percentiles(reference.lead[sample.rows])
        if sample.rank_score(sample.part_means(places)) < BEYOND_CHANCE:
            return False
        if self.original is None or self.random_split:
            return True
        lost = percentiles(self.original.lead[sample.rows]) - places
        return sample.rank_score(sample.part_means(lost)) < BEYOND_CHANCE


def tested_rows(outputs: AnyOutputs) -> Mask:
    """The forget and test rows of the classes that have both."""
    labels, forget, test = classes_of(outputs), rows_in(outputs, "forget"), rows_in(outputs, "test")
    shared = np.all([np.bincount(labels, side) > 0 for side in (forget, test)], axis=0)
    tested: Mask = (forget | test) & shared[labels]
    return tested


def measure(
    outputs: AnyOutputs,
    references: Sequence[AnyOutputs],
    original: AnyOutputs | None,
    *,
    random_split: bool,
    seed: int,
) -> RecordEvidence | None:
    """The others are aligned with `outputs`. None if no class has both forget and test rows."""

    def beside(other: AnyOutputs) -> RecordModel:
        marked = other.split is not None and (rows_in(other, "retain") & rows_in(outputs, "forget")).any()
        return RecordModel(replace(other, split=outputs.split), marks_forget_retained=bool(marked))

    if not (tested := tested_rows(outputs)).any():
        return None
    model, others = RecordModel(outputs), [*map(beside, references)]
    units = units_in(outputs, [each.lead for each in (model, *others)])
    before = None if original is None else beside(original)
    return RecordEvidence(sample_of(outputs, tested, units), model, others, before, units, random_split, seed)
