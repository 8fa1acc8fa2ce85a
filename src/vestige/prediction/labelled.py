"""Rows to train a model on, prepared and labelled exactly as `predict` would have them."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from vestige.data.rows import ColumnChoice, are_numbers
from vestige.errors import InputError
from vestige.evidence.outputs import Outputs
from vestige.prediction.feeding import Feed
from vestige.prediction.inputs import gather, with_columns, without_labels
from vestige.prediction.language.evidence import text_rows, with_answers
from vestige.prediction.predict import class_outputs
from vestige.prediction.preprocessing import Preprocessing
from vestige.prediction.torch_models import TorchModel
from vestige.tables.messages import some
from vestige.training.data import Data


def training_data(model: TorchModel, feed: Feed, class_names: str | None = None) -> tuple[Data, Outputs]:
    """All of the feed's rows, and the outputs on one row of each class, which name the model's columns."""
    rows = feed.rows
    if feed.runner.regression:
        raise InputError(f"the {model.description} predicts a number. Only classifiers can be trained here.")
    if rows.labels is None:
        raise InputError(
            f"{rows.source}: has no labels. Name a table's with --label-column; images need a folder for "
            "each class, and an .npz file the key y."
        )
    _, firsts, kinds = np.unique(rows.labels, return_index=True, return_inverse=True)
    bare = replace(rows, ids=None, split=None, groups=None)
    quiet = replace(feed, runner=replace(feed.runner, values="logits"), rows=bare, progress=False)
    sample = class_outputs(quiet, firsts, "all", class_names)
    if sample.absent:
        raise InputError(
            f"{rows.source}: has the labels {some(sample.absent)}, which the model does not know."
        )
    assert sample.labels is not None
    data = Data.from_function(lambda at: model.inputs(feed.prepared(at).batch), sample.labels[kinds])
    return replace(data, class_names=sample.classes), sample


def as_training_data(model: TorchModel, given: Any) -> Data:
    """From any labelled data that `predict` takes. Every row is used, whatever its split."""
    if isinstance(given, Data):
        return given
    runner, (inputs, labels) = model.runner(), without_labels(given, None)
    rows = with_columns(gather(inputs, ColumnChoice(), runner), labels=labels)
    if runner.language is not None:
        return text_rows(runner.language, with_answers(rows, labels is not None, False).x).data()
    if rows.split is not None and 0 < (held_out := int((rows.split == "test").sum())) < len(rows.split):
        warnings.warn(
            f"{rows.source}: all {len(rows.split):,} rows are used, though its split marks {held_out:,} as "
            "test. Give the training rows and the test rows apart.",
            stacklevel=3,
        )
    if runner.classes() is None and not are_numbers(rows.class_names):
        raise InputError(
            f"the labels are names, but the {model.description} does not name its classes. Set its "
            "config.id2label, or give the labels as indices."
        )
    return training_data(model, Feed(runner, rows, Preprocessing()))[0]
