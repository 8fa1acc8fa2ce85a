"""Gradient ascent on the texts to forget."""

from dataclasses import dataclass

from torch import nn

from vestige.unlearning.language.tuning import TextTuning, ascent
from vestige.unlearning.request import Request


@dataclass(frozen=True, kw_only=True)
class GradAscent(TextTuning):
    """Minimise −CE(forget), the mean over a batch's answer tokens.

    Nothing holds the rest in place and the loss has no bound, so a long run ruins the model.
    """

    needs = ("texts", "forget")
    source = "Jang et al. 2023"

    def __call__(self, model: nn.Module, request: Request) -> None:
        with self.moving(model) as moving:
            self.minimise(moving, request, ascent)
