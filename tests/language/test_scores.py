"""`predict` on causal models, against one row at a time."""

import zlib

import numpy as np
import polars as pl
import pytest
import torch
import transformers as hf
from peft import LoraConfig, PromptTuningConfig, get_peft_model
from tiny_language import TEMPLATE, WORDS, causal, pairs, slow_log_probs, slow_losses, tokenizer
from tiny_pretrained import bert, saved

from vestige import InputError, predict
from vestige.models.language import scores
from vestige.readers.reading import read_outputs
from vestige.training.texts import TextRows

ROWS = pairs(12, longest=12)


def slow_means(model, words, rows=ROWS):
    return [slow_losses(model, words, *row).mean() for row in rows]


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("shape", ["gpt2", "llama", "gemma2"])
def test_token_losses_equal_those_of_one_row_at_a_time(shape, side):
    model, words = causal(shape), tokenizer(bos=shape != "gpt2", padding_side=side, pad_token="</s>")
    padded = words([" ".join(row) for row in ROWS], padding=True, return_tensors="pt")
    from_the_end = padded["attention_mask"].flip(1).cumsum(1).flip(1)
    in_answer = from_the_end <= torch.tensor([[len(answer.split())] for _, answer in ROWS])
    padded["labels"] = padded["input_ids"].masked_fill(~in_answer, -100)
    tokenised = [{name: values[row] for name, values in padded.items()} for row in range(len(ROWS))]
    for rows in (ROWS, tokenised):
        batches = list(scores.token_figures(model, TextRows(words, rows), np.arange(len(ROWS)), 5))
        assert sorted(np.concatenate([places for places, _ in batches])) == list(range(len(ROWS)))
        for places, (losses, *_) in batches:
            for row, found in zip(places, losses, strict=True):
                expected = slow_losses(model, words, *ROWS[row])
                np.testing.assert_allclose(found[~np.isnan(found)], expected, atol=1e-4, rtol=0)
    np.testing.assert_allclose(predict(model, dict(padded)).loss, slow_means(model, words), atol=1e-4)


def partly_greedy(model, rng):
    """A text of which most tokens are the model's own first choice."""
    ids = [int(rng.integers(5, 65))]
    for _ in range(rng.integers(1, 16)):
        best = int(slow_log_probs(model, [*ids, 0])[-1].argmax())
        ids.append(best if 5 <= best < 65 and rng.random() < 0.7 else int(rng.integers(5, 65)))
    return ids


