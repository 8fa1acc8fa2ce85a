"""The stop rule: train until the forget set is no longer predicted, and undo passes that harm the rest."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from vestige.progress import tracked
from vestige.training.data import Data
from vestige.training.inference import outputs_of
from vestige.training.loop import BatchNorm, Trainer, is_finite
from vestige.training.recipe import Recipe
from vestige.training.settings import Checked, Share
from vestige.unlearning.parts import output_count, recipe_of
from vestige.unlearning.request import Request

STOP_AT, GUARD = 0.02, 0.05
"""What `unlearn(stop=True)` sets."""

_MOST_EPOCHS = 40
_MOST_SETBACKS = 5  # epochs undone after one was kept: by then the guard, not the rate, is in the way
_ROWS = 512
_SLOW = 0.8  # an epoch that leaves this share of the forget accuracy raises the rate


@dataclass(frozen=True, kw_only=True)
class Stoppable(Checked):
    """The stop rule's settings: the forget accuracy to reach, and the retain accuracy that may be lost."""

    stop_at: Share | None = None
    guard: Share | None = None

    def trainer(
        self, model: nn.Module, request: Request, recipe: Recipe | None = None, **options: Any
    ) -> Trainer:
        options.setdefault("batch_norm", getattr(self, "batch_norm", "eval"))
        if self.stop_at is None and self.guard is None:
            return Trainer(model, recipe or recipe_of(self), **options)
        return _Stopping(self, request, model, recipe or recipe_of(self), **options)


@dataclass(frozen=True, kw_only=True)
class Stepping(Stoppable):
    """The settings that most methods which take gradient steps have in common."""

    batch_norm: BatchNorm = "train"


class _Stopping(Trainer):
    """A trainer that measures both accuracies after each epoch, on a sample of the training rows."""

    def __init__(self, rule: Stoppable, request: Request, *given: Any, **options: Any) -> None:
        super().__init__(*given, **options)
        self._rule, self._request = rule, request
        self._forget = None if rule.stop_at is None else _sample(request.forget)
        self._retain = None if rule.guard is None else _sample(request.retain)
        self._outputs = output_count(request, self._forget or request.retain)

    def epochs(self) -> Iterator[int]:
        """The recipe's epochs, over and over if need be. The rate grows while too little happens."""
        target, planned = self._rule.stop_at, self.recipe.epochs
        floor = self._accuracy(self._request.original, self._retain) - (self._rule.guard or 0)
        forget, retain = self._accuracies(self.model)
        kept = undone = setbacks = 0
        limit = max(planned, _MOST_EPOCHS) if planned else 0
        for _ in tracked(range(limit), limit):
            self.epoch, saved = kept % planned, copy.deepcopy(self.model.state_dict())
            yield self.epoch
            before, (forget, retain) = (forget, retain), self._accuracies(self.model)
            if not is_finite(self.model) or retain < min(floor, before[1]):
                self.model.load_state_dict(saved)
                self.reset_optimizer()
                (forget, retain), undone, setbacks = before, undone + 1, setbacks + bool(kept)
                if setbacks == _MOST_SETBACKS:
                    break
                self.rate_factor /= 3
                continue
            kept += 1
            if retain >= floor and (kept >= planned if target is None else forget <= target):
                break
            if target is not None and forget > max(target, _SLOW * before[0]):
                self.rate_factor *= 1.25 if undone else 2
        self._request.notes.append(self._account(kept, undone, forget, retain, floor))

    def _account(self, kept: int, undone: int, forget: float, retain: float, floor: float) -> str:
        measured = [f"forget accuracy {forget:.1%}"] * (self._forget is not None)
        measured += [f"retain accuracy {retain:.1%}"] * (self._retain is not None)
        target = self._rule.stop_at
        met = retain >= floor and (kept >= self.recipe.epochs if target is None else forget <= target)
        return (
            f"The stop rule was {'met' if met else 'not met'}: {', '.join(measured)}. It kept {kept} epochs, "
            f"undid {undone} and ended at {self.rate_factor:.3g} times the rate."
        )

    def _accuracies(self, model: nn.Module) -> tuple[float, float]:
        return self._accuracy(model, self._forget), self._accuracy(model, self._retain)

    def _accuracy(self, model: nn.Module, data: Data | None) -> float:
        if data is None:
            return 0
        # A method may have added an output that it will delete.
        predicted = outputs_of(model, data)[:, : self._outputs].argmax(1)
        return float((predicted.cpu().numpy() == data.labels).mean())

    def _check(self, losses: list[Tensor]) -> None:
        """An epoch that diverges is undone, and so is no error."""


def _sample(data: Data) -> Data:
    return data.subset(range(0, len(data), 1 + (len(data) - 1) // _ROWS))
