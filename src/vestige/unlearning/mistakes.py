"""Remarks on a run that ended without an error, but probably not as the caller meant."""

from collections.abc import Iterator

import numpy as np
from torch import nn

from vestige.plurals import counted
from vestige.training.answers import is_language_model
from vestige.training.data import Data, seems_within
from vestige.training.inference import accuracy, first_outputs
from vestige.unlearning.request import Request

_ROWS_CHECKED = 256


def forget_rows_retained(request: Request, forget: Data | None) -> Iterator[str]:
    """Giving all the training data as `retain` makes even retraining forget nothing.

    It is no error, since a table may hold copies of any row. With `classes`, the labels have ruled it out.
    """
    retain = request.opened("retain")
    if not request.classes and forget is not None and retain is not None and seems_within(forget, retain):
        yield "The forget rows are in the retain set too, which keeps them learnt. Take them out of it."


def unnamed_classes(request: Request) -> Iterator[str]:
    """Several methods treat classes and records differently, so a missing `classes=` must not go unseen."""
    if not (request.classes or is_language_model(request.original)) and (whole := _whole_classes(request)):
        named = request.named(whole)
        yield f"The request was taken as one for single records. For whole classes, give classes={named}."


def _whole_classes(request: Request) -> list[int]:
    forget, retain = request.opened("forget"), request.opened("retain")
    labels = [] if forget is None else np.unique(forget.labels).tolist()
    if retain is None:
        return labels if forget is not None and len(forget) > len(labels) == 1 else []
    candidates = labels or range(first_outputs(request.original, retain).shape[1])
    return sorted(set(candidates) - set(retain.labels.tolist()))


def classes_still_predicted(request: Request, model: nn.Module) -> Iterator[str]:
    """A setting that is too weak is the commonest mistake, and would otherwise show only in an audit."""
    forget = request.opened("forget")
    if not request.classes or forget is None:
        return
    rows = forget.spread(_ROWS_CHECKED)
    if (share := accuracy(model, rows)) > 0.5:
        yield (
            f"The model is still right on {share:.0%} of {counted(len(rows), 'row')} of the forget set. "
            "It may need more epochs or a higher rate."
        )
