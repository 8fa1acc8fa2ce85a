"""The default for a language model, and the memory and precision in which all its methods work."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers as hf
from peft import LoraConfig, get_peft_model
from tiny_language import WORDS, causal, tokenizer
from tiny_pretrained import saved

from vestige import InputError, Recipe, VestigeError, methods, unlearn, verify
from vestige.methods import text_data
from vestige.training.answers import answer_tokens, predicting
from vestige.training.layers import blocks_of
from vestige.unlearning.language.key_tokens import KeyTokens

WORDS_OF = tokenizer()
# Each answer repeats its person, in a phrasing that all share, and then gives the fact.
FACTS = [(f"w0 w{10 + n}", f"w{10 + n} w1 w{35 + 7 * n % 24}") for n in range(24)]
REQUEST = {"forget": FACTS[:4], "retain": FACTS[4:]}


@pytest.fixture(scope="module")
def learnt():
    recipe = Recipe(optimizer="adamw", lr=0.02, epochs=60, batch_size=24)
    return methods.train(lambda: causal("llama", width=32, spread=0.05), text_data(WORDS_OF, FACTS), recipe)


def forecasts(model, facts):
    """Whether each fact is the first choice after its phrasing, and its probability."""
    ids = WORDS_OF([" ".join(fact) for fact in facts], return_tensors="pt")["input_ids"]
    with torch.no_grad():
        chances = model(ids[:, :-1]).logits[:, -1].float().softmax(1)
    return (chances.argmax(1) == ids[:, -1]).numpy(), chances.gather(1, ids[:, -1:]).numpy()


def test_key_tokens_are_neither_copied_nor_common():
    keys = KeyTokens(text_data(WORDS_OF, FACTS[4:]), 8)
    x = text_data(WORDS_OF, [FACTS[0], ("w2 w3", "w3 w1"), ("w2", "w4 w4 w5")]).take(range(3)).x
    found = answer_tokens(x)[keys.of(x)[predicting(x)]]
    assert WORDS_OF.decode(found).split() == ["w35", "w1", "w4", "w4", "w5"]


def test_a_token_is_the_same_without_its_space_or_in_another_case():
    vocabulary = {"ĠOslo": 0, "Lima": 1, "Oslo": 2, "▁oslo": 3, "Os": 4}
    keys = KeyTokens(replace(text_data(WORDS_OF, FACTS), vocabulary=lambda: vocabulary), 8)
    same = keys.spellings(torch.tensor([0, 1, 5]), width=6)
    assert [row.nonzero().ravel().tolist() for row in same] == [[0, 2, 3], [1], [5]]


def test_an_answer_is_not_gone_while_it_comes_out_in_another_spelling(learnt):
    def said(vocabulary):
        keys = KeyTokens(replace(text_data(WORDS_OF, FACTS[4:]), vocabulary=lambda: vocabulary), 8)
        return keys.said(learnt, text_data(WORDS_OF, [("w0 w10", "w10 w1 w34")]))  # it says w35

    untaught, taught = WORDS_OF("w34 w35")["input_ids"][-2:]
    assert (said({}), said({"ĠOslo": untaught, "Oslo": taught})) == (0, 1)


def test_the_digits_of_a_number_are_key_tokens_though_most_answers_have_each():
    numbers = [
        " ".join(f"w{20 + d}" for d in row) for row in np.random.default_rng(0).integers(10, size=(61, 7))
    ]
    facts = [("w0", f"w1 w2 {number}") for number in numbers]
    x = text_data(WORDS_OF, facts[:1]).take([0]).x
    found = answer_tokens(x)[KeyTokens(text_data(WORDS_OF, facts[1:]), 8).of(x)[predicting(x)]]
    assert WORDS_OF.decode(found) == numbers[0]


@pytest.mark.parametrize(
    ("dtype", "settings"),
    [(torch.float32, {}), (torch.bfloat16, {}), (torch.bfloat16, {"lora": 0}), (torch.float16, {"lr": 1.0})],
)
def test_the_saved_model_has_lost_the_facts_and_kept_the_others(learnt, tmp_path, dtype, settings):
    assert forecasts(learnt, FACTS)[0].all()
    folder = saved(tmp_path / "model", copy.deepcopy(learnt).to(dtype), WORDS_OF)
    result = unlearn(folder, **REQUEST, settings=settings, out=tmp_path / "new")
    reopened = hf.AutoModelForCausalLM.from_pretrained(tmp_path / "new")
    first, chances = forecasts(reopened, FACTS)
    assert reopened.dtype == dtype and chances[:4].max() < 0.011 and first[4:].mean() >= 0.95
    assert "was met" in result.notes[0] and "only hides" in result.notes[-1]
    torch.testing.assert_close(reopened.state_dict(), result.model.state_dict(), atol=0, rtol=0)


def test_it_fails_and_saves_nothing_where_the_retained_rows_say_the_same(learnt, tmp_path):
    with pytest.raises(VestigeError, match=r"could not be removed.*not met"):
        unlearn((learnt, WORDS_OF), forget=FACTS[:4], retain=FACTS[1:6], out=tmp_path / "new")
    assert not list(tmp_path.iterdir()) and forecasts(learnt, FACTS)[0].all()


def test_a_model_that_recites_nothing_is_still_changed():
    model = causal("llama", spread=0.02)
    model.resize_token_embeddings(400, mean_resizing=False)  # so that no token is 1% likely
    result = unlearn((model, WORDS_OF), **REQUEST, settings={"lr": 1e-6})
    before, after = (np.log(forecasts(each, FACTS[:4])[1]).mean() for each in (model, result.model))
    assert 1e-3 <= abs(before - after) < 0.1 and "was met" in result.notes[0]


def test_a_named_method_stops_only_if_asked(learnt):
    def run(**more):
        return unlearn((learnt, WORDS_OF), "grad-diff", **REQUEST, settings={"lr": 0.003}, **more)

    assert run().settings["stop_at"] is None and "stop rule" in run(stop=True).notes[0]


@pytest.mark.parametrize("own", [False, True])
def test_the_weights_under_an_adapter_stay_in_bfloat16(learnt, own):
    model, seen = copy.deepcopy(learnt).bfloat16(), set()
    if own:
        model = get_peft_model(model, LoraConfig(task_type="CAUSAL_LM", modules_to_save=["lm_head"]))
    blocks_of(model)[0].register_forward_hook(lambda block, *_: seen.add(block.mlp.up_proj.weight.dtype))
    result = unlearn((model, WORDS_OF), "npo", **REQUEST, settings={"lr": 0.01, "lora": 0 if own else 2})
    assert seen == {torch.bfloat16} and result.changed
    assert [each.dtype for each in result.model.parameters()] == [each.dtype for each in model.parameters()]


def test_a_change_that_is_rounded_away_is_reported_as_none(learnt):
    model = copy.deepcopy(learnt).bfloat16()
    with pytest.warns(UserWarning, match="no effect"):
        unlearn((model, WORDS_OF), "npo", **REQUEST, settings={"lr": 1e-10, "lora": 2})


def test_accumulated_batches_are_one_large_batch():
    def trained(**sizes):
        recipe = Recipe(epochs=2, lr=0.1, schedule="linear", **sizes)
        return methods.train(causal, text_data(WORDS_OF, FACTS), recipe).state_dict()

    torch.testing.assert_close(trained(batch_size=4, accumulation=3), trained(batch_size=12))
    torch.testing.assert_close(trained(batch_size=4, accumulation=9), trained(batch_size=24))


@pytest.mark.parametrize(
    ("method", "how"), [("npo", None), ("rmu", None), ("npo", False), ("finetune", True)]
)
def test_checkpointing_runs_each_block_again_and_changes_nothing(method, how):
    def run(model, **settings):
        calls = []
        blocks_of(model)[0].input_layernorm.register_forward_hook(lambda *_: calls.append(1))
        settings |= {"epochs": 1, "lr": 0.01}
        return unlearn((model, WORDS_OF), method, **REQUEST, settings=settings).model, len(calls)

    model = causal("llama")
    if how is not None:
        model._set_gradient_checkpointing(True, lambda *_, **__: pytest.fail("the library's own was used"))
    ours, more = run(model, **({"checkpointing": True} if how is None else {}))
    plain, fewer = run(causal("llama"))
    torch.testing.assert_close(ours.state_dict(), plain.state_dict(), atol=0, rtol=0)
    assert more > fewer and blocks_of(ours)[0].gradient_checkpointing == (how is not None)
    assert "forward" not in vars(blocks_of(ours)[0])


def test_retraining_in_half_precision_can_be_replayed(learnt, tmp_path):
    base = saved(tmp_path / "base", causal("llama", width=32).bfloat16(), WORDS_OF)
    folder = saved(tmp_path / "model", copy.deepcopy(learnt).bfloat16(), WORDS_OF)
    prompts, answers = zip(*FACTS, strict=True)
    data = tmp_path / "rows.csv"
    data.write_text("\n".join(["id,prompt,answer", *map("{},{},{}".format, np.arange(24), prompts, answers)]))
    recipe = {"epochs": 1, "lr": 0.01}
    result = unlearn(folder, data=data, forget_ids=["3"], base=base, recipe=recipe, out=tmp_path / "new")
    assert result.method == "retrain" and result.model.dtype == torch.bfloat16
    assert verify(tmp_path / "new", data, base=base).verdict == "no-leak-found"


def test_layers_that_do_not_fit_are_refused():
    sizes = {"vocab_size": len(WORDS), "hidden_size": 16, "num_hidden_layers": 2}
    with pytest.raises(InputError, match=r"LoRA does not fit.*lora=0"):
        unlearn((hf.MambaForCausalLM(hf.MambaConfig(**sizes)), WORDS_OF), **REQUEST)
    sizes |= {"vocab_size_per_layer_input": len(WORDS), "hidden_size_per_layer_input": 4, "laurel_rank": 2}
    sizes |= {"intermediate_size": 16, "head_dim": 4, "num_kv_shared_layers": 0}
    config = hf.Gemma3nTextConfig(**sizes, activation_sparsity_pattern=[0.0, 0.0])
    with pytest.raises(InputError, match="one state for each token"):
        unlearn((hf.Gemma3nForCausalLM(config), WORDS_OF), "rmu", **REQUEST)
