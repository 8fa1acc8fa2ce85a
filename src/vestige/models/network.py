"""A PyTorch classifier: a module, or one that a factory builds and a checkpoint fills."""

import copy
import os
import warnings
from collections.abc import Mapping
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from vestige.data.rows import Inputs, Schema
from vestige.errors import InputError, VestigeError, unknown_name
from vestige.evidence.classes import Classes
from vestige.evidence.outputs import Outputs
from vestige.importing import import_object
from vestige.models.checkpoints import load_weights, mark_in
from vestige.models.model import MARK, OVERLAP, NoRecipe, Procedure, Selection, State, Trainable
from vestige.models.naming import WRONG_ORDER, near_chance
from vestige.models.options import SCALING, SCORING, ModelOptions
from vestige.models.preprocessing import Layout
from vestige.models.scoring import Scorer
from vestige.training import calling
from vestige.training.collating import collated
from vestige.training.data import Data, as_data, class_names, seems_within
from vestige.training.devices import choose_device, device_of, dtype_of, seeded
from vestige.training.head import find_head, forward_with_features
from vestige.training.inference import check_fit, evaluating, first_outputs, knows
from vestige.training.loop import Factory, build
from vestige.training.recipe import Recipe, check_recipe
from vestige.unlearning.outcome import Outcome
from vestige.unlearning.rebuild import was_finetuned
from vestige.unlearning.registry import DEFAULT_METHOD, build_method, needs_of
from vestige.unlearning.unlearn import check_new, unlearn

WEIGHTS_FILE = "weights.safetensors"
NOT_HELD = (
    "the new model differs in something that its files would not hold, such as the base under an adapter, so "
    "nothing was saved. Merge the adapter into its base, and save that model or start from it."
)
_CHECKED_ROWS = 512


