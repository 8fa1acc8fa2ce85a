"""One model in a record audit, be it the suspect, a reference or the original, and what it plainly shows."""

from functools import cached_property

import numpy as np

from vestige.audits.calibration import Calibration
from vestige.audits.record_limits import RecordLimits
from vestige.audits.records.advantage import percentiles
from vestige.audits.records.sample import Sample
from vestige.audits.records.scores import AnyOutputs, RecordScores, lead_of, rows_in, scores_of
from vestige.audits.records.skill import KEPT, is_guessing, skill_of
from vestige.audits.skill import Skill
from vestige.audits.vetting import Trace
from vestige.evidence.outputs import Losses
from vestige.stats.arrays import Floats

_LARGEST_LEAD = 9.0  # in nats; beyond it float16 loses the second probability


class RecordModel:
    """Each measure is taken when it is first asked for, and kept."""

    zero_share = 0.0  # rounding falls on forget and test rows alike, so it sets no reference aside

    def __init__(self, outputs: AnyOutputs, sample: Sample) -> None:
        self.outputs, self.sample = outputs, sample

    @cached_property
    def scores(self) -> RecordScores:
        return scores_of(self.outputs, self.sample.rows)

    @cached_property
    def places(self) -> Floats:
        """Each record's percentile by the main score."""
        return percentiles(self.scores.main)

    @cached_property
    def lead(self) -> Floats:
        return lead_of(self.outputs)

    def is_guessing(self, calibration: Calibration) -> bool:
        return is_guessing(self.outputs, calibration)

    def is_same_as(self, other: "RecordModel", calibration: Calibration) -> bool:
        """Whether both order the records alike, as one model does under any temperature or way of saving."""
        ours, theirs = self.lead[self.sample.rows], other.lead[self.sample.rows]
        if np.array_equal(ours, theirs):
            return True
        if not isinstance(self.outputs, Losses):
            kept = (np.abs(ours) < _LARGEST_LEAD) & (np.abs(theirs) < _LARGEST_LEAD)
            ours, theirs = ours[kept], theirs[kept]
        if len(ours) < calibration.records.least_values or not (np.ptp(ours) and np.ptp(theirs)):
            return False
        return bool(np.corrcoef(percentiles(ours), percentiles(theirs))[0, 1] > calibration.same_model)

    def equals(self, other: "RecordModel", limits: RecordLimits) -> bool:
        """Whether every row's output is the same, but for a temperature. Retraining moves it by more."""
        ours, theirs = (float(np.median(np.abs(model.lead))) or 1.0 for model in (self, other))
        close = limits.same_outputs
        return bool(np.allclose(self.lead / ours, other.lead / theirs, rtol=close, atol=close))


class Candidate(RecordModel):
    """The audited model or a reference, as vetting sees it."""

    def __init__(
        self,
        outputs: AnyOutputs,
        sample: Sample,
        audited: AnyOutputs,
        original: RecordModel | None,
        random_split: bool,
    ) -> None:
        super().__init__(outputs, sample)
        self._audited, self._original, self._random_split = audited, original, random_split

    @cached_property
    def skill(self) -> Skill | None:
        return skill_of(self.outputs, rows_in(self.outputs, *KEPT), self._audited)

    def trace(self, calibration: Calibration) -> Trace | None:
        """Chosen forget rows may just be easy. That is believed if the original knows them better still."""
        limits, original = calibration.records, self._original
        if original is not None and self.equals(original, limits):
            return "is-original"
        gap = self.sample.contrast(self.places)
        if gap.value < limits.least_trace or not gap.beyond_chance(limits.trace_level):
            return None
        if original is not None and not self._random_split:
            lost = self.sample.contrast(original.places, [self.places])
            if lost.value > 0 and lost.beyond_chance(limits.trace_level):
                return None
        return "knows-records"
