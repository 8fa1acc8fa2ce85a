"""`Scorer`: a model that gives each row a score for each class, or a number, a batch at a time."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vestige.data.images import ImageFiles
from vestige.data.memory import is_torch_data
from vestige.data.rows import Inputs, Rows, as_numpy, count, take
from vestige.errors import InputError
from vestige.evidence.classes import Classes, classes_of_dataset
from vestige.evidence.outputs import Losses, Outputs, SameKind, Source
from vestige.evidence.precision import Values
from vestige.models.model import Model
from vestige.models.naming import Naming, as_losses, as_outputs, given_classes, name_outputs, near_chance
from vestige.models.options import SCALING, SCORING
from vestige.models.preprocessing import Layout, Prepared, Preprocessing
from vestige.progress import showing_progress, tracked
from vestige.stats.arrays import Ints
from vestige.tables.limits import check_cells
from vestige.tables.messages import blaming
from vestige.tables.names import Array, locate


class Scored(NamedTuple):
    scores: Array
    features: Array | None = None


class Scorer(Model):
    takes = SCORING | SCALING
    values: Values | None = None
    """What its scores are, if it says."""
    layout: Layout | None = None
    """How it takes images, if it takes arrays of numbers. Other models get the rows as they are."""
    batch_size = 128

    @abstractmethod
    def run(self, batch: Inputs, *, features: bool) -> object:
        """The batch's scores: alone, or under the name `logits`, beside any `features`."""

    def rows(self, data: Inputs) -> Rows:
        rows = super().rows(data)
        # A Dataset's labels stay positions among the outputs, unless those have names to be matched with.
        given = given_classes(self.options)
        if is_torch_data(data) and self.options.labels is None and (given or self.classes):
            names = classes_of_dataset(data, unwrap=True)
            if not given or any(place is not None for place in locate(names, given)):
                return rows.named(names)
        return rows

    def inputs(self, rows: Rows) -> Inputs:
        """All rows' inputs, in a container from which `take` makes batches."""
        return rows.x

    @cached_property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing.of(self.options)

    def prepared(self, x: Inputs, positions: Ints) -> Prepared:
        if isinstance(x, ImageFiles):
            return self.preprocessing(
                x.framed(self.preprocessing.framing)[positions], self.layout, framed=True
            )
        batch = take(x, positions)
        if self.schema.fields and isinstance(batch, list) and isinstance(batch[0], Mapping):
            return Prepared(batch, "fields passed by name")
        return self.preprocessing(batch.toarray() if hasattr(batch, "toarray") else batch, self.layout)

    def batches(self, x: Inputs, chosen: Ints, warnings: list[str]) -> Iterator[Ints]:
        """Places among the chosen rows."""
        size = self.options.batch_size or self.batch_size
        yield from np.split(np.arange(len(chosen)), range(size, len(chosen), size))

    def own_classes(self, x: Inputs, rows: Rows) -> Classes:
        return self.classes

    def evidence(self, rows: Rows, chosen: Ints, *, features: bool = False) -> Outputs | Losses:
        x, warnings = self.inputs(rows), list[str]()
        if self._predicts_numbers(rows):
            scored = self.scored(x, chosen, lambda block: self._check_targets(rows, block.shape[1]), warnings)
            return self._described(
                as_losses(scored.scores, rows, chosen), x, rows, chosen, "squared errors", warnings
            )
        scored = self.scored(
            x, chosen, lambda block: self._naming(x, rows, block), warnings, features=features
        )
        naming = self._naming(x, rows, scored.scores)
        outputs = as_outputs(*scored, self.options.values or self.values, naming, rows, chosen)
        kind = "probabilities" if outputs.log_normaliser is None else "logits"
        result = f"{len(outputs.classes):,} columns of {kind}, {naming.description}"
        result += "" if scored.features is None else f"; {scored.features.shape[1]:,} features"
        return self._described(outputs, x, rows, chosen, result, [*warnings, *near_chance(outputs)])

    def labelled(self, rows: Rows) -> Rows:
        if self._predicts_numbers(rows):
            self._check_targets(rows, None)
            return rows
        if rows.labels is None:
            raise InputError(
                f"{rows.source}: has no labels. Name a table's with --label-column; images need a folder for "
                "each class, and an .npz file the key y."
            )
        return self.naming(rows).labelled(rows)

    def naming(self, rows: Rows) -> Naming:
        """The class of each output, found by running one row."""
        x = self.inputs(rows)
        return self._naming(
            x, rows, self._scores(self.prepared(x, np.zeros(1, np.intp)).batch, features=False).scores
        )

    def scored(
        self,
        x: Inputs,
        chosen: Ints,
        check: Callable[[Array], object] = len,
        warnings: list[str] | None = None,
        *,
        features: bool = False,
    ) -> Scored:
        """`check` sees the first batch, so that no long run is wasted on columns that do not fit."""
        batches = list(self.batches(x, chosen, [] if warnings is None else warnings))
        scores = found = None
        with showing_progress("Predicting", self.options.progress):
            for places in tracked(batches, len(batches)):
                block = self._scores(self.prepared(x, chosen[places]).batch, features=features)
                if scores is None:
                    check(block.scores)
                scores = self._filled(scores, len(chosen), places, block.scores, "scores")
                if block.features is not None:
                    found = self._filled(found, len(chosen), places, block.features, "features")
        assert scores is not None
        return Scored(scores, found)

    def _scores(self, batch: Inputs, *, features: bool) -> Scored:
        model, rows = self.description, count(batch)
        try:
            returned = self.run(batch, features=features)
        except InputError:
            raise
        except Exception as error:  # the user's code, or a runtime with error types of its own
            given = f"{batch.dtype} {batch.shape}" if isinstance(batch, np.ndarray) else type(batch).__name__
            raise InputError(
                f"the {model} failed on a batch of {given}: {type(error).__name__}: {error}"
            ) from error
        scores = _as_scores(returned)
        one_axis = sum(length > 1 for length in scores.shape[1:]) <= 1
        if scores.dtype.kind not in "iuf" or scores.shape[:1] != (rows,) or not one_axis:
            raise InputError(
                f"the {model} must return one row of class scores for each of {rows} inputs, not "
                f"{type(returned).__name__} of {scores.dtype} {scores.shape}."
            )
        if not features:
            return Scored(scores.reshape(rows, -1))
        if not isinstance(returned, Mapping) or returned.get("features") is None:
            raise InputError(
                f"the {model} gives no features. --features needs a network whose logits come from a linear "
                "layer, or a function that returns {'logits': ..., 'features': ...}."
            )
        found = as_numpy(returned["features"]).astype(np.float32, copy=False)
        return Scored(scores.reshape(rows, -1), found.reshape(rows, -1))

    def _filled(self, matrix: Array | None, rows: int, places: Ints, block: Array, what: str) -> Array:
        if matrix is None:
            with blaming("the result"):
                check_cells((rows, block.shape[1]))
            matrix = np.empty((rows, block.shape[1]), block.dtype if block.dtype.kind == "f" else np.float64)
        if matrix.shape[1] != block.shape[1]:
            raise InputError(
                f"the {self.description} gave {matrix.shape[1]} {what} a row, and then {block.shape[1]}."
            )
        matrix[places] = block
        return matrix

    def _predicts_numbers(self, rows: Rows) -> bool:
        return self.schema.regression or self.options.regression or rows.targets is not None

    def _naming(self, x: Inputs, rows: Rows, scores: Array) -> Naming:
        if scores.shape[1] == 1 and scores.dtype.kind != "f":
            raise InputError(f"the {self.description} returns labels. It must return a score for each class.")
        return name_outputs(scores.shape[1], self.own_classes(x, rows), rows, self.options)

    def _check_targets(self, rows: Rows, width: int | None) -> None:
        if rows.targets is None:
            raise InputError(
                f"{rows.source}: has no targets, and a regressor's losses need them. Name their column with "
                "--label-column, or give labels=."
            )
        if width not in (None, targets := rows.targets.shape[1]):
            raise InputError(
                f"the labels are numbers to predict, {targets} a row, but the {self.description} gives "
                f"{width} scores a row. A classifier's labels must be names or whole numbers."
            )

    def _described(
        self, evidence: SameKind, x: Inputs, rows: Rows, chosen: Ints, result: str, warnings: list[str]
    ) -> SameKind:
        first = self.prepared(x, chosen[:1])
        steps = [f"{self.description} on {rows.described(chosen)}", *rows.notes, first.description, result]
        return replace(
            evidence,
            source=Source(self.description, reading="; ".join(steps)),
            warnings=(*self.warnings, *first.warnings, *evidence.warnings, *warnings),
        )


