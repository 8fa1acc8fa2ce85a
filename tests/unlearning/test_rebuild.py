import copy

import pytest
import torch
from tiny_models import FORGOTTEN, Forbidden, digits, identical, task, weights, whole
from torch import nn
from torch.nn import functional as F

from vestige import InputError, Recipe, unlearn
from vestige.methods import build_network, fit
from vestige.training.devices import seeded
from vestige.training.frozen import LowerPart
from vestige.training.inference import accuracy


def test_the_default_forgets_the_class_and_keeps_the_rest_from_retained_rows_alone():
    given = task()
    result = unlearn(given.model, retain=given.retain, forget=Forbidden(), classes=FORGOTTEN)
    assert result.method == "rebuild" and "lower 2 were kept" in result.notes[0]
    assert accuracy(result.model, given.forget) == 0 and accuracy(result.model, given.retain) > 0.97
    assert identical(result.model.features[:6], given.model.features[:6])


@pytest.mark.parametrize("factory", [True, False])
@pytest.mark.parametrize(("depth", "first"), [(0.5, 6), (1, 0)])
def test_nothing_of_the_upper_layers_survives(depth, first, factory):
    given, other = task(), task()
    for tensor in [
        *other.model.features[first:].state_dict().values(),
        *other.model.head.state_dict().values(),
    ]:
        tensor.add_(1)
    changes = {"settings": {"depth": depth, "epochs": 1}} | ({} if factory else {"factory": None})
    assert identical(given.run("rebuild", **changes).model, other.run("rebuild", **changes).model)


@pytest.mark.parametrize("kind", ["cnn", "transformer"])  # attention reads a layer that it never calls
def test_a_finetuned_model_ends_the_same_whether_or_not_it_ever_saw_the_class(kind):
    given, results = task(kind), []
    for rows in (digits(), given.retain):
        model = copy.deepcopy(given.model)
        with seeded(0):
            fit(model, rows, Recipe(epochs=1, lr=0.005))
        request = {"factory": lambda: task(kind).model, "classes": FORGOTTEN, "settings": {"depth": 0.3}}
        results.append(unlearn(model, retain=given.retain, **request))
    assert identical(results[0].model, results[1].model)
    assert "back to their pretrained weights" in results[0].notes[0]


def test_the_lower_layers_see_each_row_once():
    given, counts = task(), []

    class Counting(nn.Module):
        def forward(self, x):
            counts.append(len(x))
            return x

    given = given._replace(model=nn.Sequential(Counting(), given.model))
    given.run("rebuild", settings={"epochs": 3}, forget=None, factory=None)
    assert sum(count for count in counts if count > 8) == len(given.retain)  # trials take eight rows


class Skipping(nn.Module):
    """The head also reads the first layer, so the second's output cannot stand in for both."""

    def __init__(self):
        super().__init__()
        self.first, self.second, self.head = nn.Linear(64, 6), nn.Linear(6, 6), nn.Linear(6, 5)

    def forward(self, x):
        early = self.first(x.flatten(1))
        return self.head(F.relu_(self.second(early)) + early)


@pytest.mark.parametrize(
    ("make", "upper", "cut"),
    [
        (Skipping, "head", "first"),
        (lambda: build_network("resnet20", (1, 8, 8), 5, width=2), "features.10.residual.3", "features.9"),
        (lambda: build_network("vit", (1, 8, 8), 5, width=4), "features.3.after", "features.2"),
        (lambda: task("transformer").model, "block.linear2", "embed"),
    ],
)
def test_replay_gives_the_logits_and_gradients_of_the_whole_model(make, upper, cut):
    with seeded(0):
        model = make().eval()
    layer, x = model.get_submodule(upper), whole(digits()).x
    lower = LowerPart(model, [layer], x[:8])
    assert lower.modules[-1] is model.get_submodule(cut)
    fast, slow = lower.replay(x[8:], lower.output(x[8:])), model(x[8:])
    torch.testing.assert_close(fast, slow)
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), layer.weight) for each in (fast, slow)))


def test_frozen_weights_stay_and_a_factory_of_another_shape_is_refused():
    given = task("mlp")
    given.model.features[3].requires_grad_(False)
    result = given.run("rebuild", settings={"depth": 1, "epochs": 1})
    assert torch.equal(weights(result.model.features[3]), weights(given.model.features[3]))
    assert "not the factory's, and keep all that they learnt: 2." in result.notes[-1]
    with pytest.raises(InputError, match="built otherwise"):
        given.run("rebuild", factory=lambda: build_network("mlp", (1, 8, 8), 5, width=3))
