"""Forget a digit in three ways, and audit each. The networks are scikit-learn's, and nothing is fetched."""

import copy
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPClassifier

from vestige.api.audit import audit
from vestige.api.results import Audit
from vestige.data.loading import load_dataset
from vestige.readers.reading import read_class_outputs
from vestige.stats.arrays import Floats, Ints

FORGOTTEN = 3
_DIGITS = np.arange(10)
_RETRAINED = 4  # the first is audited, and the others are its references
_TRAINING_ROWS = 900  # half of the digits, which leaves the audit enough held-out rows


def _digits() -> tuple[Floats, Ints]:
    digits = load_dataset("digits")
    pixels = np.concatenate([digits.x_train, digits.x_test]).astype(np.float32)
    labels = np.concatenate([digits.y_train, digits.y_test])
    order = np.random.default_rng(0).permutation(len(labels))
    return (pixels / pixels.max()).reshape(len(labels), -1)[order], labels[order]


def _trained(model: MLPClassifier, x: Floats, y: Ints, epochs: int) -> MLPClassifier:
    for _ in range(epochs):
        model.partial_fit(x, y, classes=_DIGITS)  # unlike fit, it keeps an output for a digit that y lacks
    return model


def _network(x: Floats, y: Ints, seed: int) -> MLPClassifier:
    generator = np.random.RandomState(seed)  # a plain seed would repeat one shuffle in every epoch
    new = MLPClassifier((128, 64), batch_size=64, learning_rate_init=3e-3, random_state=generator)
    return _trained(new, x, y, epochs=30)


def _save(model: MLPClassifier, x: Floats, y: Ints, path: Path) -> None:
    for weights, bias in zip(model.coefs_[:-1], model.intercepts_[:-1], strict=True):
        x = np.maximum(x @ weights + bias, 0)
    logits = x @ model.coefs_[-1] + model.intercepts_[-1]
    read_class_outputs({"logits": logits, "labels": y, "features": x}).save(path)


def _models(x: Floats, y: Ints) -> Iterator[tuple[str, MLPClassifier]]:
    original, retained = _network(x, y, seed=0), y != FORGOTTEN
    yield "original", original
    wrong = np.random.default_rng(0).choice(np.delete(_DIGITS, FORGOTTEN), len(y))
    yield "random-labels", _trained(copy.deepcopy(original), x, np.where(retained, y, wrong), epochs=2)
    shifted = copy.deepcopy(original)
    shifted.intercepts_[-1][FORGOTTEN] -= 25
    yield "bias-shift", shifted
    for seed in range(1, 1 + _RETRAINED):
        yield f"retrained-{seed}", _network(x[retained], y[retained], seed)


def class_audits(folder: Path) -> Iterator[tuple[str, Audit]]:
    """Save every model's outputs on held-out rows in `folder`, and audit those that claim to forget."""
    pixels, digits = _digits()
    (x, held_out), (y, labels) = np.split(pixels, [_TRAINING_ROWS]), np.split(digits, [_TRAINING_ROWS])
    for name, model in _models(x, y):
        _save(model, held_out, labels, folder / f"{name}.npz")
    references = [folder / f"retrained-{seed}.npz" for seed in range(2, 1 + _RETRAINED)]
    for name in ("random-labels", "bias-shift", "retrained-1"):
        path, original = folder / f"{name}.npz", folder / "original.npz"
        yield name, audit(path, forgotten=FORGOTTEN, references=references, original=original)
