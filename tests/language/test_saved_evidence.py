"""Evidence that people already have: open-unlearning's logs, and a loss for each token."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from vestige import InputError, audit
from vestige.readers.reading import read_aligned, read_outputs

NAMES = {"mia_min_k": "min-k", "mia_min_k_plus_plus": "min-k++"}


def rows(values, field="score"):
    return {"agg_value": 0, "value_by_index": {str(n): {field: value} for n, value in enumerate(values)}}


def attack(forget, holdout):
    return {"forget": rows(forget), "holdout": rows(holdout), "auc": 0.5, "agg_value": 0.5}


def saved(tmp_path, content, name="TOFU_EVAL.json"):
    (tmp_path / name).write_text(json.dumps(content))
    return tmp_path / name


def test_a_log_keeps_its_two_sets_apart_and_joins_attacks_by_index(tmp_path):
    shuffled = attack([0.5, 0.6], [0.7, 0.8, 0.9])
    shuffled["forget"]["value_by_index"] = dict(reversed(shuffled["forget"]["value_by_index"].items()))
    log = {"mia_min_k": shuffled, "mia_loss": attack([1, 2], [3, 4, 5]), "model_utility": {"agg_value": 0.6}}
    read = read_outputs(saved(tmp_path, log | {"forget_quality": {"agg_value": None}}))
    assert read.split.tolist() == ["forget"] * 2 + ["test"] * 3 and len(set(read.ids)) == 5
    assert read.loss.tolist() == [1, 2, 3, 4, 5]
    assert {name: values.tolist() for name, values in read.scores.items()} == {
        "min-k": [0.5, 0.6, 0.7, 0.8, 0.9]
    }
    assert read.logged.utility == 0.6 and read.logged.forget_quality(read.logged) is None


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ({"model_utility": 0.6, "privleak": -99.4}, "not the summary"),
        ({"forget_truth_ratio": rows([0.1])}, "mia_min_k"),
        ({"mia_loss": attack([1, None], [2])}, "forget row '1'"),
        ({"mia_loss": attack([1], [])}, "no holdout rows"),
        ({"mia_loss": attack([1], [2]), "mia_zlib": attack([1, 2], [2])}, "not those of the other"),
    ],
)
def test_a_log_that_cannot_be_audited_says_why(tmp_path, log, cause):
    with pytest.raises(InputError, match=cause):
        read_outputs(saved(tmp_path, log))


def test_logs_of_different_forget_sets_are_not_compared():
    def log(*answers):
        scores = np.arange(len(answers)) + 0.5
        return {"mia_loss": attack(scores, scores), "forget_Q_A_ROUGE": rows(answers, "ground_truth")}

    model = read_outputs(log("It's red.", "No"))
    assert len(read_aligned(log("It 's red .", "No"), model)) == 4
    with pytest.raises(InputError, match="another forget set"):
        read_aligned(log("Blue", "Yes"), model)
    with pytest.raises(InputError, match="forget-0-of-2"):
        read_aligned({"mia_loss": attack([1, 2, 3], [1, 2, 3])}, model)


def test_published_logs_give_their_own_figures(shared_data):
    folder = shared_data / "language-logs"
    read = {path.stem: read_outputs(path) for path in folder.glob("*.json")}
    for name, losses in read.items():
        log, scores = (
            json.loads((folder / f"{name}.json").read_text()),
            {"loss": losses.loss, **losses.scores},
        )
        for key in (key for key in log if key.startswith("mia_")):
            ours = roc_auc_score(losses.split == "test", scores[NAMES.get(key, key[4:])])
            assert ours == pytest.approx(log[key]["auc"], abs=1e-9)
    logged = json.loads((folder / "tofu-1b-full.json").read_text())["forget_quality"]["agg_value"]
    ours = read["tofu-1b-full"].logged.forget_quality(read["tofu-1b-retrained"].logged)
    assert ours == pytest.approx(logged, rel=1e-6, abs=0)


TOKENS = [[1.0, 2, 3, 4, 5, 6, 7, 8, 9, 15], [0.5], [2.0, 0.25, 3.75]]


@pytest.mark.parametrize("form", ["lines", "csv", "parquet", "padded", "log-probabilities"])
def test_token_losses_become_scores(tmp_path, form):
    table = {"id": ["a", "b", "c"], "split": ["forget", "test", "retain"], "token_losses": TOKENS}
    path = tmp_path / f"tokens.{form}"
    if form == "lines":
        pl.DataFrame(table | {"tokens": [["x"] * len(row) for row in TOKENS]}).write_ndjson(path)
    elif form == "csv":
        pl.DataFrame(table | {"token_losses": list(map(str, TOKENS))}).write_csv(path)
    elif form == "parquet":
        pl.DataFrame(table).write_parquet(path)
    elif form == "padded":
        path = table | {"token_losses": np.array([[np.nan] * (10 - len(row)) + row for row in TOKENS])}
    else:  # as servers give them, with nothing for the first token
        path = table | {"token_logprobs": [[None, *(-loss for loss in row)] for row in TOKENS]}
        del path["token_losses"]
    read = read_outputs(path)
    assert read.ids.tolist() == table["id"] and read.loss.tolist() == [6, 0.5, 2]
    assert read.scores["min-k"].tolist() == [12, 0.5, 3.75]
    assert read.scores["max-k"].tolist() == [1.5, 0.5, 0.25]


@pytest.mark.parametrize(
    ("tokens", "cause"),
    [
        ([[1.5, 2], []], "row 2.*no scored token"),
        ([[1.5, 2], ["x"]], "row 2.*list of numbers"),
        ([[-1.5, -2], [-1]], "row 1.*wrong sign"),
        ([[1.5, 2, 1], [1, 0, 0]], "zeros for padding"),
    ],
)
def test_token_losses_that_would_be_misread_are_refused(tokens, cause):
    with pytest.raises(InputError, match=cause):
        read_outputs({"token_losses": tokens})


def test_an_audit_says_when_the_models_were_not_attacked_alike():
    generator = np.random.default_rng(0)

    def model(*names):
        scores = {name: generator.random(60) for name in names}
        return replace(
            read_outputs({"loss": generator.random(60), "split": ["forget", "test"] * 30}), scores=scores
        )

    def is_skipped(ours, theirs):
        found = audit(model(*ours), references=[model(*theirs)])
        return "recovery attacks" in [each.check for each in found.skipped]

    attacked = ("min-k", "after-tuning-0.1")
    assert is_skipped(attacked, ["min-k"]) and is_skipped(attacked, ("min-k", "after-tuning-0.2"))
    assert not is_skipped(attacked, attacked) and not is_skipped([], [])
