"""What the methods for language models share: their settings, the weights that move, and the passes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from torch import Tensor, nn

from vestige.errors import InputError
from vestige.training.answers import answer_cross_entropy
from vestige.training.data import Batch, Data
from vestige.training.layers import blocks_of
from vestige.training.loop import Loss, Trainer, trainable
from vestige.training.recipe import Recipe, Schedule
from vestige.training.settings import Amount, Count, Size
from vestige.unlearning.language.moving import Moving
from vestige.unlearning.parts import recipe_of
from vestige.unlearning.request import Request
from vestige.unlearning.stopping import Stoppable


def answer_loss(model: nn.Module, batch: Batch) -> Tensor:
    return answer_cross_entropy(model, batch.x)


def _clipping(model: nn.Module) -> Callable[[], object]:
    parameters = trainable(model)
    return lambda: nn.utils.clip_grad_norm_(parameters, 1.0)


def fit_answers(model: nn.Module, data: Data, recipe: Recipe) -> None:
    """Train on the answers as the methods train: without dropout, and with gradients clipped to norm 1."""
    Trainer(model, recipe, frozen=model.modules(), before_step=_clipping(model)).fit(data, answer_loss)


@dataclass(frozen=True, kw_only=True)
class TextTuning(Stoppable):
    """AdamW over the forget set. The defaults are TOFU's, for a model of a billion weights or more.

    `lora` is the rank of an adapter that is trained and then merged; with 0 the weights themselves are.
    `blocks` keeps the change to that many of the last blocks. `bfloat16` is the precision of the passes.
    `accumulation` and `checkpointing` are as in a `Recipe`.

    To save memory these methods get no teacher: their `request.original` is the very model that they change.
    """

    lr: Amount = 1e-5
    epochs: Count = 10
    batch_size: Size = 8
    weight_decay: Amount = 0.01
    schedule: Schedule = "linear"
    lora: Count = 0
    blocks: Size | None = None
    bfloat16: bool = False
    accumulation: Size = 1
    checkpointing: bool = False

    def minimise(
        self,
        moving: Moving,
        request: Request,
        forget_term: Loss,
        retain_weight: float = 0.0,
        retain_term: Loss = answer_loss,
    ) -> None:
        """Each forget batch is paired with a random batch of retained rows, if those have any weight."""
        retained = request.retain.endless(self.batch_size) if retain_weight else None

        def loss(model: nn.Module, batch: Batch) -> Tensor:
            value = forget_term(model, batch)
            return value if retained is None else value + retain_weight * retain_term(model, next(retained))

        recipe = recipe_of(self, optimizer="adamw", bfloat16=moving.bfloat16)
        model = moving.model  # its dropout stays off, as it would pass for a change from the original
        self.trainer(
            model, request, recipe, moving.as_saved, frozen=model.modules(), before_step=_clipping(model)
        ).fit(request.forget, loss)

    def moving_blocks(self, model: nn.Module) -> range:
        """From the first block that is neither frozen nor left out by `blocks`."""
        blocks = blocks_of(model)
        if self.blocks is not None and self.blocks > len(blocks):
            raise InputError(f"blocks cannot be {self.blocks}: the model has {len(blocks)}.")
        first = next((number for number, block in enumerate(blocks) if trainable(block)), 0)
        return range(max(first, len(blocks) - (self.blocks or len(blocks))), len(blocks))

    @contextmanager
    def moving(self, model: nn.Module) -> Iterator[Moving]:
        """Leave trainable only what is to move, and give the model back in the form in which it came."""
        free = trainable(model)
        chosen = blocks_of(model)[self.moving_blocks(model).start :]
        if self.blocks is not None:
            within = set(chosen.parameters())
            for parameter in free:
                parameter.requires_grad_(parameter in within)
        yield (moving := Moving(model, chosen, self.lora, self.bfloat16))
        moving.finish()
        for parameter in free:
            parameter.requires_grad_(True)
