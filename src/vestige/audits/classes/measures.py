"""Measures of how much a model's outputs hold about one class. All but `depth` ignore its bias.

Each compares the class's rows with the retained classes' rows. A `Measure` comes with every row's
contribution to its sampling error, so that two models can be compared on the same rows.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from vestige.audits.classes.columns import Columns
from vestige.stats.arrays import Floats, Ints, Mask, spread_rows
from vestige.stats.excess import Measure

_MOST_PREDICTORS = 200
_MOST_FITTED_ROWS = 5000


@dataclass(frozen=True, eq=False)
class OutputMeasures:
    """One model's measures. A class is given by its position in `columns.forgotten`."""

    columns: Columns
    labels: Ints
    others: Mask
    """The rows of retained classes."""
    silent: frozenset[int]
    """The classes whose columns have lost their values, so that a floor or a mask would be measured."""
    _separations: dict[tuple[int, bool], Measure] = field(default_factory=dict)
    _responses: dict[int, Measure | None] = field(default_factory=dict)

    def own(self, position: int) -> Mask:
        rows: Mask = self.labels == self.columns.forgotten[position]
        return rows

    def separation(self, position: int, silent: Collection[int] = ()) -> Measure:
        """Φ⁻¹(AUROC) of the score that best picks out the class, in either direction.

        The scores are the class's log-odds, and the retained columns' entropy and spread. A retrained
        model is unsure of a class that it never saw, so this is high for it too: only an excess counts.
        The log-odds are left out for the `silent` classes.
        """
        key = position, position not in silent
        if key not in self._separations:
            self._separations[key] = self._separation(*key)
        return self._separations[key]

    def _separation(self, position: int, own_column: bool) -> Measure:
        own = self.own(position)
        scores = [self.columns.log_odds[:, position], self.columns.retained_entropy, self.columns.confidence]
        ranked = [np.sort(scores[0][self.others]), *self._ranked_uncertainty]
        strengths = [
            abs(placements(np.sort(score[own]), others).mean() - 0.5)
            for score, others in zip(scores, ranked, strict=True)
        ]
        if not own_column:
            strengths[0] = -1
        best = scores[int(np.argmax(strengths))]
        return _probit_auroc(best[own], best[self.others])

    def response(self, position: int) -> Measure | None:
        """How far the class's logit rises on its own rows, as a fraction of a retained logit's rise.

        It is about 1 for a class that was learnt and about 0 for one that was not. An untrained logit
        also drifts up wherever the model is unsure, so the rise is measured from the line that relates
        it to the model's confidence on the other rows.
        """
        if position not in self._responses:
            self._responses[position] = self._response(position)
        return self._responses[position]

    def _response(self, position: int) -> Measure | None:
        if self._usual_rise is None:
            return None
        own, columns = self.own(position), self.columns
        if position in self.silent:
            return Measure(0.0, np.zeros(own.sum()), np.zeros(self.others.sum()))
        logit = self._logit(position)
        logit = (logit - logit[self.others].mean()) / self._usual_rise
        confidence = columns.confidence - columns.confidence[self.others].mean()
        others = confidence[self.others]
        per_confidence = others / (others @ others) if others.std() > 1e-9 else np.zeros_like(others)
        residuals = logit - (per_confidence @ logit[self.others]) * confidence
        rise = residuals[own].mean()
        leverage = 1 / len(others) + confidence[own].mean() * per_confidence
        return Measure(float(rise), (residuals[own] - rise) / own.sum(), -residuals[self.others] * leverage)

    def remainder(self, position: int) -> float:
        """Φ⁻¹(AUROC) of what is left of the class's logit once the retained logits have predicted it.

        It sees traces that the other two miss, but varies too much between retrainings to accuse.
        """
        columns = self.columns
        if len(columns.working) > _MOST_PREDICTORS or position in self.silent:
            return 0.0
        own, others = (np.flatnonzero(rows) for rows in (self.own(position), self.others))
        own, others = (r[spread_rows(columns.retained_entropy[r], _MOST_FITTED_ROWS)] for r in (own, others))
        rows = np.r_[own, others]
        logits = columns.centred(rows)
        known = np.c_[np.ones(len(rows)), columns.confidence[rows], logits[:, columns.working[1:]]]
        target = logits[:, columns.forgotten[position]]
        left = target - known @ np.linalg.lstsq(known[len(own) :], target[len(own) :])[0]
        return _probit(placements(left[: len(own)], np.sort(left[len(own) :])).mean(), len(own))

    def liveliness(self, position: int) -> list[float]:
        """How much the class's logit varies over the rows, against the retained logits within a row.

        It is measured from the retained mean and, where true logits were given, from zero as well.
        """
        columns, logit = self.columns, self._logit(position)
        forms = [logit]
        if columns.outputs.log_normaliser is not None:
            forms.append(logit + columns.retained_mean + columns.outputs.log_normaliser)
        return [float(form.std() / (columns.confidence.mean() + 1e-300)) for form in forms]

    def depth(self, position: int) -> float:
        """How far the class's logit lies below the retained ones on their rows, in units of their spread."""
        logit, confidence = self._logit(position)[self.others], self.columns.confidence[self.others]
        return float(-logit.mean() / (confidence.mean() + 1e-300))

    def sinking(self, position: int) -> float:
        """How steadily the class's logit falls as the model grows surer of the retained rows, up to 1."""
        logit, confidence = self._logit(position)[self.others], self.columns.confidence[self.others]
        if min(logit.std(), confidence.std()) < 1e-9:
            return 0.0
        return float(-np.corrcoef(logit, confidence)[0, 1])

    def _logit(self, position: int) -> Floats:
        columns = self.columns
        floor = columns.column_floors[columns.forgotten[position]]
        logit: Floats = np.maximum(columns.forgotten_log_probs[:, position], floor) - columns.retained_mean
        return logit

    @cached_property
    def _ranked_uncertainty(self) -> list[Floats]:
        return [np.sort(s[self.others]) for s in (self.columns.retained_entropy, self.columns.confidence)]

    @cached_property
    def _usual_rise(self) -> float | None:
        """How far a retained class's logit stands above the other retained ones, on its own rows."""
        columns, rows = self.columns, np.flatnonzero(self.others)
        retained = len(columns.working)
        if retained < 2 or len(np.unique(self.labels[rows])) < 2:
            return None
        true = np.maximum(columns.outputs.log_probs[rows, self.labels[rows]], columns.floor)
        rises = (true - columns.retained_mean[rows]) * retained / (retained - 1)
        # A ratio to a rise that could be zero means nothing.
        is_clear = rises.mean() > max(1e-9, 8 * rises.std() / np.sqrt(len(rises)))
        return float(rises.mean()) if is_clear else None


def placements(scores: Floats, ranked: Floats) -> Floats:
    """The share of `ranked` below each score, ties counting half."""
    return (np.searchsorted(ranked, scores, "left") + np.searchsorted(ranked, scores, "right")) / (
        2 * len(ranked)
    )


def _probit(area: float, rows: int) -> float:
    """An AUROC of 1 counts as half a row short of it, which keeps its probit finite."""
    return float(ndtri(np.clip(area, 0.5 / rows, 1 - 0.5 / rows)))


def _probit_auroc(own: Floats, others: Floats) -> Measure:
    """With DeLong's errors."""
    above, below = placements(own, np.sort(others)), placements(others, np.sort(own))
    area = above.mean()
    probit = _probit(area, min(len(own), len(others)))
    slope = np.copysign(np.sqrt(2 * np.pi) * np.exp(probit**2 / 2), probit)
    return Measure(abs(probit), slope * (above - area) / len(own), slope * (1 - below - area) / len(others))
