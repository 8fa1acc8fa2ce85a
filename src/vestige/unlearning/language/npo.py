"""Negative preference optimisation: ascent that fades once an answer is far less likely than it was."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vestige.training.answers import answer_losses
from vestige.training.data import Batch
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

    def __call__(self, model: nn.Module, request: Request) -> None:
        with self.moving(model) as moving:
            with torch.no_grad(), moving.autocast():
                batches = request.forget.batches(self.batch_size)
                before = torch.cat([answer_losses(model, batch.x) for batch in batches])

            def forget_term(model: nn.Module, batch: Batch) -> Tensor:
                rise = answer_losses(model, batch.x) - before[batch.rows]
                return -2 / self.beta * F.logsigmoid(self.beta * rise).mean()

            self.minimise(moving, request, forget_term, self.alpha)
