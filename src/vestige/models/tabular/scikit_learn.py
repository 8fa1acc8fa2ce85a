"""scikit-learn's estimators and pipelines, and others with its methods. Their parameters are their recipe."""

import re
import sys
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.utils import get_tags

from vestige.data.rows import Inputs, Rows
from vestige.data.tables import numbers_of
from vestige.errors import InputError
from vestige.evidence.classes import Classes, listed
from vestige.models.model import Selection, State
from vestige.models.options import ModelOptions
from vestige.models.scoring import LabelCheck
from vestige.models.tabular.base import Categories, TableModel, frame_of, refuse_array, typed_values
from vestige.models.tabular.inspection import (
    booster_mark,
    booster_of,
    fit_arguments,
    is_fitted,
    known_categories,
    learnt,
    mark_booster,
    parts_of,
    stored_categories,
)
from vestige.tables.columns import Table
from vestige.tables.messages import blaming, decoding, some
from vestige.tables.names import Array, whole_numbers

# What fitted estimators hold beyond skops' own list: the libraries' classes, and functions on arrays alone.
_TRUSTED = re.compile(
    r"sklearn\.(?!datasets|externals|utils)[\w.]+\._?[A-Z]\w*|sklearn\.(metrics|feature_selection)\.[\w.]+"
    r"|sklearn\.compose\.[\w.]+|sklearn\.utils\.(validation\.check_array|_bunch\.Bunch)"
    r"|(lightgbm|xgboost)\.\w+\.(Booster|LGBM\w+|XGB\w+)"
    r"|collections\.(OrderedDict|defaultdict)|functools\.partial|numpy\.dtype"
)


