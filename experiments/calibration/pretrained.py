"""MiniLM and ResNet-50, cut before their last block so that what comes earlier is computed once."""

import copy
from functools import cache

import torch
from torch import nn
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

TOKENS = 12
_MINILM, _RESNET = "sentence-transformers/all-MiniLM-L6-v2", "microsoft/resnet-50"


@cache
def _load(name: str) -> nn.Module:
    return AutoModel.from_pretrained(name).eval()


class LastLayer(nn.Module):
    """MiniLM's last layer, averaged over tokens. The states of padding are zero."""

    def __init__(self) -> None:
        super().__init__()
        self.layer = copy.deepcopy(_load(_MINILM).encoder.layer[-1])

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        real = states.any(-1)
        states = self.layer(states, real[:, None, None])
        return (states * real[..., None]).sum(1) / real.sum(1, keepdim=True)


class LastBlock(nn.Module):
    """ResNet-50's last block, on maps that were pooled to one pixel."""

    def __init__(self) -> None:
        super().__init__()
        self.block = copy.deepcopy(_load(_RESNET).encoder.stages[-1].layers[-1])
        # On one pixel, only the centre of a 3 x 3 kernel is used.
        middle = self.block.layer[1].convolution
        middle.weight, middle.padding = nn.Parameter(middle.weight[..., 1:2, 1:2].clone()), (0, 0)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return self.block.eval()(maps).flatten(1)


@torch.no_grad()
def encode_text(texts: list[str], *, last_layer: bool) -> torch.Tensor:
    tokenizer, parts = AutoTokenizer.from_pretrained(_MINILM), []
    finish = LastLayer().eval() if last_layer else nn.Identity()
    for start in range(0, len(texts), 256):
        batch = texts[start : start + 256]
        tokens = tokenizer(
            batch, padding="max_length", truncation=True, max_length=TOKENS, return_tensors="pt"
        )
        states = _load(_MINILM)(**tokens, output_hidden_states=True).hidden_states[-2]
        parts.append(finish(states * tokens["attention_mask"][..., None]))
    return torch.cat(parts)


@torch.no_grad()
def encode_images(images: torch.Tensor, *, last_block: bool) -> torch.Tensor:
    network, parts = _load(_RESNET), []
    *stages, last = network.encoder.stages
    layers = nn.Sequential(network.embedder, *stages, *(last.layers if last_block else last.layers[:-1]))
    for batch in images.expand(-1, 3, -1, -1).split(128):
        batch = (functional.interpolate(batch, 64, mode="bilinear") - 0.45) / 0.225
        maps = layers(batch.contiguous(memory_format=torch.channels_last))
        parts.append(maps.mean((2, 3), keepdim=True))
    maps = torch.cat(parts)
    return (maps.flatten(1) if last_block else maps) / (maps.std() if last_block else 1)
