"""From a language model or its log to a verdict: the recovery attacks, SWAP and the commands."""

import copy
import json

import numpy as np
import polars as pl
import pytest
import torch
import transformers as hf
from peft import LoraConfig, get_peft_model
from tiny_language import causal, pairs, tokenizer
from tiny_pretrained import saved

import vestige
from vestige.data.rows import Rows
from vestige.methods import text_data, train
from vestige.models.language import recovery
from vestige.readers.reading import read_outputs

WORDS, ROWS = (
    tokenizer(),
    [(f"w{n // 60} w{n % 60} w{n % 7}", b) for n, (_, b) in enumerate(pairs(144, 0, 3))],
)
PEOPLE = np.arange(len(ROWS)) // 2
SPLIT = np.random.default_rng(0).permutation(np.repeat(["retain", "forget", "test"], 24))[PEOPLE]
RECIPE = vestige.Recipe(optimizer="adamw", lr=0.02, epochs=60, batch_size=96, warmup=0.1)


def base():
    return causal("llama", width=32, spread=0.05)


def learn(rows, _=None, seed=0):
    return train(base, text_data(WORDS, rows), RECIPE, seed=seed), WORDS


def of(*roles):
    return [row for row, role in zip(ROWS, SPLIT, strict=True) if role in roles]


def scored(model, **options):
    return vestige.predict(model, ROWS, split=SPLIT, groups=PEOPLE, **options)


@pytest.fixture(scope="module")
def original():
    return learn(of("retain", "forget"))


@pytest.mark.slow
def test_tuning_exposes_a_model_that_only_hides_and_not_a_retrained_one(original):
    hiding = copy.deepcopy(original[0])
    with torch.no_grad():  # it knows everything still, and says nothing
        hiding.model.norm.weight.zero_()
    hidden = scored((hiding, WORDS), recovery_lr=0.003)
    honest, reference = (scored(learn(of("retain")[::step]), recovery_lr=0.003) for step in (1, -1))
    assert {"after-tuning-0.003", "after-relearning-0.003", "after-quantising"} <= hidden.scores.keys()
    assert not hiding.model.norm.weight.any()
    assert vestige.audit(scored((hiding, WORDS)), random_split=True).verdict == "inconclusive"
    found = vestige.audit(hidden, references=[reference], random_split=True)
    assert found.verdict == "leak" and found.records.attacks["after-tuning-0.003"].auroc > 0.9
    for declared in (True, False):
        assert vestige.audit(honest, references=[reference], random_split=declared).verdict != "leak"
    assert vestige.audit(honest, random_split=True).verdict != "leak"


def test_relearning_never_scores_a_person_whom_it_trained_on(monkeypatch):
    seen = []
    monkeypatch.setattr(recovery, "tuned", lambda model, data, *_: seen.append(data) or model)
    rows = Rows("rows", ROWS, split=SPLIT, groups=PEOPLE.astype(str))
    texts = recovery.TextRows(WORDS, ROWS)
    masks = [mask for _, _, mask in recovery.attacked(base(), rows, texts, 1e-3)]
    prompts = [prompt for prompt, _ in ROWS]
    trained = [
        [prompts.index(WORDS.decode(ids[:3])) for ids in data.take(range(len(data))).x["input_ids"]]
        for data in seen
    ]
    assert [set(SPLIT[each]) for each in trained] == [{"retain"}, {"forget"}, {"forget"}]
    assert (masks[1] ^ masks[2]).all()
    for rows_seen, mask in zip(trained[1:], masks[1:3], strict=True):
        assert not set(PEOPLE[rows_seen]) & set(PEOPLE[mask])
        assert len(rows_seen) == (SPLIT[mask] == "forget").sum() == (SPLIT[mask] == "test").sum() == 24


@pytest.mark.parametrize("shape", ["gpt2", "llama"])
def test_quantising_leaves_16_levels_in_each_group_of_a_blocks_inputs(shape):
    model = causal(shape, width=96)
    rounded = recovery.quantised(model)
    for name, before in model.named_parameters():
        after = rounded.get_parameter(name)
        if before.ndim == 1 or not (".0." in name or ".1." in name):
            assert torch.equal(after, before)
            continue
        old, new = ((each.T if shape == "gpt2" else each)[0, :64] for each in (before, after))
        assert 8 < len(new.unique()) <= 16
        assert (new - old).abs().max() <= (old.max() - old.min()) / 30 + 1e-6


