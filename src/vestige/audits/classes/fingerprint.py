"""Whether a class's output still finds the same inputs like the class as the original's did."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vestige.audits.classes.columns import Columns
from vestige.audits.classes.measures import Measure
from vestige.audits.classes.rows import ClassRows
from vestige.stats.arrays import Floats, Ints, spread_rows, standardised
from vestige.stats.roc import percentiles

_MOST_ROWS = 5000
_FEWEST_ROWS = 50
_MOST_COLUMNS = 100
_ROWS_PER_COLUMN = 8
# Where the features are fewer than the classes, an exact fit would leave nothing but rounding.
_RIDGE = 0.01


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """A model beside the original. A class is given by its position in `rows.forgotten`."""

    model: Columns
    original: Columns
    rows: ClassRows

    def correlation(self, position: int) -> Measure | None:
        """Of the `ranks`."""
        if (ranks := self.ranks(position)) is None:
            return None
        ours, theirs = (ranks - 0.5) / ranks.std(axis=1, keepdims=True)
        value = float(np.mean(ours * theirs))
        errors = np.zeros(len(self.rows.labels))
        errors[self._sample] = (ours * theirs - value * (ours**2 + theirs**2) / 2) / len(ours)
        return Measure(value, np.zeros(self.rows.own(position).sum()), errors[self.rows.others])

    def ranks(self, position: int) -> Floats | None:
        """(2, rows): the class's logit on retained rows in both models, less what their other logits predict.

        Each is given as a place among the rows, from 0 to 1. Of two forms, the less alike counts.
        """
        if len(self._sample) < _FEWEST_ROWS:
            return None
        forms = [each[:, :, position] for each in self._residuals]
        varying = [form for form in forms if form.std(axis=1).min() > 1e-9]
        places = [np.stack([percentiles(values) for values in form]) for form in varying]
        return min(places, key=lambda ranks: float(ranks[0] @ ranks[1]), default=None)

    @cached_property
    def _sample(self) -> Ints:
        """Retained rows, chosen by the original alone so that every model is measured on the same ones."""
        rows = np.flatnonzero(self.rows.others)
        return rows[spread_rows(self.original.confidence[rows], _MOST_ROWS)]

    @cached_property
    def _residuals(self) -> list[Floats]:
        """Each is (2, rows, forgotten): measured from the retained mean and, for true logits, from zero too.

        Models whose outputs are trained one by one share that mean, and would seem to share the class.
        """
        both, rows, forgotten = (self.model, self.original), self._sample, self.rows.forgotten
        logits = [columns.centred(rows) for columns in both]
        forms = [np.hstack([each[:, forgotten] for each in logits])]
        means = [
            columns.outputs.log_normaliser[rows] + columns.retained_mean[rows]
            for columns in both
            if columns.outputs.log_normaliser is not None
        ]
        if len(means) == len(both):
            forms.append(forms[0] + np.repeat(means, len(forgotten), axis=0).T)

        retained = np.intersect1d(self.model.working, self.original.working)
        relevance = np.abs(standardised(logits[1][:, retained]).T @ standardised(forms[0])).max(axis=1)
        chosen = retained[np.argsort(-relevance)[: min(_MOST_COLUMNS, len(rows) // _ROWS_PER_COLUMN)]]
        predictors = []
        for columns, each in zip(both, logits, strict=True):
            predictors += [each[:, chosen], each[:, retained].max(axis=1)]
            predictors += [columns.retained_entropy[rows], columns.confidence[rows]]
        known = standardised(np.column_stack(predictors))
        gram = known.T @ known + _RIDGE * len(rows) * np.eye(known.shape[1])
        return [
            np.stack(np.hsplit(targets - known @ np.linalg.solve(gram, known.T @ targets), 2))
            for targets in map(standardised, forms)
        ]
