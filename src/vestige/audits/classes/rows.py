"""The rows on which all the models of an audit are measured alike, and what a model predicts for them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vestige.audits.classes.columns import Columns
from vestige.audits.judge import Effect
from vestige.evidence.outputs import Outputs
from vestige.stats.arrays import Floats, Ints, Mask, spread_rows
from vestige.stats.intervals import Estimate, proportion

# Beyond these, the rows add next to nothing to an interval that also covers the seeds.
_MOST_OWN_ROWS, _MOST_OTHER_ROWS = 10_000, 50_000
_FEWEST_HITS = 5
_LEAST_RECALL = 0.3  # an untrained output can win this many of an unfamiliar class's rows by default
_LEAST_SURE_SHARE = 0.3  # of an equal share


@dataclass(frozen=True, eq=False)
class ClassRows:
    """A forgotten class is given by its position in `forgotten`."""

    labels: Ints
    forgotten: Ints
    others: Mask
    """The rows of retained classes, less those of any whose column is masked."""
    units: Ints
    """Rows of one person, or copies of one row, share a number, and count once in every interval."""

    @cached_property
    def retained(self) -> Mask:
        return ~np.isin(self.labels, self.forgotten)

    def own(self, position: int) -> Mask:
        rows: Mask = self.labels == self.forgotten[position]
        return rows

    @cached_property
    def own_counts(self) -> list[int]:
        return [self._count(self.own(position)) for position in range(len(self.forgotten))]

    @cached_property
    def other_count(self) -> int:
        return self._count(self.others)

    def _count(self, rows: Mask) -> int:
        return int(np.count_nonzero(np.bincount(self.units[rows])))

    @cached_property
    def class_sizes(self) -> Ints:
        """Of the retained classes that have rows."""
        sizes = np.bincount(self.labels[self.others])
        return sizes[sizes > 0]

    def class_means(self, values: Floats) -> Floats:
        """`values` has one entry for each of `others`. The result is in the order of `class_sizes`."""
        labels = self.labels[self.others]
        means: Floats = np.bincount(labels, values)[np.bincount(labels) > 0] / self.class_sizes
        return means


def sampled_rows(outputs: Outputs, forgotten: Ints) -> Ints | None:
    """A sample that keeps enough of each forgotten class and ignores row order. None if all rows will do."""
    if len(outputs) <= _MOST_OTHER_ROWS:
        return None
    key = outputs.log_probs[np.arange(len(outputs)), outputs.predictions]
    if outputs.labels is None:
        return np.sort(spread_rows(key, _MOST_OTHER_ROWS))
    strata = [(np.flatnonzero(outputs.labels == column), _MOST_OWN_ROWS) for column in forgotten]
    strata.append((np.flatnonzero(~np.isin(outputs.labels, forgotten)), _MOST_OTHER_ROWS))
    return np.sort(np.concatenate([rows[spread_rows(key[rows], most)] for rows, most in strata]))


def still_predicted(columns: Columns, rows: ClassRows | None) -> Iterator[Effect]:
    """For each forgotten class, its recall or, without labels, the share of rows that it surely wins."""
    outputs, chance = columns.outputs, 1 / len(columns.outputs.classes)
    for position, column in enumerate(columns.forgotten):
        name = outputs.classes[column]
        if rows is None:
            # An untrained output wins some rows by default, but never with confidence.
            sure = int(np.count_nonzero(outputs.log_probs[:, column] > np.log((1 + chance) / 2)))
            yield _plain("surely-predicted", name, proportion(sure, len(outputs)), _LEAST_SURE_SHARE * chance)
            continue
        given, own, count = outputs.predictions == column, rows.own(position), rows.own_counts[position]
        hits = float(given[own].mean()) * count if count else 0.0
        if round(hits) >= _FEWEST_HITS:
            # A model that hands the class to any row has not recognised it.
            elsewhere = 0 if own.all() else proportion(int(given[~own].sum()), int((~own).sum())).high or 0
            limit = max(chance, _LEAST_RECALL, min(2 * elsewhere, (1 + elsewhere) / 2))
            yield _plain("still-predicted", name, proportion(hits, count), limit)


def _plain(code: str, name: str, share: Estimate, limit: float) -> Effect:
    facts = {"classes": [name]}
    return Effect(
        code, share.value, share.low or 0.0, share.high or 1.0, limit, None, facts, basis="plain-sight"
    )