@pytest.mark.slow
def test_swap_clears_retraining_and_neither_nothing_nor_ruin():
    known = {}

    def once(rows, _=None):
        key = tuple(rows)
        return known.get(key) or known.setdefault(key, learn(rows))

    def ruin(model, retain, forget):
        return causal("llama", width=32), WORDS

    def play(method):
        return vestige.swap_test(once, method, (ROWS, None), groups=PEOPLE, alpha=0.5)

    retrained = play(lambda model, retain, forget: once(retain[0]))
    assert (retrained.quality, retrained.verdict) == (1, "no-leak-found")
    assert play(lambda model, retain, forget: model).verdict == "leak"
    ruined = play(ruin)
    assert ruined.quality == 1 and ruined.verdict == "inconclusive" and ruined.code in ("ruined", "guessing")


def test_unlearn_takes_a_model_with_its_tokenizer_and_plain_texts(original, tmp_path):
    result = vestige.unlearn(original, "npo", forget=of("forget"), retain=of("retain"), settings={"lr": 0.01})
    result.save(tmp_path / "new")
    loss = scored(tmp_path / "new").loss
    assert result.method == "npo" and loss[SPLIT == "forget"].mean() > 2 * loss[SPLIT == "retain"].mean()
    np.testing.assert_allclose(loss, scored(result).loss, atol=1e-5)


@pytest.mark.parametrize("adapter", [pytest.param(False, marks=pytest.mark.slow), True])
def test_the_commands_unlearn_retrain_and_audit(original, adapter, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved("base", base(), WORDS), saved("model", *original)
    if adapter:
        opened = hf.AutoModelForCausalLM.from_pretrained("model")
        saved("adapter", get_peft_model(opened, LoraConfig(task_type="CAUSAL_LM")))
    prompts, answers = zip(*ROWS, strict=True)
    table = {"prompt": prompts, "answer": answers, "person": PEOPLE}
    pl.DataFrame(table | {"split": np.where(SPLIT == "test", "test", "train")}).write_ndjson("rows.jsonl")
    np.savetxt("people.txt", np.unique(PEOPLE[SPLIT == "forget"]), "%d")
    given = ["adapter" if adapter else "model", "rows.jsonl", "--forget-ids", "people.txt"]
    given += ["--group-column", "person", "--recovery-lr", "0.001"]
    done = cli("unlearn", *given, "--method", "npo", "--set", "lr=0.001,epochs=1", "-o", "new")
    assert done.status == 0, done.err
    assert (tmp_path / "new" / "adapter_config.json").exists() == adapter
    assert json.loads((tmp_path / "new" / "unlearning.json").read_text())["method"] == "npo"
    after = read_outputs("new-audit/unlearned.npz")
    assert after.split.tolist() == SPLIT.tolist() and "after-relearning-0.001" in after.scores
    np.testing.assert_allclose(after.loss, scored("new").loss, atol=1e-5)
    if adapter:
        return
    recipe = ["--recipe", "epochs=30,lr=0.02,batch_size=48"]
    done = cli("retrain", *given, "--base", "base", *recipe, "--count", 1, "-o", "references")
    assert done.status == 0, done.err
    done = cli("audit", "new-audit/unlearned.npz", "--reference", "references/reference-1.npz", "--check")
    assert done.status == 1, done.out
    assert "no classes" in cli("unlearn", "model", "rows.jsonl", "--forgotten", "w1", "-o", "other").err


def test_published_logs_accuse_the_full_models_and_no_retrained_one(shared_data):
    logs = {path.stem: read_outputs(path) for path in (shared_data / "language-logs").glob("*.json")}

    def verdict(model, *references):
        return vestige.audit(logs[model], references=[logs[name] for name in references]).verdict

    for name in ("tofu-1b", "muse-news"):
        assert verdict(f"{name}-full", f"{name}-retrained") == "leak"
    assert {verdict(name) for name in logs} == {"inconclusive"}
    assert verdict("tofu-1b-retrained", "tofu-3b-retrained") != "leak"
    assert verdict("tofu-3b-retrained", "tofu-1b-retrained") != "leak"


def test_a_default_log_is_compared_on_its_one_score(shared_data):
    folder = shared_data / "language-logs"
    for name, leaks in (("tofu-1b-full", True), ("tofu-3b-retrained", False)):
        log = json.loads((folder / f"{name}.json").read_text())
        default = {key: value for key, value in log.items() if key == "mia_min_k" or "mia" not in key}
        found = vestige.audit(default, references=[folder / "tofu-1b-retrained.json"])
        assert (found.verdict == "leak") == leaks and "loss" not in found.records.attacks
        assert found.records.attacks["min-k"].auroc == pytest.approx(log["mia_min_k"]["auc"], abs=1e-9)
