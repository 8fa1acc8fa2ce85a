"""The language demo: its facts, its fast path, and the whole of it on distilgpt2."""

import copy

import numpy as np
import pytest
from tiny_language import causal, pairs, tokenizer

import vestige
from vestige.demo import facts, language
from vestige.models.hugging_face.files import Pretrained


def test_a_person_has_one_role():
    made = facts.make_facts(0)
    assert len({prompt for prompt, _ in made.pairs}) == 144
    assert len(set(zip(made.people, made.split, strict=True))) == len(set(made.people)) == 72


def test_remembered_blocks_change_no_score(monkeypatch):
    plain, words, rows = causal(), tokenizer(), pairs(12)
    monkeypatch.setattr(language, "load_pretrained", lambda _: Pretrained(copy.deepcopy(plain), words))
    plain.requires_grad_(False).transformer.h[-1].requires_grad_(True)
    options = {"split": ["retain", "forget", "test"] * 4, "recovery_lr": 0.01, "batch_size": 5}
    expected = vestige.predict((plain, words), rows, **options)
    for samples in (0, 3):  # the blocks then know the prompts, but not how they go on
        found = vestige.predict(language.open_base(), rows, **options, samples=samples)
        for name, values in expected.scores.items():
            np.testing.assert_allclose(found.scores[name], values, atol=1e-4)


@pytest.mark.slow
def test_the_demo_exposes_npo_and_not_retraining(cli, tmp_path):
    done = cli("demo", "--language", "--out", tmp_path)
    assert done.status == 0 and done.out.startswith("This downloads distilbert/distilgpt2"), done.err
    rows = {words[0]: words for words in map(str.split, done.out.splitlines()) if len(words) == 7}
    assert [rows[name][-1] for name in ("original", "npo", "retrained")] == ["leak", "leak", "inconclusive"]
    assert rows["npo"][1] == "0.0%" and float(rows["npo"][4]) > float(rows["npo"][2])
    reason = vestige.audit(
        tmp_path / "language" / "npo.npz",
        references=[tmp_path / "language" / "retrained.npz"],
        random_split=True,
    ).reason
    assert f"npo: {reason}" in " ".join(done.out.split())
