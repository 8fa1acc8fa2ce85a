"""The `Runner` type: a model of any kind, as a function from a batch to its scores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vestige.errors import InputError
from vestige.readers.options import Values
from vestige.stats.arrays import Ints


@dataclass(frozen=True)
class Runner:
    """What is known about a model before it runs.

    Attributes:
        network: Whether it takes plain arrays, and images as floats. Other models get the rows as they are.
        raw_pixels: Whether it declares that it takes uint8.
        channels_last: Whether it declares images as (rows, height, width, channels).
        classes: Gives its own names for its columns, if any, once it has run.
        columns: The table columns that it was fitted on.
        regression: Whether it predicts a number, and no class.
        fields: Whether it takes rows that are dictionaries, and passes their fields by name.
        texts: Whether its rows are texts.
        prepares: What its own tokenizer or processor does to the rows, if it has one.
        lengths: Gives each row's length. Only rows of one length share a batch, so that none is padded.
        longest: The length to which it cuts a row.
        single_rows: Whether it takes only one row at a time.
        language: The `Pretrained` of a causal language model, which gives losses and is never `run`.
    """

    description: str
    run: Callable[[Any], Any]
    network: bool = False
    raw_pixels: bool = False
    channels_last: bool = False
    classes: Callable[[], tuple[str, ...] | None] = lambda: None
    columns: tuple[str, ...] = ()
    regression: bool = False
    fields: bool = False
    texts: bool = False
    prepares: str | None = None
    lengths: Callable[[Any], Ints] | None = None
    longest: int | None = None
    single_rows: bool = False
    values: Values | None = None
    warnings: tuple[str, ...] = ()
    language: Any = None

    def __call__(self, batch: Any) -> tuple[NDArray[Any], Any]:
        """One row of scores for each row of the batch, and the features if the model returns them."""
        try:
            returned = self.run(batch)
        except InputError:
            raise
        except Exception as error:  # the user's code, or a runtime with error types of its own
            given = f"{batch.dtype} {batch.shape}" if isinstance(batch, np.ndarray) else type(batch).__name__
            raise InputError(
                f"the {self.description} failed on a batch of {given}: {type(error).__name__}: {error}"
            ) from error
        scores = _as_array(returned)
        if scores.dtype.kind not in "fO" and scores.ndim == 1 and not self.regression:
            raise InputError(f"the {self.description} returns labels. It must return a score for each class.")
        one_axis = sum(length > 1 for length in scores.shape[1:]) <= 1
        if scores.dtype.kind not in "iuf" or scores.shape[:1] != (len(batch),) or not one_axis:
            raise InputError(
                f"the {self.description} must return one row of class scores for each of {len(batch)} "
                f"inputs, not {type(returned).__name__} of {scores.dtype} {scores.shape}."
            )
        return scores.reshape(len(batch), -1), returned.get("features") if isinstance(
            returned, Mapping
        ) else None


def agreeing(model: str) -> Callable[[NDArray[Any], NDArray[Any], Sequence[Any]], None]:
    """A check, for batch after batch, that the best score is that of the label which the model predicts.

    An SVC's scores can be for pairs of classes, or have their sign turned, and still look like logits.
    """
    seen = wrong = 0

    def check(scores: NDArray[Any], labels: NDArray[Any], classes: Sequence[Any]) -> None:
        nonlocal seen, wrong
        scores = scores.reshape(len(labels), -1)
        if scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1, atol=1e-3):  # calibration may disagree
            return
        scores = np.c_[np.zeros(len(scores)), scores] if scores.shape[1] == 1 else scores
        best = scores.argmax(axis=1)
        if len(classes):
            agreed = (np.asarray(classes)[best] == labels).sum() if len(classes) == scores.shape[1] else 0
        else:  # the columns are in the labels' sorted order, so the best one must rise with the label
            votes = [np.bincount(best[labels == label]) for label in np.unique(labels)]
            rising = (np.diff([each.argmax() for each in votes]) > 0).all()
            agreed = sum(each.max() for each in votes) if rising else 0
        seen, wrong = seen + len(labels), wrong + len(labels) - int(agreed)
        if wrong > 2 + seen / 5:
            raise InputError(
                f"the {model} predicts labels that are not those of its best scores, so these are no class "
                "scores. An SVC may score pairs of classes; fit it with probability=True, or calibrate it."
            )

    return check


def _as_array(returned: Any) -> NDArray[Any]:
    if isinstance(returned, Mapping):
        returned = returned.get("logits", returned)
    returned = getattr(returned, "logits", returned)
    try:
        return as_numpy(returned)
    except ValueError:  # ragged
        return np.array(None)


def as_numpy(values: Any) -> NDArray[Any]:
    """An array from a tensor on any device, a data frame, or anything else that NumPy takes."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if str(values.dtype) == "torch.bfloat16" else values
    return np.asarray(values)
