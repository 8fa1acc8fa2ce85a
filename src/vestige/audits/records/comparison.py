"""The forgotten people's traces against unseen people's: what is beyond chance, and how much remains.

Where the two sets were drawn at random, an honest model's traces are exchangeable between them, and the
permutation test is exact. A chosen set, such as a region, can also move as a whole between retrainings. That
drift is allowed for wherever the user has not declared the split random.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from vestige.audits.judge import Effect
from vestige.audits.records.limits import (
    DOUBT_LEVEL,
    FALSE_ALARM_RATE,
    FEW_PEOPLE_LEVEL,
    LEAST_TO_COUNT,
    LEAST_UNITS,
    ONE_PERSON_LEVEL,
)
from vestige.audits.records.model import RecordEvidence, RecordModel
from vestige.audits.records.sample import Advantage
from vestige.audits.records.traces import FITTED_RUNS, Trace, traces
from vestige.evidence.outputs import Losses
from vestige.stats.arrays import Floats
from vestige.stats.intervals import Estimate
from vestige.stats.permutation import LargestOf
from vestige.stats.roc import auroc, percentiles

# In standard deviations of one person's trace. experiments/deletion_rates.py measures what they give.
_DRIFT = 0.1
_UNLIKE_DRIFT = 0.3  # of sets that do not pass for a random split
_SPREAD_DRIFT = 0.24
_DRIFT_SHARE = 0.03  # of the original's shift: another recipe moves a set that much
_UNLIKE_LEVEL = 0.01
_SHOWN_FROM = 3.0  # standard errors of the original's shift; no share of a fainter one could clear a model
_ADVANTAGE_A_DEVIATION = 0.4  # the normal density at its centre


class Comparison:
    """Each score is tested three ways: the forget set moved up, down, or both ways."""

    def __init__(self, evidence: RecordEvidence, references: Sequence[RecordModel]) -> None:
        self.evidence, self.references, self.forgotten = evidence, references, evidence.sample.forgotten
        self.own, self.unseen = int(self.forgotten.sum()), int((~self.forgotten).sum())
        self.error = math.sqrt(1 / self.own + 1 / self.unseen)
        self._contrast = np.where(self.forgotten, 1 / self.own, -1 / self.unseen)
        self.traces = traces(evidence, references)
        ways = [(each.model, -each.model, np.abs(each.model - np.median(each.model))) for each in self.traces]
        self._test = LargestOf(np.concatenate(ways), self.forgotten, evidence.seed)

    @cached_property
    def alike(self) -> bool:
        """Whether, under the references, the sets pass for a random split."""
        sample, forgotten = self.evidence.sample, self.forgotten
        if not self.references:
            return self.evidence.random_split
        # A region's people get answers that lie apart, or close together, and are less steady between runs.
        answers = np.mean([each.answers(sample.rows) for each in self.references], axis=0)
        answers = percentiles(sample.part_means(answers).round(9))
        scatter = np.abs(answers - np.where(forgotten, answers[forgotten].mean(), answers[~forgotten].mean()))
        p_values = [
            sample.likeness(self._usual, self.evidence.labels),
            2 * ndtr(-abs(sample.rank_score(answers))),
            ndtr(sample.rank_score(scatter)) if self.own >= LEAST_UNITS else 1.0,
            ndtr(-sample.rank_score((self.traces[0].references ** 2).sum(axis=0))),
        ]
        return bool(min(p_values) >= _UNLIKE_LEVEL)

    @cached_property
    def _usual(self) -> Floats:
        rows = self.evidence.sample.rows
        return np.asarray(np.mean([each.scores[0][1][rows] for each in self.references], axis=0))

    @cached_property
    def _separation(self) -> float:
        """From 0 to 1, by difficulty. A set that lies wholly apart can move as far as one person does."""
        return abs(2 * auroc(self.evidence.sample.part_means(self._usual), self.forgotten) - 1)

    @property
    def noise_is_known(self) -> bool:
        """Whether retrainings differ no more on the forgotten than on the unseen. On far regions they do."""
        if self.evidence.random_split or not self.references:
            return self.evidence.random_split
        outputs = self.evidence.model.outputs
        # A benchmark's holdout is made to match.
        is_benchmark = isinstance(outputs, Losses) and outputs.logged is not None
        return is_benchmark or (len(self.references) > 1 and self.alike)

    def effects(self) -> Iterator[Effect]:
        """Their lower ends hold all at once."""
        level = FALSE_ALARM_RATE - ONE_PERSON_LEVEL - (FEW_PEOPLE_LEVEL if self.own >= LEAST_TO_COUNT else 0)
        return self._effects(level, _SPREAD_DRIFT if self.noise_is_known else math.inf)

    @property
    def is_doubtful(self) -> bool:
        return any(effect.leaks for effect in self._effects(DOUBT_LEVEL, _DRIFT))

    def _effects(self, level: float, spread_drift: float) -> Iterator[Effect]:
        """An infinite drift accuses nobody."""
        quantile, as_shift = float(ndtri(1 - level / 2)), (self.own + self.unseen) / self.unseen
        tested = zip(as_shift * self._test.observed, as_shift * self._test.limits(level), strict=True)
        spread_drift = 0.0 if self.evidence.random_split else spread_drift
        for trace in self.traces:
            drift, bias = self._drift(trace), self._bias(trace)
            ways = [("up", drift, bias), ("down", drift, -bias), ("both", spread_drift, 0.0)]
            for (way, drift, bias), (size, limit) in zip(ways, tested, strict=False):
                reach = self._widening(trace) * math.hypot(limit, quantile * drift) + max(0.0, bias)
                code = "forgotten-too-hard" if way == "down" else "told-apart"
                yield Effect.against_chance(code, size, reach, attack=trace.score, way=way, trace=trace)

    def remaining(self, preferred: Trace | None = None) -> Estimate | None:
        """The model's shift over the original's, on the score that shows the original best, if any does."""
        best = max(self.traces, key=self._strength_before)
        trace = preferred if preferred and self._strength_before(preferred) > _SHOWN_FROM else best
        if trace.original is None or self._strength_before(trace) <= _SHOWN_FROM:
            return None
        # Each person's deviation is known only roughly, which tells in the mean of a few.
        quantile = float(stdtrit(min(FITTED_RUNS * self.own, self.own + self.unseen - 2), 0.975))
        reach = quantile * self._widening(trace) * math.hypot(self.error, self._drift(trace))
        shift, bias, before = self._shift(trace.model), self._bias(trace), self._shift(trace.original)
        low, high = shift - reach - max(0.0, bias), shift + reach - min(0.0, bias)
        return Estimate(shift / before, low / before, high / before)

    def advantages(self, *, before: bool = False) -> dict[str, Advantage]:
        """For each score, of calling a row a member where its residual is above the median one."""
        residuals: dict[str, Floats] = {}
        for trace in self.traces:
            residuals.setdefault(trace.score, trace.residuals[int(before)])
        contrast = self.evidence.sample.contrast
        return {score: contrast(np.sign(each - np.median(each)) / 2) for score, each in residuals.items()}

    @property
    def advantage_drift(self) -> float:
        """Without references, an advantage is not set against any retraining."""
        drift = math.hypot(self._drift(self.traces[0]), self._bias(self.traces[0]))
        return _ADVANTAGE_A_DEVIATION * drift if self.references else 0.0

    def _shift(self, values: Floats) -> float:
        """The forgotten parts' mean less the unseen ones'."""
        return float(self._contrast @ values)

    def _drift(self, trace: Trace) -> float:
        if self.evidence.random_split:
            return 0.0
        if not self.references:
            return math.inf
        # The references' own shifts count as far as their sampling errors do not explain them.
        seen = sum(self._shift(run) ** 2 for run in trace.references) / max(1, len(trace.references))
        return max(
            _DRIFT if self.alike else max(_UNLIKE_DRIFT, self._separation),
            math.sqrt(max(0.0, seen - 3 * self.error**2)),
            0.0 if trace.original is None else _DRIFT_SHARE * self._shift(trace.original),
        )

    def _bias(self, trace: Trace) -> float:
        """A fit regresses to the mean, which moves an easier or harder set. The plain difference does not."""
        return 0.0 if self.alike or self.evidence.random_split else self._shift(trace.model - trace.plain)

    def _widening(self, trace: Trace) -> float:
        return 1.0 if self.noise_is_known else max(1.0, float(trace.model[self.forgotten].std()))

    def _strength_before(self, trace: Trace) -> float:
        """The original's shift, in standard errors."""
        if trace.original is None or self.unseen < 2:
            return 0.0
        error = self.error * float(trace.original[~self.forgotten].std(ddof=1))
        return self._shift(trace.original) / max(math.hypot(error, self._drift(trace)), 1e-9)
