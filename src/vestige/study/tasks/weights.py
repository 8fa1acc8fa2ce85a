"""Measurements that need a model's weights: distances, a linear probe and relearning time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar

import safetensors.torch
import torch

from vestige.study.engine.jobs import Product, Workbench
from vestige.study.engine.keys import Key
from vestige.study.tasks.blueprint import Blueprint
from vestige.study.tasks.judgement import Judgement, Judging, defined
from vestige.study.tasks.rows import DataRows
from vestige.training.loop import Diverged
from vestige.weights.relearning import relearning_steps, relearning_target


@dataclass(frozen=True)
class Distances:
    """Euclidean distances between parameters, for Theorem 2 of "The Illusion of Forgetting".

    The inputs "other-N" are runs of the same method, from the same original, that forgot other classes.
    """

    kind: ClassVar[str] = "distances"
    runs_model: ClassVar[bool] = False
    file: ClassVar[str] = "judgement.json"
    version: ClassVar[int] = 1
    MOST_OTHERS: ClassVar[int] = 9
    blueprint: Blueprint

    def key(self) -> Key:
        return {"blueprint": self.blueprint}

    def run(self, inputs: Mapping[str, bytes], bench: Workbench) -> Product:
        if "model" not in inputs:
            return Judgement(figures={}).product()
        ours = dict(self.blueprint.model(inputs["model"], bench).cpu().named_parameters())
        pretrained = self.blueprint.network.pretrained_weights(bench)

        @torch.no_grad()
        def distance(role: str) -> float:
            theirs = {**pretrained, **safetensors.torch.load(inputs[role])}
            return math.hypot(*(float((ours[name].double() - theirs[name]).norm()) for name in ours))

        others = [distance(role) for role in inputs if role.startswith("other-")]
        figures = {
            "distance_to_original": distance("original"),
            "distance_to_other_classes": fmean(others) if others else None,
        }
        return Judgement(figures=defined(figures)).product()


@dataclass(frozen=True, eq=False)
class ProbeWeights(Judging):
    """Both probes fit on the training rows of `rows`, and are scored on its test rows."""

    kind: ClassVar[str] = "probing"
    runs_model: ClassVar[bool] = True
    ROWS: ClassVar[int] = 2000
    blueprint: Blueprint
    rows: DataRows
    classes: tuple[int, ...]
    max_steps: int
    seed: int

    def run(self, inputs: Mapping[str, bytes], bench: Workbench) -> Product:
        from vestige.weights.linear import linear_probe  # scikit-learn takes two seconds to import

        model, original = (self.blueprint.model(inputs[role], bench) for role in ("model", "original"))
        train = self.blueprint.plain(bench, DataRows(train=self.rows.train))
        test = self.blueprint.plain(bench, DataRows(test=self.rows.test))
        probe = linear_probe(model, train, test, self.classes, seed=self.seed)
        target = relearning_target(original, train, test, self.classes)
        try:
            steps = relearning_steps(
                model, train, test, self.classes, target=target, max_steps=self.max_steps, seed=self.seed
            )
        except Diverged:  # a wrecked model never relearns
            steps = None
        figures = {
            "probe_accuracy": probe.forget_accuracy,
            "relearning_steps": steps,
            "relearning_capped": steps is None,
        }
        return Judgement(figures=defined(figures)).product()
