"""The tasks that run a model on some rows. What they store is all that a verdict needs."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from vestige.errors import InputError
from vestige.models.language.scores import text_scores
from vestige.study.engine.jobs import Artifact, Task, WorkerContext
from vestige.study.engine.keys import Key
from vestige.study.tasks.model_spec import ModelSpec
from vestige.study.tasks.rows import DataRows
from vestige.training.head import features
from vestige.training.inference import BATCH_SIZE, logits


@dataclass(frozen=True, eq=False)
class _Inference(Task):
    spec: ModelSpec
    rows: DataRows

    def key(self) -> Key:
        return {"blueprint": self.spec, "rows": self.rows}


class Predict(_Inference):
    """Outputs are stored apart from weights, so that a new attack runs no model."""

    kind = "outputs"
    file = "logits.npz"

    def run(self, inputs: Mapping[str, bytes], context: WorkerContext) -> Artifact:
        model = self.spec.model(inputs["model"], context)
        values = logits(model, self.spec.plain(context, self.rows))
        if not np.isfinite(values.max(axis=1)).all():
            return Artifact(facts={"failure": "the model gives NaN or infinity."})
        return _stored(logits=values.astype(np.float32))  # exact: the networks compute in float32


class ScoreTexts(_Inference):
    """What `Predict` is to a classifier: a language model's loss, and its other scores, for each row."""

    kind = "outputs"
    file = "scores.npz"

    def run(self, inputs: Mapping[str, bytes], context: WorkerContext) -> Artifact:
        model = self.spec.model(inputs["model"], context)
        texts = self.spec.texts(self.rows.inputs(context.data), context)
        return _stored(**text_scores(model, texts, np.arange(len(texts.rows)), BATCH_SIZE))


class Features(_Inference):
    """The head's input. The file is empty for a network without a linear head, or with huge values."""

    kind = "features"
    file = "features.npz"

    def run(self, inputs: Mapping[str, bytes], context: WorkerContext) -> Artifact:
        model = self.spec.model(inputs["model"], context)
        try:
            values = features(model, self.spec.plain(context, self.rows)).flatten(1).half().cpu()
        except InputError:
            return Artifact()
        return _stored(features=values.numpy()) if values.isfinite().all() else Artifact()


def _stored(**arrays: Any) -> Artifact:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return Artifact(buffer.getvalue())
