"""PEFT adapters: opening one on its base, whichever library put it there."""

import copy
import re
import warnings
from collections.abc import Mapping
from pathlib import Path

from vestige.errors import InputError, require_extra
from vestige.models.hugging_face.files import (
    ADAPTER_FILE,
    Config,
    Module,
    Pretrained,
    is_model,
    local_folder,
    read_config,
    read_model,
    read_preprocessor,
    refuse_untrained,
    without_wrapper,
)
from vestige.models.hugging_face.tasks import causal_task, refuse_other_task
from vestige.models.hugging_face.tokens import give_padding, take_tokens, vocabulary_size
from vestige.training.adapters import has_adapter


def as_peft_model(model: Module) -> Module:
    """The model itself or, if Transformers put an adapter into its layers, a copy that is a `PeftModel`."""
    if not is_model(model) or without_wrapper(model) is not model or not has_adapter(model):
        return model
    from peft import get_peft_model
    from peft.tuners.tuners_utils import BaseTunerLayer

    layers = [layer for layer in model.modules() if isinstance(layer, BaseTunerLayer)]
    active = sorted({name for layer in layers for name in layer.active_adapters})
    if len(active) != 1:
        raise InputError(f"the model has {len(active)} active adapters. Choose one with set_adapter.")
    inner = copy.deepcopy(model)
    settings = inner.peft_config[active[0]]
    settings.inference_mode, inner._hf_peft_config_loaded = False, False
    inner.name_or_path = settings.base_model_name_or_path or inner.name_or_path
    del inner.peft_config
    with warnings.catch_warnings(action="ignore"):
        wrapped = get_peft_model(inner, settings, active[0])
    inner.load_state_dict(model.state_dict(), strict=False)  # wrapping starts the adapter anew
    return wrapped.train(model.training)


def load_adapter(folder: Path, task: str | None, dtype: str, stand_in: str | None) -> Pretrained:
    require_extra("peft", "hf", "Opening an adapter")
    from peft import PeftConfig, PeftModel

    if not (folder / ADAPTER_FILE).is_file():
        raise InputError(f"has no {ADAPTER_FILE}. A .bin file is a pickle, which could run code.")
    adapter, saved = PeftConfig.from_pretrained(str(folder)), tensor_shapes(folder)
    base = _base_folder(adapter, stand_in)
    original = read_config(base)
    tuned = read_config(folder) if (folder / "config.json").is_file() else original
    config = copy.deepcopy(tuned)
    for name in ("vocab_size", "pad_token_id"):  # the base's embeddings are loaded first, and then resized
        if hasattr(original.get_text_config(), name):
            setattr(config.get_text_config(), name, getattr(original.get_text_config(), name))
    heads = [shape for key, shape in saved.items() if re.fullmatch(r"(classifier|score)\b.*weight", key)]
    if heads:  # of a head's layers, the last is the narrowest
        config.num_labels = min(shape[0] for shape in heads)
    task = task or _adapter_task(adapter, None if heads else config.architectures, saved)
    model, missing = read_model(base, config, task, dtype=dtype, ignore_mismatched_sizes=True)
    refuse_untrained([name for name in missing if name not in saved])
    preprocessor = read_preprocessor([folder, base], model)
    size = vocabulary_size(tuned)
    too_small = size is not None and preprocessor is not None and len(preprocessor) > size
    if too_small and len(preprocessor) > len(read_preprocessor([base], model) or ()):  # tokens were added
        size = len(preprocessor)
    take_tokens(model, embedding_rows(model, saved) or size, tuned)
    give_padding(model, preprocessor)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*missing adapter keys")  # else the base would run, unadapted
        trainable = not adapter.is_prompt_learning
        adapted = PeftModel.from_pretrained(model, folder, config=adapter, is_trainable=trainable)
    return Pretrained(adapted.eval(), preprocessor, folder)


def _base_folder(adapter: Config, stand_in: str | None) -> Path:
    """If the stand-in is taken, the adapter names it from now on."""
    try:
        if not adapter.base_model_name_or_path:
            raise InputError("it names none.")
        return local_folder(adapter.base_model_name_or_path, adapter.revision)
    except InputError as error:
        if stand_in is None:
            raise InputError(
                "its base cannot be found. Correct base_model_name_or_path in adapter_config.json, or give "
                f"unlearn and retrain --base. The cause: {error}"
            ) from error
    adapter.base_model_name_or_path = str(Path(stand_in).resolve()) if Path(stand_in).is_dir() else stand_in
    adapter.revision = None
    return local_folder(stand_in)


def _adapter_task(adapter: Config, of_base: list[str] | None, saved: Mapping[str, list[int]]) -> str | None:
    """By the adapter's task, or else by the class that it was saved from, or else by its base's class."""
    refuse_other_task((), adapter.task_type)
    if adapter.task_type == "CAUSAL_LM":
        sees = any("language_model" in key.split(".") for key in saved)
        return (causal_task(of_base) if sees else None) or "CausalLM"
    if adapter.task_type is not None:
        return None
    classes = [adapter.auto_mapping["base_model_class"]] if adapter.auto_mapping else of_base or []
    refuse_other_task(classes)
    return causal_task(classes)


def tensor_shapes(adapter_folder: Path) -> dict[str, list[int]]:
    from safetensors import safe_open

    with safe_open(adapter_folder / ADAPTER_FILE, "pt") as file:
        keys = file.keys()
        return {key.removeprefix("base_model.model."): file.get_slice(key).get_shape() for key in keys}


def embedding_rows(model: Module, saved: Mapping[str, list[int]]) -> int | None:
    """How many tokens the embeddings in an adapter's file have, if it holds any."""
    if model.main_input_name != "input_ids":
        return None
    tables = (model.get_input_embeddings(), model.get_output_embeddings())
    names = [name for name, layer in model.named_modules() if layer in tables]
    inner = ("", "base_layer.", "token_adapter.base_layer.")
    keys = [f"{name}.{part}weight" for name in names for part in inner]
    return next((saved[key][0] for key in keys if key in saved), None)
