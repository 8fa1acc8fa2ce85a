"""Simulated losses of customers with many rows. A customer's difficulty and each run's noise go together."""

import numpy as np


class Customers:
    def __init__(self, people=40, rows=10, *, seed=0, easier=0.0, kept=20, unseen=None):
        self.random = np.random.default_rng(seed)
        roles = np.repeat(["retain", "forget", "test"], [kept, people, unseen or people])
        self.owners = np.repeat(np.arange(len(roles)), rows)
        self.split = roles[self.owners]
        self.groups = np.char.add("c", self.owners.astype(str))
        self.forget = self.split == "forget"
        self.base = self._noise() - easier * self.forget - 2.0 * (self.split == "retain")

    def _noise(self):
        by_person = self.random.normal(size=self.owners.max() + 1)[self.owners]
        return 0.7 * (by_person + self.random.normal(size=len(self.owners)))

    def model(self, residue=0.0, noise=0.2, grouped=True):
        """`residue` lowers the log-loss of the forget rows: by one number, or by one for each row."""
        loss = np.exp(self.base + noise * self._noise() - residue * self.forget)
        return {"loss": loss, "split": self.split} | ({"groups": self.groups} if grouped else {})
