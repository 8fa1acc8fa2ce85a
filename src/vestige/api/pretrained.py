"""Hugging Face models in the functions that work on weights."""

import copy
import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from torch import nn

from vestige.errors import InputError
from vestige.files import PathLike
from vestige.prediction.folders import new_folder
from vestige.prediction.labelled import as_training_data
from vestige.prediction.models import torch_model
from vestige.prediction.pretrained import Pretrained, as_peft_model, is_pretrained, load_pretrained
from vestige.prediction.remaking import factory_of, save_whole
from vestige.prediction.torch_models import TorchModel
from vestige.training.loop import trainable
from vestige.unlearning.parts import changes_its_base, thaw
from vestige.unlearning.unlearn import Unlearned
from vestige.unlearning.unlearn import unlearn as unlearn_module

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


@dataclass(frozen=True, repr=False)
class UnlearnedPretrained(Unlearned):
    """It keeps the tokenizer or processor, so that `predict` and `probe` take it as a model."""

    preprocessor: Any
    _opened_from: Path | None

    def save(self, folder: PathLike) -> None:
        """Write a new Hugging Face folder: the model, or its adapter, and the preprocessor."""
        with new_folder(Path(folder)) as staged:
            save_whole(Pretrained(self.model, self.preprocessor, self._opened_from), staged)


def taking_pretrained(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Let `unlearn` or `probe` take a Hugging Face model in any form, with texts or images as its data."""

    @functools.wraps(function)
    def wrapped(*given: Any, **named: Any) -> Any:
        call: Callable[..., Any] = function
        model = given[0] if given else named.get("model")
        if not is_pretrained(model):
            return call(*given, **named)
        named.pop("model", None)
        if "original" in named:
            named["original"] = _module(named["original"])
        if (references := named.get("references")) is not None:
            named["references"] = [*map(_module, [references] if is_pretrained(references) else references)]
        factory = named.get("factory")
        base = os.fspath(factory) if isinstance(factory, str | os.PathLike) else None
        opened = _opened(model, named.get("device"), base)
        needs_base = function is unlearn_module and factory is None and changes_its_base(opened.module)
        if base is not None or needs_base:
            named["factory"] = factory_of(opened, base)
        if isinstance(model, nn.Module):
            return call(opened.module, *given[1:], **named)
        for name in {"retain", "forget", "train", "test"} & named.keys():
            named[name] = None if named[name] is None else as_training_data(opened, named[name])
        result = call(opened.module, *given[1:], **named)
        if not isinstance(result, Unlearned):
            return result
        source = opened.pretrained
        assert source is not None
        return UnlearnedPretrained(
            **vars(result), preprocessor=source.preprocessor, _opened_from=source.folder
        )

    return wrapped


def _module(given: Any) -> Any:
    return _opened(given, None, None).module if is_pretrained(given) else given


def _opened(given: Any, device: str | None, base: str | None) -> TorchModel:
    """With any adapter in PEFT's own form, and ready to train. The caller's model is left as it is."""
    if isinstance(given, nn.Module):  # it stays where it is, and in its precision
        opened = TorchModel(given, type(given).__name__, load_pretrained(given))
    else:
        opened = torch_model(given, None, device, base)
    if any(each.is_meta for each in opened.module.parameters()):
        raise InputError("part of the model is offloaded, and cannot be trained. Load it without device_map.")
    module = as_peft_model(opened.module)
    if hasattr(module, "active_peft_config") and not trainable(module):
        thaw(module := copy.deepcopy(module))
    return opened.with_module(module)


unlearn = taking_pretrained(unlearn_module)
