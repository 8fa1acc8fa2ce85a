"""What the methods for language models share: their settings, the weights that move, and the passes."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from vestige.errors import InputError, require_extra
from vestige.training.answers import answer_cross_entropy, blocks_of
from vestige.training.calling import Inputs
from vestige.training.data import Batch
from vestige.training.loop import Trainer, trainable
from vestige.training.recipe import Recipe, Schedule
from vestige.training.settings import Amount, Checked, Count, Size
from vestige.unlearning.parts import recipe_of
from vestige.unlearning.request import Request

Term = Callable[[nn.Module, Inputs], Tensor]


def steady_trainer(model: nn.Module, recipe: Recipe) -> Trainer:
    """Gradients are clipped to norm 1. Dropout is off, as it would pass for a change from the original."""
    parameters = trainable(model)

    def clip() -> None:
        nn.utils.clip_grad_norm_(parameters, 1.0)

    return Trainer(model, recipe, frozen=model.modules(), before_step=clip)


@dataclass(frozen=True, kw_only=True)
class TextTuning(Checked):
    """AdamW over the forget set. The defaults are TOFU's, for a model of a billion weights or more.

    `lora` is the rank of an adapter that is trained and then merged; with 0 the weights themselves are.
    `blocks` keeps the change to that many of the last blocks. `bfloat16` is the precision of the passes.
    """

    lr: Amount = 1e-5
    epochs: Count = 10
    batch_size: Size = 8
    weight_decay: Amount = 0.01
    schedule: Schedule = "linear"
    lora: Count = 0
    blocks: Size | None = None
    bfloat16: bool = False

    def minimise(
        self,
        model: nn.Module,
        request: Request,
        forget_term: Term,
        retain_weight: float = 0.0,
        retain_term: Term = answer_cross_entropy,
    ) -> None:
        """Each forget batch is paired with a random batch of retained rows, if those have any weight."""
        retained = request.retain.endless(self.batch_size) if retain_weight else None

        def loss(model: nn.Module, batch: Batch) -> Tensor:
            value = forget_term(model, batch.x)
            return value if retained is None else value + retain_weight * retain_term(model, next(retained).x)

        with self._moving(model):
            steady_trainer(model, recipe_of(self, optimizer="adamw")).fit(request.forget, loss)

    def moving_blocks(self, model: nn.Module) -> range:
        """From the first block that is neither frozen nor left out by `blocks`."""
        blocks = blocks_of(model)
        if self.blocks is not None and self.blocks > len(blocks):
            raise InputError(f"blocks cannot be {self.blocks}: the model has {len(blocks)}.")
        first = next((number for number, block in enumerate(blocks) if trainable(block)), 0)
        return range(max(first, len(blocks) - (self.blocks or len(blocks))), len(blocks))

    @contextmanager
    def _moving(self, model: nn.Module) -> Iterator[None]:
        """Leave trainable only what is to move, and give the model back in the form in which it came."""
        free = trainable(model)
        chosen = blocks_of(model)[self.moving_blocks(model).start :]
        if self.blocks is not None:
            within = set(chosen.parameters())
            for parameter in free:
                parameter.requires_grad_(parameter in within)
        adapted = _with_lora(model, chosen, self.lora) if self.lora else None
        yield
        if adapted is not None:
            adapted.merge_and_unload()  # an adapter that is left apart can simply be switched off
        for parameter in free:
            parameter.requires_grad_(True)


def _with_lora(model: Any, blocks: nn.Module, rank: int) -> Any:
    """Put an adapter beside every linear layer of these blocks, in place."""
    if hasattr(model, "peft_config"):
        raise InputError("the model has an adapter already, which lora=0 trains. Or merge it first.")
    require_extra("peft", "hf", "LoRA")
    from peft import LoraConfig, get_peft_model
    from transformers.pytorch_utils import Conv1D

    linear = {layer for layer in blocks.modules() if isinstance(layer, nn.Linear | Conv1D)}
    names = [name for name, layer in model.named_modules() if layer in linear]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # PEFT sets it right for each kind of layer
        return get_peft_model(model, LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=names))
