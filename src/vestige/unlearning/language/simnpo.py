"""SimNPO: NPO on each answer's mean loss, with no original model to compare with."""

from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional as F

from vestige.training.answers import answer_losses, predicting
from vestige.training.data import Batch
from vestige.training.settings import Amount, Positive
from vestige.unlearning.language.tuning import TextTuning
from vestige.unlearning.request import Need, Request


@dataclass(frozen=True, kw_only=True)
class SimNPO(TextTuning):
    """Minimise −γ·(2/β)·mean log σ(β(S/T − δ)) + α·CE(retain).

    S is a forget row's summed answer loss, and T the number of its answer's tokens.
    """

    beta: Positive = 4.5
    delta: Amount = 0.0
    gamma: Positive = 0.125
    alpha: Amount = 1.0

    source = "Fan et al. 2024"

    @property
    def needs(self) -> tuple[Need, ...]:
        return ("texts", "forget", "retain") if self.alpha else ("texts", "forget")

    def forget_term(self, model: nn.Module, batch: Batch) -> Tensor:
        margin = answer_losses(model, batch.x) / predicting(batch.x).sum(1) - self.delta
        return -self.gamma * 2 / self.beta * F.logsigmoid(self.beta * margin).mean()

    def __call__(self, model: nn.Module, request: Request) -> None:
        with self.moving(model) as moving:
            self.minimise(moving, request, self.forget_term, self.alpha)
