"""Telling what kind of model was given."""

import importlib
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from vestige.errors import InputError, require_extra
from vestige.files import PathLike
from vestige.outputs.names import as_text
from vestige.prediction.runner import Runner

_PICKLES = (".pkl", ".pickle", ".joblib")


def runner_for(model: Any, weights: PathLike | None, output_name: str | None, device: str | None) -> Runner:
    named = isinstance(model, str | os.PathLike)
    if named and Path(model).suffix.lower() == ".onnx":
        _refuse_unused("an ONNX model", weights=weights, device=device)
        from vestige.prediction.onnx_models import onnx_runner

        return onnx_runner(Path(model), output_name)
    _refuse_unused("a model that is not ONNX", output_name=output_name)
    torch = sys.modules.get("torch")
    if named or weights is not None or (torch is not None and isinstance(model, torch.nn.Module)):
        if named:
            _check_reference(str(model))
        require_extra("torch", "train", "Running a PyTorch model")
        from vestige.prediction.torch_models import torch_runner

        return torch_runner(_imported(str(model)) if named else model, weights, device)
    _refuse_unused("a model that is not PyTorch's", device=device)
    if hasattr(model, "predict_proba") or hasattr(model, "decision_function"):
        return _scikit_learn_runner(model)
    if not callable(model):
        raise InputError(
            f"cannot run a {type(model).__name__}. Give an ONNX file, a PyTorch module, a classifier that "
            "has predict_proba or decision_function, or a function from a batch to its scores."
        )
    return Runner("function", model)


def _refuse_unused(kind: str, **settings: object) -> None:
    if given := [name for name, value in settings.items() if value is not None]:
        raise InputError(f"--{given[0].replace('_', '-')} does not apply to {kind}.")


def _scikit_learn_runner(model: Any) -> Runner:
    name = type(model).__name__
    if not hasattr(model, "classes_") or np.ndim(model.classes_[0]):
        raise InputError(f"the {name} must be a fitted classifier with one label a row; see its classes_.")
    classes = tuple(map(as_text, np.asarray(model.classes_).tolist()))
    features = tuple(map(str, getattr(model, "feature_names_in_", ())))
    if hasattr(model, "predict_proba"):
        return Runner(
            name, model.predict_proba, classes=lambda: classes, features=features, values="probabilities"
        )
    settings = model.get_params() if hasattr(model, "get_params") else {}
    if any(key.endswith("decision_function_shape") and value == "ovo" for key, value in settings.items()):
        raise InputError(f"the {name} scores pairs of classes. Set decision_function_shape='ovr'.")
    warning = f"The {name} has no predict_proba, so its decision_function stands in for logits."
    return Runner(
        name,
        model.decision_function,
        classes=lambda: classes,
        features=features,
        values="logits",
        warnings=(warning,),
    )


def _check_reference(reference: str) -> None:
    if Path(reference).suffix.lower() in _PICKLES:
        raise InputError(
            f"{reference}: is a pickle, and loading it could run code. If you trust it, load it in Python "
            "and call vestige.predict, or export the model as ONNX."
        )
    module, _, name = reference.rpartition(":")
    if not module or not all(part.isidentifier() for part in name.split(".")):
        raise InputError(
            f"{reference}: the model must be an .onnx file or a PyTorch factory. A checkpoint holds only "
            "weights, so name the function that builds the network: module:function --weights CHECKPOINT."
        )


def _imported(reference: str) -> Any:
    """The object that `module:name` or `path/file.py:name` refers to. The working folder is searched too."""
    module, _, name = reference.rpartition(":")
    folder, module = (Path(module).parent, Path(module).stem) if module.endswith(".py") else (Path(), module)
    entry = str(folder.resolve())
    sys.path.insert(0, entry)
    try:
        importlib.invalidate_caches()
        found = importlib.import_module(module)
        if reference.rpartition(":")[0].endswith(".py") and Path(found.__file__ or "").parent != Path(entry):
            raise ImportError(f"another module named {module} is in the way; rename the file")
        for part in name.split("."):
            found = getattr(found, part)
    except Exception as error:  # importing runs the user's code
        raise InputError(f"{reference}: cannot be imported: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(entry)
    return found
