"""Running a PyTorch module, or one that a factory builds and a checkpoint fills."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from vestige.errors import InputError
from vestige.files import PathLike
from vestige.prediction.checkpoints import load_weights
from vestige.prediction.runner import Runner
from vestige.training.devices import choose_device, device_of, dtype_of
from vestige.training.inference import evaluating, forward


def torch_runner(given: Any, weights: PathLike | None, device: str | None) -> Runner:
    """The caller's own module is never changed: it is copied if it must be filled, moved or widened."""
    warnings = []
    if isinstance(given, nn.Module):
        place = device_of(given) if device is None else choose_device(device)
        changes = weights is not None or place != device_of(given) or dtype_of(given).itemsize < 4
        model = copy.deepcopy(given) if changes else given
    else:
        place, model = choose_device(device), _built(given)
        if weights is None:
            warnings.append(
                "No --weights were given, so the model is untrained unless its factory loads them."
            )
    if dtype_of(model).itemsize < 4:  # half precision would round away the small probabilities
        model.float()
    if weights is not None:
        load_weights(model, Path(weights))
    if model is not given:
        model.to(place)

    def run(batch: NDArray[Any]) -> Tensor:
        x = torch.from_numpy(np.array(batch, order="C"))  # a copy, since a model may work in place
        with evaluating(model):
            return forward(model, (x.to(dtype_of(model)) if x.is_floating_point() else x).to(place))

    filled = "" if weights is None else f" with {Path(weights).name}"
    return Runner(f"PyTorch {type(model).__name__}{filled}", run, network=True, warnings=tuple(warnings))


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
