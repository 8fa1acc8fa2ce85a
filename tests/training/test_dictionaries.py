"""Batches that are dictionaries of tensors, as tokenizers give them."""

from types import SimpleNamespace

import pytest
import torch
from tiny_models import whole
from torch import nn

from vestige import InputError, Recipe, unlearn
from vestige.methods import Data, forward, train
from vestige.training.data import as_data
from vestige.training.head import features, find_head
from vestige.training.inference import accuracy
from vestige.unlearning.registry import METHODS

TOKENS = [[1 + row % 3, *[4] * (row % 4)] for row in range(24)]
LABELS = [row % 3 for row in range(24)]
MASKS = [[1] * len(row) for row in TOKENS]
COLUMNS = {"input_ids": TOKENS, "attention_mask": MASKS}
ROWS = [
    {"text": "a", "input_ids": TOKENS[row], "attention_mask": MASKS[row], "label": row % 3}
    for row in range(24)
]


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.mix, self.out = nn.Embedding(6, 8), nn.Linear(8, 8), nn.Linear(8, 3)

    def forward(self, input_ids, attention_mask):
        states = self.mix(self.words(input_ids)).tanh() * attention_mask[..., None]
        return SimpleNamespace(logits=self.out(states.sum(1)))


@pytest.mark.parametrize(
    "given",
    [
        (COLUMNS, LABELS),
        COLUMNS | {"labels": torch.tensor(LABELS)},
        ROWS,
        as_data(ROWS[:2]) + as_data((COLUMNS, LABELS)).subset(range(2, 24)),
    ],
)
def test_every_form_is_padded_to_the_batchs_longest_row(given):
    x, y, _ = as_data(given).take([4, 2, 1])
    assert {name: values.tolist() for name, values in x.items()} == {
        "input_ids": [[2, 0, 0], [3, 4, 4], [2, 4, 0]],
        "attention_mask": [[1, 0, 0], [1, 1, 1], [1, 1, 0]],
    }
    assert y.tolist() == [1, 2, 1]


def test_a_function_makes_only_the_rows_that_are_asked_for():
    asked = []
    data = Data.from_function(lambda rows: asked.append(rows.tolist()) or {"x": rows * 2.0}, LABELS)
    assert data.subset([5, 7, 9]).labels.tolist() == [2, 1, 0] and not asked
    assert data.subset([5, 7, 9]).take([2, 0]).x["x"].tolist() == [18, 10] and asked == [[9, 5]]


def test_token_labels_are_padded_so_that_the_loss_skips_them():
    x = Data.from_arrays(COLUMNS | {"labels": TOKENS}, [0] * 24).take([0, 1]).x
    assert x["labels"].tolist() == [[1, -100], [2, 4]]


def test_a_model_gets_the_fields_that_it_takes_and_its_own_padding_token():
    class Echo(nn.Module):
        config = SimpleNamespace(pad_token_id=5)

        def forward(self, input_ids, attention_mask):
            return input_ids

    x = Data.from_arrays(COLUMNS | {"idx": range(24)}, LABELS).take([0, 1]).x
    assert forward(Echo(), x).tolist() == [[1, 5], [2, 4]]


def test_a_model_may_take_the_whole_dictionary():
    class Whole(nn.Module):
        def forward(self, batch):
            return batch["a"] + batch["b"]

    assert forward(Whole(), {"a": torch.ones(1, 2), "b": torch.ones(1, 2)}).tolist() == [[2, 2]]


def test_padding_changes_no_feature():
    model, data = Reader(), as_data(ROWS)
    assert find_head(model, whole(data).x) is model.out
    alone = torch.cat([features(model, as_data((COLUMNS, LABELS)).subset([row])) for row in range(24)])
    torch.testing.assert_close(features(model, data), alone)


@pytest.mark.parametrize("name", sorted(set(METHODS) - {"none", "boundary-shrink"}))
def test_every_method_runs_on_dictionaries(name):
    data, recipe = as_data((COLUMNS, LABELS)), Recipe(epochs=10, batch_size=24, lr=0.2)
    model, gone = train(Reader, data, recipe), data.labels == 2
    assert accuracy(model, data) > 0.9
    sets = {"retain": data.subset(~gone), "forget": data.subset(gone), "classes": [2]}
    settings = {"alpha": 1} if name == "ssd" else {}
    assert unlearn(model, name, **sets, factory=Reader, recipe=recipe, settings=settings).changed


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (COLUMNS, "needs a label"),
        ((COLUMNS, LABELS[1:]), "23 labels"),
        ({"text": ["a", "b"], "label": [0, 1]}, "holds numbers"),
        ({"x": [[0.0], [float("nan")]], "label": [0, 1]}, "row 1"),
        ({"x": [[0.0], [1.0, 2.0]], "label": [0, 1]}, "differ in shape"),
    ],
)
def test_bad_dictionaries_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        whole(as_data(given))
