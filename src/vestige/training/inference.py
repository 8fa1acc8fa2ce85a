"""Running a model without training it."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from vestige.errors import InputError
from vestige.progress import tracked
from vestige.stats.arrays import Floats
from vestige.training.answers import answer_logits
from vestige.training.calling import Inputs, forward, is_text
from vestige.training.data import Data, as_data
from vestige.training.devices import device_of, dtype_of, full_precision
from vestige.training.layers import overridden

BATCH_SIZE = 256
_TRIED_ROWS, _SURELY_TRAINED = 200, 0.3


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


def outputs_of(model: nn.Module, data: Data, batch_size: int = BATCH_SIZE) -> Tensor:
    """The logits of every row in order, without augmentation, on the model's device."""
    if not len(data):
        raise InputError("there are no rows to run the model on.")
    batches = tracked(data.for_model(model).batches(batch_size), data.batch_count(batch_size))
    with evaluating(model):
        return torch.cat([forward(model, batch.x) for batch in batches])


def accuracy(model: nn.Module, data: Data) -> float:
    return float((outputs_of(model, data).argmax(1).cpu().numpy() == data.labels).mean())


def skill(model: nn.Module, data: Data) -> float:
    """Accuracy above that of always naming the commonest class, on a sample of the rows."""
    rows = data.subset(np.random.default_rng(0).permutation(len(data))[:_TRIED_ROWS])
    return accuracy(model, rows) - float(np.bincount(rows.labels).max() / len(rows))


def knows(model: nn.Module, data: Data) -> bool:
    """Whether the model was surely trained on data like this. Classes count alike, however rare some are."""
    order = np.random.default_rng(0).permutation(len(data))
    classes = np.unique(data.labels)[:_TRIED_ROWS]
    parts = [order[data.labels[order] == label][: _TRIED_ROWS // len(classes)] for label in classes]
    rows = data.subset(np.concatenate(parts))
    right = outputs_of(model, rows).argmax(1).cpu().numpy() == rows.labels
    balanced_accuracy = float(np.mean([right[rows.labels == label].mean() for label in classes]))
    return balanced_accuracy > 1 / len(classes) + _SURELY_TRAINED


def logits(model: nn.Module, data: object, *, batch_size: int = BATCH_SIZE) -> Floats:
    """`outputs_of` as a float64 array. A half-precision model is run as a float32 copy."""
    if dtype_of(model).itemsize < 4:
        model = copy.deepcopy(model).float()
    return outputs_of(model, as_data(data), batch_size).cpu().double().numpy()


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