class Network(Scorer, Trainable):
    """The caller's own module is never changed: it is copied if it must be filled, moved or widened."""

    takes = SCORING | SCALING | {"weights", "device", "base", "recipe"}
    schema = Schema(fields=True)
    layout = Layout()
    takes_steps = True
    restarts_for_records = True
    recipe_defaults: Mapping[str, object] = {}
    start_hint = "the function that builds it untrained, as --base or as MODEL with --weights"

    def __init__(self, module: nn.Module, options: ModelOptions, builder: Factory | None = None) -> None:
        """`builder` is the factory that made the module, if one did."""
        filled = "" if options.weights is None else f" with {Path(options.weights).name}"
        super().__init__(self._name(module) + filled, options)
        if options.weights is not None:
            module = module if builder else copy.deepcopy(module)
            load_weights(module, Path(options.weights))
        elif builder:
            self.warnings = (
                "No --weights were given, so the model is untrained unless its factory loads them.",
            )
        self.module, self.builder = module, builder
        if builder:
            self._place(module, choose_device(options.device))

    def _name(self, module: nn.Module) -> str:
        return f"PyTorch {type(module).__name__}"

    @property
    def native(self) -> nn.Module:
        return self.module

    @property
    def is_trained(self) -> bool:
        return not self.warnings

    @property
    def mark(self) -> str | None:
        return super().mark if self.options.weights is None else mark_in(Path(self.options.weights))

    def with_module(self, module: nn.Module) -> Self:
        return self.changed(module=module, warnings=())

    # Running

    def _too_coarse(self, module: nn.Module) -> bool:
        """Half precision would round away the small probabilities."""
        return dtype_of(module).itemsize < 4

    def _place(self, module: nn.Module, device: torch.device) -> nn.Module:
        return (module.float() if self._too_coarse(module) else module).to(device)

    @cached_property
    def running(self) -> nn.Module:
        """The module on its device, and in full precision."""
        here = device_of(self.module)
        device = here if self.options.device is None else choose_device(self.options.device)
        stays = (
            device.type == here.type
            and device.index in (None, here.index)
            and not self._too_coarse(self.module)
        )
        return self.module if stays else self._place(copy.deepcopy(self.module), device)

    def tensors(self, batch: Inputs) -> calling.Inputs:
        if isinstance(batch[0], Mapping):
            return collated(batch)
        return torch.from_numpy(np.array(batch, order="C"))  # a copy, since a model may work in place

    def run(self, batch: Inputs, *, features: bool) -> object:
        module = self.running
        device, dtype = device_of(module), dtype_of(module)
        x = calling.mapped(
            lambda each: each.to(device, dtype if each.is_floating_point() else None), self.tensors(batch)
        )
        head = self._head(x) if features else None
        with evaluating(module):
            if head is None:
                return calling.call(module, x)
            return dict(zip(("logits", "features"), forward_with_features(module, head, x), strict=True))

    @cached_property
    def _heads(self) -> list[nn.Linear | None]:
        return []

    def _head(self, x: calling.Inputs) -> nn.Linear | None:
        """The linear layer that gives the logits, if one does. It is looked for once."""
        if not self._heads:
            try:
                self._heads.append(find_head(self.running, calling.mapped(Tensor.clone, x)))
            except InputError:
                self._heads.append(None)
        return self._heads[0]

    def has_features(self, trial: Selection) -> bool:
        return self._head(self.data(trial).sample(self.running)) is not None

    # Training

    def is_prepared(self, data: Inputs) -> bool:
        is_table = isinstance(data, str | os.PathLike) or hasattr(data, "columns")
        return isinstance(data, Data) or not (is_table or self.schema.raw or self.preprocessing.scales)

    def data(self, given: Selection) -> Data:
        """The rows, prepared and labelled exactly as `evidence` has them."""
        rows = given.rows
        if rows.labels is None:
            raise InputError(
                f"the {self.description} predicts a number. Of networks, only classifiers are trained here."
            )
        naming = self.naming(rows)
        labels = naming.outputs_for(rows, given.chosen)
        every = Data.from_function(
            lambda at: self.tensors(self.prepared(rows.x, at).batch), labels, class_names=naming.columns
        )
        return every.subset(given.chosen)

    def check_training_rows(self, trained: Selection) -> None:
        if not self.is_trained or trained.rows.labels is None:
            return
        sample = np.random.default_rng(0).permutation(trained.chosen)[:_CHECKED_ROWS]
        outputs = self.evidence(replace(trained.rows, ids=None, groups=None, split=None), sample)
        assert isinstance(outputs, Outputs)
        if near_chance(outputs) and self.naming(trained.rows).assumed:
            raise InputError(WRONG_ORDER)
        if near_chance(outputs) and (assumed := self.prepared(trained.rows.x, sample[:1]).warnings):
            raise InputError(f"the model is near chance on its own training rows. {assumed[0]}")

    @cached_property
    def training_recipe(self) -> Recipe | None:
        given = self.options.recipe
        if not isinstance(given, Mapping):
            if given is not None:
                check_recipe(given)
            return given
        known = [field.name for field in fields(Recipe)]
        if unknown := [name for name in given if name not in known]:
            raise unknown_name("--recipe setting", unknown[0], known)
        if not {"epochs", "lr"} <= given.keys():
            raise InputError(
                "--recipe needs the epochs and lr that the model was trained with: epochs=3,lr=5e-5."
            )
        return Recipe(**{**self.recipe_defaults, **given})  # type: ignore[arg-type]

    @property
    def recipe(self) -> dict[str, object] | None:
        return None if self.training_recipe is None else dict(vars(self.training_recipe))

    def factory(self, *, needed: bool) -> Factory | None:
        """Builds the model as it was before its training, if that is known."""
        base = self.options.base
        if isinstance(base, str | os.PathLike):
            if ":" not in os.fspath(base):
                raise InputError("--base is a Hugging Face model's pretrained base, or module:function.")
            base = import_object(os.fspath(base))
        return self.builder if base is None else base  # type: ignore[return-value]

    def unlearned(self, retain: Inputs, forget: Inputs, how: Procedure) -> Outcome[Self]:
        """The default retrains if it can. For records it must at least start again from a pretrained base."""
        retain, forget = (
            self.data(each) if isinstance(each, Selection) else each for each in (retain, forget)
        )
        if how.method is not None:
            needed = "factory" in needs_of(build_method(how.method, how.settings))
            return self._run(self.module, retain, forget, self._checked_factory(retain, needed), how)
        restarts = how.records and self.restarts_for_records
        factory = self._checked_factory(retain, restarts or self.training_recipe is not None)
        if restarts and retain is not None and forget is not None:
            names = class_names(self.module, forget, retain)
            if seems_within(as_data(forget, names), as_data(retain, names)):
                raise InputError(OVERLAP)
        if factory is not None and self.training_recipe is not None:
            return self._run(self.module, retain, forget, factory, replace(how, method="retrain"))
        if not restarts:
            return self._run(self.module, retain, forget, factory, how)
        if factory is None or not self._is_base(fresh := self._fresh(factory, how.seed)):
            start = "" if factory is not None else f"{self.start_hint}; and, unless that is pretrained, "
            raise InputError(
                "to forget records, the model must start again from before it saw them. Give "
                f"{start}--recipe, how it was trained, such as epochs=3,lr=5e-5. Or choose an approximate "
                "method, which may leave a trace, with --method."
            )
        return self._run(fresh, retain, None, factory, how)

    def retrained(self, retain: Selection, seed: int = 0) -> Self:
        return self._from_the_start(retain, Procedure("retrain", seed=seed))

    def replayed(self, retain: Selection, how: Procedure) -> Self:
        if how.method not in (None, "retrain", DEFAULT_METHOD):
            raise NoRecipe(
                f"it was made by {how.method}, which changes a trained model and so cannot be replayed."
            )
        return self._from_the_start(retain, replace(how, method=how.method or "retrain"))

    def _from_the_start(self, retain: Selection, how: Procedure) -> Self:
        """The method is run on the factory's model, so the result owes nothing to this one's own weights."""
        data = self.data(retain)
        if (factory := self._checked_factory(data, True)) is None:
            raise NoRecipe(f"training it again needs {self.start_hint}.")
        if how.method == "retrain" and self.training_recipe is None:
            raise NoRecipe("training it again needs --recipe, how it was trained, such as epochs=3,lr=5e-5.")
        start = self.module if how.method == "retrain" else self._fresh(factory, how.seed)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*had no effect")  # which is what a replay hopes for
            return self._run(start, data, None, factory, how).model

    def _fresh(self, factory: Factory, seed: int) -> nn.Module:
        with torch.inference_mode(False), seeded(seed):
            return build(factory, device_of(self.module))

    def _checked_factory(self, retain: Inputs, needed: bool) -> Factory | None:
        """Starting again from the trained model, or any that knows its data, would forget nothing."""
        if (factory := self.factory(needed=needed)) is None:
            return None
        fresh, is_the_model = (
            self._fresh(factory, 0),
            factory is self.builder and self.options.weights is None,
        )
        if not is_the_model:
            check_new(fresh, self.module)
        # An untrained network can be right by luck, but hardly three times.
        tries = (self._fresh(factory, seed) if seed else fresh for seed in range(3))
        is_checked = retain is not None and (needed or factory is self.builder)
        if not is_checked or not all(self._knows(each, retain) for each in tries):
            return factory
        if is_the_model and not needed:
            return None
        raise InputError(
            "the model's starting point knows the data before any training, so starting again would forget "
            "nothing. Let the factory build it untrained, and give --weights."
        )

    def _knows(self, fresh: nn.Module, retain: Inputs) -> bool:
        data = as_data(retain, class_names(self.module, retain))
        with seeded(0):
            check_fit(fresh, data, "retain set")
            return knows(fresh, data)

    def _is_base(self, fresh: nn.Module) -> bool:
        return was_finetuned(self.module, fresh)

    def _run(
        self, start: nn.Module, retain: Inputs, forget: Inputs, factory: Factory | None, how: Procedure
    ) -> Outcome[Self]:
        named = [
            each.class_names
            for each in (retain, forget)
            if isinstance(each, Data) and self.options.class_names
        ]
        names = Classes(named[0]) if named else class_names(self.module, forget, retain)
        outcome = unlearn(
            start,
            how.method,
            retain=retain,
            forget=forget,
            classes=names.find(how.classes),
            settings=how.settings,
            factory=factory,
            recipe=self.training_recipe,
            head=how.head,
            stop=how.stop,
            seed=how.seed,
            device=self.options.device,
            progress=self.options.progress,
            in_place=how.in_place,
        )
        return replace(outcome, model=self.with_module(outcome.model))  # type: ignore[return-value, arg-type]

    # Saving and comparing

    def save(self, folder: Path, trial: Selection | None = None) -> Self:
        reopened = self._saved(folder)
        if trial is not None:
            ours, theirs = (first_outputs(each.running, self.data(trial)) for each in (self, reopened))
            if not ours.allclose(theirs.to(ours), atol=self._output_tolerance(ours)):
                raise VestigeError(NOT_HELD)
        return reopened

    def _output_tolerance(self, outputs: Tensor) -> float:
        """How far the outputs of one model may differ between two runs."""
        return 1e-4

    def _saved(self, folder: Path) -> Self:
        # Copies, since safetensors refuses tied and channels-last weights.
        state = {
            name: value.detach().cpu().contiguous().clone()
            for name, value in self.module.state_dict().items()
        }
        mark = getattr(self.module, MARK, None)
        save_file(state, folder / WEIGHTS_FILE, mark and {MARK: mark})
        if self.builder is None:
            return self
        try:
            load_weights(module := self.builder(), folder / WEIGHTS_FILE)
        except InputError as error:
            raise VestigeError(f"the new model could not be saved in the old one's form: {error}") from error
        return self.with_module(self._place(module, device_of(self.module)))

    def state(self) -> State:
        for name, value in self.module.state_dict().items():
            if ".original_module." not in name:  # PEFT keeps a head that it has replaced, and never runs it
                yield (
                    name,
                    value.detach()
                    .cpu()
                    .to(torch.float32 if value.dtype.itemsize < 4 else value.dtype)
                    .numpy(),
                )
