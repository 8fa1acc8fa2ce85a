"""A method of your own, which classes.toml compares with the built-in ones."""

from dataclasses import dataclass

import torch

from vestige import Recipe
from vestige.methods import fit


@dataclass(frozen=True)
class ResetAndRepair:
    """Zero the head's rows for the forgotten classes, then fine-tune on the retained rows."""

    lr: float = 0.03
    epochs: int = 2
    needs = ("classes", "head", "retain")

    def __call__(self, model, request):
        with torch.no_grad():
            request.head(model).weight[list(request.classes)] = 0
        fit(model, request.retain, Recipe(lr=self.lr, epochs=self.epochs))
