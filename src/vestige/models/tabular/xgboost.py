"""XGBoost's own booster. Its file holds the trees and the objective, but no setting of its training."""

import json
import warnings
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Literal, Self

import numpy as np
import xgboost

from vestige.data.memory import as_table
from vestige.data.rows import Inputs
from vestige.data.tables import column_numbers
from vestige.errors import InputError, require_extra
from vestige.models.model import MARK, NoRecipe, Procedure, Selection, State
from vestige.models.options import ModelOptions
from vestige.models.tabular.base import (
    Categories,
    TableModel,
    categories_of,
    kept_categories,
    refuse_array,
    refuse_objective,
)
from vestige.tables.messages import blaming

_CLASSIFIERS = ("binary:logistic", "binary:logitraw", "multi:softprob", "multi:softmax")
_LEARNT = ("split_indices", "split_conditions", "weights", "weight_drop")


class XGBoost(TableModel):
    def __init__(self, given: xgboost.Booster | Path, options: ModelOptions) -> None:
        self.file_name = given.name if isinstance(given, Path) else "model.json"
        self.booster = best_trees(xgboost.Booster(model_file=given) if isinstance(given, Path) else given)
        learner = json.loads(self.booster.save_config())["learner"]
        objective = learner["objective"]["name"]
        regression = objective not in _CLASSIFIERS
        if regression and not objective.startswith(("reg:", "count:poisson")):
            raise refuse_objective(objective)
        if not regression and int(learner["learner_model_param"]["num_target"]) > 1:
            raise InputError("the XGBoost booster gives several labels a row. Vestige needs one a row.")
        super().__init__("XGBoost booster", options, self.booster.feature_names or (), regression=regression)
        # Its probabilities are float32, which rounds the surest to 1, so a classifier gives its margins.
        self.values = None if regression else "logits"
        self._task = {"objective": objective, "booster": learner["gradient_booster"]["name"]}
        for settings in learner["objective"].values():  # such as Tweedie's power
            self._task |= settings if isinstance(settings, dict) else {}
        if objective.startswith("multi:"):
            self._task["num_class"] = learner["learner_model_param"]["num_class"]

    @property
    def native(self) -> xgboost.Booster:
        return self.booster

    @property
    def width(self) -> int:
        return int(self._task.get("num_class", 1))

    @property
    def mark(self) -> str | None:
        return mark_in(self.booster)

    def marked(self, mark: str) -> Self:
        return self.changed(booster=with_mark(self.booster, mark))

    def categories(self) -> list[Categories]:
        return lists_in(self.booster)

    def typed(self, x: Inputs) -> Inputs:
        return self._typed(x, training=False)

    def run(self, batch: Inputs, *, features: bool) -> object:
        return self.booster.predict(self._matrix(batch), output_margin=not self.schema.regression)

    def retrained(self, retain: Selection, seed: int = 0) -> Self:
        if self.recipe is None:
            raise NoRecipe(
                "an XGBoost booster does not hold the settings that it was trained with. Give those that "
                "were not the defaults, as in --recipe max_depth=4,learning_rate=0.1, or else --recipe "
                "seed=0."
            )
        recipe = self.recipe
        if seed:
            recipe = {name: value for name, value in recipe.items() if name != "random_state"} | {
                "seed": seed
            }
        settings = self._task | recipe
        rounds = settings.pop(
            "n_estimators", settings.pop("num_boost_round", self.booster.num_boosted_rounds())
        )
        with blaming(retain.rows.source):
            x = self._typed(retain.x, training=True)
        x, y = self.scaled(x), self.targets(retain)
        with self.fitting(), warnings.catch_warnings(record=True, action="always") as remarks:
            booster = xgboost.train(settings, self._matrix(x, y), int(str(rounds)))
        if unused := [str(each.message) for each in remarks if "are not used" in str(each.message)]:
            names = unused[0].partition("{")[2].partition("}")[0].strip()
            raise InputError(f"--recipe has {names}, which XGBoost does not know.")
        return self.changed(booster=booster, options=replace(self.options, recipe=recipe))

    def replayed(self, retain: Selection, how: Procedure) -> Self:
        """Without a recipe the defaults are tried, as an equal model is proof however it was found."""
        return self.changed(options=replace(self.options, recipe=self.recipe or {})).retrained(retain)

    def gap_in_recipe(self) -> Literal["no-recipe"] | None:
        return "no-recipe" if self.recipe is None else None

    def save(self, folder: Path, trial: Selection | None = None) -> Self:
        path = folder / self.file_name
        path.write_bytes(self.booster.save_raw(path.suffix.lower().removeprefix(".")))
        return self.changed(booster=xgboost.Booster(model_file=path))

    def state(self) -> State:
        return trees_of(self.booster)

    def _matrix(self, x: Inputs, y: Inputs = None) -> xgboost.DMatrix:
        types = None if hasattr(x, "columns") else self.booster.feature_types
        names = self.booster.feature_names
        return xgboost.DMatrix(x, y, feature_names=names, feature_types=types, enable_categorical=True)

    def _typed(self, x: Inputs, *, training: bool) -> Inputs:
        """With the model's categories, or with those for a new model of these rows."""
        known = categories_in(self.booster)
        if (table := as_table(x)) is None:
            refuse_array(self.description, [each or [None] for each in known.values()])
            return x
        if not known:
            return np.column_stack([column_numbers(column, table, gaps=True) for column in table.columns])
        require_extra("pandas", "boosters", "An XGBoost booster with categories")
        import pandas as pd

        columns = {}
        for at, (name, column) in enumerate(
            zip(self.booster.feature_names or (), table.columns, strict=True)
        ):
            if at not in known:
                columns[name] = column_numbers(column, table, gaps=True)
                continue
            if (own := known[at]) is None:
                own = self._categories_given(x, at)
            values, codes = categories_of(column, own)
            kept = kept_categories(own, values) if training else list(own)
            position = {value: code for code, value in enumerate(kept)}
            coded = np.array([position.get(value, -1) for value in values])[codes]
            columns[name] = pd.Categorical.from_codes(coded, kept)
        return pd.DataFrame(columns)

    def _categories_given(self, x: Inputs, at: int) -> Categories:
        if hasattr(x, "iloc") and str(x.dtypes.iloc[at]) == "category":
            return list(x.iloc[:, at].cat.categories)
        raise InputError(
            "the XGBoost booster's file does not hold its categories whole, so it needs a data frame whose "
            "categories are typed as in training."
        )


