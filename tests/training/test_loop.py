import io
import random
import sys

import numpy as np
import pytest
import torch
from tiny_models import FACTORIES, RECIPE, digits, identical, task, weights, whole
from torch import nn
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from vestige import InputError, Recipe
from vestige.methods import Data, Diverged, build_network, fit, train
from vestige.training.devices import choose_device, seeded
from vestige.training.head import features, find_head
from vestige.training.inference import logits
from vestige.training.loop import cross_entropy


@pytest.mark.parametrize(
    ("name", "shape", "classes", "count"),
    [
        ("allcnn", (1, 28, 28), 10, 1_618_282),
        ("resnet18", (3, 32, 32), 10, 11_173_962),
        ("resnet34", (3, 32, 32), 100, 21_328_292),
        ("resnet20", (3, 32, 32), 10, 269_722),
        ("cnn", (1, 28, 28), 10, 9 * (16 + 16 * 32 + 32 * 64) + 2 * (16 + 32 + 64) + 1025 * 10),
        ("mlp", (64,), 10, 65 * 128 + 129 * 128 + 129 * 10),
    ],
)
def test_parameter_counts(name, shape, classes, count):
    with torch.device("meta"):
        assert sum(each.numel() for each in build_network(name, shape, classes).parameters()) == count


@pytest.mark.parametrize("name", ["allcnn", "resnet18", "resnet20", "cnn", "mlp", "vit"])
def test_networks_take_odd_sizes_and_group_norm(name):
    model = build_network(name, (3, 9, 13), 7, width=3, norm="group")
    assert model(torch.zeros(2, 3, 9, 13)).shape == (2, 7)
    assert not list(model.buffers())


def test_the_loop_equals_a_plain_one_with_pytorchs_scheduler():
    data, recipe = digits(), Recipe(epochs=2, batch_size=50)
    with seeded(4):
        model = FACTORIES["cnn"]()
        optimizer = torch.optim.SGD(model.parameters(), 0.05, momentum=0.9, weight_decay=5e-4)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 8)
        x, y, _ = whole(data)
        for _ in range(2):
            for rows in torch.randperm(200).split(50):
                optimizer.zero_grad()
                F.cross_entropy(model(x[rows]), y[rows]).backward()
                optimizer.step()
                schedule.step()
    trained = train(FACTORIES["cnn"], data, recipe, seed=4, device="cpu")
    torch.testing.assert_close(trained.state_dict(), model.state_dict())


def test_adamw_with_warm_up_equals_a_plain_loop_with_transformers_schedule():
    schedules = pytest.importorskip("transformers.optimization")
    recipe = Recipe(
        epochs=2, lr=0.01, batch_size=50, optimizer="adamw", weight_decay=0.5, schedule="linear", warmup=0.25
    )
    with seeded(4):
        model = FACTORIES["mlp"]()
        optimizer = torch.optim.AdamW(model.parameters(), 0.01, weight_decay=0.5)
        schedule = schedules.get_linear_schedule_with_warmup(optimizer, 2, 8)
        x, y, _ = whole(digits())
        for _ in range(2):
            for rows in torch.randperm(200).split(50):
                optimizer.zero_grad()
                F.cross_entropy(model(x[rows]), y[rows]).backward()
                optimizer.step()
                schedule.step()
    torch.testing.assert_close(
        weights(train(FACTORIES["mlp"], digits(), recipe, seed=4, device="cpu")), weights(model)
    )


def test_the_cosine_starts_where_the_warm_up_ends():
    recipe = Recipe(epochs=10, lr=1, warmup=0.2)
    assert [recipe.rate(done) for done in (0, 1, 2, 6, 10)] == pytest.approx([0, 0.5, 1, 0.5, 0])


def test_bfloat16_trains_in_it_and_keeps_float32_weights():
    model, kinds = FACTORIES["mlp"](), set()
    model.register_forward_hook(lambda _, inputs, output: kinds.add(output.dtype))
    fit(model, digits(), Recipe(epochs=1, bfloat16=True))
    assert kinds == {torch.bfloat16} and weights(model).dtype == torch.float32


def test_milestones_divide_the_rate_by_ten():
    recipe = Recipe(epochs=60, lr=0.01, schedule="milestones", milestones=[25, 45])
    assert [recipe.rate(done) for done in (0, 24.9, 25, 45)] == pytest.approx([0.01, 0.01, 1e-3, 1e-4])


