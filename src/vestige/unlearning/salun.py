"""SalUn: random labels, applied only to the weights that matter most to the forget set."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vestige.training.data import Data
from vestige.training.loop import trainable
from vestige.training.settings import Amount, Count, Momentum, Share, Size
from vestige.unlearning.parts import batch_gradients, keeping_fixed, largest
from vestige.unlearning.random_labels import Labels, train_on_random_labels
from vestige.unlearning.request import Need, Request
from vestige.unlearning.stopping import Stepping


@dataclass(frozen=True, kw_only=True)
class SalUn(Stepping):
    """Train on random labels, changing only the `share` of weights with the largest forget-set gradient.

    "The Illusion of Forgetting" runs it with `use_retain=False`, `labels="retained"`, plain SGD and
    `batch_norm="eval"`.
    """

    share: Share = 0.5
    labels: Labels = "all"
    use_retain: bool = True
    lr: Amount = 0.013
    epochs: Count = 2
    batch_size: Size = 256
    momentum: Momentum = 0.9
    weight_decay: Amount = 5e-4

    source = "Fan et al. 2024"

    @property
    def needs(self) -> tuple[Need, ...]:
        return ("forget", "retain") if self.use_retain else ("forget",)

    def __call__(self, model: nn.Module, request: Request) -> None:
        put_back = keeping_fixed(trainable(model), self.salient(model, request.forget))
        trainer = self.trainer(model, request, after_step=put_back)
        train_on_random_labels(trainer, request, self.labels, self.use_retain)

    def salient(self, model: nn.Module, forget: Data) -> list[Tensor]:
        """Masks of the entries that may change. Gradients are summed first, and only then made absolute."""
        totals = [torch.zeros_like(parameter) for parameter in trainable(model)]
        for gradients in batch_gradients(model, forget, self.batch_size):
            totals = [total + gradient for total, gradient in zip(totals, gradients, strict=True)]
        count = math.floor(self.share * sum(total.numel() for total in totals))
        return largest([total.abs() for total in totals], count)
