"""What is measured on a model itself. The method's defaults were chosen without these two."""

import copy
import dataclasses

import numpy as np
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn
from torch.nn import functional as F

from vestige.training.devices import seeded
from vestige.training.head import forward_with_features
from vestige.training.inference import accuracy, evaluating
from vestige.training.layers import recording
from vestige.training.loop import Trainer, cross_entropy

RELEARNING_STEPS = (2, 4, 8, 16)


def evidence(model, test):
    """The outputs and features for the audit, and each hidden layer's outputs for the probes."""
    hidden = list(getattr(model, "layers", [])) or [
        each for each in model.modules() if isinstance(each, nn.ReLU)
    ]
    parts = []
    with evaluating(model):
        for batch in test.batches(50):
            with recording(hidden) as calls:
                logits, features = forward_with_features(model, model.head, batch.x)
            parts.append([logits, features, *(_pooled(call.output) for call in calls)])
    logits, features, *layers = (torch.cat(each).numpy() for each in zip(*parts, strict=True))
    return {"logits": logits, "labels": test.labels, "features": features}, layers


def _pooled(output):
    if output.ndim == 4:
        return F.adaptive_avg_pool2d(output, 3).flatten(1)
    return output[:, 0] if output.ndim == 3 else output  # a text's first token


def probe_accuracy(values, labels, forgotten):
    """How often a linear discriminant of all classes, fitted on half of the test rows, finds the class."""
    probe = make_pipeline(StandardScaler(), LinearDiscriminantAnalysis("lsqr", 0.1)).fit(
        values[::2], labels[::2]
    )
    return float((probe.predict(values[1::2][labels[1::2] == forgotten]) == forgotten).mean())


def relearning(model, task, forgotten):
    """The class's accuracy after a few steps at a fifth of the recipe's rate, with half the rows its own."""
    model, labels = copy.deepcopy(model), task.train.labels
    own, others = np.flatnonzero(labels == forgotten), np.flatnonzero(labels != forgotten)
    rows = task.train.subset(np.concatenate([np.resize(own, len(others)), others]))
    scored = task.test.subset(task.test.labels == forgotten)
    trainer = Trainer(
        model, dataclasses.replace(task.recipe, lr=task.recipe.lr / 5, schedule="constant", warmup=0)
    )
    batches, curve = rows.endless(task.recipe.batch_size), []
    with seeded(0):
        for count in np.diff([0, *RELEARNING_STEPS]).tolist():
            trainer.run((next(batches) for _ in range(count)), count, cross_entropy)
            curve.append(accuracy(model, scored))
    return curve
