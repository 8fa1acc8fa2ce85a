"""What a method is asked to forget, and what it may use to do so."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from vestige.errors import InputError
from vestige.evidence.classes import Classes
from vestige.training.answers import is_language_model
from vestige.training.data import Data, as_data
from vestige.training.devices import device_of
from vestige.training.head import find_head, named_head
from vestige.training.inference import check_fit
from vestige.training.loop import Factory
from vestige.training.recipe import Recipe

Need = Literal["forget", "retain", "classes", "head", "factory", "recipe", "texts"]


class Request:
    """The second argument of every method.

    A data set is neither read nor checked until it is asked for, so no method depends on one by accident.
    Asking for something that the caller did not give raises an `InputError` that names it.
    """

    def __init__(
        self,
        method: str,
        original: nn.Module,
        *,
        retain: object,
        forget: object,
        classes: tuple[int, ...],
        factory: Factory | None,
        recipe: Recipe | None,
        head: str | None,
        seed: int,
        names: Classes = Classes(),
    ) -> None:
        self.original = original
        """A copy of the model as it was, in evaluation mode, for use as a teacher. Do not change it."""
        self.classes = classes
        """The forgotten classes' indices. Empty when single records are forgotten."""
        self.seed = seed
        self.notes: list[str] = []
        """Append to this whatever the caller should know about the run."""
        self.shortfall: str | None = None
        """Where the stop rule ended, if it was not met."""
        self._method, self._head, self._names = method, head, names
        self._factory, self._recipe = factory, recipe
        self._given = {"forget": forget, "retain": retain, "factory": factory, "recipe": recipe}
        self._opened: dict[str, Data] = {}

    @property
    def forget(self) -> Data:
        """The rows to forget, on the model's device."""
        return self._data("forget")

    @property
    def retain(self) -> Data:
        """The rest of the training data, on the model's device."""
        return self._data("retain")

    @property
    def factory(self) -> Factory:
        if self._factory is None:
            raise InputError(
                f"{self._method} needs factory=, a function that builds the model untrained, or --base."
            )
        return self._factory

    @property
    def recipe(self) -> Recipe:
        if self._recipe is None:
            raise InputError(f"{self._method} needs --recipe, how the model was trained.")
        return self._recipe

    def has(self, name: Literal["forget", "retain", "factory", "recipe"]) -> bool:
        return self._given[name] is not None

    def opened(self, name: Literal["forget", "retain"]) -> Data | None:
        """The set, if the method has asked for it."""
        return self._opened.get(name)

    def named(self, classes: list[int]) -> list[str | int]:
        """The classes as the caller knows them: by name, if they have names."""
        return [self._names[each] if each < len(self._names) else each for each in classes]

    def check(self, needs: tuple[Need, ...]) -> None:
        """Fail now, not after some training, if the method lacks something that it declared."""
        if "texts" in needs and not is_language_model(self.original):
            raise InputError(f"{self._method} is for causal language models, and this is none.")
        if self.classes and is_language_model(self.original):
            raise InputError("a language model forgets texts, and has no classes. Leave out classes=.")
        if "classes" in needs and not self.classes:
            raise InputError(
                f"{self._method} forgets whole classes, not records. Name them with --forgotten."
            )
        for name in ("factory", "recipe", "forget", "retain"):
            if name in needs:
                getattr(self, name)
        if "head" in needs:
            self.head(self.original)

    def head(self, model: nn.Module) -> nn.Linear:
        """The last linear layer of this model: the one that the caller named, or else found by running it."""
        usable = [*self._opened, *(name for name in ("forget", "retain") if self._given[name] is not None)]
        if usable:
            return find_head(model, self._data(usable[0]), self._head)
        if self._head is None:
            raise InputError(
                f"{self._method} finds the head by running the model: give forget=, retain= or head=."
            )
        head = named_head(model, self._head)
        self._check_classes(head.out_features)
        return head

    def _data(self, name: str) -> Data:
        if name not in self._opened:
            if self._given[name] is None:
                raise InputError(f"{self._method} needs {name}=, the training rows to {name}.")
            data = as_data(self._given[name], self._names)
            self._check_classes(check_fit(self.original, data, f"{name} set"))
            misplaced = np.isin(data.labels, self.classes) == (name == "retain")
            if self.classes and misplaced.any():
                label, *classes = self.named([int(data.labels[misplaced][0]), *self.classes])
                raise InputError(
                    f"row {misplaced.argmax()} of the {name} set has label {label!r}, but the forgotten "
                    f"classes are {classes}. Take such rows out or, to forget records, leave out classes=."
                )
            self._opened[name] = data.for_model(self.original)
        return self._opened[name]

    def _check_classes(self, outputs: int) -> None:
        if self.classes and max(self.classes) >= outputs:
            raise InputError(f"cannot forget class {max(self.classes)}: the model has {outputs} outputs.")
        if len(self.classes) == outputs:
            raise InputError("every class is to be forgotten. At least one must be retained.")


Method = Callable[[nn.Module, Request], nn.Module | None]
"""Changes the model, which is a copy, in place; or returns another."""


def forgotten_mask(request: Request, outputs: int) -> Tensor:
    """True at the outputs of the forgotten classes."""
    mask = torch.zeros(outputs, dtype=torch.bool)
    mask[list(request.classes)] = True
    return mask.to(device_of(request.original))
