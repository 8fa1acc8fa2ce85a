"""The tasks that run a model on some rows. What they store is all that a verdict needs."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from vestige.errors import InputError
from vestige.prediction.language.scores import text_scores
from vestige.study.engine.jobs import Product, Workbench
from vestige.study.tasks.blueprint import Blueprint
from vestige.study.tasks.rows import DataRows
from vestige.training.head import features
from vestige.training.inference import BATCH_SIZE, logits


@dataclass(frozen=True, eq=False)
class Predict:
    """Outputs are stored apart from weights, so that a new attack runs no model."""

    kind: ClassVar[str] = "outputs"
    runs_model: ClassVar[bool] = True
    file: ClassVar[str] = "logits.npz"
    version: ClassVar[int] = 1
    blueprint: Blueprint
    rows: DataRows

    def run(self, inputs: Mapping[str, bytes], bench: Workbench) -> Product:
        model = self.blueprint.model(inputs["model"], bench)
        values = logits(model, self.blueprint.plain(bench, self.rows))
        if not np.isfinite(values.max(axis=1)).all():
            return Product(facts={"failure": "the model gives NaN or infinity."})
        return _stored(logits=values.astype(np.float32))  # exact: the networks compute in float32


@dataclass(frozen=True, eq=False)
class ScoreTexts:
    """What `Predict` is to a classifier: a language model's loss, and its other scores, for each row."""

    kind: ClassVar[str] = "outputs"
    runs_model: ClassVar[bool] = True
    file: ClassVar[str] = "scores.npz"
    version: ClassVar[int] = 1
    blueprint: Blueprint
    rows: DataRows

    def run(self, inputs: Mapping[str, bytes], bench: Workbench) -> Product:
        model = self.blueprint.model(inputs["model"], bench)
        texts = self.blueprint.texts(self.rows.inputs(bench.data), bench)
        return _stored(**text_scores(model, texts, np.arange(len(texts.rows)), BATCH_SIZE))


@dataclass(frozen=True, eq=False)
class Features:
    """The head's input. The file is empty for a network without a linear head, or with huge values."""

    kind: ClassVar[str] = "features"
    runs_model: ClassVar[bool] = True
    file: ClassVar[str] = "features.npz"
    version: ClassVar[int] = 1
    blueprint: Blueprint
    rows: DataRows

    def run(self, inputs: Mapping[str, bytes], bench: Workbench) -> Product:
        model = self.blueprint.model(inputs["model"], bench)
        try:
            values = features(model, self.blueprint.plain(bench, self.rows)).flatten(1).half().cpu()
        except InputError:
            return Product()
        return _stored(features=values.numpy()) if values.isfinite().all() else Product()


def _stored(**arrays: Any) -> Product:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return Product(buffer.getvalue())
