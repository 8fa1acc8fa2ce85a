"""Every person counts: the few who remain although the request as a whole looks forgotten."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from vestige.audits.judge import Effect
from vestige.audits.records.comparison import Comparison
from vestige.audits.records.limits import (
    DOUBT_LEVEL,
    FALSE_ALARM_RATE,
    FEW_PEOPLE_LEVEL,
    LEAST_TO_COUNT,
    LEAST_UNITS,
    ONE_PERSON_LEVEL,
)
from vestige.stats.arrays import Floats, Mask
from vestige.stats.permutation import LargestOf, q_values, tail_p_values

FALSE_DISCOVERY_RATE = 0.1
_STANDS_OUT = 1.75  # standard deviations
_DOUBT_RATIO = 3  # how much likelier a few remaining must make the traces, to keep a model from being cleared


class Exposures:
    """Two tests, on the first score: whether too many stand out, and whether one stands out too far.

    Attributes:
        shifts: For each forgotten part, its trace less the median unseen one's.
        p_values: Two-sided, against the unseen parts.
        before: The original's `shifts` where a part stands out on its own there, and else NaN.
        too_faint: How many would not stand out on their own even if their whole trace remained.
    """

    def __init__(self, comparison: Comparison) -> None:
        trace, forgotten, evidence = comparison.traces[0], comparison.forgotten, comparison.evidence
        self._trace, self._is_many = trace, comparison.own >= LEAST_TO_COUNT
        self.are_fair = evidence.random_split or comparison.alike
        """Whether the unseen parts are a fair control for single forgotten ones."""
        self.shifts = trace.model[forgotten] - np.median(trace.model[~forgotten])
        self.p_values = _p_values(trace.model, forgotten)
        self.q_values = q_values(self.p_values)
        self.marked = self.q_values <= FALSE_DISCOVERY_RATE
        self._log_ratio = 0.0
        self.before, self.too_faint = np.full(comparison.own, np.nan), comparison.own
        if trace.original is not None:
            before = trace.original[forgotten] - np.median(trace.original[~forgotten])
            chances = np.where(before > 0, _p_values(trace.original, forgotten), 1.0)
            self.before = np.where(chances <= FALSE_ALARM_RATE, before, np.nan)
            self.too_faint = int((chances > DOUBT_LEVEL / comparison.own).sum())
            if comparison.remaining():  # or else the original shows only noise
                self._log_ratio = log_likelihood_ratio(self.shifts, np.maximum(before, 0))

        may_drift = comparison.own >= LEAST_UNITS and not evidence.random_split
        values = _less_drift(comparison) if may_drift else trace.model
        beyond = np.maximum((values - np.median(values)) / (values.std() or 1.0) - _STANDS_OUT, 0)
        self._count = LargestOf(beyond[None], forgotten, evidence.seed)
        p_values = _p_values(values, forgotten)
        self._least_q = float(q_values(p_values).min())
        self._is_up = values[forgotten][p_values.argmin()] > np.median(values)

    def effects(self) -> Iterator[Effect]:
        if not self.are_fair:
            return
        effect = partial(Effect.against_chance, "some-remain", attack=self._trace.score, trace=self._trace)
        if self._is_many:
            yield effect(self._count.observed[0], self._count.limits(FEW_PEOPLE_LEVEL)[0], way="up")
        # As an effect: the evidence against chance, and what the level asks for.
        surprise = -np.log(max(self._least_q, 1e-300))
        yield effect(surprise, -np.log(ONE_PERSON_LEVEL), way="up" if self._is_up else "down")

    @property
    def is_doubtful(self) -> bool:
        too_many = self._count.observed[0] > self._count.limits(2 * DOUBT_LEVEL)[0]
        like_original = self._log_ratio > np.log(_DOUBT_RATIO)
        return bool((self._is_many and (too_many or like_original)) or self._least_q <= DOUBT_LEVEL)


def log_likelihood_ratio(shifts: Floats, if_kept: Floats) -> float:
    """Of "a few of these n people remain" against "none does", for traces with a normal noise of 1.

    One who remains looks as they do in the original, so a faint trace counts where that has one too. Each
    remains with chance 1/√n: many more would move the whole set, and many fewer show only one by one.
    """
    share = 1 / np.sqrt(len(shifts) + 1)
    each = if_kept * (shifts - if_kept / 2)
    return float(np.logaddexp(np.log1p(-share), np.log(share) + each).sum())


def _p_values(values: Floats, forgotten: Mask) -> Floats:
    values = values - np.median(values[~forgotten])
    own, unseen = values[forgotten], values[~forgotten]
    p_values: Floats = np.minimum(1, 2 * np.minimum(tail_p_values(own, unseen), tail_p_values(-own, -unseen)))
    return p_values


def _less_drift(comparison: Comparison) -> Floats:
    """The traces without what a chosen set shows as a whole: its shift beyond one error, and its spread."""
    values, forgotten = comparison.traces[0].model.copy(), comparison.forgotten
    own, unseen = (np.quantile(values[side], [0.25, 0.5, 0.75]) for side in (forgotten, ~forgotten))
    is_wider = not comparison.noise_is_known and np.ptp(own) > np.ptp(unseen)
    centre = unseen[1] + np.clip(own[1] - unseen[1], -comparison.error, comparison.error)
    factor = np.ptp(unseen) / np.ptp(own) if is_wider else 1
    values[forgotten] = centre + (values[forgotten] - own[1]) * factor
    return values
