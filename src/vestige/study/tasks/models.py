"""The tasks that make models."""

import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from pydantic import JsonValue
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from vestige.errors import InputError
from vestige.stats.arrays import Ints
from vestige.study.engine.jobs import Artifact, Task, WorkerContext
from vestige.study.engine.keys import Key
from vestige.study.engine.store import Facts
from vestige.study.tasks.model_spec import ModelSpec
from vestige.study.tasks.sources import Code, importable
from vestige.training.data import Data
from vestige.training.devices import choose_device, device_of, seeded
from vestige.training.frozen import LowerPart, fit_upper
from vestige.training.loop import Diverged, Trainer, fit, trainable
from vestige.training.private import train_private
from vestige.unlearning.registry import build_method
from vestige.unlearning.request import Method
from vestige.unlearning.unlearn import unlearn


@dataclass(frozen=True)
class Privacy:
    epsilon: float
    delta: float
    clip: float

    def key(self) -> Key:
        return {"epsilon": self.epsilon, "delta": self.delta, "clip": self.clip}


@dataclass(frozen=True, eq=False)
class Train(Task):
    """Original and retrained models alike. It knows only the rows that it trains on."""

    kind = "training"
    file = "weights.safetensors"
    spec: ModelSpec
    rows: Ints
    seed: int
    privacy: Privacy | None = None

    def key(self) -> Key:
        return {"blueprint": self.spec, "rows": self.rows, "seed": self.seed, "privacy": self.privacy}

    def run(self, inputs: Mapping[str, bytes], context: WorkerContext) -> Artifact:
        data = self.spec.training_part(context).subset(self.rows)
        return _timed(lambda: self._trained(data, context), self.spec, context)

    def _trained(self, data: Data, context: WorkerContext) -> tuple[nn.Module, Facts]:
        if (privacy := self.privacy) is not None:
            private = train_private(
                lambda: self.spec.network.build(context),
                data,
                self.spec.recipe,
                epsilon=privacy.epsilon,
                delta=privacy.delta,
                max_grad_norm=privacy.clip,
                seed=self.seed,
                device=context.device,
                progress=False,
            )
            return private.model, {"epsilon": private.epsilon}
        recipe, place = self.spec.recipe, choose_device(context.device)
        repeats = recipe.epochs > 1 and self.spec.augment == "none" and context.data.has_classes
        with seeded(self.seed, place):
            model = self.spec.network.build(context).to(place)
            rows = data.for_model(model)
            if repeats and (lower := _frozen_part(model, rows)):
                fit_upper(Trainer(model, recipe, frozen=lower.finished), lower, rows)
            else:
                fit(model, rows, recipe)
        return model.eval(), {}


def _frozen_part(model: nn.Module, rows: Data) -> LowerPart | None:
    """The layers below all trainable ones, if they can run once. BatchNorm learns even when it is frozen."""
    free = set(trainable(model))
    if len(free) in (0, len(list(model.parameters()))):
        return None
    upper = [layer for layer in model.modules() if not free.isdisjoint(layer.parameters(recurse=False))]
    lower = LowerPart(model, upper, rows.sample(model))
    learns = any(isinstance(each, _BatchNorm) for each in lower.finished)
    return lower if lower.modules and not learns else None


@dataclass(frozen=True)
class LoadOriginal(Task):
    """The user's own trained model, in place of an original that the study trains."""

    kind = "loading"
    runs_model = False
    file = "weights.safetensors"
    digest: str

    def key(self) -> Key:
        return {"digest": self.digest}

    def run(self, inputs: Mapping[str, bytes], context: WorkerContext) -> Artifact:
        return Artifact(context.files[self.digest])


@dataclass(frozen=True)
class MethodCall:
    """A method with its settings. The key has the defaults too, so writing one out changes nothing."""

    code: Code
    version: int
    settings: dict[str, object]
    given: dict[str, object]
    shown: dict[str, JsonValue]  # all settings, even those that the key leaves out

    def key(self) -> Key:
        return {"code": self.code, "version": self.version, "settings": self.settings}


@dataclass(frozen=True, eq=False)
class Unlearn(Task):
    kind = "unlearning"
    file = "weights.safetensors"
    spec: ModelSpec
    method: MethodCall
    retain: Ints
    forget: Ints
    classes: tuple[int, ...]
    seed: int

    def key(self) -> Key:
        return {
            "blueprint": self.spec,
            "method": self.method,
            "retain": self.retain,
            "forget": self.forget,
            "classes": self.classes,
            "seed": self.seed,
        }

    def run(self, inputs: Mapping[str, bytes], context: WorkerContext) -> Artifact:
        data, sources = self.spec.training_part(context), self.spec.network.sources
        # One import for both, since the method may use the network's own classes.
        with importable({**sources, **self.method.code.sources}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* had no effect")  # the results say so, once
            original = self.spec.model(inputs["original"], context)
            method = build_method(self.method.code.load(str), self.method.given)
            return _timed(lambda: self._unlearned(original, method, data, context), self.spec, context)

    def _unlearned(
        self, original: nn.Module, method: Method, data: Data, context: WorkerContext
    ) -> tuple[nn.Module, Facts]:
        outcome = unlearn(
            original,
            method,
            retain=data.subset(self.retain),
            forget=data.subset(self.forget),
            classes=self.classes,
            factory=lambda: self.spec.network.build(context),
            recipe=self.spec.recipe,
            seed=self.seed,
            device=context.device,
            progress=False,
        )
        _check_same_shape(outcome.model, original)
        return outcome.model, {"changed": outcome.changed, "notes": list(map(str, outcome.notes))}


def _timed(work: Callable[[], tuple[nn.Module, Facts]], spec: ModelSpec, context: WorkerContext) -> Artifact:
    """Time the work and pack its model. Divergence would only happen again, so it is stored too."""
    torch.optim.SGD([torch.zeros(1)]).step()  # a process's first step imports for a second or more
    started = time.perf_counter()
    try:
        model, facts = work()
    except Diverged as error:
        return Artifact(facts={"failure": str(error)})
    seconds = time.perf_counter() - started
    device = device_of(model)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    return Artifact(spec.packed(model, context), Facts(seconds=seconds, device=name) | facts)


def _check_same_shape(model: nn.Module, original: nn.Module) -> None:
    """Only weights are stored, so a new layer or a hook would silently drop out of the comparison."""

    def shape(network: nn.Module) -> object:
        layers = [
            (type(layer), len(layer._forward_hooks), len(layer._forward_pre_hooks), "forward" in vars(layer))
            for layer in network.modules()
        ]
        return layers, {name: tensor.shape for name, tensor in network.state_dict().items()}

    if shape(model) != shape(original):
        raise InputError("the method changed the network's layers or hooks, but a study stores only weights.")
