"""Gradient difference: up on the texts to forget, and down on the retained ones."""

from dataclasses import dataclass

from torch import nn

from vestige.training.settings import Positive
from vestige.unlearning.language.tuning import TextTuning, ascent
from vestige.unlearning.request import Request


@dataclass(frozen=True, kw_only=True)
class GradDiff(TextTuning):
    """Minimise −CE(forget) + α·CE(retain), each the mean over a batch's answer tokens."""

    alpha: Positive = 1.0

    needs = ("texts", "forget", "retain")
    source = "Liu, Liu and Stone 2022"

    def __call__(self, model: nn.Module, request: Request) -> None:
        with self.moving(model) as moving:
            self.minimise(moving, request, ascent, self.alpha)
