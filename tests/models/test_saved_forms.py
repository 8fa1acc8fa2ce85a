"""Hugging Face models as people save them: each opens as it was, starts again from its base, and saves."""

import json

import numpy as np
import peft
import polars as pl
import pytest
import torch
import transformers as hf
from tiny_language import WORDS, causal, pairs, tokenizer
from tiny_pretrained import INTENTS, LABELS, SIZES, bert, logits, own_logits, saved, sentences
from tiny_pretrained import tokenizer as bert_tokenizer

from vestige import InputError, Recipe, predict, unlearn

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROWS = pairs(6)
REQUEST = {"forget": ROWS[:2], "retain": ROWS[2:], "settings": {"epochs": 2, "lr": 0.01}}
RECIPE = Recipe(optimizer="adamw", lr=0.01, epochs=1)
TEXTS, NAMES = sentences(16)


def losses(model):
    return predict(model, ROWS).loss


def lora(model, **settings):
    settings = {"task_type": "CAUSAL_LM", "init_lora_weights": False} | settings
    return peft.get_peft_model(model, peft.LoraConfig(**settings)).eval()


def base_in(folder, model=None, words=None):
    place = saved(folder / "base", model or causal("llama"), words or tokenizer())
    return hf.AutoModelForCausalLM.from_pretrained(place)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def assert_saved_as_it_is(result, folder):
    result.save(folder)
    assert result.changed
    np.testing.assert_allclose(losses(folder), losses(result), atol=1e-4)


EMBEDDINGS = {
    "grown, with a config": (len(WORDS) + 2, {}, True),
    "padded": (80, {"modules_to_save": ["embed_tokens", "lm_head"]}, False),
    "shrunk": (len(WORDS) - 1, {}, False),
    "targeted": (80, {"target_modules": ["embed_tokens", "lm_head"]}, False),
    "trainable tokens": (80, {"trainable_token_indices": [6, len(WORDS)]}, False),
}


@pytest.mark.parametrize(("size", "settings", "with_config"), EMBEDDINGS.values(), ids=EMBEDDINGS)
def test_an_adapter_with_resized_embeddings(tmp_path, size, settings, with_config):
    base, words = base_in(tmp_path), tokenizer()
    if size > len(WORDS):
        words.add_special_tokens({"pad_token": "<pad>"})
        base.config.pad_token_id = words.pad_token_id
    base.resize_token_embeddings(size, mean_resizing=False)
    model = lora(base, **settings)
    folder = saved(tmp_path / "adapter", model, words, *([model.config] if with_config else []))
    np.testing.assert_allclose(losses(folder), losses((model, words)), atol=1e-5)
    assert_saved_as_it_is(unlearn(folder, "npo", **REQUEST), tmp_path / "unlearned")
    again = unlearn(folder, "retrain", retain=ROWS, factory=tmp_path / "base", recipe=RECIPE)
    assert_saved_as_it_is(again, tmp_path / "retrained")


def test_embeddings_that_an_adapter_holds_are_saved_again(tmp_path):
    model = lora(base_in(tmp_path))
    model.get_input_embeddings().weight.data.mul_(2)
    model.save_pretrained(tmp_path / "adapter", save_embedding_layers=True)
    assert_saved_as_it_is(unlearn(tmp_path / "adapter", "npo", **REQUEST), tmp_path / "new")


def test_a_base_with_other_tokens_is_not_resized_to_fit(tmp_path):
    other = causal("llama", seed=1)
    other.resize_token_embeddings(32)
    base = saved(tmp_path / "base", other, bert_tokenizer())
    with pytest.raises(InputError, match="not its base"):
        unlearn((causal("llama"), tokenizer()), "retrain", retain=ROWS, factory=base, recipe=RECIPE)


@pytest.mark.parametrize("name", ["default", "mine"])
def test_an_adapter_that_transformers_opened_itself(tmp_path, name):
    saved(tmp_path / "adapter", lora(base_in(tmp_path), modules_to_save=["norm"]))
    model, words = hf.AutoModelForCausalLM.from_pretrained(tmp_path / "base"), tokenizer()
    model.load_adapter(str(tmp_path / "adapter"), name)
    model.set_adapter(name)
    before = losses((model, words))
    untouched = unlearn((model, words), "npo", **REQUEST | {"settings": {"epochs": 0}})
    np.testing.assert_allclose(losses(untouched), before, atol=1e-5)
    assert_saved_as_it_is(unlearn((model, words), "npo", **REQUEST), tmp_path / "new")
    np.testing.assert_array_equal(losses((model, words)), before)
    split = ["forget", "retain", "test"] * 2
    ours, theirs = (
        predict(each, ROWS, split=split, recovery_lr=1e-3).scores["after-quantising"]
        for each in ((model, words), tmp_path / "adapter")
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_prompt_tuning_trains_the_prompt_alone(tmp_path):
    settings = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3)
    folder = saved(tmp_path / "adapter", peft.get_peft_model(base_in(tmp_path), settings))
    assert_saved_as_it_is(unlearn(folder, "npo", **REQUEST), tmp_path / "new")


