"""DP-SGD (Abadi et al., 2016): Opacus clips and noises the gradients of the ordinary training loop."""

import functools
import math
import secrets
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vestige.errors import InputError, require_extra
from vestige.progress import showing_progress
from vestige.training.calling import forward
from vestige.training.data import Data, as_data
from vestige.training.devices import Device, choose_device, seeded
from vestige.training.inference import check_fit
from vestige.training.layers import overridden
from vestige.training.loop import Factory, Trainer, build, trainable
from vestige.training.recipe import Recipe, check_recipe

_ACCOUNTANT = "rdp"
# Rényi orders. Opacus' own stop at 63, which cannot reach an ε near 0.1, and take longer to search.
_ORDERS = [1.05, 1.1, 1.2, 1.35, 1.5, 1.75, 2, 2.5, *range(3, 13), 14, 16, 20, 24, 32, 48, 64, 128, 256, 512]


@dataclass(frozen=True)
class PrivateModel:
    """A trained model and the guarantee that it has, for adding or removing one training row.

    Attributes:
        model: A plain module, with nothing of Opacus left on it.
        epsilon: What the accountant counted over the steps really taken. At most the budget.
        noise_multiplier: The noise's deviation, as a multiple of the clipping norm.
    """

    model: nn.Module
    epsilon: float
    delta: float
    noise_multiplier: float
    steps: int


def train_private(
    factory: Factory,
    data: object,
    recipe: Recipe,
    *,
    epsilon: float,
    delta: float = 1e-5,
    max_grad_norm: float = 1.0,
    seed: int | None = None,
    device: Device = None,
    progress: bool = True,
) -> PrivateModel:
    """Build a model and train it within the budget (ε, δ).

    Each step takes every row with probability batch_size / rows, clips each row's gradient to
    `max_grad_norm` and adds Gaussian noise. A `seed` makes the run repeatable, and voids the guarantee
    against anyone who knows it. Unlearning steps taken afterwards read the data without noise and are not
    covered.
    """
    require_extra("opacus", "dp", "Private training")
    from opacus.accountants import create_accountant
    from opacus.optimizers import DPOptimizer

    check_recipe(recipe)
    if recipe.accumulation > 1 or recipe.checkpointing:
        raise InputError("private training takes neither accumulation nor checkpointing.")
    _check_budget(epsilon, delta, max_grad_norm)
    place, rows = choose_device(device), as_data(data)
    start = secrets.randbits(64) if seed is None else seed
    with seeded(start, place), showing_progress("Private training", progress), _without_advice():
        model = build(factory, place)
        check_fit(model, rows, "training data")
        _check_layers(model)
        rate, count = min(1.0, recipe.batch_size / len(rows)), math.ceil(len(rows) / recipe.batch_size)
        if recipe.epochs == 0:
            return PrivateModel(model.eval(), 0.0, delta, 0.0, 0)
        noise = _noise_multiplier(epsilon, delta, rate, recipe.epochs * count)
        # This optimiser only turns per-row gradients into a private one; the trainer's takes the step.
        clipper = DPOptimizer(
            torch.optim.SGD(trainable(model)),
            noise_multiplier=noise,
            max_grad_norm=max_grad_norm,
            expected_batch_size=min(recipe.batch_size, len(rows)),
        )
        accountant = create_accountant(_ACCOUNTANT)
        clipper.attach_step_hook(accountant.get_optimizer_hook_fn(rate))
        trainer = Trainer(model, recipe, before_step=clipper.pre_step, after_step=clipper.zero_grad)
        rows = rows.for_model(model)
        with _per_row_gradients(model):
            for _ in trainer.epochs():
                samples = (_sample(len(rows), rate, secret=seed is None) for _ in range(count))
                trainer.run(samples, count, functools.partial(_summed_loss, rows))
        spent = float(accountant.get_epsilon(delta, alphas=_ORDERS))
    steps = sum(taken for _, _, taken in accountant.history)
    return PrivateModel(model.eval(), spent, delta, noise, steps)


def _sample(rows: int, rate: float, *, secret: bool) -> Tensor:
    if secret:  # PyTorch keeps 32 bits of a seed, few enough to try them all, so each step gets its own
        torch.default_generator.manual_seed(secrets.randbits(32))
    return torch.rand(rows, dtype=torch.float64) < rate


def _summed_loss(data: Data, model: nn.Module, sample: Tensor) -> Tensor:
    # An empty sample must still be a step of pure noise. One row with no weight gives that on any model.
    empty = not sample.any()
    batch = data.take([0] if empty else sample, augment=True)
    return F.cross_entropy(forward(model, batch.x), batch.y, reduction="sum") * (0 if empty else 1)


def _check_budget(epsilon: float, delta: float, max_grad_norm: float) -> None:
    for name, value in (("epsilon", epsilon), ("max_grad_norm", max_grad_norm)):
        if not 0 < value < math.inf:
            raise InputError(f"{name} must be finite and above zero, not {value!r}.")
    if not 0 < delta < 1:
        raise InputError(f"delta must lie between 0 and 1, not {delta!r}.")


def _check_layers(model: nn.Module) -> None:
    from opacus.validators import ModuleValidator

    for name, layer in model.named_modules():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            raise InputError(
                f"layer {name!r} is a BatchNorm, which mixes rows, so training cannot be private. Use "
                "GroupNorm: norm='group' for a built-in network, Opacus' ModuleValidator.fix for your own."
            )
    if faults := ModuleValidator.validate(model.train()):
        raise InputError(f"Opacus cannot train this model: {faults[0]}")


@functools.cache
def _noise_multiplier(epsilon: float, delta: float, rate: float, steps: int) -> float:
    from opacus.accountants.utils import get_noise_multiplier

    try:
        noise = get_noise_multiplier(
            target_epsilon=epsilon,
            target_delta=delta,
            sample_rate=rate,
            steps=steps,
            accountant=_ACCOUNTANT,
            epsilon_tolerance=epsilon / 200,
            alphas=_ORDERS,
        )
    except ValueError as error:
        raise InputError(
            f"no amount of noise reaches epsilon {epsilon:g}. Raise epsilon or delta."
        ) from error
    return float(noise)


@contextmanager
def _per_row_gradients(model: nn.Module) -> Iterator[None]:
    """Opacus' hooks, which on a CPU are no slower than any of its other modes."""
    from opacus import GradSampleModule

    in_place = [layer for layer in model.modules() if getattr(layer, "inplace", False)]
    with overridden((layer, "inplace", False) for layer in in_place), ExitStack() as hooks:
        # Opacus reads a convolution's input by its strides, and gets wrong gradients if it is channels-last.
        for layer in model.modules():
            if isinstance(layer, nn.Conv2d):
                hooks.enter_context(layer.register_forward_pre_hook(lambda _, x: (x[0].contiguous(),)))
        try:
            wrapped = GradSampleModule(model, loss_reduction="sum")
        except NotImplementedError as error:
            raise InputError(f"Opacus cannot train this model: {error}") from error
        yield
        wrapped.to_standard_module()
    for parameter in model.parameters():
        vars(parameter).pop("summed_grad", None)
        vars(parameter).pop("_forward_counter", None)


@contextmanager
def _without_advice() -> Iterator[None]:
    """Silence two warnings that the user cannot act on. The bound is valid at any Rényi order."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Optimal order is the")
        warnings.filterwarnings("ignore", "Full backward hook is firing")
        yield
