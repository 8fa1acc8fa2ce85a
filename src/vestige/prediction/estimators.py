"""Running scikit-learn's estimators, and LightGBM's and XGBoost's own boosters."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from vestige.errors import InputError
from vestige.prediction.runner import Runner, agreeing
from vestige.tables.names import as_text


def is_estimator(model: Any) -> bool:
    scores = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    return scores or _library(model) is not None or (hasattr(model, "predict") and not callable(model))


def estimator_runner(model: Any) -> Runner:
    if library := _library(model):
        return _lightgbm_runner(model) if library == "lightgbm" else _xgboost_runner(model)
    return _scikit_learn_runner(model)


def _library(model: Any) -> str | None:
    library = type(model).__module__.partition(".")[0]
    return library if type(model).__name__ == "Booster" and library in ("lightgbm", "xgboost") else None


def _named(features: Any) -> tuple[str, ...]:
    """The columns that a model was fitted on. LightGBM makes up names for those of an array."""
    names = tuple(map(str, () if features is None else features))
    return () if all(re.fullmatch(r"Column_[0-9]+", name) for name in names) else names


def _scikit_learn_runner(model: Any) -> Runner:
    from sklearn.base import is_regressor

    name, features = type(model).__name__, _named(getattr(model, "feature_names_in_", None))
    if hasattr(model, "__sklearn_tags__") and is_regressor(model):
        return Runner(name, model.predict, columns=features, regression=True)
    if not hasattr(model, "classes_") or np.ndim(model.classes_[0]):
        raise InputError(
            f"the {name} must be a fitted classifier with one label a row (see its classes_), or a regressor."
        )
    classes = tuple(map(as_text, np.asarray(model.classes_).tolist()))
    classifier = partial(Runner, name, classes=lambda: classes, columns=features)
    if hasattr(model, "predict_proba"):
        return classifier(model.predict_proba, values="probabilities")
    if not hasattr(model, "decision_function"):
        raise InputError(f"the {name} gives only labels. It needs predict_proba or decision_function.")
    settings = model.get_params() if hasattr(model, "get_params") else {}
    pairs = any(key.endswith("decision_function_shape") and value == "ovo" for key, value in settings.items())
    if pairs and len(classes) > 2:
        raise InputError(f"the {name} scores pairs of classes. Set decision_function_shape='ovr'.")
    check = agreeing(name)

    def run(batch: Any) -> Any:
        scores = model.decision_function(batch)
        if hasattr(model, "predict"):
            check(np.asarray(scores), np.asarray(model.predict(batch)), model.classes_)
        return scores

    warning = f"The {name} has no predict_proba, so its decision_function stands in for logits."
    return classifier(run, values="logits", warnings=(warning,))


def _lightgbm_runner(booster: Any) -> Runner:
    objective = booster.dump_model(num_iteration=1).get("objective", "custom").split()[0]
    runner = partial(Runner, "LightGBM booster", booster.predict, columns=_named(booster.feature_name()))
    if objective in ("binary", "multiclass", "cross_entropy"):
        return runner(values="probabilities")
    _refuse_other(objective, r"regression.*|huber|fair|poisson|quantile|mape|gamma|tweedie")
    return runner(regression=True)


def _xgboost_runner(booster: Any) -> Runner:
    from xgboost import DMatrix

    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    # Its probabilities are float32, which rounds the surest to 1, so a classifier gives its margins.
    margins = objective in ("binary:logistic", "binary:logitraw", "multi:softprob", "multi:softmax")
    if not margins:
        _refuse_other(objective, r"reg:.*|count:poisson")

    def run(batch: Any) -> Any:
        rows = DMatrix(batch, feature_names=booster.feature_names, enable_categorical=True)
        kinds = zip(booster.feature_types or (), rows.feature_types or (), strict=False)
        if any(
            (fitted == "c") != (given == "c") for fitted, given in kinds
        ):  # it would take values for codes
            raise InputError(
                "the XGBoost booster needs a data frame whose categories are typed as in training."
            )
        return booster.predict(rows, output_margin=margins)

    columns = _named(booster.feature_names)
    return Runner(
        "XGBoost booster", run, columns=columns, values="logits" if margins else None, regression=not margins
    )


def _refuse_other(objective: str, regressions: str) -> None:
    if not re.fullmatch(regressions, objective):
        raise InputError(
            f"a booster with the objective {objective!r} gives neither one distribution over classes nor a "
            "predicted number. Give a function that returns one of them."
        )


def load_booster(path: Path) -> Any:
    """What LightGBM's or XGBoost's save_model wrote. Neither format holds code."""
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    try:
        if path.suffix.lower() == ".txt":
            import lightgbm

            return lightgbm.Booster(model_file=path)
        import xgboost

        return xgboost.Booster(model_file=path)
    except ImportError as error:
        raise InputError(f"{path}: running this model needs {error.name}, which is not installed.") from error
    except Exception as error:  # each library has its own type
        raise InputError(f"{path}: is not a model that LightGBM (.txt) or XGBoost saved.") from error
