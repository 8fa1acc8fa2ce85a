"""Figures that need a model's weights, and sway no verdict: distances, probes and the user's metrics."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar

import safetensors.torch
import torch
from torch import Tensor, nn

from vestige.errors import InputError
from vestige.stats.arrays import Ints
from vestige.study.engine.jobs import Artifact, Task, WorkerContext
from vestige.study.engine.keys import Key
from vestige.study.tasks.judgement import Judgement, Judging, rounded
from vestige.study.tasks.model_spec import ModelSpec
from vestige.study.tasks.rows import DataRows
from vestige.study.tasks.sources import Code, importable
from vestige.training.data import Data
from vestige.training.devices import device_of, seeded
from vestige.training.loop import Diverged
from vestige.weights.probes import Probes, Relearning


@dataclass(frozen=True)
class Distances(Task):
    """Euclidean distances between parameters, for Theorem 2 of "The Illusion of Forgetting".

    The inputs "other-N" are runs of the same method, from the same original, that forgot other classes.
    """

    kind = "distances"
    runs_model = False
    file = "judgement.json"
    MOST_OTHERS: ClassVar[int] = 9
    spec: ModelSpec

    def key(self) -> Key:
        return {"blueprint": self.spec}

    def run(self, inputs: Mapping[str, bytes], context: WorkerContext) -> Artifact:
        if "model" not in inputs:
            return Judgement().artifact()
        ours = dict(self.spec.model(inputs["model"], context).cpu().named_parameters())
        pretrained = self.spec.network.pretrained_weights(context)

        @torch.no_grad()
        def distance(role: str) -> float:
            theirs = {**pretrained, **safetensors.torch.load(inputs[role])}
            return math.hypot(*(float((ours[name].double() - theirs[name]).norm()) for name in ours))

        others = [distance(role) for role in inputs if role.startswith("other-")]
        figures = {
            "distance_to_original": distance("original"),
            "distance_to_other_classes": fmean(others) if others else None,
        }
        return Judgement(figures=rounded(figures)).artifact()


@dataclass(frozen=True, eq=False)
class ProbeWeights(Judging):
    """Both probes fit on the training rows of `rows`, and are scored on its test rows."""

    kind = "probing"
    runs_model = True
    ROWS: ClassVar[int] = 2000
    spec: ModelSpec
    rows: DataRows
    classes: tuple[int, ...]
    max_steps: int
    seed: int

    def run(self, inputs: Mapping[str, bytes], context: WorkerContext) -> Artifact:
        model, original = (self.spec.model(inputs[role], context) for role in ("model", "original"))
        train = self.spec.plain(context, DataRows(train=self.rows.train))
        test = self.spec.plain(context, DataRows(test=self.rows.test))
        probes = Probes(train, test, self.classes, self.seed)
        found, target = probes.linear(model).forget_accuracy, probes.target(original)
        try:
            steps = probes.relearning_steps(model, target, Relearning(max_steps=self.max_steps))
        except Diverged:  # a wrecked model never relearns
            steps = None
        figures = {"probe_accuracy": found, "relearning_steps": steps, "relearning_capped": steps is None}
        return Judgement(figures=rounded(figures)).artifact()


@dataclass(frozen=True, eq=False)
class MetricInputs:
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

    kind = "measuring"
    runs_model = True
    spec: ModelSpec
    name: str
    metric: Code
    forget: Ints
    retain: Ints
    test: Ints
    classes: tuple[int, ...]
    seed: int

    def run(self, inputs: Mapping[str, bytes], context: WorkerContext) -> Artifact:
        with importable({**self.spec.network.sources, **self.metric.sources}):
            roles = ("model", "original", "retrained")
            model, original, retrained = (self.spec.model(inputs[role], context) for role in roles)
            parts = (DataRows(self.forget), DataRows(self.retain), DataRows(test=self.test))
            forget, retain, test = (self.spec.plain(context, rows).for_model(model) for rows in parts)
            given = MetricInputs(original, retrained, forget, retain, test, self.classes, self.seed)
            metric = self.metric.load()
            with seeded(self.seed, device_of(model)):
                value = (metric() if isinstance(metric, type) else metric)(model, given)
        if value is None:
            return Judgement().artifact()
        figure = float(value.detach() if isinstance(value, Tensor) else value)
        if not math.isfinite(figure):
            raise InputError(f"it gave {figure}. Return None where it is undefined.")
        return Judgement(figures={self.name: figure}).artifact()