def test_a_saved_prompt_that_cannot_be_trained_is_refused(tmp_path):
    settings = peft.PromptEncoderConfig(task_type="CAUSAL_LM", num_virtual_tokens=3, encoder_hidden_size=4)
    folder = saved(tmp_path / "adapter", peft.get_peft_model(base_in(tmp_path), settings))
    with pytest.raises(InputError, match="cannot train this kind of prompt"):
        unlearn(folder, "npo", **REQUEST)


def test_an_adapter_that_does_not_fit_its_base_is_refused(tmp_path):
    folder = saved(tmp_path / "adapter", lora(base_in(tmp_path)))
    edit(folder / "adapter_config.json", target_modules=["k_proj"])
    with pytest.raises(InputError, match="missing adapter keys"):
        losses(folder)


def test_a_base_that_has_moved(cli, tmp_path):
    folder = saved(tmp_path / "adapter", lora(base_in(tmp_path)))
    moved = (tmp_path / "base").rename(tmp_path / "moved")
    with pytest.raises(InputError, match=r"base_model_name_or_path in adapter_config\.json"):
        losses(folder)
    assert_saved_as_it_is(unlearn(folder, "npo", factory=moved, **REQUEST), tmp_path / "new")
    table = pl.DataFrame(ROWS, ["prompt", "answer"], orient="row")
    table.with_columns(split=pl.Series(["forget", "retain", "test"] * 2)).write_csv(tmp_path / "rows.csv")
    flags = ["--base", moved, "--recipe", "epochs=1,lr=0.01", "--count", 1, "-o", tmp_path / "references"]
    done = cli("retrain", folder, tmp_path / "rows.csv", *flags)
    assert done.status == 0, done.err


def test_what_lies_beside_a_model(tmp_path):
    folder = saved(tmp_path / "model", causal("llama"), tokenizer())
    edit(folder / "config.json", auto_map={"AutoModelForCausalLM": "modeling_llama.LlamaForCausalLM"})
    edit(folder / "generation_config.json", temperature=0.9, _from_model_config=False)
    for name in ("processor_config.json", "trainer_state.json"):
        (folder / name).write_text("{}")
    result = unlearn(folder, "npo", **REQUEST | {"settings": {"epochs": 1, "lr": 0.01, "lora": 2}})
    assert_saved_as_it_is(result, new := tmp_path / "new")
    assert {path.name for path in folder.iterdir()} ^ {path.name for path in new.iterdir()} == {
        "trainer_state.json",
        "unlearning.json",
    }
    assert json.loads((new / "generation_config.json").read_text())["temperature"] == 0.9
    assert "auto_map" not in (new / "config.json").read_text()


def test_a_model_that_also_sees_keeps_that_part(tmp_path):
    text = SIZES | {"vocab_size": len(WORDS), "model_type": "llama"}
    vision = SIZES | {"image_size": 8, "patch_size": 4, "model_type": "clip_vision_model"}
    model = hf.LlavaForConditionalGeneration(hf.LlavaConfig(vision_config=vision, text_config=text)).eval()
    folder = saved(tmp_path / "model", model, tokenizer())
    np.testing.assert_allclose(losses(folder), losses((model, tokenizer())), atol=1e-5)
    result = unlearn(folder, "npo", **REQUEST)
    assert_saved_as_it_is(result, tmp_path / "new")
    assert result.model.state_dict().keys() == model.state_dict().keys()
    adapted = lora(type(model).from_pretrained(folder), target_modules=["q_proj"])
    found = losses(saved(tmp_path / "adapter", adapted))
    np.testing.assert_allclose(found, losses((adapted, tokenizer())), atol=1e-5)


