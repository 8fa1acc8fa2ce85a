"""The tasks that make models. Raising a `version` retrains users' stores."""

import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from vestige.errors import InputError
from vestige.stats.arrays import Ints
from vestige.study.engine.jobs import Product, Workbench
from vestige.study.engine.keys import Key
from vestige.study.tasks.blueprint import Blueprint
from vestige.study.tasks.sources import Code, importable
from vestige.training.data import Data
from vestige.training.devices import choose_device, device_of, seeded
from vestige.training.frozen import LowerPart, fit_upper
from vestige.training.loop import Diverged, Trainer, fit, trainable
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
class Train:
    """Original and retrained models alike. It knows only the rows that it trains on."""

    kind: ClassVar[str] = "training"
    runs_model: ClassVar[bool] = True
    file: ClassVar[str] = "weights.safetensors"
    version: ClassVar[int] = 1
    blueprint: Blueprint
    rows: Ints
    seed: int
    privacy: Privacy | None = None

    def key(self) -> Key:
        return {"blueprint": self.blueprint, "rows": self.rows, "seed": self.seed, "privacy": self.privacy}

    def run(self, inputs: Mapping[str, bytes], bench: Workbench) -> Product:
        data = self.blueprint.training_part(bench).subset(self.rows)
        if self.privacy is None:
            return _made(lambda: (self._trained(data, bench), {}), self.blueprint, bench)
        from vestige.training.private import train_private

        shared: dict[str, Any] = {"seed": self.seed, "device": bench.device, "progress": False}
        shared.update(epsilon=self.privacy.epsilon, delta=self.privacy.delta, max_grad_norm=self.privacy.clip)

        def privately() -> tuple[nn.Module, dict[str, Any]]:
            private = train_private(self.blueprint.factory(bench), data, self.blueprint.recipe, **shared)
            return private.model, {"epsilon": private.epsilon}

        return _made(privately, self.blueprint, bench)

    def _trained(self, data: Data, bench: Workbench) -> nn.Module:
        recipe, place = self.blueprint.recipe, choose_device(bench.device)
        repeats = recipe.epochs > 1 and self.blueprint.augment == "none" and bench.data.has_classes
        with seeded(self.seed, place):
            model = self.blueprint.network.build(bench).to(place)
            rows = data.for_model(model)
            if repeats and (lower := _frozen_part(model, rows)):
                fit_upper(Trainer(model, recipe, frozen=lower.finished), lower, rows)
            else:
                fit(model, rows, recipe)
        return model.eval()


def _frozen_part(model: nn.Module, rows: Data) -> LowerPart | None:
    """The layers below all trainable ones, if they can run once. BatchNorm learns even when it is frozen."""
    free = set(trainable(model))
    if len(free) in (0, len(list(model.parameters()))):
        return None
    upper = [layer for layer in model.modules() if not free.isdisjoint(layer.parameters(recurse=False))]
    lower = LowerPart(model, upper, rows.sample(model))
    return (
        lower if lower.modules and not any(isinstance(each, _BatchNorm) for each in lower.finished) else None
    )


@dataclass(frozen=True)
class Given:
    """The user's own trained model, in place of an original that the study trains."""

    kind: ClassVar[str] = "loading"
    runs_model: ClassVar[bool] = False
    file: ClassVar[str] = "weights.safetensors"
    version: ClassVar[int] = 1
    digest: str

    def key(self) -> Key:
        return {"digest": self.digest}

    def run(self, inputs: Mapping[str, bytes], bench: Workbench) -> Product:
        return Product(bench.files[self.digest])


@dataclass(frozen=True)
class MethodCall:
    """A method with its settings. The key has the defaults too, so writing one out changes nothing."""

    code: Code
    version: int
    settings: dict[str, Any]
    given: dict[str, Any]
    shown: dict[str, Any]  # all settings, even those that the key leaves out

    def key(self) -> Key:
        return {"code": self.code, "version": self.version, "settings": self.settings}

    def build(self) -> Method:
        return build_method(self.code.load(str), self.given)


@dataclass(frozen=True, eq=False)
class Unlearn:
    kind: ClassVar[str] = "unlearning"
    runs_model: ClassVar[bool] = True
    file: ClassVar[str] = "weights.safetensors"
    version: ClassVar[int] = 1
    blueprint: Blueprint
    method: MethodCall
    retain: Ints
    forget: Ints
    classes: tuple[int, ...]
    seed: int

    def key(self) -> Key:
        return {
            "blueprint": self.blueprint,
            "method": self.method,
            "retain": self.retain,
            "forget": self.forget,
            "classes": self.classes,
            "seed": self.seed,
        }

    def run(self, inputs: Mapping[str, bytes], bench: Workbench) -> Product:
        data = self.blueprint.training_part(bench)

        def work() -> tuple[nn.Module, dict[str, Any]]:
            unlearned = unlearn(
                original,
                method,
                retain=data.subset(self.retain),
                forget=data.subset(self.forget),
                classes=self.classes,
                factory=self.blueprint.factory(bench),
                recipe=self.blueprint.recipe,
                seed=self.seed,
                device=bench.device,
                progress=False,
            )
            _check_same_shape(unlearned.model, original)
            return unlearned.model, {"changed": unlearned.changed, "notes": list(map(str, unlearned.notes))}

        # One import for both, since the method may use the network's own classes.
        with (
            importable({**self.blueprint.network.sources, **self.method.code.sources}),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", ".* had no effect")  # the results say so, once
            original, method = self.blueprint.model(inputs["original"], bench), self.method.build()
            return _made(work, self.blueprint, bench)


def _made(
    work: Callable[[], tuple[nn.Module, dict[str, Any]]], blueprint: Blueprint, bench: Workbench
) -> Product:
    """Time the work and pack its model. Divergence would only happen again, so it is stored too."""
    torch.optim.SGD([torch.zeros(1)]).step()  # a process's first step imports for a second or more
    started = time.perf_counter()
    try:
        model, facts = work()
    except Diverged as error:
        return Product(facts={"failure": str(error)})
    seconds = time.perf_counter() - started
    device = device_of(model)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    return Product(blueprint.packed(model, bench), {"seconds": seconds, "device": name, **facts})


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
