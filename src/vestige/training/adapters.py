"""Training under a PEFT adapter, whose file holds nothing of its base."""

import copy
import warnings
from typing import TYPE_CHECKING, cast

from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from vestige.errors import InputError

if TYPE_CHECKING:
    from peft import PeftConfig, PeftModel

_ADDED_TO_THE_BASE = (True, False, "gaussian", "eva", "orthogonal")  # ways to start LoRA


def has_adapter(model: nn.Module) -> bool:
    """Whether PEFT or Transformers put one into it."""
    return hasattr(model, "peft_config")


def adapter_settings(model: nn.Module) -> "PeftConfig | None":
    """Those of a `PeftModel`'s active adapter."""
    return getattr(model, "active_peft_config", None)


def adapter_parameters(model: nn.Module) -> dict[str, nn.Parameter]:
    """What the active adapter adds to its base, with its copies of the base's layers."""
    active = model.active_adapter if adapter_settings(model) else None
    return {name: each for name, each in model.named_parameters() if active in name.split(".")}


def norms_under_adapter(model: nn.Module) -> list[nn.Module]:
    """The BatchNorm layers of the base. Their statistics must stay, as no adapter holds them."""
    layers = model.named_modules() if has_adapter(model) else ()
    return [each for name, each in layers if isinstance(each, _BatchNorm) and ".modules_to_save." not in name]


def changes_its_base(model: nn.Module) -> bool:
    """Whether the model has an adapter that trains its base's biases or, as PiSSA does, takes weights out."""
    settings = adapter_settings(model)
    start = getattr(settings, "init_lora_weights", True)
    return getattr(settings, "bias", "none") != "none" or start not in _ADDED_TO_THE_BASE


def thaw(model: nn.Module) -> None:
    """Let a model that was frozen for inference train. Under an adapter, the base would never be saved."""
    if (settings := adapter_settings(model)) is None:
        model.requires_grad_(True)
        return
    adapted = cast("PeftModel", model)
    adapted.set_adapter(adapted.active_adapter)
    if settings.peft_type == "PROMPT_TUNING":
        adapted.prompt_encoder.requires_grad_(True)
    elif settings.is_prompt_learning:
        raise InputError("PEFT cannot train this kind of prompt again once it was saved. Train it anew.")


def restarted_adapter(model: nn.Module) -> dict[str, Tensor]:
    """An adapter's values as PEFT starts them on this base. A head is left out, since it starts at random."""
    settings = copy.deepcopy(adapter_settings(model))
    if settings is None or settings.is_prompt_learning:
        return {}
    if changes_its_base(model):
        raise InputError(
            "this adapter has changed the weights of its base, so it cannot start again from them. Give the "
            "pretrained base as factory=."
        )
    from peft import get_peft_model

    adapted = cast("PeftModel", copy.deepcopy(model))
    name, base = adapted.active_adapter, adapted.unload()
    if getattr(settings, "init_lora_weights", None) is False:
        vars(settings)["init_lora_weights"] = True
    with warnings.catch_warnings(action="ignore"):
        fresh = adapter_parameters(get_peft_model(base, settings, name))
    body = set(getattr(base, "base_model", nn.Module()).parameters())
    return {name: each for name, each in fresh.items() if each in body or ".modules_to_save." not in name}
