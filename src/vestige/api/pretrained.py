"""Hugging Face models in the functions that work on weights."""

import copy
import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from torch import nn

from vestige.files import PathLike
from vestige.prediction.folders import new_folder
from vestige.prediction.labelled import as_training_data
from vestige.prediction.models import torch_model
from vestige.prediction.pretrained import Pretrained, is_pretrained
from vestige.prediction.remaking import factory_of, save_whole
from vestige.training.loop import trainable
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
        opened = functools.cache(lambda: torch_model(model, None, named.get("device")))
        if isinstance(base := named.get("factory"), str | os.PathLike):
            named["factory"] = factory_of(opened(), os.fspath(base))
        if isinstance(model, nn.Module):
            return call(_module(model), *given[1:], **named)
        for name in {"retain", "forget", "train", "test"} & named.keys():
            named[name] = None if named[name] is None else as_training_data(opened(), named[name])
        result = call(_module(opened().module), *given[1:], **named)
        if not isinstance(result, Unlearned):
            return result
        source = opened().pretrained
        assert source is not None
        return UnlearnedPretrained(
            **vars(result), preprocessor=source.preprocessor, _opened_from=source.folder
        )

    return wrapped


def _module(given: Any) -> Any:
    """An adapter that was opened for inference is thawed, or its base would be trained and never saved."""
    module: Any = given
    if is_pretrained(given) and not isinstance(given, nn.Module):
        module = torch_model(given, None, None).module
    if hasattr(module, "active_peft_config") and not trainable(module):
        module = copy.deepcopy(module)
        module.set_adapter(module.active_adapter)
    return module


unlearn = taking_pretrained(unlearn_module)
