"""Telling what kind of model was given."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vestige.errors import InputError, require_extra
from vestige.files import PathLike
from vestige.importing import import_object
from vestige.prediction.estimators import estimator_runner, is_estimator, load_booster
from vestige.prediction.pretrained import is_pretrained
from vestige.prediction.runner import Runner

if TYPE_CHECKING:
    from vestige.prediction.torch_models import TorchModel

_PICKLES = (".pkl", ".pickle", ".joblib")
_BOOSTERS = (".txt", ".json", ".ubj")


def runner_for(
    model: Any, weights: PathLike | None, output_name: str | None, device: str | None, *, features: bool
) -> Runner:
    named = isinstance(model, str | os.PathLike)
    suffix = Path(model).suffix.lower() if named and not Path(model).is_dir() else ""
    if suffix == ".onnx":
        _refuse_unused("an ONNX model", weights=weights, device=device)
        from vestige.prediction.onnx_models import onnx_runner

        return onnx_runner(Path(model), output_name)
    _refuse_unused("a model that is not ONNX", output_name=output_name)
    if suffix in _BOOSTERS:
        model = load_booster(Path(model))
    elif named or weights is not None or _is_torch(model):
        return torch_model(model, weights, device).runner(features=features)
    _refuse_unused("a model that is not PyTorch's", weights=weights, device=device)
    if is_estimator(model):
        return estimator_runner(model)
    if not callable(model):
        raise InputError(
            f"cannot run a {type(model).__name__}. Give an ONNX file, a PyTorch or Hugging Face model, a "
            "scikit-learn estimator, a booster, or a function from a batch to its scores."
        )
    return Runner("function", model)


def _is_torch(model: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and (isinstance(model, torch.nn.Module) or is_pretrained(model))


def torch_model(
    model: Any, weights: PathLike | None, device: str | None, base: str | None = None
) -> "TorchModel":
    """A Hugging Face model in any form, a module, a factory, or the name of a factory."""
    named = isinstance(model, str | os.PathLike)
    if named and Path(model).suffix.lower() in _PICKLES:
        raise InputError(
            f"{model}: is a pickle, and loading it could run code. If you trust it, load it in Python "
            "and call vestige.predict, or export the model as ONNX."
        )
    if named and is_pretrained(model):
        _refuse_unused("a Hugging Face folder", weights=weights)
        require_extra("torch", "hf", "Running a Hugging Face model")
    elif named:
        _check_reference(str(model))
    require_extra("torch", "train", "Running a PyTorch model")
    from vestige.prediction.torch_models import open_torch_model

    return open_torch_model(
        import_object(str(model)) if named and not is_pretrained(model) else model, weights, device, base
    )


def _refuse_unused(kind: str, **settings: object) -> None:
    if given := [name for name, value in settings.items() if value is not None]:
        raise InputError(f"--{given[0].replace('_', '-')} does not apply to {kind}.")


def _check_reference(reference: str) -> None:
    module, _, name = reference.rpartition(":")
    if not module or not all(part.isidentifier() for part in name.split(".")):
        raise InputError(
            f"{reference}: is no folder, hub name (owner/name), .onnx file or PyTorch factory. A checkpoint "
            "holds only weights, so name the function that builds the network: "
            "module:function --weights CHECKPOINT."
        )
