"""Fisher forgetting: noise in the weights that matter least to the retain set."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vestige.training.information import fisher_information
from vestige.training.settings import Amount, Checked, Count, Size
from vestige.unlearning.parts import random_rows
from vestige.unlearning.request import Request

_HEAD_CAP, _CAP = 100, 1000
_FORGOTTEN_VARIANCE = 1e-4


@dataclass(frozen=True, kw_only=True)
class Fisher(Checked):
    """Add Gaussian noise of variance about alpha / F, and reset the forgotten classes' rows of the head.

    F is the exact per-example Fisher diagonal, over at most `rows` random rows of the retain set. The reset
    alone hides a class, whatever alpha is. "The Illusion of Forgetting" runs three `rounds`.
    """

    alpha: Amount = 1e-7
    rounds: Count = 1
    rows: Size = 2000
    batch_size: Size = 64

    needs = ("retain", "head")
    source = "Golatkar, Achille and Soatto 2020"

    def __call__(self, model: nn.Module, request: Request) -> None:
        head = set(request.head(model).requires_grad_(True).parameters())
        forgotten = list(request.classes)
        for _ in range(self.rounds):
            information = fisher_information(model, random_rows(request.retain, self.rows), self.batch_size)
            with torch.no_grad():
                for parameter, values in information.items():
                    in_head = parameter in head
                    variance = self.variance(values, in_head, forgotten)
                    if in_head:
                        parameter[forgotten] = 0
                    parameter.add_(variance.sqrt() * torch.randn_like(parameter))

    def variance(self, information: Tensor, in_head: bool, forgotten: list[int]) -> Tensor:
        variance: Tensor = self.alpha * (1 / (information + 1e-8)).clamp(max=_HEAD_CAP if in_head else _CAP)
        if variance.ndim > 1:
            variance = variance.mean(1, keepdim=True).expand_as(information).clone()
        if in_head:
            variance[forgotten] = _FORGOTTEN_VARIANCE
        return 10 * variance if in_head or variance.ndim == 1 else variance
