"""Simulated models for the membership tests: a record's own difficulty, plus each training run's noise."""

import numpy as np

from vestige.audits.records.swap.splits import draw_split
from vestige.readers.reading import read_outputs


class World:
    def __init__(self, rows=1100, *, alpha=0.1, calibration=0.0, classes=10, seed=0, easier=0.0):
        self.random = np.random.default_rng(seed)
        self.split = draw_split(rows, alpha=alpha, calibration=calibration, seed=seed)
        self.labels = self.random.integers(classes, size=rows)
        self.ids = np.array([f"r{row}" for row in range(rows)])
        self.base = self.lifted(1.5 * self.random.normal(size=(rows, classes)), np.arange(rows), 3.5)
        self.base = self.lifted(self.base, self.split.retain, 2.0)
        self.base = self.lifted(self.base, self.split.forget, easier)

    def lifted(self, logits, rows, amount):
        logits = logits.copy()
        logits[rows, self.labels[rows]] += amount
        return logits

    def retrained(self, noise=0.5):
        """A run's logits. Its noise moves single rows, whole classes and the temperature."""
        rows, classes = self.base.shape
        by_class = self.random.normal(size=(classes, classes))[self.labels]
        logits = self.base + noise * (self.random.normal(size=(rows, classes)) + 0.5 * by_class)
        return logits * np.exp(0.3 * noise * self.random.normal())

    def arrays(self, logits, split=None):
        roles = (split or self.split).roles()
        return {"logits": logits, "labels": self.labels, "ids": self.ids, "split": roles}

    def outputs(self, logits, split=None):
        return read_outputs(self.arrays(logits, split))

    def unlearned(self, split, residue=0.0, noise=0.5):
        """A model that leaves `residue` on the true logit of the rows it forgot."""
        return self.outputs(self.lifted(self.retrained(noise), split.forget, residue), split)

    def pair(self, residue=0.0, noise=0.5):
        return tuple(self.unlearned(split, residue, noise) for split in (self.split, self.split.swapped()))