class Estimator(TableModel):
    """One that is not fitted yet is only a recipe: it can be trained, but not run."""

    def __init__(self, estimator: Any, options: ModelOptions, file_name: str = "model.skops") -> None:
        self.file_name, name = file_name, type(estimator).__name__
        regression = hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator)
        super().__init__(name, options, getattr(estimator, "feature_names_in_", ()), regression=regression)
        first = next((part for part in parts_of(estimator) if not hasattr(part, "steps")), None)
        self.schema = replace(self.schema, texts=isinstance(first, CountVectorizer | HashingVectorizer))
        self.estimator, self._check = estimator, LabelCheck(name)
        if not regression:
            self.values = "probabilities" if hasattr(estimator, "predict_proba") else "logits"
        if self.values == "logits":
            self.warnings = (
                f"The {name} has no predict_proba, so its decision_function stands in for logits.",
            )

    @property
    def native(self) -> object:
        return self.estimator

    @cached_property
    def classes(self) -> Classes:  # type: ignore[override]
        own = getattr(self.estimator, "classes_", ())
        if any(map(np.ndim, own)):
            raise InputError(f"the {self.description} gives several labels a row. Vestige needs one a row.")
        return Classes(listed(own))

    @property
    def is_trained(self) -> bool:
        return hasattr(self.estimator, "classes_") or any(map(is_fitted, parts_of(self.estimator)))

    @property
    def mark(self) -> str | None:
        return super().mark or booster_mark(self.estimator)

    def marked(self, mark: str) -> Self:
        mark_booster(self.estimator, mark)
        return super().marked(mark)

    def labelled(self, rows: Rows) -> Rows:
        return super().labelled(rows) if self.is_trained or rows.labels is None else rows

    @property
    def width(self) -> int:
        return len(self.classes)

    def typed(self, x: Inputs) -> Inputs:
        known = known_categories(self.estimator)
        if not isinstance(x, Table):
            if booster_of(self.estimator) is not None and not hasattr(x, "columns"):
                refuse_array(self.description, list(known.values()))
            if booster_of(self.estimator) is not None and hasattr(x, "iloc"):
                x = x.astype({name: "category" for name in known if name in x.columns})
            if self.is_trained and hasattr(x, "to_numpy") and not (self.schema.features or self.schema.texts):
                return x.to_numpy()
            takes_sparse = (
                hasattr(self.estimator, "__sklearn_tags__") and get_tags(self.estimator).input_tags.sparse
            )
            return x.toarray() if hasattr(x, "toarray") and not takes_sparse else x
        if self.is_trained and not self.schema.features:
            return numbers_of(x, gaps=True)
        names = self.schema.features or [column.name for column in x.columns]
        columns = {
            name: typed_values(c, x, known.get(name, ())) for name, c in zip(names, x.columns, strict=True)
        }
        categorical = [name for name in names if name in known or columns[name].dtype == object]
        transformers = [part for part in parts_of(self.estimator) if isinstance(part, ColumnTransformer)]
        # Boosters want categories as such. A selector goes by the columns' types, which a file does not hold.
        for kinds in ([], categorical) if any(map(_selects_by_type, transformers)) else (categorical,):
            frame = frame_of(columns, kinds)
            if all(_selects_alike(each, frame) for each in transformers):
                return frame
        raise InputError(
            f"the {self.description} chooses columns by types that a file does not hold. In Python, give a "
            "data frame that is typed as in training."
        )

    def run(self, batch: Inputs, *, features: bool) -> object:
        model, name = self.estimator, self.description
        batch = _without_unused_categories(batch)
        if self.schema.regression:
            return model.predict(batch)
        if not self.classes:
            raise InputError(f"the {name} must be a fitted classifier (see its classes_), or a regressor.")
        if self.values == "probabilities":
            return model.predict_proba(batch)
        if not hasattr(model, "decision_function"):
            raise InputError(f"the {name} gives only labels. It needs predict_proba or decision_function.")
        shapes = [
            value for key, value in _parameters(model).items() if key.endswith("decision_function_shape")
        ]
        if "ovo" in shapes and len(self.classes) > 2:
            raise InputError(f"the {name} scores pairs of classes. Set decision_function_shape='ovr'.")
        scores = model.decision_function(batch)
        if hasattr(model, "predict"):
            self._check(np.asarray(scores), np.asarray(model.predict(batch)), np.asarray(model.classes_))
        return scores

    def retrained(self, retain: Selection, seed: int = 0) -> Self:
        with blaming(retain.rows.source):
            x = _without_unused_categories(self.typed(retain.x))
        x, y = self.scaled(x), self._labels(retain)
        with self.fitting():
            fresh = clone(self.estimator)
            if frozen := [type(part).__name__ for part in parts_of(fresh) if is_fitted(part)]:
                raise InputError(
                    f"the {self.description} holds a {frozen[0]} that is fitted already, so retraining "
                    "would keep what that has learnt. Give an estimator that fits all its parts."
                )
            seeds = {
                name: seed
                for name, value in self._seeds.items()
                if seed or not isinstance(value, int | np.integer)
            }
            fresh.set_params(**seeds | self._best_rounds() | (self.recipe or {}) | (seeds if seed else {}))
            arguments, folds = fit_arguments(self.estimator), getattr(fresh, "cv", None)
            if getattr(folds, "random_state", 0) is None and getattr(folds, "shuffle", True):
                fresh.cv.random_state = seed
            if "Group" in type(folds).__name__ and retain.rows.groups is not None:
                arguments["groups"] = np.array(retain.rows.groups[retain.chosen].tolist())
            fresh.fit(x, y, **arguments)
        return Estimator(fresh, self.options, self.file_name)  # type: ignore[return-value]

    def gap_in_recipe(self) -> Literal["no-seed"] | None:
        return (
            None if all(isinstance(value, int | np.integer) for value in self._seeds.values()) else "no-seed"
        )

    def save(self, folder: Path, trial: Selection | None = None) -> Self:
        from skops.io import dumps, get_untrusted_types, loads

        try:
            content = dumps(self.estimator)
            reopened = loads(content, trusted=get_untrusted_types(data=content))
        except Exception as error:  # whatever the estimator holds decides the type
            raise InputError(f"skops cannot save the {self.description}: {error}") from error
        (folder / self.file_name).write_bytes(content)
        return self.changed(estimator=reopened)

    def state(self) -> State:
        return learnt(self.estimator)

    def categories(self) -> list[Categories]:
        return stored_categories(self.estimator)

    def equals(self, other: Self, trial: Selection) -> bool:
        return other.is_trained and self.is_trained and super().equals(other, trial)

    @cached_property
    def _seeds(self) -> dict[str, object]:
        """LightGBM's and XGBoost's estimators repeat themselves without one, and not as with the seed 0."""
        settings = _parameters(self.estimator)
        owners = {name: settings.get(name.rpartition("__")[0], self.estimator) for name in settings}
        return {
            name: 1 if value is None and _is_booster(owners[name]) else value
            for name, value in settings.items()
            if name.rpartition("__")[2] == "random_state"
        }

    def _best_rounds(self) -> dict[str, object]:
        """Early stopping needs rows that no model holds, so a booster is given the rounds that it found."""
        found: dict[str, object] = {}
        for name, part in {"": self.estimator, **_parameters(self.estimator)}.items():
            prefix = name and f"{name}__"
            if booster_of(part) is not None and (getattr(part, "best_iteration_", None) or 0) > 0:
                found[f"{prefix}n_estimators"] = part.best_iteration_
            elif booster_of(part) is not None and hasattr(part, "best_iteration"):
                found[f"{prefix}n_estimators"] = part.best_iteration + 1
            if _is_booster(part):
                found |= {
                    prefix + key: None for key in _parameters(part) if key.startswith("early_stopping_round")
                }
        return found

    def _labels(self, retain: Selection) -> Array:
        """In the values that the estimator was fitted on."""
        rows = retain.rows
        if rows.targets is not None:
            return self.targets(retain)
        if self.is_trained:
            return np.take(self.estimator.classes_, self.targets(retain))
        return np.take(whole_numbers(rows.classes) or rows.classes, np.asarray(rows.labels)[retain.chosen])


