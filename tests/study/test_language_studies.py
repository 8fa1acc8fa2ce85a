import json

import numpy as np
import pytest
from small_studies import run_undrawn

from vestige import InputError
from vestige.study.run import plan_study

pytest.importorskip("transformers")
from tiny_language import causal, pairs, slow_losses, tokenizer

FACTS = pairs(150, longest=3)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("facts")
    causal(width=32, spread=0.1).save_pretrained(folder / "base")
    tokenizer().save_pretrained(folder / "base")
    lines = [
        f"{prompt},{answer},{'train' if row < 120 else 'test'}" for row, (prompt, answer) in enumerate(FACTS)
    ]
    (folder / "facts.csv").write_text("\n".join(["prompt,answer,split", *lines]))
    return {
        "seeds": [0],
        "data": {"name": str(folder / "facts.csv"), "validation": 0.2},
        "network": {"name": str(folder / "base")},
        "training": {"epochs": 50, "batch_size": 128, "optimizer": "adamw", "lr": 0.02},
        "records": {"alpha": 0.5},
        "methods": {"none": {}},
    }


@pytest.mark.slow
def test_a_language_model_that_learnt_by_heart_leaks_until_it_is_retrained(study, cli, tmp_path):
    methods = {"none": {}, "npo": {"lr": [1e-9, 0.003], "epochs": 3, "batch_size": 32}}
    result = run_undrawn({**study, "methods": methods}, tmp_path, export_outputs=True)
    retrained, idle, npo = result.cells
    assert (retrained.verdict != "leak", retrained.figures["quality"], idle.verdict) == (True, 1, "leak")
    assert retrained.figures["forget_accuracy"] < 0.2 < 0.8 < idle.figures["forget_accuracy"]
    assert npo.figures["forget_loss"] > idle.figures["forget_loss"]
    assert result.groups[0].choices[-1].settings["lr"] == 0.003
    assert not any(standing.damaged for standing in result.groups[0].standings if standing.method == "none")
    halves = [tmp_path / f"outputs/records/seed-0/none-{half}.npz" for half in ("first", "second")]
    scored = json.loads(cli("swap", "score", *halves, "--json", "-").out)
    assert round(scored["quality"], 4) == idle.figures["quality"]


def test_the_stored_loss_is_that_of_the_answer_under_the_base(study, tmp_path):
    run_undrawn({**study, "training": {"epochs": 0}}, tmp_path, export_outputs=True)
    stored = np.load(tmp_path / "outputs/records/seed-0/retrain-first.npz")
    prompt, answer = FACTS[int(stored["ids"][0].removeprefix("train-"))]
    expected = slow_losses(causal(width=32, spread=0.1), tokenizer(), prompt, answer).mean()
    assert stored["loss"][0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"records": None, "requests": {"few": {"ids": [1]}}}, r"studied with \[records\]"),
        ({"records": {"epsilons": [8.0]}}, "private training is for classifiers"),
    ],
)
def test_what_a_language_model_cannot_do_is_refused(study, changes, message):
    with pytest.raises(InputError, match=message):
        plan_study({**study, **changes}, None, False)
