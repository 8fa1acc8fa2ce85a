"""Representation misdirection: send one block's output on the forgotten texts to a random point."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vestige.errors import InputError
from vestige.training.answers import answer_logits, at_answers, by_row, predicting
from vestige.training.calling import Inputs
from vestige.training.data import Batch
from vestige.training.layers import blocks_of, output_of
from vestige.training.loop import trainable
from vestige.training.settings import Count, Positive
from vestige.unlearning.language.tuning import TextTuning
from vestige.unlearning.request import Request


@dataclass(frozen=True, kw_only=True)
class RMU(TextTuning):
    """Minimise MSE(h(forget), c·u) + α·MSE(h(retain), h₀(retain)).

    h is the output of block number `layer`, counted from 0, and h₀ the original's. By default it is the
    middle one of the blocks that move. u is drawn uniformly from [0, 1) and scaled to norm 1. Each error is
    averaged over a row's answer and then over the rows. It is taken at the positions that predict the
    answer, one before those that open-unlearning takes, so that the answer's first token is covered too.
    """

    c: Positive = 2.0
    alpha: Positive = 1.0
    layer: Count | None = None

    needs = ("texts", "forget", "retain")
    source = "Li et al. 2024"

    def __call__(self, model: nn.Module, request: Request) -> None:
        blocks = self.moving_blocks(model)
        layer = blocks[(len(blocks) - 1) // 2] if self.layer is None else self.layer
        if layer not in blocks:
            raise InputError(f"rmu: layer cannot be {layer}. Blocks {blocks[0]} to {blocks[-1]} move.")
        if not (self.lora or trainable(blocks_of(model)[layer])):
            raise InputError(f"rmu: block {layer} is frozen. Choose another layer, or set lora.")
        with torch.no_grad():
            like = block_output(model, layer, request.forget.sample(model))[0]
        target = self.c * F.normalize(torch.rand_like(like), dim=0)
        original = _copy_up_to(model, layer)

        def forget_term(model: nn.Module, batch: Batch) -> Tensor:
            return mean_square(block_output(model, layer, batch.x) - target, batch.x)

        def retain_term(model: nn.Module, batch: Batch) -> Tensor:
            with torch.no_grad():
                before = block_output(original, layer, batch.x)
            return mean_square(block_output(model, layer, batch.x) - before, batch.x)

        with self.moving(model) as moving:
            self.minimise(moving, request, forget_term, self.alpha, retain_term)


def _copy_up_to(model: nn.Module, layer: int) -> nn.Module:
    """The later blocks are never run, so they are shared."""
    return copy.deepcopy(model, {id(block): block for block in blocks_of(model)[layer + 1 :]})


def mean_square(differences: Tensor, x: Inputs) -> Tensor:
    return (by_row(differences.square().mean(1), x).sum(1) / predicting(x).sum(1)).mean()


def block_output(model: nn.Module, layer: int, x: Inputs) -> Tensor:
    """(answer tokens, width)."""
    states = output_of(blocks_of(model)[layer], lambda: answer_logits(model, x))
    if states is None or states.ndim != 3:
        raise InputError(
            f"rmu needs blocks that give one state for each token, and those of a {type(model).__name__} do "
            "not. Choose another method."
        )
    return at_answers(states, x).float()
