"""Planting wrong labels and backdoors in a study's data, for requests to take out again."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vestige.data.dataset import DataSet
from vestige.errors import InputError
from vestige.stats.arrays import Ints
from vestige.study.spec.reading import Origin
from vestige.study.spec.schema import RequestSection

_TRIGGERED_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Poison:
    """The training rows that were changed, and copies of test rows with the same trigger and label."""

    rows: Ints
    triggered: Ints


def poisoned(
    data: DataSet, train: Ints, test: Ints, requests: Mapping[str, RequestSection], origin: Origin
) -> tuple[DataSet, dict[str, Poison]]:
    """Rows of `train` are changed where they are, and triggered copies of `test` rows are appended."""
    planted: dict[str, Poison] = {}
    for name, request in requests.items():
        if request.poisoned is None or request.target is None:
            continue
        with origin.at("requests", name):
            if request.trigger and any(requests[other].trigger == request.trigger for other in planted):
                raise InputError("has the trigger of another request.")
            target, count = data.class_names.find(request.target)[0], round(request.poisoned * len(train))
            taken = [row for each in planted.values() for row in each.rows]
            free = train[(data.y_train[train] != target) & ~np.isin(train, taken)]
            if not 0 < count <= len(free):
                raise InputError(f"would poison {count:,} rows, and {len(free):,} can be.")
            rows = np.sort(free[:count])
            shown = test[data.y_test[test] != target][: _TRIGGERED_ROWS if request.trigger else 0]
            planted[name] = Poison(rows, len(data.y_test) + np.arange(len(shown)))
            marked = _with_trigger(data.x_train[rows], request.trigger)
            x_train, y_train = data.x_train.astype(np.result_type(data.x_train, marked)), data.y_train.copy()
            x_train[rows], y_train[rows] = marked, target
            x_test = np.concatenate([data.x_test, _with_trigger(data.x_test[shown], request.trigger)])
            y_test = np.r_[data.y_test, np.full(len(shown), target)]
            data = replace(data, x_train=x_train, y_train=y_train, x_test=x_test, y_test=y_test)
    return data, planted


def _with_trigger(x: NDArray[Any], trigger: bool | str) -> NDArray[Any]:
    """A chequered square in an image's lower right corner, as in BadNets, or words before a text."""
    if not trigger:
        return x
    if x.dtype.kind == "U" and isinstance(trigger, str):
        return np.strings.add(f"{trigger} ", x)
    if x.ndim != 4 or trigger is not True:
        raise InputError("trigger must be true for images, or some words for texts. A table can have none.")
    side = min(*x.shape[1:3], max(3, x.shape[1] // 10))
    x[:, -side:, -side:] = 255 * (1 - np.indices((side, side, 1)).sum(axis=0) % 2)
    return x