def _as_scores(returned: object) -> Array:
    if isinstance(returned, Mapping):
        returned = returned.get("logits", returned)
    try:
        return as_numpy(getattr(returned, "logits", returned))
    except ValueError:  # ragged
        return np.array(None)


class LabelCheck:
    """Checks, batch after batch, that the best score is that of the label which the model predicts.

    An SVC's scores can be for pairs of classes, or have their sign turned, and still look like logits.
    """

    def __init__(self, model: str) -> None:
        self._model, self._seen, self._wrong = model, 0, 0

    def __call__(self, scores: Array, labels: Array, classes: Array) -> None:
        scores = scores.reshape(len(labels), -1)
        if scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1, atol=1e-3):  # calibration may disagree
            return
        scores = np.c_[np.zeros(len(scores)), scores] if scores.shape[1] == 1 else scores
        best = scores.argmax(axis=1)
        if len(classes):
            agreed = (classes[best] == labels).sum() if len(classes) == scores.shape[1] else 0
        else:  # the columns are in the labels' sorted order, so the best one must rise with the label
            votes = [np.bincount(best[labels == label]) for label in np.unique(labels)]
            rising = (np.diff([each.argmax() for each in votes]) > 0).all()
            agreed = sum(each.max() for each in votes) if rising else 0
        self._seen += len(labels)
        self._wrong += len(labels) - int(agreed)
        if self._wrong > 2 + self._seen / 5:
            raise InputError(
                f"the {self._model} predicts labels that are not those of its best scores, so these are no "
                "class scores. An SVC may score pairs of classes; fit it with probability=True, or "
                "calibrate it."
            )