@pytest.mark.parametrize(
    "wrong",
    [
        {"lr": -1},
        {"lr": float("nan")},
        {"epochs": 1.5},
        {"epochs": True},
        {"optimizer": "lion"},
        {"milestones": [3]},
    ],
)
def test_a_bad_recipe_names_the_setting(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Recipe(**wrong)


def test_fit_takes_arrays_and_refuses_what_it_would_misread():
    first, second, recipe = task("mlp").model, task("mlp").model, Recipe(epochs=1)
    for model, data in ((first, digits()), (second, whole(digits())[:2])):
        with seeded(0):
            fit(model, data, recipe)
    assert identical(first, second)
    with pytest.raises(InputError, match="unknown batch_norm mode 'frozen'"):
        fit(first, digits(), recipe, batch_norm="frozen")
    with pytest.raises(InputError, match=r"must be a vestige\.Recipe"):
        train(FACTORIES["mlp"], digits(), {"epochs": 1})


def test_seeding_leaves_the_callers_generators_alone():
    def draw():
        return random.random(), np.random.rand(), torch.rand(1).item()  # noqa: NPY002

    with seeded(1):
        expected = draw()
    with seeded(1):
        with seeded(2):
            inner = draw()
        assert draw() == expected
    assert not set(inner) & set(expected)


def test_mixed_precision_changes_nothing_on_a_cpu():
    recipes = [Recipe(epochs=1, mixed_precision=mixed) for mixed in (False, True)]
    assert identical(*(train(FACTORIES["mlp"], digits(), recipe, device="cpu") for recipe in recipes))


def test_outputs_are_in_full_precision_and_modes_are_kept():
    model = task().model
    expected = model(whole(digits()).x).detach().double()
    model.features[1].train()
    with torch.autocast("cpu", torch.bfloat16):
        assert np.array_equal(logits(model, digits()), expected)
    assert model.features[1].training and not model.training


def test_no_step_reads_a_value_back_from_the_device():
    class Reads(TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            self.count += operation.__name__.startswith(("_local_scalar_dense", "nonzero", "is_nonzero"))
            return operation(*args, **kwargs or {})

    data = Data.from_arrays(np.ones((16, 8, 8), np.uint8), np.zeros(16), augment="crop-flip")
    counts = []
    for batch_size in (16, 2):
        with Reads() as reads:
            fit(FACTORIES["cnn"](), data, Recipe(epochs=1, batch_size=batch_size))
        counts.append(reads.count)
    assert counts == [1, 1]  # the check at the end of the pass


def test_divergence_names_the_step_and_the_setting():
    factors = iter([1] * 5 + [torch.nan] * 3)
    with pytest.raises(Diverged, match=r"step 6 \(epoch 2\).*Lower lr; this pass ran at 0.05"):
        fit(
            task("mlp").model,
            digits(),
            Recipe(batch_size=50),
            lambda *given: next(factors) * cross_entropy(*given),
        )


@pytest.mark.parametrize("device", ["cuda:99", "tpu", "meta"])
def test_a_missing_device_is_refused(device):
    with pytest.raises(InputError, match=device):
        choose_device(device)


@pytest.mark.parametrize(("terminal", "wanted"), [(True, True), (True, False), (False, True)])
def test_progress_is_drawn_only_on_a_terminal_and_if_wanted(monkeypatch, terminal, wanted):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    train(FACTORIES["mlp"], digits(), Recipe(epochs=1), progress=wanted)
    assert ("Training" in screen.getvalue()) == (terminal and wanted)


class Decoys(nn.Module):
    """Three layers as wide as the output. The real head is neither the last made nor the last to run."""

    def __init__(self, finish):
        super().__init__()
        self.real, self.head, self.auxiliary = nn.Linear(5, 5), nn.Linear(64, 5), nn.Linear(5, 5)
        self.finish = finish

    def forward(self, x):
        hidden = self.head(x.flatten(1))
        return self.finish(self.real(hidden)), self.auxiliary(hidden)


@pytest.mark.parametrize("finish", [lambda z: z, lambda z: z.log_softmax(1)])
def test_the_head_is_found_by_running_the_model(finish):
    model = Decoys(finish)
    assert find_head(model, digits()) is model.real
    torch.testing.assert_close(features(model, digits()), model.head(whole(digits()).x.flatten(1)))


def test_a_head_that_is_not_last_must_be_named():
    model = Decoys(lambda z: z.mul_(2))
    with pytest.raises(InputError, match="Name it with head="):
        find_head(model, digits())
    with pytest.raises(InputError, match="Did you mean 'real'"):
        find_head(model, digits(), "reel")
    assert find_head(model, digits(), "real") is model.real


def test_training_learns_and_depends_on_the_seed():
    first, second = task().model, train(FACTORIES["cnn"], digits(), RECIPE, seed=2, device="cpu")
    assert (logits(first, digits()).argmax(1) == digits().labels).mean() > 0.95
    assert not torch.equal(weights(first), weights(second))
