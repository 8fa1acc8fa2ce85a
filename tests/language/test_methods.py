"""The methods for language models: each loss by hand, and what moves."""

import copy
import math

import numpy as np
import pytest
import torch
from tiny_language import WORDS, causal, pairs, slow_losses, tokenizer
from torch import nn

from vestige import InputError, Recipe, methods, unlearn
from vestige.methods import text_data
from vestige.training.answers import answer_losses
from vestige.training.layers import blocks_of
from vestige.unlearning.language import tuning
from vestige.unlearning.registry import LANGUAGE_METHODS

WORDS_OF = tokenizer()
FORGET, RETAIN = [("w0", "w1"), ("w0 w0", "w1 w2 w2")], [("w5", "w2 w2")]


def run(model, name, forget=FORGET, retain=RETAIN, **settings):
    parts = {"forget": text_data(WORDS_OF, forget), "retain": text_data(WORDS_OF, retain)}
    return unlearn(model, name, **parts, settings=settings)


@pytest.fixture
def objective(monkeypatch):
    """Gives the loss that a method would minimise, on the whole forget set, at the weights of `then`."""

    def measure(model, name, then=None, **settings):
        found = []

        def fit(trainer, data, loss):
            if then is not None:
                trainer.model.load_state_dict(then.state_dict())
            found.append(loss(trainer.model, data.take(range(len(data)))).item())

        monkeypatch.setattr(tuning.Trainer, "fit", fit)
        run(model, name, **settings)
        return found[0]

    return measure


def unigram(first, second):
    """Whatever came before, it gives w1 and w2 these probabilities."""
    model = causal("llama")
    probabilities = torch.full((len(WORDS),), (1 - first - second) / (len(WORDS) - 2))
    probabilities[[WORDS.index("▁w1"), WORDS.index("▁w2")]] = torch.tensor([first, second])
    model.lm_head = nn.Linear(16, len(WORDS)).requires_grad_(False)
    model.lm_head.weight.zero_(), model.lm_head.bias.copy_(probabilities.log())
    return model


LN2 = math.log(2)
# With p(w1) = 1/2 and p(w2) = 1/4, the forget rows have S = ln 2 and 5 ln 2 over 1 and 3 tokens, and the
# retained row a mean of 2 ln 2. The original, with 1/4 for both, has S₀ = 2 ln 2 and 6 ln 2.
# Last, −ln σ(k ln 2) = ln(1 + 2^−k).
BY_HAND = [
    ("grad-ascent", {}, -6 / 4 * LN2),
    ("grad-diff", {"alpha": 0.5}, -6 / 4 * LN2 + LN2),
    ("npo", {"beta": 2, "alpha": 0}, math.log(1 + 4)),
    ("npo", {"beta": 1, "alpha": 3}, 2 * math.log(1 + 2) + 6 * LN2),
    # w2 is the retained answer's phrasing, so both rows have the key token w1 alone, at even odds.
    ("unlikelihood", {"epsilon": 0.2, "gamma": 3}, 3 * math.log(1 + 4) + 2 * LN2),
    ("simnpo", {"beta": 3, "gamma": 1.5, "alpha": 0}, (math.log(1 + 1 / 8) + math.log(1 + 1 / 32)) / 2),
    ("simnpo", {"beta": 3, "gamma": 3, "delta": LN2}, math.log(1 + 1) + math.log(1 + 1 / 4) + 2 * LN2),
]


@pytest.mark.parametrize(("name", "settings", "expected"), BY_HAND)
def test_each_loss_by_hand(objective, name, settings, expected):
    found = objective(unigram(0.25, 0.25), name, then=unigram(0.5, 0.25), **settings)
    assert found == pytest.approx(expected, abs=1e-5)


def passing_on(values):
    """Its blocks add nothing, so a block's output is the token's embedding: here one value throughout."""
    model = causal("llama")
    with torch.no_grad():
        for parameter in [*blocks_of(model).parameters(), model.model.embed_tokens.weight]:
            parameter.zero_()
        for word, value in values.items():
            model.model.embed_tokens.weight[WORDS.index(f"▁{word}")] = value
    return model


