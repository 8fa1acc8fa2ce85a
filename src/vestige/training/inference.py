"""Running a model without training it."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from vestige.errors import InputError
from vestige.progress import tracked
from vestige.stats.arrays import Floats, Ints
from vestige.training.answers import answer_logits
from vestige.training.calling import Inputs, forward, is_text
from vestige.training.data import Data, as_data
from vestige.training.devices import device_of, dtype_of, full_precision
from vestige.training.layers import overridden

BATCH_SIZE = 256
_TRIED_ROWS = 200
_SURELY_TRAINED = 0.3  # in balanced accuracy above chance


@contextmanager
def keeping_modes(model: nn.Module) -> Iterator[None]:
    """Put each layer back in its training or evaluation mode afterwards."""
    modes = [(module, module.training) for module in model.modules()]
    try:
        yield
    finally:
        for module, training in modes:
            module.training = training


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Evaluation mode and full precision, with no gradients."""
    device = device_of(model)
    with keeping_modes(model), torch.no_grad(), torch.autocast(device.type, enabled=False):
        model.eval()
        with overridden(full_precision(device)):
            yield


def outputs_of(model: nn.Module, data: Data) -> Tensor:
    """The logits of every row in order, without augmentation, on the model's device."""
    if not len(data):
        raise InputError("there are no rows to run the model on.")
    batches = tracked(data.for_model(model).batches(BATCH_SIZE), data.batch_count(BATCH_SIZE))
    with evaluating(model):
        return torch.cat([forward(model, batch.x) for batch in batches])


def accuracy(model: nn.Module, data: Data, classes: int | None = None) -> float:
    """With `classes`, any further outputs are ignored."""
    return float((outputs_of(model, data)[:, :classes].argmax(1).cpu().numpy() == data.labels).mean())


def some_of_each_class(labels: Ints, limit: int, seed: int = 0) -> Ints:
    """The positions of up to `limit` random rows of each class."""
    order = np.random.default_rng(seed).permutation(len(labels))
    return np.sort(np.concatenate([order[labels[order] == label][:limit] for label in np.unique(labels)]))


def trial_rows(labels: Ints) -> Ints:
    """A few rows to try a model on, in which no class is rare unless it has no more."""
    classes = np.unique(labels)[:_TRIED_ROWS]
    rows = some_of_each_class(labels, _TRIED_ROWS // len(classes))
    return rows[np.isin(labels[rows], classes)]


def skill(model: nn.Module, data: Data) -> float:
    """Balanced accuracy above chance, on the `trial_rows`."""
    rows = data.subset(trial_rows(data.labels))
    right = outputs_of(model, rows).argmax(1).cpu().numpy() == rows.labels
    recalls = [right[rows.labels == label].mean() for label in np.unique(rows.labels)]
    return float(np.mean(recalls)) - 1 / len(recalls)


def knows(model: nn.Module, data: Data) -> bool:
    """Whether the model was surely trained on data like this."""
    return skill(model, data) > _SURELY_TRAINED


def logits(model: nn.Module, data: object) -> Floats:
    """`outputs_of` as a float64 array. A half-precision model is run as a float32 copy."""
    if dtype_of(model).itemsize < 4:
        model = copy.deepcopy(model).float()
    return outputs_of(model, as_data(data)).cpu().double().numpy()


def first_outputs(model: nn.Module, data: Data | Inputs, what: str = "data") -> Tensor:
    """The logits of a few rows or of one batch, or a clear error if the model cannot take them."""
    x = data.sample(model) if isinstance(data, Data) else data
    try:
        with evaluating(model):
            return answer_logits(model, x) if is_text(x) else forward(model, x)
    except (RuntimeError, TypeError, IndexError, AssertionError) as error:
        given = f"{x.dtype}, rows {tuple(x.shape[1:])}" if isinstance(x, Tensor) else ", ".join(x)
        raise InputError(f"the model cannot run on the {what} ({given}): {error}") from error


def check_fit(model: nn.Module, data: Data, what: str = "data") -> int:
    """Refuse data that the model cannot be trained on, and return its number of outputs."""
    if not len(data):
        raise InputError(f"the {what} is empty.")
    outputs = first_outputs(model, data, what)
    classes = outputs.shape[1]
    if classes < 2 and data.labels.max() > 0:
        raise InputError(
            "the model has one output. It needs one logit for each class, so two for two classes."
        )
    if data.labels.max() >= classes:
        raise InputError(
            f"the {what} has the label {data.labels.max()}, but the model has {classes} outputs."
        )
    if not outputs.isfinite().all():
        raise InputError(f"the model gives NaN or infinity on the {what}, before any training.")
    if classes > 1 and (outputs >= 0).all() and ((outputs.sum(1) - 1).abs() < 1e-4).all():
        raise InputError(
            "the model returns probabilities. Remove its final softmax, so that it gives logits."
        )
    return classes