def _parameters(estimator: Inputs) -> dict[str, Inputs]:
    return dict(estimator.get_params()) if hasattr(estimator, "get_params") else {}


def _is_booster(estimator: object) -> bool:
    return type(estimator).__module__.startswith(("lightgbm.", "xgboost."))


def _selects_by_type(transformer: ColumnTransformer) -> bool:
    return any(callable(columns) for *_, columns in transformer.transformers)


def _selects_alike(transformer: ColumnTransformer, frame: Inputs) -> bool:
    if list(getattr(transformer, "feature_names_in_", ())) != list(frame.columns):
        return True
    pairs = zip(transformer.transformers, transformer.transformers_, strict=False)
    return all(list(given[2](frame)) == list(fitted[2]) for given, fitted in pairs if callable(given[2]))


def _without_unused_categories(x: Inputs) -> Inputs:
    """A booster would list them, though only erased people had them."""
    if (pl := sys.modules.get("polars")) and isinstance(x, pl.DataFrame):
        enums = [each for each in x if each.dtype == pl.Enum]
        used = [pl.Enum(each.drop_nulls().unique().sort().cast(pl.String)) for each in enums]
        return x.with_columns(each.cast(pl.String).cast(kind) for each, kind in zip(enums, used, strict=True))
    if not hasattr(x, "select_dtypes"):
        return x
    x = x.copy(deep=False)
    for name in x.select_dtypes("category"):
        x[name] = x[name].cat.remove_unused_categories()
    return x


def load_estimator(path: Path) -> object:
    """A skops file names the types that it needs.

    None of the user's own is loaded, as that could run code.
    """
    from skops.io import get_untrusted_types, load

    with blaming(str(path)), decoding("a skops file"):
        types = get_untrusted_types(file=path)
        if foreign := [name for name in types if not _TRUSTED.fullmatch(name)]:
            raise InputError(
                f"needs {some(foreign)}, and loading that could run code. If you trust it, write a function "
                "that loads it, and name that as module:function."
            )
        return load(path, trusted=types)
