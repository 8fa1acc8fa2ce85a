import dataclasses
import warnings

import pytest
import torch
from tiny_models import FACTORIES, Rows, digits, identical, task, weights, whole
from torch import nn
from torch.utils.data import Subset

from vestige import InputError, Recipe, unlearn
from vestige.cli import listing
from vestige.methods import Data, Diverged, fit, forward
from vestige.unlearning.ascent import GradientAscent
from vestige.unlearning.registry import LANGUAGE_METHODS, METHODS, method_names
from vestige.unlearning.retrain import Finetune

NAN_IN_ROW_9 = torch.cat([torch.zeros(9, 1, 8, 8), torch.full((1, 1, 8, 8), torch.nan)])


@dataclasses.dataclass(frozen=True)
class Scale:
    factor: float = 0.5
    needs = ("head",)

    def __call__(self, model, request):
        request.head(model).weight.data *= self.factor


def scale(model, request, factor=0.5):
    Scale(factor)(model, request)


@pytest.mark.parametrize("method", [Scale, Scale(9), scale])
def test_your_own_method_takes_settings(method):
    given = task()
    result = given.run(method, settings={"factor": 2})
    assert torch.equal(result.model.head.weight, 2 * given.model.head.weight)
    assert (result.method.lower(), result.settings) == ("scale", {"factor": 2})


def test_a_method_is_found_by_its_module_or_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "zeroing.py").write_text("def zero(model, request):\n    model.head.bias.data.zero_()\n")
    package = tmp_path / "zeroing-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: zeroing\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[vestige.methods]\nzero = zeroing:zero\nnone = zeroing:zero\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert method_names() == [*METHODS, *LANGUAGE_METHODS, "zero"]
    for name in ("zero", "zeroing:zero"):
        assert not task().run(name).model.head.bias.any()
    assert not task().run("none").changed


def test_your_own_loss_equals_the_built_in_method():
    def ascend(model, request):
        recipe = Recipe(epochs=2, lr=0.01, batch_size=256, momentum=0, weight_decay=0, schedule="constant")
        fit(
            model,
            request.forget,
            recipe,
            lambda net, batch: -nn.CrossEntropyLoss()(forward(net, batch.x), batch.y),
        )

    built_in = GradientAscent(epochs=2, lr=0.01, batch_norm="train")
    assert identical(task().run(ascend).model, task().run(built_in).model)


def test_a_run_without_effect_says_so():
    with pytest.warns(UserWarning, match="had no effect"):
        result = task("mlp").run(GradientAscent(lr=1e-12))
    assert not result.changed and "no effect" in repr(result)
    with warnings.catch_warnings(action="error"):
        assert not task().run("none").changed


def test_batch_norm_alone_can_change_a_model():
    result = task().run(GradientAscent(lr=0, batch_norm="train"))
    assert torch.equal(weights(result.model), weights(task().model))
    assert result.changed and "Only buffers" in result.notes[-1]
    with pytest.warns(UserWarning, match="had no effect"):
        assert identical(task().run(GradientAscent(lr=0, batch_norm="eval")).model, task().model)


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("gradient-ascent", {"lr": 1e6, "epochs": 30}, r"step \d+ .*Lower lr"),
        ("pru", {"shift_lr": 1e30}, "Lower shift_lr"),
        ("unroll-f", {"sigma": 1e300}, "Lower sigma"),
        (scale, {"factor": float("nan")}, "NaN or infinity"),
    ],
)
def test_a_diverged_run_raises(method, settings, message):
    with pytest.raises(Diverged, match=message):
        task("mlp").run(method, settings=settings)


@pytest.mark.parametrize(
    ("method", "changes", "message"),
    [
        ("finetun", {}, "Did you mean 'finetune'"),
        ("no.such:Thing", {}, "cannot be imported"),
        (7, {}, "must be a name"),
        (lambda model: model, {}, r"\(model, request\)"),
        (lambda model, request: 1, {}, "must return a model"),
        ("finetune", {"settings": {"epoch": 1}}, "Did you mean 'epochs'"),
        ("finetune", {"settings": [1]}, "settings must be a dict"),
        ("finetune", {"retain": Rows(NAN_IN_ROW_9, [0] * 10)}, "row 9 of the Dataset holds NaN"),
        ("finetune", {"settings": {"lr": -1}}, "lr cannot be -1"),
        (Scale, {"settings": {"factor": "much"}}, "factor cannot be 'much'"),
        ("finetune", {"classes": ["cat"]}, "indices"),
        ("finetune", {"classes": 5}, "has 5 outputs"),
        ("finetune", {"classes": range(5)}, "every class"),
        ("finetune", {"retain": digits()}, "retain set has label 3"),
        ("unroll-f", {"classes": [2]}, "forget set has label 3"),
        ("finetune", {"retain": digits().subset([])}, "retain set is empty"),
        ("finetune", {"retain": (torch.zeros(2, 7), [0, 1])}, "cannot run on the retain set"),
        ("finetune", {"retain": (torch.zeros(2, 1, 8, 8), [0, 9])}, "label 9"),
        ("finetune", {"seed": -1}, "seed"),
        ("retrain", {"recipe": {"epochs": 1}}, "needs the epochs and lr"),
        ("retrain", {"recipe": 3}, "vestige.Recipe"),
        ("retrain", {"factory": lambda: nn.Sequential(nn.Flatten(), nn.Linear(64, 9))}, "9 outputs"),
        ("retrain", {"factory": lambda: task().model}, "original's weights"),
        ("retrain", {"factory": FACTORIES["cnn"]()}, "a function that builds"),
        ("retrain-final", {"settings": {"layers": 5}}, "runs 4 linear"),
        ("bias-shift", {"retain": None, "forget": None}, "give forget=, retain= or head="),
    ],
)
def test_bad_requests_are_refused(method, changes, message):
    with pytest.raises(InputError, match=message):
        task().run(method, **changes)


