"""What membership attacks look at: a few statistics of each labelled row."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from vestige.errors import InputError
from vestige.outputs.evidence import Outputs
from vestige.stats.arrays import Floats, Ints, Mask, logsumexp, row_blocks

LOG_FLOOR = float(np.log(1e-30))  # Song and Mittal's floor on the arguments of logarithms
_LOG_ZERO = -1e4  # stands for an exact zero, so that every score is finite
_RIVALS = 4


@dataclass(frozen=True, eq=False)
class Scores:
    """One entry per row, with p the probabilities and y the label.

    Attributes:
        margin: ln(p_y / (1 − p_y)). It ranks rows as p_y does, but never rounds to a tie near 1.
        log_confidence: ln p_y.
        modified_entropy: −(1 − p_y) ln p_y − Σ_{k≠y} p_k ln(1 − p_k).
        gap: The largest probability minus the second largest.
        rivals: (rows, up to 4), the largest log-probabilities of the wrong classes, in falling order.
    """

    labels: Ints
    correct: Mask
    margin: Floats
    log_confidence: Floats
    entropy: Floats
    modified_entropy: Floats
    gap: Floats
    rivals: Floats

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Ints | Mask) -> "Scores":
        return Scores(*(getattr(self, field.name)[rows] for field in fields(self)))


def stack(parts: Sequence[Scores]) -> Scores:
    return Scores(
        *(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Scores))
    )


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


def scores_of(outputs: Outputs) -> Scores:
    labels = labels_of(outputs)
    blocks = row_blocks(max(1, len(outputs)), len(outputs.classes))
    return stack([_block(outputs.log_probs[block], labels[block]) for block in blocks])


def _block(log_probs: Floats, labels: Ints) -> Scores:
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
    return Scores(
        labels=labels,
        correct=(is_label & is_top).sum(axis=1) > 0,
        margin=own - log_wrong,
        log_confidence=own,
        entropy=-(probs * log_probs).sum(axis=1),
        modified_entropy=-modified,
        gap=probs.max(axis=1) - np.exp(below_top.max(axis=1)),
        rivals=-np.sort(-wrong, axis=1)[:, : max(1, min(_RIVALS, log_probs.shape[1] - 1))],
    )
