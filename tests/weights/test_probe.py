import copy
import json
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from vestige import InputError
from vestige.api.probe import probe, probe_excess
from vestige.data.loading import load_dataset
from vestige.training.data import Data
from vestige.training.head import set_rows
from vestige.training.inference import logits
from vestige.training.loop import train
from vestige.training.networks import build_network
from vestige.training.recipe import Recipe
from vestige.weights.probes import Probes, Relearning, anamnesis_index

NAMES = "abcdefghij"
RETAINED = [0, 1, 2, 4, 5, 6, 7, 8, 9]


@pytest.fixture(scope="module")
def digits():
    """Arguments for `probe`, and the original with its bias for class 3 lowered."""
    data = load_dataset("digits")
    rows, test = Data.from_arrays(data.x_train, data.y_train), Data.from_arrays(data.x_test, data.y_test)
    original, *references = (
        train(
            lambda: build_network("mlp", (1, 8, 8), 10, width=32), part, Recipe(epochs=15, lr=0.2), seed=seed
        )
        for seed, part in enumerate([rows, without(rows, 3), without(rows, 3)])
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


def test_references_that_are_set_aside_enter_no_figure(digits):
    arguments, hidden = digits
    first, original = arguments["references"][0], arguments["original"]
    alone = probe(hidden, **arguments | {"references": first})
    result = probe(hidden, **arguments | {"references": [original, first, first, first]})
    steps = alone.model.relearning_steps / alone.references[0].relearning_steps
    assert result.anamnesis_index == steps
    assert result.excess.value == pytest.approx(
        alone.model.forget_accuracy - alone.references[0].forget_accuracy
    )
    assert result.excess.low is None
    assert str(result).count("(not used)") == 3
    itself = probe(first, **arguments | {"references": first})
    assert (itself.excess, itself.anamnesis_index) == (None, None)


def test_the_report_has_the_settings_of_the_probe(digits, tmp_path):
    arguments, hidden = digits
    probe(hidden, **arguments, seed=7, lr=0.02, max_steps=9).report(tmp_path / "probe.html")
    text = " ".join(re.sub("<[^>]+>", " ", (tmp_path / "probe.html").read_text()).split())
    assert "Settings lr = 0.02, max_steps = 9," in text and "Seed 7" in text


def test_without_references_the_advice_names_the_arguments(digits):
    arguments = digits[0]
    result = probe(arguments["references"][0], **arguments | {"references": None})
    assert (result.code, result.references) == ("no-references", [])
    assert "references=" in result.audit.advice


def with_outputs(model, labels, names=None):
    """A copy that has these classes' outputs, in this order, and perhaps an `id2label` as in Transformers."""
    model = copy.deepcopy(model)
    set_rows(model.head, model.head.weight[labels], model.head.bias[labels])
    if names:
        model.config = SimpleNamespace(id2label={at: names[label] for at, label in enumerate(labels)})
    return model


def without(data, label):
    return data.subset(data.labels != label)


def named(data, names):
    return replace(data, class_names=tuple(names))


@pytest.mark.parametrize("lacking", ["test", "train"])
def test_a_head_without_the_class_is_read_rightly_though_a_set_lacks_the_last_class(digits, lacking):
    arguments = digits[0] | {"original": None, lacking: without(digits[0][lacking], 9)}
    full = arguments.pop("references")
    model, reference = (with_outputs(each, RETAINED) for each in full)
    result = probe(model, references=reference, **arguments)
    rows = without(arguments["test"], 3)
    expected = np.mean(np.array(RETAINED)[logits(model, rows).argmax(1)] == rows.labels)
    assert result.audit.before.retain_accuracy == expected > 0.9
    assert result.audit.references[0].set_aside is None


def test_the_original_counts_the_classes_that_have_no_rows_and_the_answers_do_without_it(digits):
    arguments = digits[0] | {name: without(digits[0][name], 9) for name in ("train", "test")}
    model = with_outputs(arguments.pop("references")[0], RETAINED)
    assert probe(model, **arguments).audit.before.retain_accuracy > 0.9
    with pytest.raises(InputError, match=r"unlearned: has 9 outputs .* as if it had no output for each"):
        probe(model, **arguments | {"original": None})


def test_a_model_that_cannot_relearn_still_gets_its_verdict(digits):
    arguments, hidden = digits
    masked = copy.deepcopy(hidden)
    masked.head.bias.data[3] = -torch.inf
    short = with_outputs(arguments["references"][0], RETAINED)
    result = probe(masked, **arguments | {"references": [short, arguments["references"][1]]})
    assert (result.verdict, result.anamnesis_index) == ("leak", None)
    assert [result.steps_of(each) == "–" for each in result.models] == [True, True, False, False]
    warnings = " ".join(result.warnings)
    assert "not measured for unlearned: the model gives NaN or infinity" in warnings
    assert "not measured for retrained 1: it has no output for '3'" in warnings
    assert "Raise max_steps" not in warnings
    diverged = probe(hidden, **arguments, lr=1e30)
    assert (diverged.verdict, diverged.model.relearning_skipped[:17]) == ("leak", "training diverged")


def test_named_outputs_are_matched_by_name(digits):
    arguments, hidden = digits
    expected, straight, turned = probe(hidden, **arguments), list(range(10)), [*range(1, 10), 0]
    first, second = arguments["references"]
    arguments = arguments | {
        "original": with_outputs(arguments["original"], straight, NAMES),
        "references": [with_outputs(first, turned, NAMES), with_outputs(second, RETAINED[::-1], NAMES)],
        "classes": ["d"],
    }
    model = with_outputs(hidden, turned, NAMES)
    with pytest.raises(InputError, match="the model and the original list their classes in different orders"):
        probe(model, **arguments)
    result = probe(model, **arguments | {name: named(arguments[name], NAMES) for name in ("train", "test")})
    assert (result.code, result.audit.before) == (expected.code, expected.audit.before)
    assert (result.model, result.references[0]) == (expected.model, expected.references[0])
    assert [each.set_aside for each in result.audit.references] == [None, None]
    assert result.audit.references[1].before.retain_accuracy > 0.9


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
    assert Probes(rows, test, (2,)).linear(model).forget_accuracy == 1
    model[0].weight.data = torch.diag(torch.tensor([1.0, 0, 0]))
    assert Probes(rows, test, (2,)).linear(model).forget_accuracy == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize(("max_steps", "expected"), [(4, None), (5, 5), (99, 5)])
def test_relearning_steps_by_hand(max_steps, expected):
    # The weights get no gradient from zero inputs. The biases' gap closes by lr a step, with momentum 0.9:
    # after n steps by 1, 2.9, 5.61, 9.05 and 13.1 times lr.
    model = nn.Linear(1, 2).requires_grad_(False)
    model.bias.data = torch.tensor([0.0, -11e-3])
    data = Data.from_arrays(np.zeros((64, 1), np.float32), [0] + [1] * 63)
    assert Probes(data, data, (1,)).relearning_steps(model, 1, Relearning(1e-3, max_steps)) == expected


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
    rows, other = arguments["train"], arguments["references"][0]

    def both(names):
        return {"train": named(rows, names), "test": named(rows, names)}

    for change, message in [
        ({"train": rows.subset(rows.labels != 3)}, "train has no rows of class 3"),
        ({"test": rows.subset(rows.labels == 3)}, "test has only forgotten classes"),
        ({"classes": ["three"]}, "indices"),
        ({"references": ["model.pt"]}, "retrained 1 model: model.pt: is no folder"),
        ({"references": 3}, "retrained 1 model: cannot run"),
        ({"seed": -1}, "seed must be a whole number"),
        ({"max_steps": 2.5}, "max_steps cannot be 2.5"),
        ({"max_steps": 0}, "max_steps cannot be 0"),
        ({"lr": -1, "original": None}, "lr cannot be -1"),
        ({"test": (np.zeros((10, 60), "f4"), range(10))}, "unlearned: the model cannot run on the test rows"),
        (both("abcde"), "labels run to 9, but only 5 classes are named"),
        (both("abcdefghia"), "more than one class is named 'a'"),
        (both(NAMES + "k"), "original model has 10 outputs, but 11 classes are named"),
        (both(NAMES + "k") | {"original": None}, "unlearned: has 10 outputs for 11 classes, of which 'k'"),
        ({"references": with_outputs(other, [0, 1, 2])}, "retrained 1: has 3 outputs, but there are 10"),
        ({"references": with_outputs(other, [0])}, "retrained 1: has one output"),
        (both(NAMES) | {"references": with_outputs(other, RETAINED, "z" + NAMES[1:])}, "has outputs for 'z'"),
        (both(NAMES) | {"references": with_outputs(other, RETAINED[1:], NAMES)}, "has no output for 'a'"),
    ]:
        with pytest.raises(InputError, match=message):
            probe(hidden, **{**arguments, **change})
