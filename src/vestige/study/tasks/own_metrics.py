"""A user's own figure for each model. It is a job apart, and sways no verdict."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn

from vestige.errors import InputError
from vestige.stats.arrays import Ints
from vestige.study.engine.jobs import Product, Workbench
from vestige.study.tasks.blueprint import Blueprint
from vestige.study.tasks.judgement import Judgement, Judging
from vestige.study.tasks.rows import DataRows
from vestige.study.tasks.sources import Code, importable
from vestige.training.data import Data
from vestige.training.devices import device_of, seeded


@dataclass(frozen=True, eq=False)
class Circumstances:
    """The second argument of a metric. The data is on the model's device, and is not augmented."""

    original: nn.Module
    retrained: nn.Module
    forget: Data
    retain: Data
    test: Data
    classes: tuple[int, ...]
    seed: int


@dataclass(frozen=True, eq=False)
class OwnMetric(Judging):
    """The inputs are the weights of the "model", the "original" and the "retrained" model."""

    kind: ClassVar[str] = "measuring"
    runs_model: ClassVar[bool] = True
    blueprint: Blueprint
    name: str
    metric: Code
    forget: Ints
    retain: Ints
    test: Ints
    classes: tuple[int, ...]
    seed: int

    def run(self, inputs: Mapping[str, bytes], bench: Workbench) -> Product:
        with importable({**self.blueprint.network.sources, **self.metric.sources}):
            roles = ("model", "original", "retrained")
            model, original, retrained = (self.blueprint.model(inputs[role], bench) for role in roles)
            parts = (DataRows(self.forget), DataRows(self.retain), DataRows(test=self.test))
            forget, retain, test = (self.blueprint.plain(bench, rows).for_model(model) for rows in parts)
            given = Circumstances(original, retrained, forget, retain, test, self.classes, self.seed)
            metric = self.metric.load()
            with seeded(self.seed, device_of(model)):
                value = (metric() if isinstance(metric, type) else metric)(model, given)
        if value is None:
            return Judgement(figures={}).product()
        figure = float(value.detach() if isinstance(value, Tensor) else value)
        if not math.isfinite(figure):
            raise InputError(f"it gave {figure}. Return None where it is undefined.")
        return Judgement(figures={self.name: figure}).product()
