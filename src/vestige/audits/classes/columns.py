"""Outputs divided into forgotten and retained columns, with the summaries that attacks share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vestige.evidence.outputs import Outputs
from vestige.stats.arrays import Floats, Ints, by_blocks, logsumexp

MASK_DEPTH = -500.0  # no training keeps a log-probability this low


@dataclass(frozen=True, eq=False)
class Columns:
    """`forgotten` indexes the columns of `outputs`, and leaves at least one of them retained."""

    outputs: Outputs
    forgotten: Ints

    @cached_property
    def retained(self) -> Ints:
        return np.setdiff1d(np.arange(len(self.outputs.classes)), self.forgotten)

    @cached_property
    def working(self) -> Ints:
        """The retained columns, less any that are masked in every row, as padding is."""
        highest = self.outputs.log_probs.max(axis=0)[self.retained]
        working: Ints = self.retained[highest >= min(MASK_DEPTH, highest.max())]
        return working

    def of_retained(self, function: Callable[[Floats], Floats]) -> Floats:
        """A row-wise function of the working retained columns."""
        return by_blocks(lambda block: function(block[:, self.working]), self.outputs.log_probs)

    @cached_property
    def forgotten_log_probs(self) -> Floats:
        return self.outputs.log_probs[:, self.forgotten]

    @cached_property
    def forgotten_total(self) -> Floats:
        """The logarithm of the forgotten classes' summed probability (Eq. 14)."""
        return logsumexp(self.forgotten_log_probs)

    @cached_property
    def best_forgotten(self) -> Ints:
        best: Ints = self.forgotten[self.forgotten_log_probs.argmax(axis=1)]
        return best

    @cached_property
    def best_retained(self) -> Ints:
        best = self.outputs.predictions.copy()
        rows = np.flatnonzero(np.isin(best, self.forgotten))
        best[rows] = self.retained[self.outputs.log_probs[np.ix_(rows, self.retained)].argmax(axis=1)]
        return best

    @cached_property
    def best_retained_log_prob(self) -> Floats:
        return self.outputs.log_probs[np.arange(len(self.outputs)), self.best_retained]

    @cached_property
    def log_odds(self) -> Floats:
        """(rows, forgotten): each forgotten class against the best retained one. −inf where it is zero."""
        with np.errstate(invalid="ignore"):
            odds: Floats = self.forgotten_log_probs - self.best_retained_log_prob[:, None]
        odds[np.isneginf(self.forgotten_log_probs)] = -np.inf
        return odds

    @cached_property
    def retained_entropy(self) -> Floats:
        """How unsure the model is among the retained classes alone."""
        return self.of_retained(_entropy_of_logits)

    @cached_property
    def floor(self) -> float:
        """The lowest finite retained log-probability: what stands in for a zero where a mean is needed."""
        lowest = self.outputs.log_probs.min(axis=0)[self.working].min()
        if np.isneginf(lowest):
            lowest = self.of_retained(lambda block: block.min(axis=1, where=block > -np.inf, initial=0)).min()
        return float(lowest)

    @cached_property
    def retained_mean(self) -> Floats:
        """Each row's mean retained log-probability. Measured from it, a column is free of the softmax."""
        return self.of_retained(lambda block: np.maximum(block, self.floor).mean(axis=1))

    @cached_property
    def confidence(self) -> Floats:
        """The standard deviation of each row's retained logits. It is low on unfamiliar inputs."""
        return self.of_retained(lambda block: np.maximum(block, self.floor).std(axis=1))

    def centred(self, rows: Ints | slice = slice(None)) -> Floats:
        """The rows' log-probabilities measured from `retained_mean`, with zeros at their floor."""
        floored = np.maximum(self.outputs.log_probs[rows], self.column_floors)
        floored -= self.retained_mean[rows, None]
        return floored

    def forgotten_logit(self, position: int) -> Floats:
        """One column of `centred`."""
        floor = self.column_floors[self.forgotten[position]]
        logit: Floats = np.maximum(self.forgotten_log_probs[:, position], floor) - self.retained_mean
        return logit

    @cached_property
    def column_floors(self) -> Floats:
        floors = np.full(len(self.outputs.classes), self.floor)
        forgotten = self.forgotten_log_probs
        floors[self.forgotten] = forgotten.min(axis=0, where=forgotten > -np.inf, initial=0)
        return floors


def with_every_column(outputs: Outputs) -> Outputs:
    """Give each label that has no column one of exact zeros."""
    if not outputs.absent:
        return outputs
    log_probs = np.pad(outputs.log_probs, [(0, 0), (0, len(outputs.absent))], constant_values=-np.inf)
    return replace(outputs, log_probs=log_probs, classes=outputs.label_names, absent=())


def _entropy_of_logits(logits: Floats) -> Floats:
    shifted = np.maximum(logits, -1e300)
    shifted -= shifted.max(axis=1, keepdims=True)
    weights = np.exp(shifted)
    # Leaving the top class out of the sum keeps entropies far below 1e-16 apart.
    weights[np.arange(len(weights)), shifted.argmax(axis=1)] = 0
    others = weights.sum(axis=1)
    entropy: Floats = np.log1p(others) - np.einsum("ij,ij->i", weights, shifted) / (1 + others)
    return entropy
