"""LightGBM's own booster. Its file holds every setting, so it is its own recipe."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Literal, Self

import lightgbm
import numpy as np

from vestige.data.memory import as_table
from vestige.data.rows import Inputs
from vestige.data.tables import column_numbers
from vestige.errors import InputError, unknown_name
from vestige.models.model import MARK, Selection, State
from vestige.models.options import ModelOptions
from vestige.models.tabular.base import (
    Categories,
    TableModel,
    categories_of,
    kept_categories,
    refuse_array,
    refuse_objective,
)
from vestige.stats.arrays import Floats
from vestige.tables.columns import Table
from vestige.tables.messages import blaming

_REGRESSIONS = re.compile(r"regression.*|huber|fair|poisson|quantile|mape|gamma|tweedie")
# Settings that would have training contact other machines, touch other files or need other rows.
_NOT_REPLAYED = re.compile(
    r"machines|num_machines|tree_learner|.*(_filename|_file|_model|_result)|data|valid|early_stopping_round"
    r"|categorical_feature|num_iterations"
)
_LEARNT = re.compile(
    r"^(split_feature|threshold|leaf_value|leaf_const|leaf_coeff|leaf_count)=(.*)$", re.MULTILINE
)
_MARK = re.compile(rf"^\[data: (?:{MARK} (.+)|.*)\]$", re.MULTILINE)


class LightGBM(TableModel):
    def __init__(self, given: lightgbm.Booster | Path, options: ModelOptions) -> None:
        self.file_name = given.name if isinstance(given, Path) else "model.txt"
        self.booster = _loaded(given)
        objective = self.booster.dump_model(num_iteration=1).get("objective", "custom").split()[0]
        regression = objective not in ("binary", "multiclass", "cross_entropy")
        if regression and not _REGRESSIONS.fullmatch(objective):
            raise refuse_objective(objective)
        super().__init__("LightGBM booster", options, self.booster.feature_name(), regression=regression)
        self.values = None if regression else "probabilities"
        if self.gap_in_recipe():
            self.rounding = 1e-4  # the leaves' counts, which are compared exactly, still show a single row

    @property
    def native(self) -> lightgbm.Booster:
        return self.booster

    @property
    def width(self) -> int:
        return self.booster.num_model_per_iteration()

    @property
    def recipe(self) -> dict[str, object] | None:
        """With the settings that its file would round."""
        exact = {name: value for name, value in self._floats().items() if _digits(value) > 6}
        return exact | (super().recipe or {}) or None

    def gap_in_recipe(self) -> Literal["rounded-recipe"] | None:
        """A setting of five or six digits is likely a longer one, as a search finds them."""
        given = super().recipe or {}
        cut = [
            name for name, value in self._floats().items() if _digits(value) in (5, 6) and name not in given
        ]
        return "rounded-recipe" if cut else None

    def _floats(self) -> dict[str, float]:
        return {name: value for name, value in self.booster.params.items() if isinstance(value, float)}

    @property
    def mark(self) -> str | None:
        return mark_in(self.booster)

    def marked(self, mark: str) -> Self:
        return self.changed(booster=with_mark(self.booster, mark))

    def categories(self) -> list[Categories]:
        return lists_in(self.booster)

    def typed(self, x: Inputs) -> Inputs:
        return self._coded(x, training=False)[0]

    def run(self, batch: Inputs, *, features: bool) -> object:
        return self.booster.predict(batch)

    def retrained(self, retain: Selection, seed: int = 0) -> Self:
        own = self.booster.params
        settings = {name: value for name, value in own.items() if not _NOT_REPLAYED.fullmatch(name)}
        if seed:  # the other seeds are then drawn from this one
            settings = {name: value for name, value in settings.items() if not name.endswith("_seed")} | {
                "seed": seed
            }
        changes = dict(self.recipe or {})
        rounds = changes.pop("num_iterations", self.booster.current_iteration())
        if unknown := [name for name in changes if name not in own]:
            raise unknown_name("LightGBM setting", unknown[0], own)
        with blaming(retain.rows.source):
            x, categories = self._coded(retain.x, training=True)
        x, y = self.scaled(x), self.targets(retain)
        with self.fitting():
            names, categorical = self.booster.feature_name(), own.get("categorical_feature", [])
            data = lightgbm.Dataset(x, y, feature_name=names, categorical_feature=categorical or "auto")
            booster = lightgbm.train(settings | changes | {"verbosity": -1}, data, int(str(rounds)))
        booster.pandas_categorical = categories
        return self.changed(booster=_loaded(booster))

    def save(self, folder: Path, trial: Selection | None = None) -> Self:
        (folder / self.file_name).write_bytes(self.booster.model_to_string().encode())
        options = replace(self.options, recipe=self.recipe)
        return self.changed(booster=_loaded(folder / self.file_name), options=options)

    def state(self) -> State:
        return trees_of(self.booster)

    def _coded(self, x: Inputs, *, training: bool) -> tuple[Inputs, list[list[object]] | None]:
        """Numbers with the model's codes for categories, or with codes for a new model of these rows."""
        lists = self.booster.pandas_categorical
        if (table := as_table(x)) is None:
            refuse_array(self.description, lists or ())
            return x, lists
        known = _columns_for(lists or [], self.booster, x, table)
        matrix: Floats = np.empty((len(table.columns[0]), len(table.columns)), order="F")
        for at, column in enumerate(table.columns):
            if at not in known:
                matrix[:, at] = column_numbers(column, table, gaps=True)
                continue
            values, codes = categories_of(column, known[at])
            if training:
                known[at] = kept_categories(known[at], values)
            position = {value: code for code, value in enumerate(known[at])}
            matrix[:, at] = np.array([position.get(value, np.nan) for value in values])[codes]
        return matrix, [list(each) for each in known.values()] if lists else None


