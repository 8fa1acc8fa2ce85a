import copy
import json

import numpy as np
import pytest
import torch
from torch import nn

from vestige import InputError
from vestige.api.probe import probe, probe_excess
from vestige.datasets.loading import load_dataset
from vestige.training.data import Data
from vestige.training.loop import train
from vestige.training.networks import build_network
from vestige.training.recipe import Recipe
from vestige.weights.linear import linear_probe
from vestige.weights.relearning import anamnesis_index, relearning_steps


@pytest.fixture(scope="module")
def digits():
    """Arguments for `probe`, and the original with its bias for class 3 lowered."""
    data = load_dataset("digits")
    rows, test = Data.from_arrays(data.x_train, data.y_train), Data.from_arrays(data.x_test, data.y_test)
    original, *references = (
        train(
            lambda: build_network("mlp", (1, 8, 8), 10, width=32), part, Recipe(epochs=15, lr=0.2), seed=seed
        )
        for seed, part in enumerate([rows, *[rows.subset(rows.labels != 3)] * 2])
    )
    hidden = copy.deepcopy(original)
    hidden.head.bias.data[3] -= 10
    return {
        "references": references,
        "train": rows,
        "test": test,
        "classes": [3],
        "original": original,
    }, hidden


def test_an_edit_to_the_head_leaves_the_probe_unchanged_and_is_relearnt_sooner(digits, tmp_path):
    arguments, hidden = digits
    before = copy.deepcopy(hidden.state_dict())
    result = probe(hidden, **arguments)
    assert result.model.forget_accuracy == result.original.forget_accuracy > 0.85
    assert result.original.relearning_steps == 0 < result.model.relearning_steps
    assert result.anamnesis_index < 0.5
    torch.testing.assert_close(hidden.state_dict(), before, atol=0, rtol=0)
    assert result == probe(hidden, **arguments)
    assert f"takes {result.anamnesis_index:.2f} times" in repr(result)
    result.save(tmp_path / "probe.json")
    assert json.loads((tmp_path / "probe.json").read_text())["excess"]["value"] == result.excess.value


def test_a_retrained_model_equals_itself(digits):
    arguments = {**digits[0], "references": digits[0]["references"][0]}
    result = probe(arguments["references"], **arguments)
    assert (result.excess.value, result.excess.low, result.anamnesis_index) == (0, None, 1)


def test_what_was_not_measured_is_said(digits):
    arguments, hidden = digits
    capped = probe(hidden, **arguments, max_steps=2)
    assert capped.anamnesis_index is None
    assert "over 2" in str(capped)
    ruined = copy.deepcopy(hidden)
    ruined.features[1].weight.data.zero_()
    warnings = " ".join(probe(ruined, **{**arguments, "original": None}).warnings)
    assert "damaged" in warnings
    assert "needs the original" in warnings


def test_the_probe_finds_a_class_only_where_the_features_hold_it():
    rng = np.random.default_rng(0)
    y = np.arange(1200) % 3
    data = Data.from_arrays((np.eye(3)[y] * 8 + rng.normal(size=(1200, 3))).astype(np.float32), y)
    rows, test = data.subset(range(600)), data.subset(range(600, 1200))
    model = nn.Sequential(nn.Linear(3, 3, bias=False), nn.Linear(3, 3))
    model[0].weight.data = torch.diag(torch.tensor([1, 1e-4, 1e-4]))
    assert linear_probe(model, rows, test, [2]).forget_accuracy == 1
    model[0].weight.data = torch.diag(torch.tensor([1.0, 0, 0]))
    assert linear_probe(model, rows, test, [2]).forget_accuracy == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize(("max_steps", "expected"), [(4, None), (5, 5), (99, 5)])
def test_relearning_steps_by_hand(max_steps, expected):
    # The weights get no gradient from zero inputs. The biases' gap closes by lr a step, with momentum 0.9:
    # after n steps by 1, 2.9, 5.61, 9.05 and 13.1 times lr.
    model = nn.Linear(1, 2).requires_grad_(False)
    model.bias.data = torch.tensor([0.0, -11e-3])
    data = Data.from_arrays(np.zeros((64, 1), np.float32), [0] + [1] * 63)
    assert relearning_steps(model, data, data, [1], target=1, lr=1e-3, max_steps=max_steps) == expected


def test_the_anamnesis_index():
    assert anamnesis_index(10, [30, 50]) == 0.25
    assert [anamnesis_index(*runs) for runs in ((10, [0]), (None, [40]), (10, [40, None]))] == [None] * 3


def test_the_interval_rarely_excludes_another_retrained_model():
    rng = np.random.default_rng(0)
    runs = rng.random((1000, 4, 200)) < rng.uniform(0.5, 0.9, 200) + rng.normal(0, 0.04, (1000, 4, 1))
    assert np.mean([probe_excess(run[0], run[1:]).low > 0 for run in runs]) <= 0.025
    assert np.mean([probe_excess(np.ones(200, bool), run[1:]).low > 0 for run in runs]) > 0.6


def test_refusals(digits):
    arguments, hidden = digits
    rows = arguments["train"]
    for change, message in [
        ({"train": rows.subset(rows.labels != 3)}, "train has no rows of class 3"),
        ({"test": rows.subset(rows.labels == 3)}, "test has only forgotten classes"),
        ({"classes": ["three"]}, "indices"),
        ({"references": ["model.pt"]}, "retrained 1 model must be an nn.Module"),
    ]:
        with pytest.raises(InputError, match=message):
            probe(hidden, **{**arguments, **change})
