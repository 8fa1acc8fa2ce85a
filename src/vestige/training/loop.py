"""The one training loop, which ordinary training and every unlearning method share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, TypeVar, get_args

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vestige.errors import InputError, VestigeError, unknown_name
from vestige.progress import showing_progress, tracked
from vestige.training.adapters import norms_under_adapter
from vestige.training.answers import answer_cross_entropy, with_end_of_turn
from vestige.training.calling import forward, is_text
from vestige.training.data import Batch, Data, as_data, class_names
from vestige.training.devices import Device, choose_device, device_of, seeded
from vestige.training.inference import check_fit, keeping_modes
from vestige.training.layers import batch_norms, checkpointing, overridden
from vestige.training.recipe import Recipe, check_recipe

Item = TypeVar("Item")
Factory = Callable[[], nn.Module]
Loss = Callable[[nn.Module, Batch], Tensor]
BatchNorm = Literal["train", "eval"]
"""With "train", BatchNorm uses each batch's statistics and updates its own; with "eval" it keeps them."""


class Diverged(VestigeError):
    """Training reached NaN or infinity."""


def cross_entropy(model: nn.Module, batch: Batch) -> Tensor:
    if is_text(batch.x):
        return answer_cross_entropy(model, with_end_of_turn(batch.x))
    return F.cross_entropy(forward(model, batch.x), batch.y)


def trainable(model: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in model.parameters() if parameter.requires_grad]


def gradients(value: Tensor, tensors: Sequence[Tensor], *, keep_graph: bool = False) -> tuple[Tensor, ...]:
    """The value's gradient for each tensor; zeros for one that it does not depend on."""
    return torch.autograd.grad(value, tensors, retain_graph=keep_graph, materialize_grads=True)


def is_finite(model: nn.Module, parameters: Iterable[Tensor] | None = None) -> bool:
    """Whether the weights and BatchNorm's statistics are. Other buffers, such as masks, may hold −inf."""
    tensors = [*(model.parameters() if parameters is None else parameters)]
    tensors += [buffer for norm in batch_norms(model) for buffer in norm.buffers()]
    real = (torch.view_as_real(each) if each.is_complex() else each for each in tensors if each.numel())
    extremes = [torch.stack(each.detach().aminmax()).isfinite() for each in real]
    return not extremes or bool(torch.stack(extremes).all())