def _loaded(given: lightgbm.Booster | Path) -> lightgbm.Booster:
    """Only a booster that was read from its text lists all its settings, and those have just six digits."""
    if isinstance(given, Path):
        return lightgbm.Booster(model_file=given)
    booster = lightgbm.Booster(model_str=given.model_to_string())
    exact = {name: value for name, value in given.params.items() if name in booster.params}
    booster.params |= {name: value for name, value in exact.items() if isinstance(value, float)}
    return booster


def _digits(value: float) -> int:
    return len(Decimal(repr(float(value))).normalize().as_tuple().digits)


def declared_in(booster: lightgbm.Booster) -> list[int]:
    """The columns that it splits as categories."""
    return sorted(_loaded(booster).params.get("categorical_feature", []))


def mark_in(booster: lightgbm.Booster) -> str | None:
    return (found := _MARK.search(booster.model_to_string(num_iteration=1))) and found[1]


def with_mark(booster: lightgbm.Booster, mark: str) -> lightgbm.Booster:
    """As the setting `data`, which only LightGBM's command line reads, but every copy keeps."""
    marked = lightgbm.Booster(model_str=_MARK.sub(f"[data: {MARK} {mark}]", booster.model_to_string()))
    marked.params |= {name: value for name, value in booster.params.items() if isinstance(value, float)}
    return marked


def lists_in(booster: lightgbm.Booster) -> list[Categories]:
    return list(booster.pandas_categorical or ())


def categories_in(booster: lightgbm.Booster) -> dict[int, Categories]:
    """Each categorical column's, where the booster shows which list is for which."""
    declared, lists = declared_in(booster), booster.pandas_categorical or []
    return dict(zip(declared, lists, strict=True)) if len(declared) == len(lists) else {}


def _columns_for(
    lists: Sequence[Categories], booster: lightgbm.Booster, x: Inputs, table: Table
) -> dict[int, Categories]:
    """The file has a list for each column that pandas held as categories, but does not say which."""
    typed = [
        at for at, kind in enumerate(getattr(x, "dtypes", ())) if re.match("categor|enum", str(kind).lower())
    ]
    declared = sorted(booster.params.get("categorical_feature", []))
    texts = [at for at, column in enumerate(table.columns) if not column.is_number]
    for columns in ([], typed, declared, texts):
        if len(columns) == len(lists):
            return dict(zip(columns, lists, strict=True))
    raise InputError(
        "it is unclear which columns hold the LightGBM booster's categories. In Python, give a data frame "
        "that is typed as in training."
    )


def trees_of(booster: lightgbm.Booster) -> State:
    for name, values in _LEARNT.findall(booster.model_to_string()):
        yield (
            name,
            np.array(values.split(), np.int64 if name in ("leaf_count", "split_feature") else np.float64),
        )
