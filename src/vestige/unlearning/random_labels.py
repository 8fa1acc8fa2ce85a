"""Training the forget set towards labels that are drawn afresh in every pass."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from vestige.training.data import Batch
from vestige.training.loop import Trainer, cross_entropy
from vestige.training.settings import Amount, Count, Momentum, Size
from vestige.unlearning.parts import output_count
from vestige.unlearning.request import Need, Request, forgotten_mask
from vestige.unlearning.stopping import Stepping

Labels = Literal["retained", "all"]
"""Which classes are drawn from. When single records are forgotten, every class is a retained one."""


@dataclass(frozen=True, kw_only=True)
class RandomLabels(Stepping):
    """Train the forget set on random labels. With `use_retain`, a retain pass ends each epoch."""

    labels: Labels = "retained"
    use_retain: bool = False
    lr: Amount = 1.5e-3
    epochs: Count = 5
    batch_size: Size = 256
    momentum: Momentum = 0.0
    weight_decay: Amount = 0.0

    source = "Golatkar, Achille and Soatto 2020"

    @property
    def needs(self) -> tuple[Need, ...]:
        return ("forget", "retain") if self.use_retain else ("forget",)

    def __call__(self, model: nn.Module, request: Request) -> None:
        trainer = self.trainer(model, request)
        train_on_random_labels(trainer, request, self.labels, self.use_retain)


def train_on_random_labels(trainer: Trainer, request: Request, labels: Labels, use_retain: bool) -> None:
    forgotten = forgotten_mask(request, output_count(request, request.forget))
    (choices,) = torch.where(~forgotten | (labels == "all"))

    def loss(model: nn.Module, batch: Batch) -> Tensor:
        drawn = choices[torch.randint(len(choices), batch.y.shape, device=choices.device)]
        return cross_entropy(model, batch._replace(y=drawn))

    for _ in trainer.epochs():
        trainer.run_epoch(request.forget, loss)
        if use_retain:
            trainer.run_epoch(request.retain)
