"""What membership attacks look at: a few scores of each row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from vestige.errors import InputError
from vestige.evidence.outputs import Losses, Outputs
from vestige.stats.arrays import Floats, Ints, Mask, logsumexp, row_blocks
from vestige.tables.messages import some

AnyOutputs = Outputs | Losses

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

    def take(self, rows: Ints | Mask) -> Self:
        return _joined([self], lambda columns: columns[0][rows])

    def order(self) -> Ints:
        """An order of the rows that depends on their scores alone."""
        return np.lexsort([self.labels, *reversed(self.named.values())])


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


def rows_in(outputs: AnyOutputs, *roles: str) -> Mask:
    """The rows whose split is one of `roles`."""
    if outputs.split is None:
        raise InputError(
            f"{outputs.source.name}: has no split; mark each row retain, forget, test or calibration."
        )
    return np.isin(outputs.split, roles)


def classes_of(outputs: AnyOutputs) -> Ints:
    """The labels, or one class for all where there are none."""
    if isinstance(outputs, Losses) or outputs.labels is None:
        return np.zeros(len(outputs), dtype=np.intp)
    return outputs.labels


def lead_of(outputs: AnyOutputs) -> Floats:
    """One cheap number a row, which a temperature only scales: the label's lead over its best rival, in nats.

    Without labels it is the best class's lead, and for losses the loss, negated.
    """
    if isinstance(outputs, Losses):
        return -outputs.loss
    labels, lead = _labels_or_predictions(outputs), np.empty(len(outputs))
    for block in row_blocks(*outputs.log_probs.shape):
        rivals = np.maximum(outputs.log_probs[block].T, _LOG_ZERO, order="C")  # by class, max is far quicker
        np.putmask(rivals, labels[block] == np.arange(len(rivals))[:, None], _LOG_ZERO)
        lead[block] = -rivals.max(axis=0)
    return lead + log_confidence_of(outputs)


def log_confidence_of(outputs: Outputs) -> Floats:
    """ln p_y. Without labels, that of the best class."""
    labels, columns = _labels_or_predictions(outputs), len(outputs.classes)
    own = outputs.log_probs[np.arange(len(labels)), np.minimum(labels, columns - 1)]
    return np.where(labels < columns, np.maximum(own, _LOG_ZERO), _LOG_ZERO)


def _labels_or_predictions(outputs: Outputs) -> Ints:
    return outputs.predictions if outputs.labels is None else outputs.labels


def named_losses(losses: Losses) -> dict[str, Floats]:
    """A loss that only repeats a named score stands for that score."""
    repeats = any(np.array_equal(losses.loss, each) for each in losses.scores.values())
    return dict(losses.scores) if repeats else {"loss": losses.loss, **losses.scores}


def has_only_replies(outputs: AnyOutputs) -> bool:
    return isinstance(outputs, Losses) and outputs.has_only_replies


def with_shared_scores(models: Sequence[AnyOutputs]) -> tuple[list[AnyOutputs], list[str]]:
    """Losses are compared score by score, so each keeps those that all have. Also names the others."""
    losses = [model for model in models if isinstance(model, Losses)]
    if len(losses) < len(models):
        return list(models), []
    if replies := next(filter(has_only_replies, losses), None):
        raise InputError(f"{replies.source.name}: holds only what a model said, and this needs its losses.")
    named = [named_losses(model) for model in losses]
    shared = [name for name in named[0] if all(name in each for each in named)]
    if not shared:
        found = "; ".join(
            f"{m.source.name} has {some([*each])}" for m, each in zip(losses, named, strict=True)
        )
        raise InputError(f"the models have no score in common: {found}. Save the same scores for all.")
    kept: list[AnyOutputs] = [
        replace(model, loss=each[shared[0]], scores={name: each[name] for name in shared if name != "loss"})
        for model, each in zip(losses, named, strict=True)
    ]
    return kept, sorted({name for each in named for name in each} - set(shared))


def scores_of(outputs: AnyOutputs, rows: Ints | Mask | slice = slice(None)) -> RecordScores:
    """Without labels, a classifier is scored on its own predictions: the label-free attack."""
    if isinstance(outputs, Losses):
        named = named_losses(outputs)
        return RecordScores(classes_of(outputs)[rows], {name: -each[rows] for name, each in named.items()})
    if outputs.labels is not None:
        return classifier_scores(outputs, rows)
    own = classifier_scores(replace(outputs, labels=outputs.predictions), rows)
    return RecordScores(classes_of(outputs)[rows], {"label-free": own.main, "entropy": own.named["entropy"]})


def classifier_scores(outputs: Outputs, rows: Ints | Mask | slice = slice(None)) -> ClassifierScores:
    labels, chosen = labels_of(outputs), np.arange(len(outputs))[rows]
    blocks = (chosen[block] for block in row_blocks(max(1, len(chosen)), len(outputs.classes)))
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
