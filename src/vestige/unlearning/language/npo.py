"""Negative preference optimisation: ascent that fades once an answer is far less likely than it was."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vestige.training.answers import answer_losses
from vestige.training.calling import Inputs
from vestige.training.settings import Amount, Positive
from vestige.unlearning.language.tuning import TextTuning
from vestige.unlearning.request import Need, Request


@dataclass(frozen=True, kw_only=True)
class NPO(TextTuning):
    """Minimise −(2/β)·mean log σ(β(S − S₀)) + α·CE(retain).

    S is a forget row's summed answer loss, and S₀ the same under the original model.
    """

    beta: Positive = 0.1
    alpha: Amount = 1.0

    source = "Zhang et al. 2024"

    @property
    def needs(self) -> tuple[Need, ...]:
        return ("texts", "forget", "retain") if self.alpha else ("texts", "forget")

    def forget_term(self, model: nn.Module, original: nn.Module, x: Inputs) -> Tensor:
        with torch.no_grad():
            before = answer_losses(original, x)
        return -2 / self.beta * F.logsigmoid(self.beta * (answer_losses(model, x) - before)).mean()

    def __call__(self, model: nn.Module, request: Request) -> None:
        self.minimise(
            model, request, lambda model, x: self.forget_term(model, request.original, x), self.alpha
        )
