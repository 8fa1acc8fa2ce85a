"""Looking inside a fitted scikit-learn estimator: its parts, its categories, and what it has learnt."""

import inspect
from collections.abc import Iterator, Mapping, Sequence, Set
from importlib import import_module
from types import ModuleType

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator

from vestige.data.rows import Inputs
from vestige.models.model import MARK, State
from vestige.models.tabular.base import Categories


def parts_of(value: object) -> Iterator[BaseEstimator]:
    """The estimator, and every one inside it."""
    if isinstance(value, BaseEstimator):
        yield value
        value = list(vars(value).values())
    if isinstance(value, list | tuple):
        for each in value:
            yield from parts_of(each)


def is_fitted(estimator: BaseEstimator) -> bool:
    return any(name.endswith("_") and not name.startswith("_") for name in vars(estimator)) or (
        booster_of(estimator) is not None
    )


def booster_of(estimator: object) -> Inputs:
    """The booster inside a fitted estimator of LightGBM or XGBoost, or None."""
    return getattr(estimator, "_Booster", None)


def _library_of(booster: object) -> ModuleType:
    return import_module(f"vestige.models.tabular.{type(booster).__module__.partition('.')[0]}")


def known_categories(estimator: BaseEstimator) -> dict[str, Categories]:
    """The categories that its encoders or its booster were fitted on, by the column's name."""
    known: dict[str, Categories] = {}
    for part in parts_of(estimator):
        names = [str(name) for name in getattr(part, "feature_names_in_", ())]
        for step in (part, *(step for _, step in getattr(part, "steps", ()))):
            if names and len(lists := getattr(step, "categories_", ())) == len(names):
                for name, each in zip(names, lists, strict=True):  # a later encoder gets the first's codes
                    known.setdefault(name, [v for v in each.tolist() if v == v and v is not None])
        if names and (booster := booster_of(part)) is not None:
            known |= {
                names[at]: each for at, each in _library_of(booster).categories_in(booster).items() if each
            }
    return known


def stored_categories(estimator: BaseEstimator) -> list[Categories]:
    """A booster lists a frame's categories, and an encoder those of its settings, even if no row has them."""
    lists: list[Categories] = []
    for part in parts_of(estimator):
        if (booster := booster_of(part)) is not None:
            lists += _library_of(booster).lists_in(booster)
        lists += [each.tolist() for each in getattr(part, "categories_", ())]
    return lists


def booster_mark(estimator: BaseEstimator) -> str | None:
    return None if (booster := booster_of(estimator)) is None else _library_of(booster).mark_in(booster)


def mark_booster(estimator: Inputs, mark: str) -> None:
    """It may be saved without its estimator."""
    if (booster := booster_of(estimator)) is not None:
        estimator._Booster = _library_of(booster).with_mark(booster, mark)


def fit_arguments(estimator: Inputs, prefix: str = "") -> dict[str, object]:
    """What LightGBM was told in `fit`, where its booster still knows."""
    if steps := getattr(estimator, "steps", None):
        return fit_arguments(steps[-1][1], f"{prefix}{steps[-1][0]}__")
    if not type(booster := booster_of(estimator)).__module__.startswith("lightgbm."):
        return {}
    declared = _library_of(booster).declared_in(booster)
    return {f"{prefix}categorical_feature": declared} if declared else {}


def learnt(value: Inputs, name: str = "", above: tuple[int, ...] = ()) -> State:
    """Every real number, text and matrix that it holds, stored rows and vocabularies included.

    Single integers and lists of them only count or number rows, as an SVM's do for a row that it ignores.
    """
    if id(value) in above or name.endswith(("_time", "_time_", MARK)) or _is_code(value):
        return
    above = (*above, id(value))
    if (booster := booster_of(value)) is not None:
        yield from _library_of(booster).trees_of(booster)
    elif issparse(value):
        yield name, value.tocsr().data
    elif isinstance(value, float | str | np.floating):
        yield name, np.array(value)
    elif hasattr(value, "__array__"):
        yield from _in_array(np.asarray(value), name, above)
    elif value is not None and not isinstance(value, int | bytes | range):
        for inner, each in _contents(value, name):
            yield from learnt(each, inner, above)


def _contents(value: object, name: str) -> list[tuple[str, object]]:
    if isinstance(value, Mapping):
        keys = sorted(value, key=str)
        words = [(name, str(key)) for key in keys] if name.endswith("vocabulary_") else []
        return [*words, *((f"{name}.{key}", value[key]) for key in keys)]
    if isinstance(value, Sequence | Set):
        return [(name, each) for each in (sorted(value, key=str) if isinstance(value, Set) else value)]
    return [(name, value.__getstate__())]


def _is_code(value: object) -> bool:
    kinds = (type, ModuleType, np.dtype, np.random.RandomState, np.random.Generator)
    return isinstance(value, kinds) or inspect.isroutine(value)


def _in_array(array: Inputs, name: str, above: tuple[int, ...]) -> State:
    if array.dtype.names:
        for field in array.dtype.names:
            yield from _in_array(array[field], f"{name}.{field}", above)
    elif array.dtype.kind in "OU":
        yield from learnt(array.tolist(), name, above)
    elif array.dtype.kind == "f" or array.ndim > 1 or name.endswith("categories_"):
        yield name, array
