"""Sparse unlearning: fine-tuning that forgets more because few weights are left to remember with."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from vestige.errors import InputError
from vestige.training.data import Batch
from vestige.training.inference import first_outputs
from vestige.training.layers import Weighted, recording
from vestige.training.loop import cross_entropy, trainable
from vestige.training.settings import Amount, Count, Momentum, Share, Size
from vestige.unlearning.parts import keeping_fixed, largest, left_out
from vestige.unlearning.request import Request
from vestige.unlearning.stopping import Stepping


@dataclass(frozen=True, kw_only=True)
class Sparse(Stepping):
    """Zero the smallest convolution weights, ranked across all layers, then fine-tune the rest.

    A transformer's matrices are pruned with them, and a model without convolutions has its hidden linear
    layers pruned. The authors also rewind to an early checkpoint, which a finished model does not have.
    `mode="l1"` is their other form: no pruning, and the extra loss gamma·(1 − epoch / epochs)·‖θ‖₁.
    """

    mode: Literal["prune", "l1"] = "prune"
    sparsity: Share = 0.95
    gamma: Amount = 5e-4
    lr: Amount = 0.05
    epochs: Count = 2
    batch_size: Size = 128
    momentum: Momentum = 0.9
    weight_decay: Amount = 5e-4
    schedule: Literal["constant", "cosine"] = "constant"

    needs = ("retain",)
    source = "Jia et al. 2023"

    def __call__(self, model: nn.Module, request: Request) -> None:
        if self.mode == "prune":
            self._prune_and_finetune(model, request)
        else:
            self._finetune_with_l1(model, request)

    def _prune_and_finetune(self, model: nn.Module, request: Request) -> None:
        weights = _prunable(model, request)
        total = sum(weight.numel() for weight in weights)
        with torch.no_grad():
            kept = largest([weight.abs() for weight in weights], total - round(self.sparsity * total))
            for weight, mask in zip(weights, kept, strict=True):
                weight.mul_(mask)
        if emptied := sum(not mask.any() for mask in kept):
            request.notes.append(
                f"Pruning left {emptied} of {len(kept)} layers with no weights. Lower sparsity."
            )
        self.trainer(model, request, after_step=keeping_fixed(weights, kept)).fit(request.retain)

    def _finetune_with_l1(self, model: nn.Module, request: Request) -> None:
        trainer = self.trainer(model, request)

        def loss(model: nn.Module, batch: Batch) -> Tensor:
            norm = torch.stack([parameter.abs().sum() for parameter in trainable(model)]).sum()
            return cross_entropy(model, batch) + self.gamma * (1 - trainer.epoch / self.epochs) * norm

        trainer.fit(request.retain, loss)


def _prunable(model: nn.Module, request: Request) -> list[Tensor]:
    """The weights that are applied at every position: convolutions, and a transformer's matrices."""
    layers = [each for each in model.modules() if isinstance(each, Weighted) and each.weight.requires_grad]
    with recording(layers) as calls:
        first_outputs(model, request.retain)
    on_positions = {call.layer for call in calls if call.input.ndim > 2}
    attention = [each for each in model.modules() if isinstance(each, nn.MultiheadAttention)]
    packed = [
        each for layer in attention for each in layer.parameters() if each.ndim > 1 and each.requires_grad
    ]
    chosen = [layer for layer in layers if layer in on_positions or not isinstance(layer, nn.Linear)]
    if all(isinstance(layer, nn.Linear) for layer in layers):
        head = request.head(model)
        chosen = [layer for layer in layers if layer is not head]
        request.notes.append(
            "The model has no convolutions to prune, so its hidden linear layers were pruned."
        )
    if not chosen or not all(isinstance(layer.weight, nn.Parameter) for layer in chosen):
        raise InputError("sparse needs plain convolutions or hidden linear layers to prune. Use mode='l1'.")
    weights: list[Tensor] = list(dict.fromkeys([*(layer.weight for layer in chosen), *packed]))
    last = [each for call in calls[-1:] for each in call.layer.parameters()]  # nobody expects the head pruned
    if others := left_out(model, [*weights, *last]):
        request.notes.append(f"Pruning left out {others}.")
    return weights
