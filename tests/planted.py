"""Made-up outputs whose truth is known: a model that learnt a class, hid it, or never saw it."""

import numpy as np


def labels(rows=2000, classes=10):
    return np.arange(rows) % classes


def original(y, seed=0, strength=5.0):
    classes = y.max() + 1
    return np.random.default_rng(seed).normal(size=(len(y), classes)) * 1.3 + strength * np.eye(classes)[y]


def hidden(y, forgotten=(3,), seed=0, by=25.0):
    logits = original(y, seed)
    logits[:, list(forgotten)] -= by
    return logits


def retrained(y, forgotten=(3,), seed=1):
    """The forgotten rows go, less surely, to one neighbour, and their own column knows nothing."""
    logits = original(y, seed)
    for column in forgotten:
        logits[y == column, column] -= 5
        logits[y == column, column - 1] += 3
        logits[:, column] -= 8
    return logits


def saved(logits, y=None, **more):
    return {"logits": logits, **({} if y is None else {"labels": y}), **more}


def references(y, forgotten=(3,), seeds=(11, 12, 13)):
    return [saved(retrained(y, forgotten, seed)) for seed in seeds]
