"""What holds for all methods, on all kinds of network."""

import copy
import dataclasses

import numpy as np
import pytest
import torch
from scipy.special import logsumexp
from tiny_models import FORGOTTEN, Forbidden, Rows, digits, identical, task, weights, whole
from torch import nn

from vestige import InputError, Recipe, methods
from vestige.training.inference import logits
from vestige.unlearning.registry import METHODS, build_method, needs_of

ACTIVE = [name for name in METHODS if name != "none"]


def quick(name):
    """The defaults, with less work; and a threshold that selects weights among five classes."""
    known = {field.name for field in dataclasses.fields(METHODS[name])}
    changes = {key: value for key, value in {"epochs": 1, "rounds": 1, "rows": 6}.items() if key in known}
    return build_method(name, changes | {"ssd": {"alpha": 2}, "scrub": {"epochs": 2}}.get(name, {}))


@pytest.mark.parametrize("network", ["cnn", "mlp", "transformer"])
@pytest.mark.parametrize("name", ACTIVE)
def test_it_changes_a_copy_repeatably_and_reads_only_what_it_declares(name, network):
    given, method = task(network), quick(name)
    given.model.train()
    before, random_state = copy.deepcopy(given.model), torch.get_rng_state()
    result = given.run(method, seed=5)
    assert identical(given.model, before) and given.model.training
    assert all(parameter.grad is None for parameter in given.model.parameters())
    assert torch.equal(torch.get_rng_state(), random_state)
    assert result.changed and result.method == name and not result.model.training
    assert weights(result.model).isfinite().all()
    before.load_state_dict(result.model.state_dict())  # the same layers and shapes

    torch.rand(3)
    unneeded = {part: Forbidden() for part in ("retain", "forget") if part not in needs_of(method)}
    if name == "bias-shift":
        del unneeded["forget"]  # it runs the model on some rows to find the head
    assert identical(given.run(method, seed=5, **unneeded).model, result.model)


@pytest.mark.parametrize("name", ACTIVE)
def test_it_forgets_records_from_a_lazy_dataset_or_says_that_it_needs_classes(name):
    x, y, _ = whole(digits().subset(range(60)))
    arrays = {"forget": (x[:9], y[:9]), "retain": (x[9:], y[9:])}
    lazy = {part: Rows(*rows) for part, rows in arrays.items()}
    method = build_method(name, {"alpha": 1}) if name == "ssd" else quick(name)
    if name in ("bias-shift", "pru", "masked-distillation"):
        with pytest.raises(InputError, match="whole classes, not records"):
            task().run(method, classes=(), **lazy)
        return
    first, second = (task().run(method, classes=(), **parts) for parts in (arrays, lazy))
    assert first.changed
    torch.testing.assert_close(weights(first.model), weights(second.model))


@pytest.mark.parametrize("name", ACTIVE)
def test_a_missing_need_is_named(name):
    for need in set(needs_of(build_method(name))) & {"retain", "forget", "factory", "recipe"}:
        with pytest.raises(InputError, match=f"{name} needs (--)?{need}"):
            task().run(name, **{need: None})
    with pytest.raises(InputError, match="forget set is empty"):
        task().run(name, forget=digits().subset([]))


@pytest.mark.parametrize("name", ACTIVE)
def test_a_model_without_a_linear_head_is_refused_only_where_one_is_needed(name):
    def factory():
        return nn.Sequential(nn.Conv2d(1, 4, 5), nn.ReLU(), nn.Conv2d(4, 5, 4), nn.Flatten())

    given = task()._replace(model=methods.train(factory, digits(), Recipe(epochs=1)), factory=factory)
    if "head" in needs_of(build_method(name)):
        with pytest.raises(InputError, match="no linear head"):
            given.run(name)
    else:
        assert given.run(quick(name)).changed


def forgotten_margin(outputs):
    """The mean log-odds of the forgotten class."""
    return (outputs[:, FORGOTTEN] - logsumexp(np.delete(outputs, FORGOTTEN, axis=1), axis=1)).mean()


KNOWN_MISS = pytest.mark.xfail(strict=True, reason="BatchNorm's drift outweighs two steps on the forget set")


@pytest.mark.parametrize("name", [pytest.param(n, marks=KNOWN_MISS) if n == "scrub" else n for n in ACTIVE])
def test_the_defaults_move_a_digits_model_towards_forgetting(name):
    given = task()
    before, after = (logits(model, given.forget) for model in (given.model, given.run(name).model))
    assert abs(after - before).max() > 0.1
    assert forgotten_margin(after) < forgotten_margin(before)


def test_scrubs_default_steps_forget_though_batch_norm_pulls_the_other_way():
    given = task()
    before, drifted, after = (
        forgotten_margin(logits(model, given.forget))
        for model in (given.model, given.run("scrub", settings={"lr": 0}).model, given.run("scrub").model)
    )
    assert drifted > before + 1
    assert after < drifted - 0.05