def best_trees(booster: xgboost.Booster) -> xgboost.Booster:
    """Early stopping keeps the later trees too, and XGBoost's own estimators leave them out."""
    best = booster.attr("best_iteration")
    return (
        booster if best is None or int(best) + 1 >= booster.num_boosted_rounds() else booster[: int(best) + 1]
    )


def _learnt(booster: xgboost.Booster) -> Mapping[str, Inputs]:
    model: Mapping[str, Inputs] = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    return {**model, **model.get("gbtree", model)["model"]}


def trees_of(booster: xgboost.Booster) -> State:
    model = _learnt(best_trees(booster))
    for part in (model, *model.get("trees", ())):
        yield from ((name, np.array(part[name], np.float64)) for name in _LEARNT if name in part)


def categories_in(booster: xgboost.Booster) -> dict[int, Categories | None]:
    """Each categorical column's. Before 3.1 a file has none, and it cuts short those that are not ASCII."""
    columns = [at for at, kind in enumerate(booster.feature_types or ()) if kind == "c"]
    stored = _learnt(booster).get("cats", {}).get("enc") if columns else None
    return {at: _decoded(stored[at]) if stored else None for at in columns}


def mark_in(booster: xgboost.Booster) -> str | None:
    return booster.attr(MARK)


def with_mark(booster: xgboost.Booster, mark: str) -> xgboost.Booster:
    booster.set_attr(**{MARK: mark})
    return booster


def lists_in(booster: xgboost.Booster) -> list[Categories]:
    return [each or () for each in categories_in(booster).values()]


def _decoded(stored: Mapping[str, list[int]]) -> Categories | None:
    if "offsets" not in stored:
        return stored["values"]
    if min(stored["values"], default=-1) < 0:
        return None
    return [bytes(stored["values"][start:end]).decode() for start, end in pairwise(stored["offsets"])]
