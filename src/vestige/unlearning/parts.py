"""Small pieces that several methods are made of."""

import copy
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vestige.errors import InputError
from vestige.training.calling import Inputs, forward
from vestige.training.data import Data
from vestige.training.devices import device_of
from vestige.training.inference import check_fit, first_outputs
from vestige.training.loop import build, cross_entropy, gradients, trainable
from vestige.training.recipe import Recipe
from vestige.unlearning.request import Request

_PLAIN_SGD = Recipe(epochs=1, momentum=0, weight_decay=0, schedule="constant")


def recipe_of(method: object, **others: Any) -> Recipe:
    """One epoch of plain SGD at a constant rate, but for the method's settings of the same names."""
    names = [field.name for field in dataclasses.fields(Recipe) if hasattr(method, field.name)]
    return dataclasses.replace(_PLAIN_SGD, **{name: getattr(method, name) for name in names} | others)


def output_count(request: Request, data: Data) -> int:
    return first_outputs(request.original, data).shape[1]


def fresh_model(request: Request, data: Data) -> nn.Module:
    """An untrained model from the caller's factory."""
    model = build(request.factory, device_of(request.original))
    outputs, expected = check_fit(model, data.for_model(model)), output_count(request, data)
    if outputs != expected:
        raise InputError(f"the factory's model has {outputs} outputs, but the original has {expected}.")
    return model


def reset_copy(model: nn.Module) -> nn.Module:
    fresh = copy.deepcopy(model)
    with torch.no_grad():
        # A parameter that no layer knows how to reset, such as a position embedding, keeps only its scale.
        for parameter in fresh.parameters():
            parameter.copy_(torch.randn_like(parameter) * parameter.square().mean().sqrt())
    for module in reversed(list(fresh.modules())):
        reset = getattr(module, "reset_parameters", getattr(module, "_reset_parameters", None))
        if reset is not None:
            reset()
    return fresh


def teacher_logits(teacher: nn.Module, x: Inputs) -> Tensor:
    with torch.no_grad():
        return forward(teacher, x)


def masked_targets(original: nn.Module, x: Inputs, forgotten: Tensor, temperature: float = 1) -> Tensor:
    """The original's probabilities over the retained classes alone."""
    # Masking logits, since zeroing the probabilities of a confident model would leave 0 / 0.
    return (teacher_logits(original, x) / temperature).masked_fill(forgotten, -torch.inf).softmax(1)


def divergence(teacher: Tensor, student: Tensor, temperature: float) -> Tensor:
    """KL(softmax(teacher / T) ‖ softmax(student / T)) of two batches of logits, averaged over the rows."""
    log_teacher, log_student = (teacher / temperature).log_softmax(1), (student / temperature).log_softmax(1)
    return F.kl_div(log_student, log_teacher, reduction="batchmean", log_target=True)


def left_out(model: nn.Module, covered: Iterable[Tensor]) -> str:
    """The trainable matrices that are not covered, counted and named for a note. Empty if there are none."""
    known = set(covered)
    named = model.named_parameters()
    others = {
        name: each for name, each in named if each.requires_grad and each.ndim > 1 and each not in known
    }
    names = ", ".join(list(others)[:3]) + (f" and {len(others) - 3} more" if len(others) > 3 else "")
    return f"{sum(each.numel() for each in others.values()):,} weights in {names}" if others else ""


def random_rows(data: Data, count: int) -> Data:
    return data if count >= len(data) else data.subset(torch.randperm(len(data))[:count])


def batch_gradients(model: nn.Module, data: Data, batch_size: int) -> Iterator[tuple[Tensor, ...]]:
    """For each batch in order, the gradient of its mean cross-entropy for every trainable parameter."""
    parameters = trainable(model)
    for batch in data.batches(batch_size):
        yield gradients(cross_entropy(model, batch), parameters)


def largest(scores: Sequence[Tensor], count: int) -> list[Tensor]:
    """Masks of exactly the `count` highest scores, ranked across all the tensors."""
    flat = torch.cat([score.flatten() for score in scores])
    chosen = torch.zeros_like(flat, dtype=torch.bool)
    chosen[flat.argsort(descending=True, stable=True)[:count]] = True
    parts = chosen.split([score.numel() for score in scores])
    return [part.view(score.shape) for part, score in zip(parts, scores, strict=True)]


def keeping_fixed(parameters: Sequence[Tensor], free: Sequence[Tensor]) -> Callable[[], None]:
    """A step to run after the optimiser's, which puts back every entry that is not free.

    Masking the gradients would not do: weight decay moves an entry whose gradient is zero.
    """
    held = [parameter.detach().clone() for parameter in parameters]

    def put_back() -> None:
        for parameter, mask, value in zip(parameters, free, held, strict=True):
            parameter.copy_(torch.where(mask, parameter, value))

    return put_back
