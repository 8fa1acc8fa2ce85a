"""The pretrained base of a fine-tuned model, from which training starts again."""

import copy
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import cast

from torch import nn

from vestige.errors import InputError
from vestige.models.hugging_face.files import (
    Config,
    Pretrained,
    local_folder,
    opening,
    read_config,
    read_model,
    read_preprocessor,
    refuse_untrained,
)
from vestige.models.hugging_face.loading import load_pretrained
from vestige.models.hugging_face.tasks import causal_task
from vestige.models.hugging_face.tokens import give_padding, take_tokens, vocabulary_size
from vestige.training.adapters import adapter_settings
from vestige.training.answers import is_language_model


def base_factory(source: Pretrained, base: str | None) -> Callable[[], nn.Module] | None:
    """Builds the model as it was before its fine-tuning, if that is known. An adapter names its own base."""
    adapter, classes = adapter_settings(source.model), _classes(source)
    if not (start := base or own_base(source)):
        return None

    def build() -> nn.Module:
        folder = start if base or adapter is None else local_folder(start, adapter.revision)
        if classes is None:
            own = source.model if adapter is None else source.model.get_base_model()
            opened = load_pretrained(folder, causal_task([type(own).__name__]) or "CausalLM")
            opened.model.generation_config = copy.deepcopy(own.generation_config)
        else:
            opened = load_base(folder, classes)
        fresh = opened.model
        if _extends(source, opened):
            take_tokens(fresh, vocabulary_size(source.model.config), source.model.config)
        if adapter is not None:
            import peft

            settings = copy.deepcopy(adapter)
            fresh.name_or_path = settings.base_model_name_or_path  # which the saved adapter will name
            settings.inference_mode = settings.inference_mode and settings.is_prompt_learning
            fresh = peft.get_peft_model(fresh, settings, source.model.active_adapter)
        if _shapes(fresh) != _shapes(source.model):
            raise InputError(
                f"{start}: has other layers than the {type(source.model).__name__}, so it is not its base."
            )
        return cast(nn.Module, fresh)

    return build


def own_base(source: Pretrained) -> str | None:
    """The one that an adapter names."""
    return getattr(adapter_settings(source.model), "base_model_name_or_path", None)


def refuse_seen(source: Pretrained, base: str | None) -> None:
    """Refuse a base, or else an adapter's own, that shows signs of the model's own fine-tuning."""
    if not (start := base or own_base(source)):
        return
    refuse_checkpoint(Path(start))
    if (classes := _classes(source)) is not None:
        revision = None if base else getattr(adapter_settings(source.model), "revision", None)
        with opening(start if base else f"the adapter's base {start}"):
            refuse_tuned(read_config(local_folder(start, revision)).to_dict(), classes)


def _classes(source: Pretrained) -> list[str] | None:
    labels = source.model.config.id2label
    return None if is_language_model(source.model) else [labels[index] for index in range(len(labels))]


def _extends(tuned: Pretrained, base: Pretrained) -> bool:
    """Whether the base's tokens are the tuned model's first ones, as far as can be told."""
    if vocabulary_size(tuned.model.config) == vocabulary_size(base.model.config):
        return True
    if tuned.preprocessor is None or base.preprocessor is None:
        return True
    return bool(base.preprocessor.get_vocab().items() <= tuned.preprocessor.get_vocab().items())


def _shapes(model: nn.Module) -> dict[str, tuple[int, ...]]:
    return {name: tuple(value.shape) for name, value in model.named_parameters()}


def load_base(base: str | os.PathLike[str], classes: Sequence[str]) -> Pretrained:
    """A classifier to fine-tune: the base's body, and a new head drawn from PyTorch's generator."""
    with opening(base):
        folder = local_folder(base)
        config = read_config(folder)
        config.id2label = dict(enumerate(classes))
        config.label2id = {name: n for n, name in enumerate(classes)}
        config.problem_type = None
        model, missing = read_model(folder, config, None, ignore_mismatched_sizes=True)
        body = model.base_model_prefix + "."
        refuse_untrained([name for name in missing if name.startswith(body) and ".pooler." not in name])
        new = type(model)(config).state_dict()
        head = [name for name in new if not name.startswith(body)]
        # Part of a head may be pretrained. A whole one is another task's, though it has this very shape.
        drawn = [name for name in head if name in missing] or head
        model.load_state_dict({name: new[name] for name in drawn}, strict=False)
        preprocessor = read_preprocessor([folder], model)
        give_padding(model, preprocessor)
        return Pretrained(model, preprocessor, folder)


def refuse_checkpoint(folder: Path) -> None:
    if re.fullmatch(r"checkpoint-[0-9]+", folder.name) and (folder / "trainer_state.json").is_file():
        raise InputError(
            f"{folder}: is a checkpoint of a fine-tuning. Name the model that this started from."
        )


def refuse_tuned(config: Mapping[str, Config], classes: Sequence[str]) -> None:
    """Such as an earlier checkpoint of the model, whose body has seen what is to be forgotten."""
    is_classifier = any(name.endswith("Classification") for name in config.get("architectures") or ())
    if is_classifier and set(classes) <= set((config.get("id2label") or {}).values()):
        raise InputError(
            "is already tuned on these classes, so starting from it would forget nothing. Name the model "
            "that it started from. If it never saw what is to be forgotten, save its body with AutoModel."
        )
