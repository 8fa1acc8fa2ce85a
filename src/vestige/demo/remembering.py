"""Running GPT-2's frozen blocks once for each text, however many copies of the model share them."""

from typing import Any, ClassVar

import torch
from torch import Tensor
from transformers.models.gpt2.modeling_gpt2 import GPT2Block


class RememberingBlock(GPT2Block):  # type: ignore[no-untyped-call]
    """For blocks below all that train, and rows that are padded on the right. It halves the demo's cost."""

    outputs: ClassVar[dict[int, Tensor]] = {}

    def forward(self, states: Tensor, *others: Any, **named: Any) -> Tensor:
        if named.get("use_cache"):  # generation, which needs the block's keys and values too
            return super().forward(states, *others, **named)  # type: ignore[no-any-return]
        weights = self.mlp.c_fc.weight[0].numpy().tobytes()  # they tell blocks apart, quantised ones too
        keys = [hash((weights, row.numpy().tobytes())) for row in states]
        if not self.outputs.keys() >= set(keys):
            for key, row in zip(keys, super().forward(states, *others, **named), strict=True):
                self.outputs.setdefault(key, row)
        return torch.stack([self.outputs[key] for key in keys])