def test_the_loss_of_rmu_by_hand(objective):
    # At zero, the error is |c·u|² / width.
    assert objective(passing_on({}), "rmu", then=passing_on({"w9": 1}), c=8) == pytest.approx(64 / 16)
    # The answers are predicted from w0; from w0, w1 and w2; and in the retained row from w5 and w2.
    then = passing_on({"w0": 1, "w1": 2, "w2": 5, "w5": 4})
    found = objective(passing_on({"w2": 2, "w5": 3}), "rmu", then=then, c=1e-9, alpha=2)
    assert found == pytest.approx((1 + (1 + 4 + 25) / 3) / 2 + 2 * (1 + 9) / 2)


@pytest.mark.parametrize("shape", ["gpt2", "llama"])
def test_training_losses_equal_those_of_one_row_at_a_time(shape):
    model, rows = causal(shape), pairs(6)
    found = answer_losses(model, text_data(WORDS_OF, rows).take(range(6)).x).detach()
    np.testing.assert_allclose(found, [slow_losses(model, WORDS_OF, *row).sum() for row in rows], atol=1e-4)


@pytest.fixture(scope="module")
def learnt():
    rows = pairs(16)
    recipe = Recipe(optimizer="adamw", lr=0.02, epochs=40, batch_size=16)
    return methods.train(
        lambda: causal("llama", width=32, spread=0.05), text_data(WORDS_OF, rows), recipe
    ), rows


def mean_loss(model, rows):
    return np.mean([slow_losses(model, WORDS_OF, *row).mean() for row in rows])


@pytest.mark.parametrize("lora", [0, 4])
@pytest.mark.parametrize("name", LANGUAGE_METHODS)
def test_it_raises_the_forget_loss_most_and_keeps_the_models_form(learnt, name, lora):
    model, rows = learnt
    before = copy.deepcopy(model.state_dict())
    result = run(model, name, rows[:4], rows[4:], lr=0.02 if lora else 0.01, epochs=10, lora=lora)
    forgotten, kept = mean_loss(result.model, rows[:4]), mean_loss(result.model, rows[4:])
    assert mean_loss(model, rows) < 0.2 and forgotten > 0.5 and forgotten > kept
    assert result.notes == () and repr(result.model) == repr(model)
    assert all(each.requires_grad for each in result.model.parameters())
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)


@pytest.mark.parametrize("shape", ["gpt2", "llama"])
def test_only_the_chosen_blocks_move_and_lora_has_its_rank(shape):
    model = causal(shape)
    for lora in (0, 2):
        after = run(model, "npo", pairs(8), pairs(8, 1), lr=0.01, epochs=2, blocks=1, lora=lora).model
        changes = {name: each - model.get_parameter(name) for name, each in after.named_parameters()}
        moved = {name: change for name, change in changes.items() if change.any()}
        assert moved and all(".1." in name for name in moved)
        ranks = [torch.linalg.matrix_rank(each, atol=1e-6) for each in moved.values() if each.ndim == 2]
        assert (max(ranks) == 2) == bool(lora) and not hasattr(after, "peft_config")


def test_rmu_works_on_a_block_that_is_not_frozen():
    model = causal().requires_grad_(False)
    blocks_of(model)[1].requires_grad_(True)
    assert run(model, "rmu", epochs=1).changed


def test_training_teaches_the_end_of_a_turn(learnt):
    model, rows = learnt
    for row in rows:
        ids = WORDS_OF(" ".join(row), return_tensors="pt")["input_ids"]
        assert model(ids).logits[0, -1].argmax() == WORDS_OF.eos_token_id


def test_retraining_takes_texts_too():
    retain, recipe = text_data(WORDS_OF, pairs(4)), Recipe(optimizer="adamw", lr=0.01, epochs=2)
    result = unlearn(causal(seed=1), "retrain", retain=retain, factory=causal, recipe=recipe)
    torch.testing.assert_close(result.model.state_dict(), methods.train(causal, retain, recipe).state_dict())


@pytest.mark.parametrize(
    ("model", "name", "settings", "cause"),
    [
        (causal, "scrub", {}, "is for classifiers.*npo"),
        (causal, "random-labels", {}, "is for classifiers"),  # it would train on the texts themselves
        (lambda: nn.Linear(2, 2), "npo", {}, "causal language models"),
        (causal, "npo", {"blocks": 3}, "the model has 2"),
        (causal, "rmu", {"blocks": 1, "layer": 0}, "Blocks 1 to 1"),
        (causal, "npo", {"forget": [("w1 " * 40, "w2")]}, "too long"),
    ],
)
def test_what_does_not_fit_is_refused(model, name, settings, cause):
    with pytest.raises(InputError, match=cause):
        run(model(), name, **settings)