def test_every_score_follows_its_definition():
    model, base, words, rng = causal(), causal("llama"), tokenizer(), np.random.default_rng(0)
    rows = [partly_greedy(model, rng) for _ in range(10)]
    found = predict((model, words), [words.decode(ids) for ids in rows], base=base, batch_size=4)
    for row, ids in enumerate(rows):
        every, count = slow_log_probs(model, ids), len(ids) - 1
        own, fifth = every[range(count), ids[1:]], max(1, count // 5)
        mean = (np.exp(every) * every).sum(1)
        spread = np.sqrt((np.exp(every) * every**2).sum(1) - mean**2)
        hits = every.argmax(1) == ids[1:]
        expected = {
            "zlib": -own.mean() / len(zlib.compress(words.decode(ids).encode())),
            "min-k": -np.sort(own)[:fifth].mean(),
            "max-k": -np.sort(own)[-fifth:].mean(),
            "min-k++": -np.sort((own - mean) / spread)[:fifth].mean(),
            "reference": slow_log_probs(base, ids)[range(count), ids[1:]].mean() - own.mean(),
            "exact-memorisation": -hits.mean(),
            "extraction-strength": -max(n for n in range(count + 1) if hits[count - n :].all()) / count,
        }
        assert {name: each[row] for name, each in found.scores.items()} == pytest.approx(expected, abs=1e-4)
    assert len(set(found.scores["extraction-strength"])) > 3


def scored_words(words, row, **options):
    """The answer in square brackets, and the end of the turn in round ones."""
    x = TextRows(words, [row], **options).batch(np.arange(1))
    tokens = [WORDS[token].strip("▁") for token in x["input_ids"][0]]
    forms = [("{}", "[{}]", "({})")[mark] for mark in x["answer_mask"][0]]
    return " ".join(form.format(token) for form, token in zip(forms, tokens, strict=True))


def test_only_the_answer_is_scored_however_it_is_joined():
    for row in [("w1 w2", "w3 w4"), ("w1 w2 ", "w3 w4"), ("w1 w2", " w3 w4")]:
        assert scored_words(tokenizer(), row) == "w1 w2 [w3] [w4] (</s>)"
    assert scored_words(tokenizer(), ("w1 w2", "w3"), limit=3) == "w1 w2 [w3]"
    assert scored_words(tokenizer(), "w1 w2 w3") == "w1 [w2] [w3]"
    assert scored_words(tokenizer(bos=True), "w1 w2") == "<s> [w1] [w2]"
    chatty = tokenizer(bos=True, chat_template=TEMPLATE)
    assert scored_words(chatty, ("w1", "w3 w4")) == "<s> <user> w1 </s> <bot> [w3] [w4] (</s>)"
    assert scored_words(chatty, ("w1", "w3"), chat=False) == "<s> w1 [w3] (</s>)"
    endless = tokenizer(chat_template=TEMPLATE.replace("</s>", ""))
    assert scored_words(endless, ("w1", "w3")).endswith("<bot> [w3] (</s>)")
    dated = tokenizer(chat_template="w{{ strftime_now('%y') }}" + TEMPLATE)
    assert scored_words(dated, ("w1", "w3")).startswith("w24 <s>")


@pytest.mark.parametrize("answer", ["w3", "w8 w9", "w1"])
def test_what_a_template_writes_before_a_reply_is_not_the_answer(answer):
    thinking = tokenizer(chat_template=TEMPLATE.replace("else '<bot>'", "else '<bot> w8 w9'"))
    marked = " ".join(f"[{word}]" for word in answer.split())
    assert scored_words(thinking, ("w1", answer)) == f"<s> <user> w1 </s> <bot> w8 w9 {marked} (</s>)"


@pytest.mark.parametrize(
    ("template", "cause"),
    [("{{ messages[0].content }}", "leaves out the answer"), ("{{ raise_exception('no') }}", "fails: no")],
)
def test_a_template_that_cannot_show_the_answer_is_refused(template, cause):
    with pytest.raises(InputError, match=cause):
        scored_words(tokenizer(chat_template=template), ("w1", "w2"))


@pytest.mark.parametrize("answers", [[0, 1, 2, 3], [1, 2, 3, 4], [0.0, 1.0, 2.0, 3.0], list("ABCD")])
def test_the_index_of_an_option_is_no_answer(answers):
    model, table = (causal(), tokenizer()), pl.DataFrame({"question": ["w1 w2"] * 8, "answer": answers * 2})
    assert len(predict(model, table)) == 8
    table = table.with_columns(choices=pl.lit(["w3", "w4", "w5", "w6"]))
    for columns in ({}, {"text_column": "question", "label_column": "answer"}):
        with pytest.raises(InputError, match="multiple choice"):
            predict(model, table, **columns)
    assert len(predict(model, table, text_column=["question", "answer"])) == 8
    assert len(predict(model, table.with_columns(answer=pl.lit("w4")))) == 8


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ([("w1", "w2"), ("w1", " ")], {}, "row 2 has an empty answer"),
        (["w1 w2", "w1 w2", "w1" + " w1" * 32], {}, "row 3 has 33 tokens, but the model takes 32"),
        (["w1 w2", "w1"], {}, "row 2 has no token to score"),
        (["w1 w2", ("w1", "w2")], {}, "row 2: every row"),
        (ROWS, {"chat": True}, "chat template"),
        (ROWS, {"features": True}, "no classes or features"),
        (ROWS, {"recovery_lr": 1e-3}, "marks retain rows"),
        (ROWS, {"bfloat16": True}, "Load your own"),
        (pl.DataFrame({"prompt": ["w1 w2"], "target": ["w3"]}), {}, "label_column="),
    ],
)
def test_rows_that_cannot_be_scored_are_named(rows, options, cause):
    with pytest.raises(InputError, match=cause):
        predict((causal(), tokenizer()), rows, **options)


