import pytest
import torch
from tiny_models import digits, passes, task, whole
from torch import nn

from vestige.training.devices import seeded
from vestige.training.information import fisher_information
from vestige.training.layers import patches


def by_definition(model, x):
    totals = [torch.zeros_like(parameter) for parameter in model.parameters()]
    for row in x.split(1):
        for log_p in model(row).log_softmax(1)[0]:
            gradients = torch.autograd.grad(log_p, list(model.parameters()), retain_graph=True)
            for total, gradient in zip(totals, gradients, strict=True):
                total += log_p.detach().exp() * gradient**2 / len(x)
    return totals


def assert_exact(model, batch_size):
    data = digits().subset(range(7))
    found = list(fisher_information(model, data, batch_size).values())
    torch.testing.assert_close(found, by_definition(model, whole(data).x), rtol=1e-3, atol=1e-8)


def every_hooked_layer():
    with seeded(0):
        return nn.Sequential(
            nn.Conv2d(1, 4, 3, padding="same", padding_mode="reflect"),
            nn.ReLU(inplace=True),
            nn.Conv2d(4, 6, (3, 2), stride=2, padding=1, dilation=(2, 1), groups=2),
            nn.GroupNorm(2, 6),
            nn.Flatten(2),
            nn.Conv1d(6, 3, 2),
            nn.Linear(14, 4),
            nn.LayerNorm((3, 4)),
            nn.Flatten(),
            nn.BatchNorm1d(12),
            nn.Linear(12, 5),
        ).eval()


@pytest.mark.parametrize("batch_size", [1, 4, 64])
@pytest.mark.parametrize("make", [every_hooked_layer, lambda: task("cnn").model])
def test_hooks_alone_give_the_definition_at_any_batch_size(make, batch_size):
    assert_exact(make(), batch_size)


@pytest.mark.parametrize("make", [every_hooked_layer, lambda: task("cnn").model])
def test_known_layers_run_in_whole_batches_after_a_trial_of_three_rows(make):
    model = make()
    seen = passes(model)
    fisher_information(model, digits(), 100)
    assert [len(x) for x in seen if len(x) > 3] == [100, 100] and len(seen) <= 6


def test_attention_and_shared_weights_are_exact_too():
    assert_exact(task("transformer").model, 4)
    with seeded(0):
        shared = nn.Linear(6, 6)
        model = nn.Sequential(nn.Flatten(), nn.Linear(64, 6), shared, nn.Tanh(), shared, nn.Linear(6, 5))
    assert_exact(model, 4)


def test_a_linear_softmax_model_has_the_known_information():
    model = nn.Sequential(nn.Flatten(), nn.Linear(64, 5))
    x = whole(digits()).x.flatten(1)
    p = model(x).softmax(1).detach()
    torch.testing.assert_close(
        fisher_information(model, digits())[model[1].weight], (p * (1 - p)).T @ x**2 / 200
    )


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.Conv2d(2, 3, 3, stride=2, padding=1, bias=False), (2, 7, 6)),
        (nn.Conv1d(2, 3, 3, padding=2, dilation=2, padding_mode="circular", bias=False), (2, 7)),
        (nn.Conv3d(2, 3, (1, 2, 3), bias=False), (2, 3, 4, 5)),
    ],
)
def test_weights_times_patches_is_the_convolution(layer, shape):
    x = torch.linspace(-9, 9, 2 * torch.Size(shape).numel()).sin().view(2, *shape)
    torch.testing.assert_close(layer.weight.flatten(1) @ patches(layer, x)[:, 0].mT, layer(x).flatten(2))
