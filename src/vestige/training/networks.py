"""The built-in networks. Each is a `features` part followed by a linear `head`.

No ReLU works in place, since that breaks the hooks that read per-example gradients.
"""

import math
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Literal, get_args

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vestige.errors import InputError, unknown_name

Norm = Literal["batch", "group"]
Shape = tuple[int, ...]
Body = tuple[list[nn.Module], int]
"""Layers, and the number of features that they end with."""


def _convolution(before: int, after: int, kernel: int, stride: int, norm: Norm) -> list[nn.Module]:
    return [
        nn.Conv2d(before, after, kernel, stride, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(after) if norm == "batch" else nn.GroupNorm(math.gcd(after, 8), after),
    ]


def _stack(channels: int, plan: Sequence[tuple[int, int, int]], norm: Norm) -> list[nn.Module]:
    """Convolutions, each given as (channels, kernel, stride), with their normalisation and ReLU."""
    layers: list[nn.Module] = []
    for after, kernel, stride in plan:
        layers += [*_convolution(channels, after, kernel, stride, norm), nn.ReLU()]
        channels = after
    return layers


class _PaddedShortcut(nn.Module):
    """He et al.'s shortcut without weights: every second pixel, with zero channels on both sides."""

    def __init__(self, added: int) -> None:
        super().__init__()
        self.padding = (0, 0, 0, 0, added // 2, added - added // 2)

    def forward(self, x: Tensor) -> Tensor:
        return F.pad(x[:, :, ::2, ::2], self.padding)


class _Block(nn.Module):
    def __init__(self, before: int, after: int, norm: Norm, projected: bool) -> None:
        super().__init__()
        stride = 1 if before == after else 2
        self.residual = nn.Sequential(
            *_stack(before, [(after, 3, stride)], norm), *_convolution(after, after, 3, 1, norm)
        )
        self.shortcut: nn.Module = nn.Identity()
        if stride == 2 and projected:
            self.shortcut = nn.Sequential(*_convolution(before, after, 1, 2, norm))
        elif stride == 2:
            self.shortcut = _PaddedShortcut(after - before)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.residual(x) + self.shortcut(x))


def _resnet(blocks: Sequence[int], *, projected: bool) -> Callable[[Shape, int, Norm], Body]:
    def body(shape: Shape, width: int, norm: Norm) -> Body:
        layers, channels = _stack(shape[0], [(width, 3, 1)], norm), width
        for stage, count in enumerate(blocks):
            for _ in range(count):
                layers.append(_Block(channels, width * 2**stage, norm, projected))
                channels = width * 2**stage
        return [*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten()], channels

    return body


def _allcnn(shape: Shape, width: int, norm: Norm) -> Body:
    narrow, wide, halving = (width, 3, 1), (2 * width, 3, 1), (2 * width, 3, 2)
    plan = [narrow, narrow, halving, wide, wide, halving, wide, (2 * width, 1, 1)]
    return [*_stack(shape[0], plan, norm), nn.AdaptiveAvgPool2d(1), nn.Flatten()], 2 * width


def _cnn(shape: Shape, width: int, norm: Norm) -> Body:
    layers = _stack(shape[0], [(width, 3, 2), (2 * width, 3, 2), (4 * width, 3, 2)], norm)
    return [*layers, nn.Flatten()], 4 * width * math.ceil(shape[1] / 8) * math.ceil(shape[2] / 8)


def _mlp(shape: Shape, width: int, norm: Norm) -> Body:
    first, second = nn.Linear(math.prod(shape), width), nn.Linear(width, width)
    return [nn.Flatten(), first, nn.ReLU(), second, nn.ReLU()], width


class _Patches(nn.Module):
    """An image as a grid of at most 4×4 tokens, each with its learnt position."""

    def __init__(self, shape: Shape, width: int) -> None:
        super().__init__()
        size = (math.ceil(shape[1] / 4), math.ceil(shape[2] / 4))
        self.padding = (0, -shape[2] % size[1], 0, -shape[1] % size[0])
        self.embed = nn.Conv2d(shape[0], width, size, size)
        tokens = math.ceil(shape[1] / size[0]) * math.ceil(shape[2] / size[1])
        self.positions = nn.Parameter(0.1 * torch.randn(tokens, width))

    def forward(self, x: Tensor) -> Tensor:
        tokens: Tensor = self.embed(F.pad(x, self.padding)).flatten(2).transpose(1, 2) + self.positions
        return tokens


class _Attending(nn.Module):
    """A pre-norm transformer block. Its matrices are plain linear layers, which every method can reach."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = math.gcd(width, 4)
        self.before = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.after = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.before(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.after(F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2))
        output: Tensor = x + self.mlp(x)
        return output


class _MeanToken(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mean(1)


def _vit(shape: Shape, width: int, norm: Norm) -> Body:
    blocks = [_Attending(width) for _ in range(3)]
    return [_Patches(shape, width), *blocks, nn.LayerNorm(width), _MeanToken()], width


# name: (body, default width)
NETWORKS: dict[str, tuple[Callable[[Shape, int, Norm], Body], int]] = {
    "allcnn": (_allcnn, 96),
    "resnet18": (_resnet((2, 2, 2, 2), projected=True), 64),
    "resnet34": (_resnet((3, 4, 6, 3), projected=True), 64),
    "resnet20": (_resnet((3, 3, 3), projected=False), 16),
    "cnn": (_cnn, 16),
    "mlp": (_mlp, 128),
    "vit": (_vit, 48),
}


def build_network(
    name: str, input_shape: Sequence[int], classes: int, *, width: int | None = None, norm: Norm = "batch"
) -> nn.Module:
    """An untrained network, initialised from PyTorch's generator.

    `input_shape` is one row as the model gets it: (channels, height, width) for images. `width` is the first
    layer's size, which the others follow. `norm` is for the convolutional networks.
    """
    if name not in NETWORKS:
        raise unknown_name("network", name, NETWORKS)
    if norm not in get_args(Norm):
        raise unknown_name("norm", norm, get_args(Norm))
    if name != "mlp" and len(input_shape) != 3:
        raise InputError(f"{name} needs images, not rows of shape {tuple(input_shape)}. Use the network mlp.")
    if classes < 1 or (width is not None and width < 1):
        raise InputError(f"a network needs at least one class and a width of 1, not {classes} and {width}.")
    body, default_width = NETWORKS[name]
    layers, features = body(tuple(input_shape), width or default_width, norm)
    return nn.Sequential(OrderedDict(features=nn.Sequential(*layers), head=nn.Linear(features, classes)))