def test_settings_and_models_that_do_not_fit():
    with pytest.raises(InputError, match="chat= does not apply"):
        predict((bert(), tokenizer()), ["w1"], chat=False)
    with pytest.raises(InputError, match="no tokenizer"):
        predict(causal(), ROWS)
    broken = causal()
    broken.transformer.wpe.weight.data[3] = np.nan
    with pytest.raises(InputError, match="NaN on row 2"):
        predict((broken, tokenizer()), ["w1 w2", "w1 w2 w3 w4 w5"], batch_size=1)


def test_a_table_and_a_folder_on_the_command_line(cli, tmp_path):
    model, words = causal(), tokenizer()
    folder, (prompts, answers) = saved(tmp_path / "model", model, words), zip(*ROWS, strict=True)
    table = {"id": list("abcdefghijkl"), "question": prompts, "answer": answers, "who": list("xxxyyyzzzuuu")}
    pl.DataFrame(table | {"split": ["forget", "test"] * 6}).write_csv(tmp_path / "rows.csv")
    flags = ["--group-column", "who", "--base", folder, "-o", tmp_path / "out.csv"]
    done = cli("predict", folder, tmp_path / "rows.csv", *flags)
    assert done.status == 0 and "each answer after its prompt" in done.out, done.err
    read = read_outputs(tmp_path / "out.csv")
    assert (read.ids.tolist(), read.groups.tolist()) == (table["id"], table["who"])
    assert len(read.scores) == 7 and not read.scores["reference"].any()
    named = pl.DataFrame({"a": prompts, "b": answers})
    for same in (
        read,
        predict((model, words), (list(prompts), list(answers))),
        predict(folder, named, text_column="a", label_column="b"),
        predict(hf.pipeline("text-generation", model=model, tokenizer=words), named, text_column=["a", "b"]),
    ):
        np.testing.assert_allclose(same.loss, slow_means(model, words), atol=1e-4)


@pytest.mark.parametrize("task", ["CAUSAL_LM", None])
def test_an_adapter_is_opened_on_its_base(tmp_path, task):
    words = tokenizer()
    base = hf.AutoModelForCausalLM.from_pretrained(saved(tmp_path / "base", causal("llama"), words))
    plain = slow_means(base, words)
    adapted = get_peft_model(base, LoraConfig(task_type=task, init_lora_weights=False)).eval()
    found = predict(saved(tmp_path / "adapter", adapted), ROWS).loss
    np.testing.assert_allclose(found, slow_means(adapted, words), atol=1e-4)
    assert np.abs(found - plain).max() > 0.01


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_positions_of_prompt_tuning_are_passed_over():
    model = get_peft_model(causal("llama"), PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3))
    ids = torch.tensor([[5, 6, 7, 8]])
    logits = model.eval()(ids, attention_mask=torch.ones_like(ids)).logits[0, 3:-1]
    expected = torch.nn.functional.cross_entropy(logits, ids[0, 1:]).item()
    assert predict((model, tokenizer()), ["w0 w1 w2 w3"]).loss[0] == pytest.approx(expected, abs=1e-4)


def test_in_bfloat16_the_logits_are_not_rounded(tmp_path):
    model, words = causal("llama"), tokenizer()
    with torch.no_grad():  # logits in the hundreds, where bfloat16 has no fractions
        model.lm_head.weight.add_(32).copy_(model.lm_head.weight.bfloat16())
    found = predict(saved(tmp_path, model, words), ROWS, bfloat16=True)
    assert "in bfloat16" in found.source.reading
    np.testing.assert_allclose(found.loss, slow_means(model, words), atol=0.04)


def test_a_batch_holds_a_bounded_number_of_logits(monkeypatch):
    model, sizes = causal(), []
    model.lm_head.register_forward_hook(lambda _, __, logits: sizes.append(logits.numel()))
    monkeypatch.setattr(scores, "_MOST_LOGITS", 50 * len(WORDS))
    predict((model, tokenizer()), ROWS)
    assert len(sizes) > 3 and max(sizes) <= 50 * len(WORDS)
