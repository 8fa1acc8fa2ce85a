"""Unrolling SGD, in the form that "The Illusion of Forgetting" runs.

Thudi et al. add back the forget set's gradients at a checkpoint from before it was trained on. A finished
model has no such checkpoint, so this form makes one more pass over the forget set and adds back that pass's.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vestige.training.data import Data
from vestige.training.loop import BatchNorm, Diverged, Trainer, fit, is_finite, trainable
from vestige.training.settings import Amount, Checked, Size
from vestige.unlearning.parts import recipe_of
from vestige.unlearning.request import Request


@dataclass(frozen=True, kw_only=True)
class Unroll(Checked):
    """Descend on the forget set, then the retain set, then add back sigma × the first pass's gradients."""

    lr: Amount = 0.03
    sigma: Amount = 0.1
    batch_size: Size = 256
    retain_batch_size: Size = 128
    batch_norm: BatchNorm = "train"

    needs = ("forget", "retain")
    source = "Thudi et al. 2022, as in The Illusion of Forgetting"

    def __call__(self, model: nn.Module, request: Request) -> None:
        summed = _descend(self, model, request.forget)
        recipe = recipe_of(self, batch_size=self.retain_batch_size)
        fit(model, request.retain, recipe, batch_norm=self.batch_norm)
        _add_back(model, summed, self.sigma)


@dataclass(frozen=True, kw_only=True)
class UnrollF(Checked):
    """Unroll without the retain set, which comes to θ + (sigma − lr) × the summed gradients."""

    lr: Amount = 0.03
    sigma: Amount = 0.12
    batch_size: Size = 256
    batch_norm: BatchNorm = "train"

    needs = ("forget",)
    source = "Thudi et al. 2022, as in The Illusion of Forgetting"

    def __call__(self, model: nn.Module, request: Request) -> None:
        _add_back(model, _descend(self, model, request.forget), self.sigma)


def _descend(method: Unroll | UnrollF, model: nn.Module, data: Data) -> dict[Tensor, Tensor]:
    """Train, and return the sum of all the steps' gradients."""
    summed: dict[Tensor, Tensor] = {parameter: torch.zeros_like(parameter) for parameter in trainable(model)}

    def record() -> None:
        for parameter, total in summed.items():
            if parameter.grad is not None:
                total.add_(parameter.grad)

    Trainer(model, recipe_of(method), batch_norm=method.batch_norm, before_step=record).fit(data)
    return summed


def _add_back(model: nn.Module, summed: dict[Tensor, Tensor], sigma: float) -> None:
    with torch.no_grad():
        for parameter, total in summed.items():
            parameter.add_(sigma * total)
    if not is_finite(model):
        raise Diverged(f"the step that adds the gradients back overflowed. Lower sigma, which is {sigma:g}.")
