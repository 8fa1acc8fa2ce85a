"""Climbing the loss of the texts to forget: alone, or while descending that of the retained ones."""

from dataclasses import dataclass

from torch import Tensor, nn

from vestige.training.data import Batch
from vestige.training.settings import Positive
from vestige.unlearning.language.tuning import TextTuning, answer_loss
from vestige.unlearning.request import Request


def _ascent(model: nn.Module, batch: Batch) -> Tensor:
    return -answer_loss(model, batch)


@dataclass(frozen=True, kw_only=True)
class GradAscent(TextTuning):
    """Minimise −CE(forget), the mean over a batch's answer tokens.

    Nothing holds the rest in place and the loss has no bound, so a long run ruins the model.
    """

    needs = ("texts", "forget")
    source = "Jang et al. 2023"

    def __call__(self, model: nn.Module, request: Request) -> None:
        with self.moving(model) as moving:
            self.minimise(moving, request, _ascent)


@dataclass(frozen=True, kw_only=True)
class GradDiff(TextTuning):
    """Minimise −CE(forget) + α·CE(retain), each the mean over a batch's answer tokens."""

    alpha: Positive = 1.0

    needs = ("texts", "forget", "retain")
    source = "Liu, Liu and Stone 2022"

    def __call__(self, model: nn.Module, request: Request) -> None:
        with self.moving(model) as moving:
            self.minimise(moving, request, _ascent, self.alpha)
