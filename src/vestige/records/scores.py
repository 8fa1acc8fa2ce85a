"""What membership attacks look at: a few scores of each row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from vestige.errors import InputError
from vestige.outputs.evidence import Outputs
from vestige.stats.arrays import Floats, Ints, Mask, logsumexp, row_blocks

LOG_FLOOR = float(np.log(1e-30))  # Song and Mittal's floor on the arguments of logarithms
_LOG_ZERO = -1e4  # stands for an exact zero, so that every score is finite
_RIVALS = 4


@dataclass(frozen=True, eq=False)
class RecordScores:
    """Named scores of each row, whatever made them. A higher one means that the row looks more familiar.

    Attributes:
        labels: Each row's class, or 0 where there are none.
    """

    labels: Ints
    named: dict[str, Floats]

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def main(self) -> Floats:
        """The first score, on which models are compared row by row."""
        return next(iter(self.named.values()))

    @property
    def two_tailed(self) -> list[Floats]:
        """The scores in which the two-sided attack looks for an interval."""
        return list(self.named.values())

    def take(self, rows: Ints | Mask) -> Self:
        return _joined([self], lambda columns: columns[0][rows])


@dataclass(frozen=True, eq=False)
class ClassifierScores(RecordScores):
    """With p the probabilities and y the label, the named scores are these, the last two negated:

    - confidence: the margin ln(p_y / (1 − p_y)). It ranks rows as p_y does, but never rounds to a tie.
    - entropy.
    - modified-entropy: −(1 − p_y) ln p_y − Σ_{k≠y} p_k ln(1 − p_k).

    Attributes:
        log_confidence: ln p_y.
        gap: The largest probability minus the second largest.
        rivals: (rows, up to 4), the largest log-probabilities of the wrong classes, in falling order.
    """

    correct: Mask
    log_confidence: Floats
    gap: Floats
    rivals: Floats

    @property
    def two_tailed(self) -> list[Floats]:
        return [self.main, -self.named["entropy"]]


Scored = TypeVar("Scored", bound=RecordScores)


def stack(parts: Sequence[Scored]) -> Scored:
    return _joined(parts, np.concatenate)


def _joined(parts: Sequence[Scored], join: Callable[[list[Any]], Any]) -> Scored:
    first = parts[0]
    named = {name: join([part.named[name] for part in parts]) for name in first.named}
    columns = {name: join([vars(part)[name] for part in parts]) for name in vars(first) if name != "named"}
    return type(first)(named=named, **columns)


def labels_of(outputs: Outputs) -> Ints:
    if outputs.labels is None:
        raise InputError(
            f"{outputs.source.name}: membership attacks need labels; add them, or pass --labels."
        )
    return outputs.labels


def rows_in(outputs: Outputs, *roles: str) -> Mask:
    """The rows whose split is one of `roles`."""
    if outputs.split is None:
        raise InputError(
            f"{outputs.source.name}: has no split; mark each row retain, forget, test or calibration."
        )
    return np.isin(outputs.split, roles)


def scores_of(outputs: Outputs) -> ClassifierScores:
    labels = labels_of(outputs)
    blocks = row_blocks(max(1, len(outputs)), len(outputs.classes))
    return stack([_block(outputs.log_probs[block], labels[block]) for block in blocks])


def _block(log_probs: Floats, labels: Ints) -> ClassifierScores:
    is_label = labels[:, None] == np.arange(log_probs.shape[1])  # all false where a label has no column
    is_top = log_probs.argmax(axis=1)[:, None] == np.arange(log_probs.shape[1])
    log_probs = np.maximum(log_probs, _LOG_ZERO)
    probs = np.exp(log_probs)
    own = np.where(is_label, log_probs, _LOG_ZERO).max(axis=1)
    wrong = np.where(is_label, _LOG_ZERO, log_probs)
    log_wrong = logsumexp(wrong)

    # 1 − p loses every digit for the top class, where the sum of the others does not.
    below_top = np.where(is_top, _LOG_ZERO, log_probs)
    log_rest = np.where(is_top, logsumexp(below_top)[:, None], np.log1p(-np.exp(below_top)))
    modified = np.where(is_label, 0.0, probs * np.maximum(log_rest, LOG_FLOOR)).sum(axis=1)
    modified += np.exp(log_wrong) * np.maximum(own, LOG_FLOOR)
    return ClassifierScores(
        labels=labels,
        named={
            "confidence": own - log_wrong,
            "entropy": (probs * log_probs).sum(axis=1),
            "modified-entropy": modified,
        },
        correct=(is_label & is_top).sum(axis=1) > 0,
        log_confidence=own,
        gap=probs.max(axis=1) - np.exp(below_top.max(axis=1)),
        rivals=-np.sort(-wrong, axis=1)[:, : max(1, min(_RIVALS, log_probs.shape[1] - 1))],
    )
