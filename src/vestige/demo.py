"""The demo: forget a digit in three ways, and audit each. It needs no download."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from torch import nn

from vestige.api.audit import audit
from vestige.api.results import Audit, Swap
from vestige.api.swap_test import Rows, swap_test
from vestige.datasets.loading import load_dataset
from vestige.outputs.reading import read_outputs
from vestige.outputs.writing import write_outputs
from vestige.training.data import Data
from vestige.training.inference import logits
from vestige.training.loop import train
from vestige.training.networks import build_network
from vestige.training.recipe import Recipe
from vestige.unlearning.random_labels import RandomLabels
from vestige.unlearning.unlearn import unlearn

FORGOTTEN = 3
_REFERENCES = ("retrained-2", "retrained-3", "retrained-4")
_RECIPE = Recipe(epochs=20, batch_size=64)
_TRAINING_ROWS = 900  # half of the digits, which leaves the audit enough held-out rows
_WRONG_LABELS = 0.4


def _digits() -> tuple[np.ndarray, np.ndarray]:
    digits = load_dataset("digits")
    pixels = np.concatenate([digits.x_train, digits.x_test]).astype(np.float32)
    labels = np.concatenate([digits.y_train, digits.y_test])
    order = np.random.default_rng(0).permutation(len(labels))
    return (pixels / pixels.max()).transpose(0, 3, 1, 2)[order], labels[order]


def class_audits(folder: Path) -> Iterator[tuple[str, Audit]]:
    """Save every model's outputs on held-out rows in `folder`, and audit those that claim to forget."""
    x, y = _digits()
    seen = Data.from_arrays(x[:_TRAINING_ROWS], y[:_TRAINING_ROWS])
    held_out = Data.from_arrays(x[_TRAINING_ROWS:], y[_TRAINING_ROWS:])
    is_forgotten = y[:_TRAINING_ROWS] == FORGOTTEN
    retain, forget = seen.subset(~is_forgotten), seen.subset(is_forgotten)
    factory = partial(build_network, "cnn", seen.input_shape, 10)

    models = {"original": train(factory, seen, _RECIPE, seed=0)}
    make_forget = partial(unlearn, models["original"], retain=retain, forget=forget, classes=[FORGOTTEN])
    # The defaults suit thousands of forget rows, and here there are about a hundred.
    method = RandomLabels(use_retain=True, lr=0.02, epochs=10, batch_size=64, batch_norm="eval")
    models["random-labels"] = make_forget(method).model
    models["bias-shift"] = make_forget("bias-shift").model
    for seed in range(1, 2 + len(_REFERENCES)):
        models[f"retrained-{seed}"] = train(factory, retain, _RECIPE, seed=seed)
    paths = {name: folder / f"{name}.npz" for name in models}
    for name, model in models.items():
        write_outputs(
            read_outputs({"logits": logits(model, held_out), "labels": y[_TRAINING_ROWS:]}), paths[name]
        )

    references = [paths[name] for name in _REFERENCES]
    for name in ("random-labels", "bias-shift", "retrained-1"):
        yield name, audit(paths[name], forgotten=FORGOTTEN, references=references, original=paths["original"])


def swap_tests() -> Iterator[tuple[str, Swap]]:
    """Forget records by doing nothing, and by retraining. Some labels are wrong, so they get memorised."""
    x, y = _digits()
    generator = np.random.default_rng(0)
    y = np.where(generator.random(len(y)) < _WRONG_LABELS, generator.integers(10, size=len(y)), y)
    factory = partial(build_network, "cnn", x.shape[1:], 10)

    def fit(x: np.ndarray, y: np.ndarray) -> nn.Module:
        return train(factory, (x, y), replace(_RECIPE, epochs=25), seed=0)

    def nothing(model: nn.Module, retain: Rows, forget: Rows) -> nn.Module:
        return model

    def retrain(model: nn.Module, retain: Rows, forget: Rows) -> nn.Module:
        return fit(*retain)

    for name, method in (("no unlearning", nothing), ("retraining", retrain)):
        yield name, swap_test(fit, method, (x, y), alpha=0.25)