def test_unusable_models_are_refused():
    given = task()
    with pytest.raises(InputError, match="final softmax"):
        given._replace(model=nn.Sequential(given.model, nn.Softmax(1))).run("finetune")
    with pytest.raises(InputError, match="shares weights"):
        given.run("retrain", factory=lambda: nn.Sequential(given.model))
    with pytest.raises(InputError, match="TorchScript"), warnings.catch_warnings(action="ignore"):
        given._replace(model=torch.jit.script(nn.BatchNorm1d(2))).run("finetune")
    given.model.head.bias.data[0] = torch.nan
    with pytest.raises(InputError, match="before any unlearning"):
        given.run("none")


def test_one_row_through_batch_norm_names_the_way_out():
    with pytest.raises(InputError, match="batch_norm='eval'"):
        task().run(GradientAscent(batch_norm="train"), forget=task().forget.subset([0]))


def test_a_model_set_up_for_inference_unlearns_the_same():
    given, expected = task(), task().run(Finetune(epochs=1)).model
    given.model.requires_grad_(False)
    with torch.inference_mode():
        assert identical(given.run(Finetune(epochs=1)).model, expected)


def test_frozen_layers_stay_frozen_and_half_precision_is_widened():
    given = task("mlp")
    given.model.bfloat16().features[1].requires_grad_(False)
    result = given.run("finetune")
    assert torch.equal(result.model.features[1].weight, given.model.features[1].weight.float())
    assert "float32" in result.notes[0] and "requires_grad" in result.notes[1]


def test_token_inputs_and_named_outputs_work():
    class Text(nn.Module):
        def __init__(self):
            super().__init__()
            self.words, self.out = nn.EmbeddingBag(9, 4), nn.Linear(4, 2)

        def forward(self, tokens):
            return {"loss": None, "logits": self.out(self.words(tokens))}

    rows = Data.from_arrays(torch.arange(18).view(6, 3) % 9, [0, 1] * 3)
    assert unlearn(Text(), "boundary-expand", forget=rows).changed
    with pytest.raises(InputError, match="not tokens"):
        unlearn(Text(), "boundary-shrink", forget=rows)


def test_a_whole_class_given_as_records_is_pointed_out():
    assert "classes=[3]" in task().run("random-labels", classes=()).notes[0]
    assert "classes=[3]" in task("mlp").run("fisher", classes=(), forget=None).notes[0]
    x, y, _ = whole(digits())
    assert not task().run("neggrad-plus", classes=(), forget=(x[:9], y[:9]), retain=(x[9:], y[9:])).notes


@pytest.mark.parametrize("form", ["arrays", "subsets", "dataset"])
def test_forget_rows_left_in_the_retain_set_are_pointed_out(form):
    x, y, _ = whole(digits())
    dataset = Rows(x, y)
    rows = {
        "arrays": lambda chosen: (x[chosen], y[chosen]),
        "subsets": digits().subset,
        "dataset": lambda chosen: Subset(dataset, chosen),
    }[form]
    forget, rest = list(range(9)), list(range(9, 40))
    with pytest.warns(UserWarning, match="in the retain set too"):
        result = task("mlp").run(
            Finetune(epochs=1), classes=(), forget=rows(forget), retain=rows(rest + forget)
        )
    assert "in the retain set too" in result.notes[0]
    one_copy = rows(rest + forget[:1])
    assert not task("mlp").run(Finetune(epochs=1), classes=(), forget=rows(forget), retain=one_copy).notes


def test_a_factory_may_build_lazy_layers():
    def factory():
        return nn.Sequential(nn.Flatten(), nn.LazyLinear(5))

    assert task("mlp").run("retrain", factory=factory, recipe=Recipe(epochs=1)).model[1].in_features == 64


def test_a_run_that_was_too_weak_says_so():
    assert "still right on 100% of 41 rows" in task("mlp").run(GradientAscent(lr=1e-4)).notes[0]
    assert not task("mlp").run("random-labels", settings={"lr": 0.1}).notes


def test_the_list_shows_each_method_with_its_settings_and_source(cli):
    listed = cli("list")
    assert listed.status == 0
    assert all(name in listed.out for name in METHODS)
    assert "share=0.5" in listed.out and "Fan et al. 2024" in listed.out
    assert "largest forget-set gradient" in cli("list", "salun").out
    assert cli("list", "salum").status == 2


def test_the_list_splits_no_setting_at_80_columns(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    listing.command()
    words = capsys.readouterr().out.split()
    assert {"pgd_step_size=0.0313725", "forgotten_outputs=trained", "retain_batch_size=128"} <= set(words)
