"""Two controls that forget nothing. Any check of unlearning must fail both."""

from dataclasses import dataclass

import torch
from torch import nn

from vestige.errors import InputError
from vestige.training.settings import Amount, Checked
from vestige.unlearning.request import Request


@dataclass(frozen=True, kw_only=True)
class NoUnlearning(Checked):
    """Return the model as it is."""

    needs = ()
    source = "control"

    def __call__(self, model: nn.Module, request: Request) -> nn.Module:
        return model


@dataclass(frozen=True, kw_only=True)
class BiasShift(Checked):
    """Hide the forgotten classes by lowering their biases in the head."""

    shift: Amount = 25.0

    needs = ("classes", "head")
    source = "control"

    def __call__(self, model: nn.Module, request: Request) -> None:
        head = request.head(model)
        if head.bias is None:
            raise InputError("bias-shift needs a head with a bias, and this model's has none.")
        with torch.no_grad():
            head.bias[list(request.classes)] -= self.shift
