"""The `Runner` type: a model of any kind, as a function from a batch to its scores."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vestige.errors import InputError
from vestige.outputs.options import Values


@dataclass(frozen=True)
class Runner:
    """What is known about a model before it runs.

    Attributes:
        network: Whether it takes plain arrays, and images as floats. Other models get the rows as they are.
        raw_pixels: Whether it declares that it takes uint8.
        channels_last: Whether it declares images as (rows, height, width, channels).
        classes: Gives its own names for its columns, if any, once it has run.
        features: The table columns that it was fitted on.
    """

    description: str
    run: Callable[[Any], Any]
    network: bool = False
    raw_pixels: bool = False
    channels_last: bool = False
    classes: Callable[[], tuple[str, ...] | None] = lambda: None
    features: tuple[str, ...] = ()
    values: Values | None = None
    warnings: tuple[str, ...] = ()

    def scores(self, batch: Any) -> NDArray[Any]:
        """One row of numbers for each row of the batch."""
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
        if scores.dtype.kind != "f" and scores.ndim == 1 and scores.dtype.kind != "O":
            raise InputError(f"the {self.description} returns labels. It must return a score for each class.")
        one_axis = sum(length > 1 for length in scores.shape[1:]) <= 1
        if scores.dtype.kind not in "iuf" or scores.shape[:1] != (len(batch),) or not one_axis:
            raise InputError(
                f"the {self.description} must return one row of class scores for each of {len(batch)} "
                f"inputs, not {type(returned).__name__} of {scores.dtype} {scores.shape}."
            )
        return scores.reshape(len(batch), -1)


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
