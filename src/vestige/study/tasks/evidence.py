"""The tasks that run a model on some rows. What they store is all that a verdict needs."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from vestige.errors import InputError
from vestige.prediction.language.scores import text_scores
from vestige.study.engine.jobs import Product, Workbench
from vestige.study.engine.keys import Key
from vestige.study.tasks.blueprint import Blueprint
from vestige.study.tasks.rows import DataRows
from vestige.training.head import features
from vestige.training.inference import BATCH_SIZE, logits


@dataclass(frozen=True, eq=False)
class _Inference:
    runs_model: ClassVar[bool] = True
    version: ClassVar[int] = 1
    blueprint: Blueprint
    rows: DataRows

    def key(self) -> Key:
        return {"blueprint": self.blueprint, "rows": self.rows}


class Predict(_Inference):
    """Outputs are stored apart from weights, so that a new attack runs no model."""

    kind: ClassVar[str] = "outputs"
    file: ClassVar[str] = "logits.npz"

    def run(self, inputs: Mapping[str, bytes], bench: Workbench) -> Product:
        model = self.blueprint.model(inputs["model"], bench)
        values = logits(model, self.blueprint.plain(bench, self.rows))
        if not np.isfinite(values.max(axis=1)).all():
            return Product(facts={"failure": "the model gives NaN or infinity."})
        return _stored(logits=values.astype(np.float32))  # exact: the networks compute in float32


class ScoreTexts(_Inference):
    """What `Predict` is to a classifier: a language model's loss, and its other scores, for each row."""

    kind: ClassVar[str] = "outputs"
    file: ClassVar[str] = "scores.npz"

    def run(self, inputs: Mapping[str, bytes], bench: Workbench) -> Product:
        model = self.blueprint.model(inputs["model"], bench)
        texts = self.blueprint.texts(self.rows.inputs(bench.data), bench)
        return _stored(**text_scores(model, texts, np.arange(len(texts.rows)), BATCH_SIZE))


class Features(_Inference):
    """The head's input. The file is empty for a network without a linear head, or with huge values."""

    kind: ClassVar[str] = "features"
    file: ClassVar[str] = "features.npz"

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
