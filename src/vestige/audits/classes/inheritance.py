"""What a model's outputs have kept of the original's. These measures need no retrained model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vestige.audits.classes.measures import OutputMeasures, placements
from vestige.stats.arrays import Floats, Ints, spread_rows
from vestige.stats.excess import Measure, difference_of_means, excess

_MOST_ROWS = 5000
_FEWEST_ROWS = 50
_MOST_COLUMNS = 100
_ROWS_PER_COLUMN = 8
# Where the features are fewer than the classes, an exact fit would leave nothing but rounding.
_RIDGE = 0.01


@dataclass(frozen=True, eq=False)
class Inheritance:
    """A model beside the original. A class is given by its position in `columns.forgotten`."""

    model: OutputMeasures
    original: OutputMeasures

    def resemblance(self, position: int) -> Measure | None:
        """How far the class's output still acts as the original's: its fingerprint plus its response.

        The first looks at the other classes' rows, and the second at the class's own. By chance a
        retrained model may have some of either, but seldom of both.
        """
        fingerprint, response = self.fingerprint(position), self.model.response(position)
        if fingerprint is None or response is None:
            return None
        others = response.other_errors + fingerprint.other_errors
        return Measure(fingerprint.value + response.value, response.own_errors, others)

    def fingerprint(self, position: int) -> Measure | None:
        """The correlation of `ranks`: whether the output still knows which inputs are like the class."""
        if (ranks := self.ranks(position)) is None:
            return None
        ours, theirs = (ranks - 0.5) / ranks.std(axis=1, keepdims=True)
        value = float(np.mean(ours * theirs))
        errors = np.zeros(len(self.model.labels))
        errors[self._rows] = (ours * theirs - value * (ours**2 + theirs**2) / 2) / len(ours)
        return Measure(value, np.zeros(self.model.own(position).sum()), errors[self.model.others])

    def ranks(self, position: int) -> Floats | None:
        """(2, rows): the class's logit on retained rows in both models, less what their other logits predict.

        Each is given as a place among the rows, from 0 to 1. Of two forms, the less alike counts.
        """
        if position in self.model.silent | self.original.silent or len(self._rows) < _FEWEST_ROWS:
            return None
        forms = [
            each[:, :, position] for each in self._residuals if each[:, :, position].std(axis=1).min() > 1e-9
        ]
        places = [np.stack([placements(values, np.sort(values)) for values in each]) for each in forms]
        return min(places, key=lambda ranks: float(ranks[0] @ ranks[1]), default=None)

    def flatness(self, position: int) -> Measure | None:
        """How much flatter than the original's the retained logits are on the class's rows, as a log."""
        own, others = self.model.own(position), self.model.others
        spreads = [measures.columns.confidence for measures in (self.model, self.original)]
        if not all(spread[others].mean() > 0 for spread in spreads):
            return None
        flat = (-np.log(spread + 0.01 * spread[others].mean()) for spread in spreads)
        ours, theirs = (difference_of_means(values[own], values[others]) for values in flat)
        return excess(ours, [theirs])

    @cached_property
    def _rows(self) -> Ints:
        """Retained rows, chosen by the original alone so that every model is measured on the same ones."""
        rows = np.flatnonzero(self.original.others)
        return rows[spread_rows(self.original.columns.confidence[rows], _MOST_ROWS)]

    @cached_property
    def _residuals(self) -> list[Floats]:
        """Each is (2, rows, forgotten): measured from the retained mean and, for true logits, from zero too.

        Models whose outputs are trained one by one share that mean, and would seem to share the class.
        """
        both, rows = (self.model.columns, self.original.columns), self._rows
        logits = [columns.centred(rows) for columns in both]
        forms = [np.hstack([each[:, both[0].forgotten] for each in logits])]
        means = [
            c.outputs.log_normaliser[rows] + c.retained_mean[rows]
            for c in both
            if c.outputs.log_normaliser is not None
        ]
        if len(means) == len(both):
            forms.append(forms[0] + np.repeat(means, len(both[0].forgotten), axis=0).T)

        retained = np.intersect1d(both[0].working, both[1].working)
        relevance = np.abs(_standardised(logits[1][:, retained]).T @ _standardised(forms[0])).max(axis=1)
        chosen = retained[np.argsort(-relevance)[: min(_MOST_COLUMNS, len(rows) // _ROWS_PER_COLUMN)]]
        parts = [
            [
                each[:, chosen],
                each[:, retained].max(axis=1),
                columns.retained_entropy[rows],
                columns.confidence[rows],
            ]
            for columns, each in zip(both, logits, strict=True)
        ]
        known = _standardised(np.column_stack([*parts[0], *parts[1]]))
        gram = known.T @ known + _RIDGE * len(rows) * np.eye(known.shape[1])
        return [
            np.stack(np.hsplit(targets - known @ np.linalg.solve(gram, known.T @ targets), 2))
            for targets in map(_standardised, forms)
        ]


def _standardised(matrix: Floats) -> Floats:
    """A column that varies only by rounding becomes zero."""
    spread = matrix.std(axis=0)
    standardised: Floats = (matrix - matrix.mean(axis=0)) / np.where(spread > 1e-9, spread, np.inf)
    return standardised
