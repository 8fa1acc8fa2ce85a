"""A network forgets people by starting again, and one table means the same at every entry point."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from safetensors.torch import save_file
from small_studies import run_undrawn

import vestige
from vestige import InputError
from vestige.methods import train

RELEASED = Path(__file__).parents[1] / "released" / "format-2"
NETWORK = """
from torch import nn

def make():
    return nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 4))
"""
Y = np.arange(240) % 4
X = (3 * np.eye(4)[Y] + np.random.default_rng(0).normal(size=(240, 4))).round(3)
TABLE = pl.DataFrame(X, schema=list("abcd")).with_columns(
    y_true=np.array(["cat", "dog", "fox", "owl"])[Y],
    person=pl.Series([f"p{row // 4}" for row in range(240)]),
    split=pl.Series(["train"] * 160 + ["val"] * 80),
)
RECIPE = {"epochs": 10, "lr": 0.1, "batch_size": 32}
MODEL = {"weights": "w.safetensors", "group_column": "person"}


def make():
    exec(NETWORK, names := {})
    return names["make"]()


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("four_classes.py").write_text(NETWORK)
    TABLE.write_csv("t.csv")
    save_file(train(make, (X[:160], Y[:160]), vestige.Recipe(**RECIPE)).state_dict(), "w.safetensors")


@pytest.mark.parametrize("name", ["Cat", 0])
def test_a_table_a_class_and_a_model_mean_the_same_everywhere(cli, name):
    model, flags = "four_classes:make", ["--weights", "w.safetensors", "--group-column", "person"]
    outputs = vestige.predict(model, "t.csv", **MODEL)
    assert (len(outputs), vestige.audit(outputs, forgotten=name).forgotten) == (80, ["cat"])
    np.testing.assert_array_equal(vestige.predict(model, TABLE, **MODEL).log_probs, outputs.log_probs)
    result = vestige.unlearn(model, "bias-shift", data="t.csv", forgotten=name, **MODEL)
    assert (
        cli(
            "unlearn", model, "t.csv", "--forgotten", name, "--method", "bias-shift", *flags, "-o", "new"
        ).status
        == 0
    )
    for record in (result.record.model_dump(), json.loads(Path("new/unlearning.json").read_text())):
        assert (record["forgotten"], record["rows"]) == (["cat"], {"forget": 40, "retain": 120})
    [reference] = vestige.retrain(model, "t.csv", forgotten=name, recipe=RECIPE, count=1, **MODEL)
    assert (len(reference), 0 in reference.predictions) == (80, False)
    assert cli("probe", model, "t.csv", "--forgotten", name, *flags, "--json", "p.json").status == 0
    assert vestige.load_result("p.json").audit.rows == 80
    Path("s.toml").write_text(
        f'seeds = [0]\n[data]\nname = "t.csv"\ngroup_column = "person"\n[network]\nname = "{model}"\n'
        f'[training]\nepochs = 1\n[classes]\nsingle = ["{name}"]\n[methods]\nnone = {{}}\n'
    )
    assert {tuple(cell.forgotten) for cell in run_undrawn(Path("s.toml"), Path.cwd()).cells} == {("cat",)}


def test_the_default_for_people_retrains_or_says_what_it_needs(cli):
    request = {"data": "t.csv", "forget_ids": ["p0"], **MODEL}
    with pytest.raises(InputError, match=r"must start again .* how it was trained"):
        vestige.unlearn("four_classes:make", **request)
    with pytest.raises(InputError, match="must start again"):
        vestige.unlearn(make(), retain=(X[4:], Y[4:]), forget=(X[:4], Y[:4]))
    result = vestige.unlearn("four_classes:make", recipe=RECIPE, out="new", **request)
    expected = train(make, (X[4:160], Y[4:160]), vestige.Recipe(**RECIPE))
    assert all(map(torch.equal, result.model.parameters(), expected.parameters()))
    TABLE[4:].write_csv("gone.csv")
    assert cli("verify", "four_classes:make", "gone.csv", "--weights", "new/weights.safetensors").status == 0
    assert (
        vestige.verify("four_classes:make", "t.csv", forget_ids=["p0"], recipe=RECIPE, **MODEL).verdict
        == "leak"
    )


def test_what_was_kept_of_the_trained_model_is_never_proven_gone():
    for method in ("rebuild", "finetune"):
        result = vestige.unlearn("four_classes:make", method, data="t.csv", forget_ids=["p0"], **MODEL)
        assert vestige.verify(result, "t.csv").verdict == "inconclusive"


def test_a_leak_after_the_default_fails_the_command(cli, monkeypatch):
    monkeypatch.setattr("vestige.unlearning.rebuild.Rebuild.__call__", lambda *_: None)
    done = cli(
        "unlearn",
        "four_classes:make",
        "t.csv",
        "--weights",
        "w.safetensors",
        "--group-column",
        "person",
        "--forgotten",
        "cat",
        "-o",
        "new",
    )
    assert (done.status, "still leaks" in done.out) == (1, True), done.out


@pytest.mark.parametrize(("name", "retained"), [("class", 80), ("people", 114)])
def test_a_request_on_a_released_folder_keeps_what_its_record_says(name, retained):
    folder = shutil.copytree(RELEASED / f"unlearned-{name}", "old")
    request = {"data": TABLE[::-1], "forgotten": "dog", **MODEL, "weights": f"{folder}/weights.safetensors"}
    record = vestige.unlearn("four_classes:make", "finetune", settings={"epochs": 1}, **request).record
    old = json.loads(Path(folder, "unlearning.json").read_text())
    assert (record.rows["retain"], record.forgotten) == (retained, [*old["forgotten"], "dog"])
    assert all(record.earlier[0][key] == old[key] for key in old.keys() - {"inputs"})
    if name == "people":
        shutil.rmtree(Path(folder, "audit"))
        with pytest.raises(InputError, match="their ledger is not at"):
            vestige.unlearn("four_classes:make", "finetune", **request)


def test_a_retraining_that_still_answers_a_class_is_neither_accused_nor_cleared():
    class Leaning(torch.nn.Sequential):
        def forward(self, x):
            return super().forward(x) + 1000 * (x[:, :1] > 2.8) * torch.eye(4)[0]

    request = {"weights": "w.safetensors", "data": "t.csv", "forgotten": "cat", "group_column": "person"}
    result = vestige.unlearn(lambda: Leaning(*make()), recipe=RECIPE, **request)
    assert (result.verdict, result.audit.code) == ("inconclusive", "never-taught")
