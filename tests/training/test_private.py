import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import parameters_to_vector

from vestige import InputError
from vestige.training import private
from vestige.training.data import Data
from vestige.training.networks import build_network
from vestige.training.private import train_private
from vestige.training.recipe import Recipe

RNG = np.random.default_rng(0)
IMAGES = Data.from_arrays(RNG.integers(0, 256, (12, 8, 8, 3), dtype=np.uint8), np.arange(12) % 3)
ONE_STEP = Recipe(epochs=1, lr=1, batch_size=12, momentum=0, weight_decay=0, schedule="constant")


def cnn(norm="group"):
    return build_network("cnn", (3, 8, 8), 3, width=16, norm=norm)


def weights(model):
    return parameters_to_vector(model.parameters()).detach()


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_step_is_the_mean_of_clipped_gradients(monkeypatch, layout):
    torch.manual_seed(0)
    start = cnn().to(memory_format=layout)
    start.features[2].inplace = True
    x, y, _ = IMAGES.take(range(12))
    gradients = []
    for row in range(12):
        own = torch.autograd.grad(F.cross_entropy(start(x[[row]]), y[[row]]), list(start.parameters()))
        gradients.append(torch.cat([gradient.reshape(-1) for gradient in own]))
    limit = torch.stack(gradients).norm(dim=1).median().item()
    expected = torch.stack([g * min(1, limit / g.norm()) for g in gradients]).mean(0)

    monkeypatch.setattr(private, "_noise_multiplier", lambda *_: 1e-9)
    trained = train_private(lambda: copy.deepcopy(start), IMAGES, ONE_STEP, epsilon=1, max_grad_norm=limit)
    pairs = zip(start.parameters(), trained.model.parameters(), strict=True)
    step = torch.cat([(before - after).reshape(-1) for before, after in pairs])
    torch.testing.assert_close(step, expected, atol=1e-4, rtol=1e-3)


def test_the_noise_has_the_size_that_was_accounted_for():
    start = cnn()
    trained = train_private(
        lambda: copy.deepcopy(start), IMAGES, ONE_STEP, epsilon=1, max_grad_norm=3, seed=0
    )
    assert (weights(trained.model) - weights(start)).std() == pytest.approx(
        trained.noise_multiplier * 3 / 12, rel=0.02
    )
    # One full batch is the Gaussian mechanism, whose Rényi divergence at order a is a / 2σ².
    a = np.linspace(2, 100, 10_000)
    bounds = a / (2 * trained.noise_multiplier**2) + np.log1p(-1 / a) - np.log(1e-5 * a) / (a - 1)
    assert bounds.min() <= trained.epsilon <= 1.02 * bounds.min()


@pytest.mark.parametrize("epsilon", [0.1, 600])
def test_empty_samples_are_steps_and_the_budget_is_spent_but_not_exceeded(epsilon):
    recipe = Recipe(epochs=2, batch_size=1, lr=1e-3)
    trained = train_private(cnn, IMAGES, recipe, epsilon=epsilon)
    assert trained.steps == 24
    assert 0.99 * epsilon <= trained.epsilon <= epsilon


def test_without_a_seed_the_noise_cannot_be_repeated():
    start = cnn()
    first, second = (
        train_private(lambda: copy.deepcopy(start), IMAGES, ONE_STEP, epsilon=1) for _ in range(2)
    )
    apart = (weights(first.model) - weights(second.model)).std()
    assert apart == pytest.approx(2**0.5 * first.noise_multiplier / 12, rel=0.2)


def test_repeatable_and_plain_afterwards():
    first, again, other = (train_private(cnn, IMAGES, ONE_STEP, epsilon=1, seed=s).model for s in (1, 1, 2))
    assert torch.equal(weights(first), weights(again))
    assert not torch.equal(weights(first), weights(other))
    assert list(first.state_dict()) == list(cnn().state_dict())
    first.train()(IMAGES.take([0, 1]).x).sum().backward()
    assert not any(vars(parameter) for parameter in first.parameters())
    assert not any(layer._forward_hooks or layer._forward_pre_hooks for layer in first.modules())


@pytest.mark.parametrize(
    ("factory", "budget", "message"),
    [
        (lambda: cnn("batch"), {"epsilon": 1}, "'features.1' is a BatchNorm.*norm='group'"),
        (
            lambda: nn.Sequential(nn.InstanceNorm2d(3, track_running_stats=True, affine=True), cnn()),
            {"epsilon": 1},
            "Opacus cannot",
        ),
        (cnn, {"epsilon": float("inf")}, "epsilon must be finite"),
        (cnn, {"epsilon": 1, "delta": 0}, "delta must lie"),
        (cnn, {"epsilon": 1e-4}, "no amount of noise"),
    ],
)
def test_refusals(factory, budget, message):
    with pytest.raises(InputError, match=message):
        train_private(factory, IMAGES, ONE_STEP, **budget)
