"""Running a PyTorch model: a module, one that a factory builds and a checkpoint fills, or Hugging Face's."""

import copy
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vestige.errors import InputError
from vestige.files import PathLike
from vestige.prediction import encoding
from vestige.prediction.checkpoints import load_weights
from vestige.prediction.pretrained import Pretrained, is_pretrained, load_pretrained
from vestige.prediction.runner import Runner
from vestige.training.answers import is_language_model
from vestige.training.calling import Inputs, call, mapped
from vestige.training.collating import collated
from vestige.training.devices import choose_device, device_of, dtype_of
from vestige.training.head import find_head, forward_with_features
from vestige.training.inference import evaluating


@dataclass(frozen=True)
class TorchModel:
    """A module, and what it came with: a Hugging Face model's preprocessor, or a factory."""

    module: nn.Module
    description: str
    pretrained: Pretrained | None = None
    factory: Callable[[], nn.Module] | None = None
    warnings: tuple[str, ...] = ()

    def with_module(self, module: nn.Module) -> "TorchModel":
        """Another model of the same form."""
        return replace(
            self, module=module, pretrained=self.pretrained and replace(self.pretrained, model=module)
        )

    @cached_property
    def _token_limit(self) -> int | None:
        return None if self.pretrained is None else encoding.token_limit(self.pretrained)

    def inputs(self, batch: Any) -> Inputs:
        if self.pretrained is not None:
            return encoding.encode(self.pretrained, batch, self._token_limit)
        if isinstance(batch[0], Mapping):
            return collated(batch)
        return torch.from_numpy(np.array(batch, order="C"))  # a copy, since a model may work in place

    def runner(self, *, features: bool = False) -> Runner:
        model, device, dtype = self.module, device_of(self.module), dtype_of(self.module)
        head: nn.Linear | None = None

        def run(batch: Any) -> Any:
            nonlocal head
            x = mapped(
                lambda each: each.to(device, dtype if each.is_floating_point() else None), self.inputs(batch)
            )
            if features and head is None:
                head = _head(model, mapped(Tensor.clone, x))
            with evaluating(model):
                if head is None:
                    return call(model, x)
                return dict(zip(("logits", "features"), forward_with_features(model, head, x), strict=True))

        runner = Runner(self.description, run, network=True, fields=True, warnings=self.warnings)
        return runner if self.pretrained is None else self._with_its_own(runner, self.pretrained)

    def _with_its_own(self, runner: Runner, source: Pretrained) -> Runner:
        if is_language_model(source.model):
            return replace(runner, texts=True, prepares="tokenised", language=source)
        config, texts = source.model.config, not encoding.reads_images(source)
        if config.problem_type == "multi_label_classification":
            raise InputError(f"the {self.description} gives several labels a row. Vestige needs one a row.")
        prepares = source.preprocessor is not None or (texts and source.folder is not None)
        return replace(
            runner,
            classes=lambda: encoding.class_names(config) if config.num_labels > 1 else None,
            regression=config.problem_type == "regression",
            values="logits",
            texts=texts and prepares,
            prepares=f"prepared by its {type(source.preprocessor).__name__}" if prepares else None,
            lengths=partial(encoding.token_counts, source) if texts else None,
            longest=self._token_limit if prepares else None,
            single_rows=prepares and encoding.needs_single_rows(source),
        )


def _head(model: nn.Module, x: Inputs) -> nn.Linear:
    try:
        return find_head(model, x)
    except InputError as error:
        raise InputError(
            "--features are the input of the linear layer that gives the logits, and this model has no such "
            "layer. Leave it out, or give a function that returns {'logits': ..., 'features': ...}."
        ) from error


def open_torch_model(
    given: Any, weights: PathLike | None, device: str | None, base: str | None = None
) -> TorchModel:
    """The caller's own module is never changed: it is copied if it must be filled, moved or widened."""
    pretrained = load_pretrained(given, base=base) if is_pretrained(given) else None
    named = isinstance(given, str | os.PathLike)
    own = given if pretrained is None else pretrained.model
    factory, warnings = None, []
    if not isinstance(own, nn.Module):
        factory = partial(_built, given)
        place, model = choose_device(device), factory()
        pretrained = load_pretrained(model) if is_pretrained(model) else None
        if weights is None:
            warnings.append(
                "No --weights were given, so the model is untrained unless its factory loads them."
            )
    else:
        place = device_of(own) if device is None and not named else choose_device(device)
        changes = weights is not None or place != device_of(own) or _too_coarse(own)
        model = copy.deepcopy(own) if changes and not named else own
    if _too_coarse(model):
        model.float()
    if weights is not None:
        load_weights(model, Path(weights))
    if named or model is not own:
        model.to(place)
    filled = "" if weights is None else f" with {Path(weights).name}"
    description = f"{'PyTorch ' * (pretrained is None)}{type(model).__name__}{filled}"
    return TorchModel(model, description, pretrained, factory, tuple(warnings)).with_module(model)


def _too_coarse(model: nn.Module) -> bool:
    """Half precision would round away the small probabilities. Of a language model, the head is widened."""
    return dtype_of(model).itemsize < 4 and not is_language_model(model)


def _built(factory: Any) -> nn.Module:
    try:
        model = factory()
    except Exception as error:  # the user's code
        raise InputError(
            f"the factory, which is called without arguments, failed: {type(error).__name__}: {error}"
        ) from error
    if not isinstance(model, nn.Module):
        raise InputError(f"the factory must return an nn.Module, not {type(model).__name__}.")
    return model
