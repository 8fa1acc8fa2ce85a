"""Telling what kind of model was given. Each kind's library is imported only for a model of that kind."""

import os
import sys
from dataclasses import replace
from pathlib import Path

from vestige.errors import InputError, require_extra
from vestige.importing import import_object
from vestige.models.function import Function
from vestige.models.hugging_face.files import is_pretrained
from vestige.models.language.replies import ReplyTable, TextFunction, returns_text
from vestige.models.model import Model
from vestige.models.options import ModelOptions

_PICKLES = (".pkl", ".pickle", ".joblib")
_BOOSTERS = {".txt": "lightgbm", ".json": "xgboost", ".ubj": "xgboost"}
_TABLES = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")


def open_model(given: object, options: ModelOptions, *, as_stored: bool = False) -> Model:
    """From a file, a folder, a hub name, a URL, `module:function`, an object, or what `unlearn` returned.

    With `as_stored`, a language model's files keep their precision, and are not widened to float32.
    """
    if isinstance(opened := getattr(given, "opened", given), Model):
        return opened.changed(options=options)
    if is_url(given):
        require_extra("openai", "endpoint", "Asking a server")
        from vestige.models.language.endpoint import Endpoint

        return Endpoint(str(given), options)
    if is_pretrained(given):
        return _network(given, options, dtype="auto" if as_stored else "float32")
    if isinstance(given, str | os.PathLike):
        return _named(os.fspath(given), options)
    library = type(given).__module__.partition(".")[0]
    if type(given).__name__ == "Booster" and library in _BOOSTERS.values():
        return _booster(library, given, options)
    if _is_estimator(given):
        from vestige.models.tabular.scikit_learn import Estimator

        return Estimator(given, options)
    if _is_module(given):
        return _network(given, options)
    if not callable(given):
        raise InputError(
            f"cannot run a value of the type {type(given).__name__}. Give an ONNX file, a PyTorch or "
            "Hugging Face model, a scikit-learn estimator, a booster, or a function from a batch to its "
            "scores."
        )
    if returns_text(given, options):
        return TextFunction(given, options)
    return Function(given, options) if options.weights is None else _built(given, options)


def is_url(given: object) -> bool:
    return isinstance(given, str) and given.lower().startswith(("http://", "https://"))


def beside(model: object, other: object, options: ModelOptions) -> tuple[object, ModelOptions]:
    """How to open another model of the same form. Beside a factory with weights, it may be only weights."""
    if options.weights is not None and isinstance(other, str | os.PathLike) and Path(other).is_file():
        return model, replace(options, weights=other, replies=None)
    return other, replace(options, weights=None, replies=None)


def _is_module(given: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(given, torch.nn.Module)


def _is_estimator(given: object) -> bool:
    scores = hasattr(given, "predict_proba") or hasattr(given, "decision_function")
    return not isinstance(given, type) and (scores or (hasattr(given, "predict") and not callable(given)))


def _named(name: str, options: ModelOptions) -> Model:
    path = Path(name)
    suffix = path.suffix.lower()
    if suffix in _PICKLES:
        raise InputError(
            f"{name}: is a pickle, and loading it could run code. If you trust it, write a function that "
            "loads it and name that as module:function, or save the model with skops."
        )
    if suffix in (".onnx", ".skops", *_BOOSTERS) and not path.is_file():
        raise InputError(f"{name}: no such file.")
    if suffix == ".onnx":
        from vestige.models.onnx import Onnx

        return Onnx(path, options)
    if suffix == ".skops":
        from vestige.models.tabular.scikit_learn import Estimator, load_estimator

        return Estimator(load_estimator(path), options, path.name)
    if suffix in _BOOSTERS:
        return _booster(_BOOSTERS[suffix], path, options)
    if suffix in _TABLES:
        return ReplyTable(path, options)
    module, _, attribute = name.rpartition(":")
    if not module or not all(part.isidentifier() for part in attribute.split(".")):
        raise InputError(
            f"{name}: is no folder, hub name (owner/name), model file or factory. A checkpoint holds only "
            "weights, so name the function that builds the network: module:function --weights CHECKPOINT."
        )
    found = import_object(name)
    is_factory = callable(found) and not (_is_module(found) or _is_estimator(found) or is_pretrained(found))
    return (
        _built(found, options)
        if is_factory and not returns_text(found, options)
        else open_model(found, options)
    )


def _built(factory: object, options: ModelOptions) -> Model:
    """A factory is called without arguments, and gives a network or a model of a table."""
    try:
        made = factory()  # type: ignore[operator]
    except Exception as error:  # the user's code
        raise InputError(
            f"the factory, which is called without arguments, failed: {type(error).__name__}: {error}"
        ) from error
    if _is_module(made):
        return _network(made, options, factory)
    if not (_is_estimator(made) or is_pretrained(made)):
        raise InputError(f"the factory must return an nn.Module or an estimator, not {type(made).__name__}.")
    return open_model(made, options)


def _booster(library: str, given: object, options: ModelOptions) -> Model:
    require_extra(library, "boosters", "Running this model")
    try:
        if library == "lightgbm":
            from vestige.models.tabular.lightgbm import LightGBM

            return LightGBM(given, options)  # type: ignore[arg-type]
        from vestige.models.tabular.xgboost import XGBoost

        return XGBoost(given, options)  # type: ignore[arg-type]
    except InputError:
        raise
    except Exception as error:  # each library has its own type
        raise InputError(f"{given}: is not a model that LightGBM (.txt) or XGBoost saved.") from error


def _network(given: object, options: ModelOptions, factory: object = None, dtype: str = "float32") -> Model:
    require_extra("torch", "hf" if is_pretrained(given) else "train", "Running a network")
    if not is_pretrained(given):
        from vestige.models.network import Network

        return Network(given, options, factory)  # type: ignore[arg-type]
    from vestige.models.hugging_face.classifier import Transformer
    from vestige.models.hugging_face.loading import load_pretrained
    from vestige.models.language.model import LanguageModel
    from vestige.training.answers import is_language_model

    if isinstance(given, str | os.PathLike) and options.weights is not None:
        raise InputError("--weights does not apply to a Hugging Face folder.")
    base = os.fspath(options.base) if isinstance(options.base, str | os.PathLike) else None
    source = load_pretrained(given, dtype="bfloat16" if options.bfloat16 else dtype, base=base)
    kind = LanguageModel if is_language_model(source.model) else Transformer
    return kind(source, options, factory)  # type: ignore[arg-type]
