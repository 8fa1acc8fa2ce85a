"""Other models of a given model's form: an untrained one, and a saved one."""

import copy
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import cast

from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import nn

from vestige.errors import InputError, VestigeError
from vestige.prediction.language.options import causal_task
from vestige.prediction.pretrained import (
    Pretrained,
    load_base,
    load_pretrained,
    local_folder,
    refuse_as_base,
    save_pretrained,
    take_tokens,
    vocabulary_size,
)
from vestige.prediction.torch_models import TorchModel, open_torch_model
from vestige.training.answers import is_language_model
from vestige.training.data import Data
from vestige.training.devices import device_of
from vestige.training.inference import first_outputs

WEIGHTS_FILE = "weights.safetensors"
_NOT_HELD = (
    "the new model differs in something that its files would not hold, such as the base under an adapter, so "
    "nothing was saved. Merge the adapter into its base, and save that model or start from it."
)
_HALF_PRECISION = 2**-8  # a base may have been opened in bfloat16


def factory_of(model: TorchModel, base: str | None) -> Callable[[], nn.Module] | None:
    """Builds the model as it was before its training, if that is known. An adapter names its own base."""
    source = model.pretrained
    if source is None or model.factory is not None:
        if base is not None:
            raise InputError("--base is for Hugging Face models. A factory builds its own starting point.")
        return model.factory
    adapter = getattr(source.model, "active_peft_config", None)
    start = base or getattr(adapter, "base_model_name_or_path", None)
    if not start:
        return None
    labels = source.model.config.id2label
    classes = None if is_language_model(source.model) else [labels[index] for index in range(len(labels))]

    def build() -> nn.Module:
        folder = start if base or adapter is None else local_folder(start, adapter.revision)
        if classes is None:
            own = source.model if adapter is None else source.model.get_base_model()
            opened = load_pretrained(folder, causal_task([type(own).__name__]) or "CausalLM")
            refuse_as_base(opened.model, source.model)
            opened.model.generation_config = copy.deepcopy(own.generation_config)
        else:
            opened = load_base(folder, classes, vetted=base is None)  # an adapter started from its own
        fresh: nn.Module = opened.model
        if _extends(source, opened):
            take_tokens(fresh, vocabulary_size(source.model.config), source.model.config)
        if adapter is not None:
            import peft

            settings = copy.deepcopy(adapter)
            fresh.name_or_path = settings.base_model_name_or_path  # which the saved adapter will name
            settings.inference_mode = settings.inference_mode and settings.is_prompt_learning
            fresh = cast(nn.Module, peft.get_peft_model(fresh, settings, source.model.active_adapter))
        if _shapes(fresh) != _shapes(source.model):
            raise InputError(
                f"{start}: has other layers than the {model.description}, so it is not its base."
            )
        return fresh

    return build


def _extends(tuned: Pretrained, base: Pretrained) -> bool:
    """Whether the base's tokens are the tuned model's first ones, as far as can be told."""
    if vocabulary_size(tuned.model.config) == vocabulary_size(base.model.config):
        return True
    if tuned.preprocessor is None or base.preprocessor is None:
        return True
    return bool(base.preprocessor.get_vocab().items() <= tuned.preprocessor.get_vocab().items())


def _shapes(model: nn.Module) -> dict[str, tuple[int, ...]]:
    return {name: tuple(value.shape) for name, value in model.named_parameters()}


def saved_and_reopened(model: TorchModel, folder: Path, rows: Data) -> TorchModel:
    """Write the model in the form in which it came, and give what a user gets on opening that."""
    try:
        reopened = _saved(model, folder)
    except (InputError, AttributeError, SafetensorError) as error:
        raise VestigeError(f"the new model could not be saved in the old one's form: {error}") from error
    if not first_outputs(reopened.module, rows).allclose(first_outputs(model.module, rows), atol=1e-4):
        raise VestigeError(_NOT_HELD)
    return reopened


def save_whole(source: Pretrained, folder: Path) -> None:
    """`save_pretrained`, which refuses an adapter whose base is no longer the one that it names."""
    save_pretrained(source, folder)
    if not hasattr(source.model, "peft_config"):
        return
    try:
        reopened = load_pretrained(folder).model
    except InputError as error:  # such as a base that exists only in memory
        cause = str(error).removeprefix(f"{folder}: ")
        warnings.warn(f"The adapter was saved, but not compared with its base: {cause}", stacklevel=3)
        return
    ours = source.model.get_base_model().state_dict()
    for name, theirs in reopened.get_base_model().state_dict().items():
        if name in ours and theirs.is_floating_point() and ".original_module." not in name:  # never run
            here = ours[name].to(theirs)
            if here.shape != theirs.shape or not here.allclose(theirs, rtol=_HALF_PRECISION, atol=1e-5):
                raise VestigeError(f"{name}: {_NOT_HELD}")


def _saved(model: TorchModel, folder: Path) -> TorchModel:
    device = str(device_of(model.module))
    if model.pretrained is not None and model.factory is None:
        save_pretrained(model.pretrained, folder)
        return open_torch_model(folder, None, device)
    # Copies, since safetensors refuses tied and channels-last weights.
    state = {
        name: value.detach().cpu().contiguous().clone() for name, value in model.module.state_dict().items()
    }
    save_file(state, folder / WEIGHTS_FILE)
    return open_torch_model(model.factory, folder / WEIGHTS_FILE, device)
