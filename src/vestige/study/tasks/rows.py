"""Which rows of a data set a job uses, and a model's stored outputs on them."""

import io
from dataclasses import dataclass, field, replace
from typing import TypeVar, cast

import numpy as np

from vestige.data.dataset import DataSet
from vestige.evidence.outputs import Losses, Outputs
from vestige.evidence.scores import outputs_of
from vestige.stats.arrays import Floats, Ints, Texts
from vestige.study.engine.keys import Key
from vestige.tables.names import Array

Evidence = TypeVar("Evidence", bound=Outputs | Losses)
NO_ROWS = np.empty(0, np.intp)


@dataclass(frozen=True, eq=False)
class DataRows:
    """Positions in the data set's training part, followed by positions in its test part."""

    train: Ints = field(default_factory=NO_ROWS.copy)
    test: Ints = field(default_factory=NO_ROWS.copy)

    def key(self) -> Key:
        return {"train": self.train, "test": self.test}

    def positions(self, data: DataSet) -> Ints:
        return np.concatenate([self.train, len(data.y_train) + self.test])

    def labels(self, data: DataSet) -> Ints:
        return np.concatenate([data.y_train[self.train], data.y_test[self.test]], dtype=np.intp)

    def inputs(self, data: DataSet) -> Array:
        return np.concatenate([data.x_train[self.train], data.x_test[self.test]])

    def evidence(self, stored: bytes, data: DataSet) -> Outputs | Losses:
        """A classifier's `outputs`, or a language model's scores."""
        if data.has_classes:
            return self.outputs(stored, data)
        scores = dict(np.load(io.BytesIO(stored), allow_pickle=False))
        return Losses(scores.pop("loss"), scores, np.array(self._ids))

    @property
    def _ids(self) -> list[str]:
        return [f"train-{row}" for row in self.train] + [f"test-{row}" for row in self.test]

    def outputs(self, stored: bytes, data: DataSet) -> Outputs:
        """Join a model's stored logits on these rows with their labels and ids."""
        return replace(
            outputs_of(np.load(io.BytesIO(stored), allow_pickle=False)["logits"]),
            classes=data.class_names,
            named=True,
            indexed=data.class_names,
            labels=self.labels(data),
            ids=np.array(self._ids),
        )

    def held_out(self, stored: bytes, data: DataSet, features: bytes = b"") -> Outputs:
        """The outputs on the rows of the test part alone, with their stored features if there are any."""
        test = self.outputs(stored, data).take(len(self.train) + np.arange(len(self.test)))
        if not features:
            return test
        values = np.load(io.BytesIO(features), allow_pickle=False)["features"]
        return replace(test, features=values.astype(np.float32))


@dataclass(frozen=True, eq=False)
class SplitRows:
    """Rows with the part that each has in an audit of records. Those whose `split` is empty have none."""

    rows: DataRows
    split: Texts
    groups: Texts | None = None

    def key(self) -> Key:
        return vars(self)

    def evidence(self, stored: bytes, data: DataSet) -> Outputs | Losses:
        return self.marked(self.rows.evidence(stored, data))

    def marked(self, evidence: Evidence) -> Evidence:
        marked = replace(evidence, split=self.split, groups=self.groups)
        return cast(Evidence, marked.take(self.split != ""))


def row_accuracies(evidence: Outputs | Losses) -> Floats:
    """Each row's accuracy. For a language model, the share of the answer's tokens that it predicts."""
    if isinstance(evidence, Losses):
        return -evidence.scores["exact-memorisation"]
    return np.asarray(evidence.predictions == evidence.labels, np.float64)


def sample(rows: Ints, count: int) -> Ints:
    """At most `count` of the rows, in order and always the same."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:count])


def stratified_order(labels: Ints, seed: int) -> Ints:
    """A random order of the rows in which every prefix has nearly the whole's mix of classes."""
    order = np.random.default_rng(seed).permutation(len(labels))
    progress = np.empty(len(labels))
    for label in np.unique(labels):
        own = labels[order] == label
        progress[own] = (np.arange(own.sum()) + 0.5) / own.sum()
    return order[np.argsort(progress, kind="stable")]
