"""A model's layers: their kinds, and watching or changing them for the length of a run."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.modules.batchnorm import _BatchNorm
from torch.utils.checkpoint import checkpoint

from vestige.errors import InputError

Weighted = nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d
"""Layers that apply one matrix to `patches` of their input."""
Normalising = _BatchNorm | nn.GroupNorm | nn.LayerNorm

Override = tuple[object, str, object]
"""An object, the name of one of its attributes, and a value for it."""


def batch_norms(model: nn.Module) -> list[nn.Module]:
    return [module for module in model.modules() if isinstance(module, _BatchNorm)]


def blocks_of(model: nn.Module) -> nn.ModuleList:
    """The transformer's blocks: its list of layers that has the most weights."""
    lists = [module for module in model.modules() if isinstance(module, nn.ModuleList)]
    if not lists:
        raise InputError(f"cannot find the blocks of a {type(model).__name__}.")
    return max(lists, key=lambda layers: sum(map(torch.numel, layers.parameters())))


def patches(layer: Weighted, x: Tensor) -> Tensor:
    """The vectors that the layer's weight rows multiply, as (batch, groups, positions, inputs).

    The last axis is ordered like `layer.weight.flatten(1)`. Stride, padding and dilation are the layer's own.
    """
    if isinstance(layer, nn.Linear):
        return x.reshape(len(x), 1, -1, layer.in_features)
    mode = "constant" if layer.padding_mode == "zeros" else layer.padding_mode
    windows = F.pad(x, layer._reversed_padding_repeated_twice, mode=mode)
    axes = len(layer.kernel_size)
    for axis, (size, stride, gap) in enumerate(
        zip(layer.kernel_size, layer.stride, layer.dilation, strict=True)
    ):
        windows = windows.unfold(2 + axis, gap * (size - 1) + 1, stride)[..., ::gap]
    # From (batch, channels, *positions, *kernel) to (batch, channels, *kernel, *positions).
    windows = windows.permute(0, 1, *range(2 + axes, 2 + 2 * axes), *range(2, 2 + axes))
    return windows.reshape(len(x), layer.groups, layer.weight[0].numel(), -1).transpose(2, 3)


class Call(NamedTuple):
    layer: nn.Module
    input: Tensor
    output: Tensor


@contextmanager
def recording(layers: Sequence[nn.Module]) -> Iterator[list[Call]]:
    """A list that gains an entry whenever one of these layers runs."""
    calls: list[Call] = []

    def record(
        layer: nn.Module, args: tuple[Tensor, ...], kwargs: dict[str, Tensor], output: Tensor
    ) -> Tensor:
        calls.append(Call(layer, (*args, *kwargs.values())[0], output))
        return output.clone()  # what follows may work in place

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(record, with_kwargs=True))
        yield calls


class _Reached(Exception):
    """Ends a pass early."""


def output_of(layer: nn.Module, run: Callable[[], object]) -> Tensor | None:
    """The layer's first output in this pass, which goes no further. None if the layer does not run."""
    found = []

    def stop(_: nn.Module, __: object, output: Tensor | tuple[Tensor, ...]) -> None:
        found.append(output[0] if isinstance(output, tuple) else output)
        raise _Reached

    with layer.register_forward_hook(stop), suppress(_Reached):
        run()
    return found[0] if found else None


@contextmanager
def overridden(overrides: Iterable[Override]) -> Iterator[None]:
    with ExitStack() as undo:
        for owner, name, value in overrides:
            if isinstance(owner, nn.Module) and name not in vars(owner):  # a method, which copies would keep
                undo.callback(delattr, owner, name)
            else:
                undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


def checkpointing(model: nn.Module, asked: bool) -> Iterator[Override]:
    """What makes each block run again for its gradients: if that is asked for, or the model came with it on.

    This stands in for Transformers' own, which does nothing without dropout's training mode, and whose
    reentrant kind cannot give the gradients of chosen weights alone.
    """
    own = [module for module in model.modules() if vars(module).get("gradient_checkpointing") is True]
    if not (asked or own):
        return
    for module in own:
        yield module, "gradient_checkpointing", False
    for block in blocks_of(model):
        yield block, "forward", partial(checkpoint, block.forward, use_reentrant=False)
    if getattr(config := getattr(model, "config", None), "use_cache", False):
        yield config, "use_cache", False  # a block that runs twice would fill it twice