class Trainer:
    """An optimiser over `parameters` (by default all that are trainable), and the passes that drive it.

    `before_step` may edit the gradients and `after_step` the weights. `frozen` layers stay in evaluation
    mode. `rate_setting` is what the user calls the learning rate, for the error if the run diverges.
    """

    def __init__(
        self,
        model: nn.Module,
        recipe: Recipe,
        *,
        parameters: Iterable[nn.Parameter] | None = None,
        batch_norm: BatchNorm = "train",
        frozen: Iterable[nn.Module] = (),
        before_step: Callable[[], object] = lambda: None,
        after_step: Callable[[], None] = lambda: None,
        rate_setting: str = "lr",
    ) -> None:
        check_recipe(recipe)
        if batch_norm not in get_args(BatchNorm):
            raise unknown_name("batch_norm mode", str(batch_norm), get_args(BatchNorm))
        self.model, self.recipe = model, recipe
        self.epoch, self.rate_factor = 0, 1.0
        self._steps = 0
        self._before_step, self._after_step, self._rate_setting = before_step, after_step, rate_setting
        self._frozen = [*frozen, *norms_under_adapter(model)]
        if batch_norm == "eval":
            self._frozen += batch_norms(model)
        self._parameters = trainable(model) if parameters is None else list(parameters)
        self.reset_optimizer()

    def reset_optimizer(self) -> None:
        """Start again with no momentum."""
        self._optimizer = _optimizer(self._parameters, self.recipe)

    def fit(self, data: Data, loss: Loss = cross_entropy) -> None:
        """Run the recipe's epochs over the data."""
        data = data.for_model(self.model)
        for _ in self.epochs():
            self.run_epoch(data, loss)

    def epochs(self) -> Iterator[int]:
        """Count through the recipe's epochs, for methods that make their own passes in each."""
        for epoch in tracked(range(self.recipe.epochs), self.recipe.epochs):
            self.epoch = epoch
            yield epoch

    def run_epoch(self, data: Data, loss: Loss = cross_entropy, batch_size: int | None = None) -> None:
        """One shuffled, augmented pass."""
        size = batch_size or self.recipe.batch_size
        self.run(data.batches(size, training=True), data.batch_count(size, training=True), loss)

    def run(self, batches: Iterable[Item], count: int, loss: Callable[[nn.Module, Item], Tensor]) -> None:
        """Take one step for each of `count` batches, or for each group that the recipe accumulates."""
        device, group = device_of(self.model), self.recipe.accumulation
        mixed = self.recipe.bfloat16 or (self.recipe.mixed_precision and device.type == "cuda")
        losses = []
        with (
            keeping_modes(self.model),
            torch.enable_grad(),
            overridden(checkpointing(self.model, self.recipe.checkpointing)),
        ):
            self.model.train()
            for module in self._frozen:
                module.training = False
            for index, batch in enumerate(tracked(batches, count)):
                first = index - index % group
                if index == first:
                    rate = self.recipe.rate(self.epoch + index / count)
                    self._optimizer.param_groups[0]["lr"] = self.rate_factor * rate
                    self._optimizer.zero_grad()
                with torch.autocast(device.type, torch.bfloat16, enabled=mixed):
                    value = _evaluated(loss, self.model, batch)
                size = max(1, min(group, count - first))
                (value / size).backward(inputs=self._parameters)
                if index == first + size - 1:
                    with torch.no_grad():
                        self._before_step()
                        self._optimizer.step()
                        self._after_step()
                losses.append(value.detach())
        self._optimizer.zero_grad()
        self._check(losses)

    def _check(self, losses: list[Tensor]) -> None:
        # Once a pass: reading a loss makes the host wait for the device.
        finite = torch.stack(losses).isfinite().flatten().tolist() if losses else []
        if not all(finite) or not is_finite(self.model, self._parameters):
            step = self._steps + (len(finite) if all(finite) else finite.index(False) + 1)
            raise Diverged(
                f"training diverged at step {step} (epoch {self.epoch + 1}): the loss or the weights are no "
                f"longer finite. Lower {self._rate_setting}; this pass ran at {self.recipe.lr:g}."
            )
        self._steps += len(finite)


def _evaluated(loss: Callable[[nn.Module, Item], Tensor], model: nn.Module, batch: Item) -> Tensor:
    try:
        return loss(model, batch)
    except ValueError as error:
        if "Expected more than 1 value per channel" not in str(error):
            raise
        raise InputError(
            "BatchNorm cannot train on a batch of one row. Use larger batches, or set batch_norm='eval'."
        ) from error


def _optimizer(parameters: list[nn.Parameter], recipe: Recipe) -> torch.optim.Optimizer:
    if not parameters:
        raise InputError("the model has no parameters to train.")
    if recipe.optimizer == "adamw":
        return torch.optim.AdamW(parameters, recipe.lr, weight_decay=recipe.weight_decay, fused=True)
    if recipe.optimizer == "adam":
        return torch.optim.Adam(parameters, recipe.lr, weight_decay=recipe.weight_decay)
    return torch.optim.SGD(parameters, recipe.lr, recipe.momentum, weight_decay=recipe.weight_decay)


def fit(
    model: nn.Module,
    data: object,
    recipe: Recipe,
    loss: Loss = cross_entropy,
    *,
    batch_norm: BatchNorm = "train",
) -> None:
    """Train the model in place, minimising `loss(model, batch)`. Raises if the run diverges."""
    Trainer(model, recipe, batch_norm=batch_norm).fit(as_data(data, class_names(model, data)), loss)


def build(factory: Factory, device: torch.device | None) -> nn.Module:
    if isinstance(factory, nn.Module) or not callable(factory):
        raise InputError("factory must be a function that builds a new, untrained model, such as its class.")
    model = factory()
    if not isinstance(model, nn.Module):
        raise InputError(f"factory must return an nn.Module, not {type(model).__name__}.")
    return model.to(device)


def train(
    factory: Factory,
    data: object,
    recipe: Recipe,
    *,
    seed: int = 0,
    device: Device = None,
    progress: bool = True,
) -> nn.Module:
    """Build a model and train it. The seed fixes its initial weights, the batches and the augmentation."""
    place, rows = choose_device(device), as_data(data)
    with seeded(seed, place), showing_progress("Training", progress):
        model = build(factory, place)
        check_fit(model, rows, "training data")
        fit(model, rows, recipe)
    return model.eval()
