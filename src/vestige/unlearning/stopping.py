"""The stop rule: train until the forget set is no longer predicted, and undo passes that harm the rest."""

import copy
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor, nn

from vestige.plurals import counted
from vestige.progress import tracked
from vestige.training.answers import is_language_model
from vestige.training.data import Data
from vestige.training.inference import accuracy
from vestige.training.loop import BatchNorm, Loss, Trainer, cross_entropy, is_finite
from vestige.training.recipe import Recipe
from vestige.training.settings import Checked, Share
from vestige.unlearning.language.key_tokens import KeyTokens
from vestige.unlearning.parts import output_count, recipe_of
from vestige.unlearning.request import Request

STOP_AT, GUARD = 0.02, 0.05
"""What `unlearn(stop=True)` sets. No answer of a language model may be left."""

AsSaved = Callable[[], AbstractContextManager[None]]

_MOST_EPOCHS = 40
_MOST_SETBACKS = 5  # epochs undone after one was kept: by then the guard, not the rate, is in the way
_ROWS = 512
_SLOW = 0.8  # an epoch that leaves this share of the forget accuracy raises the rate
_MOVED = 1e-3  # in a token's loss: small, but well above rounding


@dataclass(frozen=True, kw_only=True)
class Stoppable(Checked):
    """The stop rule's settings: the forget accuracy to reach, and the retain accuracy that may be lost.

    For a language model these are `KeyTokens.said` and `KeyTokens.kept`.
    """

    stop_at: Share | None = None
    guard: Share | None = None

    def trainer(
        self,
        model: nn.Module,
        request: Request,
        recipe: Recipe | None = None,
        as_saved: AsSaved = nullcontext,
        **options: Any,
    ) -> Trainer:
        """The rule measures the model within `as_saved`."""
        options.setdefault("batch_norm", getattr(self, "batch_norm", "eval"))
        if self.stop_at is None and self.guard is None:
            return Trainer(model, recipe or recipe_of(self), **options)
        return _Stopping(model, recipe or recipe_of(self), self, request, as_saved, **options)


@dataclass(frozen=True, kw_only=True)
class Stepping(Stoppable):
    """The settings that most methods which take gradient steps have in common."""

    batch_norm: BatchNorm = "train"


class _Stopping(Trainer):
    """A trainer that measures both accuracies after each epoch, on a sample of the training rows."""

    def __init__(
        self,
        model: nn.Module,
        recipe: Recipe,
        rule: Stoppable,
        request: Request,
        as_saved: AsSaved,
        **options: Any,
    ) -> None:
        super().__init__(model, recipe, **options)
        self._rule, self._request, self._as_saved = rule, request, as_saved
        self._forget = None if rule.stop_at is None else request.forget.spread(_ROWS)
        self._retain = None if rule.guard is None else request.retain.spread(_ROWS)
        self._outputs = output_count(request, self._forget or request.retain)
        self._keys = None
        if is_language_model(self.model):
            retain = request.retain if request.has("retain") else None
            self._keys = KeyTokens(retain, self.recipe.batch_size)
            if rule.stop_at is not None:
                self._forget = request.forget  # any one answer is a leak

    def run_epoch(self, data: Data, loss: Loss = cross_entropy, batch_size: int | None = None) -> None:
        """A few texts are passed over repeatedly, so that the retained ones beside them get their turn."""
        steps = data.batch_count(self.recipe.batch_size, training=True)
        guarded = self._retain.batch_count(self.recipe.batch_size) if self._keys and self._retain else 0
        for _ in range(max(1, round(guarded / max(steps, 1)))):
            super().run_epoch(data, loss, batch_size)

    def epochs(self) -> Iterator[int]:
        """The recipe's epochs, over and over if need be. The rate grows while too little happens."""
        target, planned = self._rule.stop_at, self.recipe.epochs
        forget, retain = self._accuracies(self.model)
        original = self._request.original
        start = retain if original is self.model else self._accuracies(original)[1]
        floor = start - (self._rule.guard or 0)
        # Answers that share a phrasing dip together and then part, so only their collapse is undone.
        lowest = floor if self._keys is None or target is None else min(floor, start / 2)
        # Answers that were never said meet the target at once, but the model must not come back as it was.
        first_loss = self._loss() if self._keys and target is not None and forget <= target else None
        kept = undone = setbacks = dips = 0

        def is_met() -> bool:
            return retain >= floor and (kept >= planned if target is None else forget <= target)

        limit = max(planned, _MOST_EPOCHS) if planned else 0
        for _ in tracked(range(limit), limit):
            self.epoch, saved = kept % planned, self._snapshot()
            yield self.epoch
            before, (forget, retain) = (forget, retain), self._accuracies(self.model)
            if not is_finite(self.model) or retain < min(lowest, before[1]):
                self.model.load_state_dict(saved, strict=False)
                self.reset_optimizer()
                (forget, retain), undone = before, undone + 1
                if kept:
                    setbacks += 1
                if setbacks == _MOST_SETBACKS:
                    break
                self.rate_factor /= 3
                continue
            kept += 1
            if first_loss is not None and abs(self._loss() - first_loss) < _MOVED:
                self.rate_factor *= 2
                continue
            if is_met():
                break
            if retain < min(floor, before[1]):
                self.rate_factor, dips = self.rate_factor / 1.25, dips + 1
            elif target is not None and forget > max(target, _SLOW * before[0]):
                self.rate_factor *= 1.25 if undone or dips else 2
        met = is_met()
        summary = (
            f"The stop rule was {'met' if met else 'not met'}: {self._in_words(forget, retain)}. It kept "
            f"{counted(kept, 'epoch')}, undid {undone} and ended at {self.rate_factor:.3g} times the rate."
        )
        self._request.notes.append(summary)
        self._request.shortfall = None if met else summary

    def _loss(self) -> float:
        assert self._keys and self._forget
        with self._as_saved():
            return self._keys.loss(self.model, self._forget)

    def _snapshot(self) -> dict[str, Tensor]:
        """Of a language model, which is large, only the weights that move, and not on its device."""
        if self._keys is None:
            return copy.deepcopy(self.model.state_dict())
        with self._as_saved():
            weights = self.model.named_parameters()
            return {name: each.detach().to("cpu", copy=True) for name, each in weights if each.requires_grad}

    def _in_words(self, forget: float, retain: float) -> str:
        words = f"forget accuracy {forget:.1%}", f"retain accuracy {retain:.1%}"
        if self._keys is not None:
            words = (
                f"{forget:.1%} of the forgotten answers are left",
                f"{retain:.1%} of the retained answers' key tokens are right",
            )
        return ", ".join(each for each, data in zip(words, (self._forget, self._retain), strict=True) if data)

    def _accuracies(self, model: nn.Module) -> tuple[float, float]:
        # A method may have added an output that it will delete.
        keys, right = self._keys, partial(accuracy, classes=self._outputs)
        said, kept = (right, right) if keys is None else (keys.said, keys.kept)
        with self._as_saved():
            return (
                said(model, self._forget) if self._forget else 0,
                kept(model, self._retain) if self._retain else 0,
            )

    def _check(self, losses: list[Tensor]) -> None:
        """An epoch that diverges is undone, and so is no error."""