@pytest.mark.parametrize("task", ["TokenClassification", "MultipleChoice", "QuestionAnswering", "MaskedLM"])
def test_a_model_for_another_task_is_refused(tmp_path, task):
    auto = getattr(hf, f"AutoModelFor{task}")
    folder = saved(tmp_path / "model", bert(auto), bert_tokenizer())
    forms = [folder, (bert(auto), bert_tokenizer())]
    kinds = [None, "TOKEN_CLS"] if task == "TokenClassification" else [None]
    for kind in kinds:
        forms.append(saved(tmp_path / f"adapter-{kind}", lora(auto.from_pretrained(folder), task_type=kind)))
    for model in forms:
        with pytest.raises(InputError, match=f"made for {task}"):
            predict(model, TEXTS)


def test_a_head_of_the_users_own_is_not_left_out(tmp_path):
    class Gated(hf.BertForSequenceClassification):
        def __init__(self, config):
            super().__init__(config)
            self.gate = torch.nn.Linear(16, 16)

    with pytest.raises(InputError, match=r"saved by Gated, whose 'gate\.bias'"):
        predict(saved(tmp_path, Gated(bert().config), bert_tokenizer()), TEXTS)


def test_a_setfit_model_is_refused_by_name_but_serves_as_a_base(tmp_path):
    folder = saved(tmp_path, bert(hf.AutoModel, seed=1), bert_tokenizer())
    (folder / "model_head.pkl").touch()
    with pytest.raises(InputError, match="SetFit"):
        predict(folder, TEXTS)
    assert unlearn((bert(), bert_tokenizer()), retain=(TEXTS, NAMES), factory=folder).changed


def test_the_librarys_whole_message_is_given(tmp_path):
    edit(saved(tmp_path, bert(), bert_tokenizer()) / "config.json", model_type="of-tomorrow")
    with pytest.raises(InputError, match=r"of-tomorrow.*pip install"):
        predict(tmp_path, TEXTS)


@pytest.mark.parametrize("form", ["whole", "adapter", "no padding anywhere"])
def test_a_decoder_classifier_whose_base_has_no_padding_token(tmp_path, form):
    base_in(tmp_path, causal())
    model = hf.AutoModelForSequenceClassification.from_pretrained(tmp_path / "base", **LABELS)
    model.transformer.wte.weight.data.mul_(1 if form == "adapter" else 1.01)
    words, texts = tokenizer(padding_side="left"), [prompt for prompt, _ in pairs(16)]
    if form != "no padding anywhere":
        words.pad_token, model.config.pad_token_id = words.eos_token, words.eos_token_id
    parts = [lora(model, task_type="SEQ_CLS")] if form == "adapter" else [model, words]
    folder, seen = saved(tmp_path / "tuned", *parts), []

    def method(model, request):
        x = request.retain.take(range(16)).x
        for each in (model, request.factory().eval()):
            alone = np.concatenate([own_logits(each, words, text) for text in texts])
            np.testing.assert_allclose(each(**x).logits.detach(), alone, atol=1e-5)
            seen.append(alone)

    unlearn(folder, method, retain=(texts, np.arange(16) % 4), factory=tmp_path / "base")
    np.testing.assert_allclose(logits(predict(folder, texts)), seen[0], atol=1e-5)


ADAPTERS = {
    "dora": peft.LoraConfig(task_type="SEQ_CLS", use_dora=True),
    "pissa": peft.LoraConfig(task_type="SEQ_CLS", init_lora_weights="pissa"),
    "biases": peft.LoraConfig(task_type="SEQ_CLS", bias="all"),
    "copies": peft.LoraConfig(task_type="SEQ_CLS", modules_to_save=["pooler"], trainable_token_indices=[4]),
    "ia3": peft.IA3Config(task_type="SEQ_CLS"),
}


@pytest.mark.parametrize("settings", ADAPTERS.values(), ids=ADAPTERS)
def test_rebuild_takes_a_trained_adapter_back_to_its_base(tmp_path, settings):
    body, words = bert(hf.AutoModel), bert_tokenizer()
    start = hf.AutoModelForSequenceClassification.from_pretrained(saved(tmp_path, body), **LABELS)
    model = peft.get_peft_model(start, settings)
    for parameter in model.parameters():
        parameter.data.add_(torch.randn_like(parameter), alpha=0.2 * parameter.requires_grad)
    result = unlearn((model, words), "rebuild", retain=(TEXTS, NAMES), settings={"epochs": 0})
    x = words(TEXTS, padding=True, return_tensors="pt")
    torch.testing.assert_close(
        result.model.bert(**x).pooler_output, body(**x).pooler_output, atol=1e-4, rtol=0
    )
    assert "back to their pretrained weights" in result.notes[-1]
    assert predict(result, TEXTS).classes == INTENTS
    assert not torch.allclose(result.model.classifier.weight, model.classifier.weight, atol=0.05)
