"""The weights of a language model that a method moves, and the precision in which they are kept."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, cast

import torch
from torch import nn

from vestige.errors import InputError, require_extra
from vestige.training.adapters import has_adapter
from vestige.training.devices import device_of

if TYPE_CHECKING:
    from peft import LoraModel
    from peft.tuners.lora import LoraLayer


def precisions(model: nn.Module) -> dict[str, torch.dtype]:
    return {name: each.dtype for name, each in model.named_parameters()}


def restore_precisions(model: nn.Module, stored: Mapping[str, torch.dtype]) -> None:
    for name, each in model.named_parameters():
        each.data = each.data.to(stored.get(name, each.dtype))


class Moving:
    """A model in the form in which it is trained. There is only one copy of its weights.

    What moves is in float32, in which small steps count. What is frozen stays in bfloat16, if it came so.
    """

    def __init__(self, model: nn.Module, blocks: nn.Module, rank: int, bfloat16: bool) -> None:
        """With a `rank`, an adapter on these blocks is all that moves."""
        self.model, self._stored = model, {each: each.dtype for each in model.parameters()}
        self._adapter = _with_lora(model, blocks, rank) if rank else None
        for each in model.parameters():
            if each.dtype == torch.float16 or (each.dtype == torch.bfloat16 and each.requires_grad):
                each.data = each.data.float()  # float16 has too little range even to pass gradients on
        self.bfloat16 = bfloat16 or any(each.dtype == torch.bfloat16 for each in model.parameters())
        """Whether the passes are in that precision."""

    def autocast(self) -> AbstractContextManager[object]:
        return torch.autocast(device_of(self.model).type, torch.bfloat16, enabled=self.bfloat16)

    def finish(self) -> None:
        """Give the model back in the form in which it came."""
        if self._adapter is not None:
            self._adapter.merge_and_unload()  # an adapter that is left apart can simply be switched off
        self._round()

    @contextmanager
    def as_saved(self) -> Iterator[None]:
        """The model as `finish` would leave it, since rounding to half precision can undo a small change."""
        if all(dtype.itemsize >= 4 for dtype in self._stored.values()):
            yield
            return
        held = {each: each.data for each in self._stored}
        adapted = [] if self._adapter is None else _layers_of(self._adapter)
        try:
            for layer in adapted:
                layer.weight.data = layer.weight.data.clone()
                layer.merge()
            self._round()
            yield
        finally:
            for each, value in held.items():
                each.data = value
            for layer in adapted:
                layer.merged_adapters.clear()

    def _round(self) -> None:
        for each, dtype in self._stored.items():
            each.data = each.data.to(dtype)


def _layers_of(adapter: "LoraModel") -> list["LoraLayer"]:
    from peft.tuners.lora import LoraLayer

    return [each for each in adapter.modules() if isinstance(each, LoraLayer)]


def _with_lora(model: nn.Module, blocks: nn.Module, rank: int) -> "LoraModel":
    """Put an adapter beside every linear layer of these blocks, in place."""
    if has_adapter(model):
        raise InputError("the model has an adapter already, which lora=0 trains. Or merge it first.")
    require_extra("peft", "hf", "LoRA")
    from peft import LoraConfig, get_peft_model
    from transformers.pytorch_utils import Conv1D

    linear = {layer for layer in blocks.modules() if isinstance(layer, nn.Linear | Conv1D)}
    names = [name for name, layer in model.named_modules() if layer in linear]
    settings = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=names)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # PEFT sets it right for each kind of layer
        try:
            return cast("LoraModel", get_peft_model(model, settings).base_model)
        except ValueError as error:
            raise InputError(
                f"LoRA does not fit the layers of a {type(model).__name__}. Set lora=0, which trains the "
                f"weights themselves. The cause: {error}"
            ) from error
