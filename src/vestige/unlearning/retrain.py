"""Training on the retained rows: from scratch, which defines forgetting, or onward from the original."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vestige.training.calling import forward
from vestige.training.data import Batch
from vestige.training.loop import fit
from vestige.training.settings import Amount, Checked, Count, Momentum, Size
from vestige.unlearning.parts import fresh_model
from vestige.unlearning.request import Need, Request, forgotten_mask
from vestige.unlearning.stopping import Stepping


@dataclass(frozen=True, kw_only=True)
class Retrain(Checked):
    """Train a new model on the retain set with the original recipe.

    With `forgotten_outputs="trained"` the model keeps all its outputs, and learns never to predict the
    forgotten ones. With "untrained" they are left out of training and come back as they were initialised,
    as "The Illusion of Forgetting" describes. The two give very different probabilities for those classes.
    """

    forgotten_outputs: Literal["trained", "untrained"] = "trained"

    source = "exact unlearning"

    @property
    def needs(self) -> tuple[Need, ...]:
        extra: tuple[Need, ...] = ("classes", "head") if self.forgotten_outputs == "untrained" else ()
        return ("retain", "factory", "recipe", *extra)

    def __call__(self, model: nn.Module, request: Request) -> nn.Module:
        fresh = fresh_model(request, request.retain)
        if self.forgotten_outputs == "trained":
            fit(fresh, request.retain, request.recipe)
        else:
            _fit_without_forgotten_outputs(fresh, request)
        return fresh


def _fit_without_forgotten_outputs(model: nn.Module, request: Request) -> None:
    head = request.head(model)
    forgotten = forgotten_mask(request, head.out_features)

    def loss(model: nn.Module, batch: Batch) -> Tensor:
        return F.cross_entropy(forward(model, batch.x).masked_fill(forgotten, -torch.inf), batch.y)

    initial = [parameter.detach()[forgotten] for parameter in head.parameters()]
    fit(model, request.retain, request.recipe, loss)
    with torch.no_grad():  # undo weight decay, the one thing that reached these rows
        for parameter, rows in zip(head.parameters(), initial, strict=True):
            parameter[forgotten] = rows


@dataclass(frozen=True, kw_only=True)
class Finetune(Stepping):
    """Keep training on the retain set, so that the rest fades."""

    lr: Amount = 0.1
    epochs: Count = 2
    batch_size: Size = 128
    momentum: Momentum = 0.9
    weight_decay: Amount = 5e-4
    schedule: Literal["constant", "cosine"] = "constant"

    needs = ("retain",)
    source = "Golatkar, Achille and Soatto 2020"

    def __call__(self, model: nn.Module, request: Request) -> None:
        self.trainer(model, request).fit(request.retain)
