"""Selective synaptic dampening: shrink the weights that matter mostly to the forget set."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vestige.progress import tracked
from vestige.training.data import Data
from vestige.training.loop import trainable
from vestige.training.settings import Amount, Checked, Size
from vestige.unlearning.parts import batch_gradients
from vestige.unlearning.request import Request


@dataclass(frozen=True, kw_only=True)
class SSD(Checked):
    """Where I(forget) > alpha·I(all data), multiply the weight by min(dampening·I(all) / I(forget), 1).

    As in the authors' code, the importance I is the mean square of whole batches' gradients, in the rows'
    order. So alpha depends on `batch_size`, and on whether the rows are sorted by class. The ratio of the two
    importances is at most about 1 / (the forget set's share of the data), so a larger alpha selects nothing.
    """

    alpha: Amount = 8.0
    dampening: Amount = 1.0
    batch_size: Size = 64

    needs = ("forget", "retain")
    source = "Foster, Schoepf and Brintrup 2024"

    def __call__(self, model: nn.Module, request: Request) -> None:
        to_forget = self.importance(model, request.forget)
        to_all = self.importance(model, request.retain + request.forget)
        selected = self.dampen(model, to_forget, to_all)
        request.notes.append(f"Selected {selected:,} of {sum(each.numel() for each in to_all):,} weights.")

    def importance(self, model: nn.Module, data: Data) -> list[Tensor]:
        totals = [torch.zeros_like(parameter) for parameter in trainable(model)]
        count = data.batch_count(self.batch_size)
        for gradients in tracked(batch_gradients(model, data, self.batch_size), count):
            for total, gradient in zip(totals, gradients, strict=True):
                total.addcmul_(gradient, gradient)
        return [total / count for total in totals]

    def dampen(self, model: nn.Module, to_forget: list[Tensor], to_all: list[Tensor]) -> int:
        """Edit the weights, and return how many were selected."""
        count = 0
        with torch.no_grad():
            for parameter, forget, everything in zip(trainable(model), to_forget, to_all, strict=True):
                selected = forget > self.alpha * everything
                parameter.mul_(torch.where(selected, (self.dampening * everything / forget).clamp(max=1), 1))
                count += int(selected.sum())
        return count
