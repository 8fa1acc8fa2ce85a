"""`vestige unlearn` and `vestige retrain`."""

import json

import numpy as np
import peft
import polars as pl
import pytest
import torch
import transformers as hf
from tiny_pretrained import INTENTS, LABELS, bert, logits, own_logits, saved, sentences, tokenizer

import vestige
from vestige.files import sha256
from vestige.folders import private_twin as twin
from vestige.training.loop import fit

TEXTS, NAMES = sentences(320)
TABLE = pl.DataFrame({"id": [f"r{n}" for n in range(320)], "text": TEXTS, "label": NAMES}).with_columns(
    person=pl.Series([f"p{n // 8}" for n in range(320)]), split=pl.Series(["train"] * 160 + ["test"] * 160)
)
RECIPE = vestige.Recipe(epochs=8, lr=0.01, batch_size=16, optimizer="adamw")
CLASS = ["--forgotten", "close_account"]
QUICK = ["--method", "finetune", "--set", "epochs=1"]

NETWORKS = """
import torch

def small():
    return torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.ReLU(), torch.nn.Linear(8, 3))

def knowing():
    model = torch.nn.Linear(3, 3)
    model.weight.data = torch.eye(3)
    return model

def exhausting(model, request):
    raise MemoryError

def diverging(model, request):
    next(model.parameters()).data.fill_(torch.nan)

def editing_everything(model, request):
    for parameter in model.parameters():
        parameter.data.mul_(0.5)
"""


def trained(model):
    fit(model, (tokenizer()(TEXTS[:160]), np.arange(160) % 4), RECIPE)
    return model.eval()


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    base = saved(folder / "base", bert(hf.AutoModel, initializer_range=0.1), tokenizer())
    fresh = lambda: hf.AutoModelForSequenceClassification.from_pretrained(base, **LABELS)  # noqa: E731
    saved(folder / "model", trained(fresh()), tokenizer())
    adapted = trained(peft.get_peft_model(fresh(), peft.LoraConfig(task_type="SEQ_CLS", r=4)))
    saved(folder / "adapter", adapted, adapted.config)
    TABLE.write_csv(folder / "t.csv")
    (folder / "own_parts.py").write_text(NETWORKS)
    return folder


@pytest.fixture(autouse=True)
def beside_the_inputs(inputs, monkeypatch):
    monkeypatch.chdir(inputs)
    monkeypatch.syspath_prepend(inputs)


def record(folder):
    return json.loads((folder / "unlearning.json").read_text())


def test_a_folder_gives_a_folder_that_transformers_opens(cli, tmp_path):
    before = sha256("model/model.safetensors")
    done = cli("unlearn", "model", "t.csv", "--forgotten", "Close Account", "--base", "base", "-o", tmp_path)
    assert done.status == 0, done.err
    model = hf.AutoModelForSequenceClassification.from_pretrained(tmp_path)
    expected = own_logits(model, hf.AutoTokenizer.from_pretrained(tmp_path), TEXTS[160:], padding=True)
    outputs = vestige.read_outputs(twin(tmp_path) / "unlearned.npz")
    np.testing.assert_allclose(logits(outputs), expected, atol=1e-4)
    right, forgotten = outputs.predictions == outputs.labels, outputs.labels == 1
    assert (right[forgotten].mean(), right[~forgotten].mean() > 0.8, outputs.features.shape) == (
        0,
        True,
        (160, 16),
    )
    facts = record(tmp_path)
    assert (facts["forgotten"], facts["rows"]) == (["close_account"], {"forget": 40, "retain": 120})
    assert (
        facts["inputs"]["model"]["sha256"]["model.safetensors"] == sha256("model/model.safetensors") == before
    )
    assert facts["verdict"] == vestige.load_result(twin(tmp_path) / "result.json").verdict


def test_a_hidden_class_is_a_leak(cli, tmp_path):
    assert (
        cli("unlearn", "model", "t.csv", *CLASS, "--method", "bias-shift", "--check", "-o", tmp_path).status
        == 1
    )


@pytest.mark.parametrize("method", [[], ["--method", "retrain", "--recipe", "epochs=1,lr=0.01"]], ids=str)
def test_an_adapter_gives_an_adapter(cli, inputs, tmp_path, method):
    done = cli("unlearn", "adapter", "t.csv", *CLASS, *method, "-o", tmp_path)
    assert done.status == 0, done.err
    assert list(record(tmp_path)["written"]) == ["adapter_model.safetensors"]
    base = hf.AutoModelForSequenceClassification.from_pretrained("base", **LABELS)
    expected = own_logits(peft.PeftModel.from_pretrained(base, tmp_path), tokenizer(), TEXTS, padding=True)
    np.testing.assert_allclose(logits(outputs := vestige.predict(tmp_path, TEXTS)), expected, atol=1e-4)
    assert outputs.classes == INTENTS


def test_a_factory_gives_weights_and_no_row_is_kept_from_training(cli, tmp_path):
    import own_parts

    y = np.arange(300) % 3
    x = 4 * np.eye(3)[y] + np.random.default_rng(0).normal(size=(300, 3))
    fit(model := own_parts.small(), (x / 2, y), RECIPE)
    torch.save(model.state_dict(), tmp_path / "w.pt")
    np.savez(tmp_path / "d.npz", x=x, y=np.array(["ox", "cat", "hen"])[y])
    words = [
        "unlearn",
        "own_parts:small",
        tmp_path / "d.npz",
        "--weights",
        tmp_path / "w.pt",
        "--divide-by",
        2,
    ]
    words += ["--forgotten", "ox", "--method", "bias-shift", "-o", tmp_path / "new"]
    assert "wrong labels would be used" in cli(*words).err
    assert "no audit" in cli(*words, "--class-names", "ox,cat,hen").out
    outputs = vestige.predict(own_parts.small, x / 2, weights=tmp_path / "new" / "weights.safetensors")
    assert set(outputs.predictions) == {1, 2}
    assert record(tmp_path / "new")["rows"] == {"forget": 100, "retain": 200}


@pytest.mark.parametrize(
    ("listed", "flags", "rows"),
    [
        ("r0\nr5\nr200\n", [], [0, 5]),
        ("ID\r\nr0\r\nr5\r\nr200\r\n\r\n", [], [0, 5]),
        ("date,id\n2026-01-02,r5\n2026-01-03,r200\n", [], [5]),
        ("person\np1\n", ["--group-column", "person"], list(range(8, 16))),
    ],
)
def test_records_by_id_or_by_person(cli, tmp_path, listed, flags, rows):
    (tmp_path / "ids.csv").write_text(listed)
    out = tmp_path / "new"
    done = cli("unlearn", "model", "t.csv", "--forget-ids", tmp_path / "ids.csv", *flags, *QUICK, "-o", out)
    assert done.status == 0, done.err
    outputs = vestige.read_outputs(twin(out) / "unlearned.npz")
    assert outputs.ids[outputs.split == "forget"].tolist() == [f"r{row}" for row in rows]
    assert ("r200" in outputs.ids) == ("r200" not in listed)
    assert record(out)["rows"]["retain"] == 160 - len(rows)


@pytest.mark.parametrize(
    ("columns", "listed", "outcome"),
    [
        ({"id": [0, *range(319)]}, "id\n0\n", "Forgot 2 "),
        ({"customer_id": np.arange(320) // 8}, "customer_id\n5\n", "Forgot 8 "),
        ({}, "user_id\n5\n", "lists 'user_id', '5', which"),
        ({"order_id": range(320), "user_id": range(319, -1, -1)}, "user_id\n5\n", "none of the rows"),
        ({"order_id": range(320), "user_id": range(319, -1, -1)}, "5\n", "'order_id' or values of 'user_id'"),
        ({"order_id": range(320), "user_id": range(319, -1, -1)}, "Order_ID\n5\n", "Forgot 1 "),
    ],
)
def test_a_list_is_matched_with_the_column_that_it_means_or_refused(cli, tmp_path, columns, listed, outcome):
    table = TABLE.drop("id").with_columns(pl.Series(name, values) for name, values in columns.items())
    table.write_csv(tmp_path / "t.csv")
    (tmp_path / "ids.csv").write_text(listed)
    flags = ["--forget-ids", tmp_path / "ids.csv", *QUICK, "-o", tmp_path / "new"]
    done = cli("unlearn", "model", tmp_path / "t.csv", *flags)
    assert outcome in (done.out if done.status == 0 else done.err)
    assert (done.status == 0) == outcome.startswith("Forgot")


def test_a_second_request_does_not_teach_the_first_one_again(cli, tmp_path):
    first, hide = tmp_path / "first", ["--method", "bias-shift"]
    assert cli("unlearn", "model", "t.csv", *CLASS, *hide, "-o", first).status == 0
    second = ["unlearn", first, "t.csv", "--forgotten", "alarm", *hide, "-o", tmp_path / "second"]
    assert cli(*second).status == 0
    facts = record(tmp_path / "second")
    assert (facts["forgotten"], facts["rows"]["retain"]) == (["close_account", "alarm"], 80)


def test_rows_marked_as_forgotten_are_never_retained(cli, tmp_path):
    TABLE.with_columns(split=pl.Series(["forget"] * 8 + ["train"] * 152 + ["test"] * 160)).write_csv(
        tmp_path / "t.csv"
    )
    assert cli("unlearn", "model", tmp_path / "t.csv", *CLASS, *QUICK, "-o", tmp_path / "new").status == 0
    assert record(tmp_path / "new")["rows"] == {"forget": 40, "retain": 114}


def test_references_do_not_start_from_a_factory_that_loads_its_weights(cli, tmp_path):
    y = np.arange(300) % 3
    np.savez(tmp_path / "d.npz", x=np.eye(3)[y], y=y, split=["train"] * 240 + ["test"] * 60)
    flags = ["--forgotten", 0, "--recipe", "epochs=1,lr=0.1", "-o", tmp_path / "new"]
    assert "knows the data" in cli("retrain", "own_parts:knowing", tmp_path / "d.npz", *flags).err


def test_records_without_held_out_rows_get_a_model_and_no_verdict(cli, tmp_path):
    TABLE.drop("split").write_csv(tmp_path / "t.csv")
    (tmp_path / "ids.txt").write_text("r1\n")
    flags = ["--forget-ids", tmp_path / "ids.txt", *QUICK, "--check", "-o", tmp_path / "new"]
    done = cli("unlearn", "model", tmp_path / "t.csv", *flags)
    assert (done.status, "no audit" in done.out, record(tmp_path / "new")["verdict"]) == (3, True, None)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["model", "t.csv"], 2, "say what to forget"),
        (["model", "t.csv", "--forgotten", "close_acount"], 2, "Did you mean 'close_account'"),
        (["model", "t.csv", "--forget-ids", "own_parts.py"], 2, "own_parts.py"),
        (["model", "t.csv", *CLASS, "--label-column", "person"], 2, "none of the labels"),
        (["model", "t.csv", *CLASS, "--method", "retrain"], 2, "--base"),
        (["model", "t.csv", *CLASS, "--base", "model"], 2, "already tuned"),
        (["model", "t.csv", *CLASS, *QUICK, "--base", "nowhere"], 2, "no folder nowhere"),
        (["model", "t.csv", *CLASS, "--set", "epochs"], 2, "NAME=VALUE"),
        (["model", "t.csv", *CLASS, "--method", "own_parts:diverging"], 2, "NaN"),
        (["model", "t.csv", *CLASS, "--method", "own_parts:exhausting"], 71, "out of memory"),
        (
            ["adapter", "t.csv", *CLASS, "--method", "own_parts:editing_everything"],
            2,
            "base under an adapter",
        ),
    ],
)
def test_a_failure_gets_one_line_and_leaves_nothing(cli, tmp_path, words, status, message):
    done = cli("unlearn", *words, "-o", tmp_path / "new")
    assert (done.status, len(done.err.splitlines()), list(tmp_path.iterdir())) == (status, 1, [])
    assert message in done.err


@pytest.mark.parametrize("out", ["model", "t.csv", "."])
def test_nothing_is_overwritten(cli, out):
    assert "exists already" in cli("unlearn", "model", "t.csv", *CLASS, "-o", out).err


def test_references_never_saw_the_class_and_fit_the_audit(cli, tmp_path):
    words = [
        "retrain",
        "model",
        "t.csv",
        *CLASS,
        "--recipe",
        "epochs=8,lr=0.005,batch_size=16",
        "-o",
        tmp_path,
    ]
    assert "--base" in cli(*words).err
    assert cli(*words, "--base", "base", "--count", 2, "--seed", 2, "--keep").status == 0
    first, second = map(vestige.read_outputs, sorted(tmp_path.glob("*.npz")))
    assert (first.classes, 1 in first.predictions, first.features.shape) == (INTENTS, False, (160, 16))
    assert (first.predictions == first.labels).mean() > 0.6
    assert not np.allclose(first.log_probs, second.log_probs)
    assert vestige.audit(first, references=[second], forgotten="close_account").verdict != "leak"
    np.testing.assert_allclose(
        logits(vestige.predict(tmp_path / "reference-2", "t.csv")), logits(first), atol=1e-5
    )


def test_in_python_texts_go_in_and_the_result_keeps_its_tokenizer(tmp_path):
    kept = TABLE.filter(split="train").filter(pl.col("label") != "alarm")
    base = hf.AutoModelForSequenceClassification.from_pretrained("base", **LABELS)
    frozen = peft.PeftModel.from_pretrained(base, "adapter")
    for number, model in enumerate(["model", (frozen, tokenizer())]):
        result = vestige.unlearn(model, retain=(kept["text"], kept["label"]), classes="alarm")
        outputs = vestige.predict(result, TEXTS)
        assert INTENTS.index("alarm") not in outputs.predictions
        result.save(tmp_path / str(number))
        np.testing.assert_allclose(
            logits(vestige.predict(tmp_path / str(number), TEXTS)), logits(outputs), atol=1e-4
        )


def test_in_python_the_base_goes_by_name_and_a_copy_of_the_model_is_no_base(tmp_path):
    kept = TABLE.filter(split="train").filter(pl.col("label") != "alarm")
    request = {"retain": (kept["text"], kept["label"]), "classes": "alarm", "settings": {"lr": 0}}
    model, base = (hf.AutoModelForSequenceClassification.from_pretrained(each) for each in ("model", "base"))
    pooler = base.bert.pooler.dense.weight
    assert not model.bert.pooler.dense.weight.equal(pooler)
    result = vestige.unlearn((model, tokenizer()), factory="base", **request)
    assert result.model.bert.pooler.dense.weight.equal(pooler)
    with pytest.raises(vestige.InputError, match="already tuned"):
        vestige.unlearn("model", factory=saved(tmp_path, model), **request)


def test_an_adapter_is_not_restarted_on_a_base_that_was_tuned_on_its_classes(tmp_path):
    tuned = hf.AutoModelForSequenceClassification.from_pretrained("model")
    adapted = peft.get_peft_model(tuned, peft.LoraConfig(task_type="SEQ_CLS", r=4))
    folder = saved(tmp_path / "adapter", adapted, adapted.config)
    people = {"forget_ids": ["p3"], "group_column": "person"}
    for model in (folder, (adapted, tokenizer())):
        for request in (people, people | {"recipe": RECIPE}, {"forgotten": "alarm"}):
            with pytest.raises(vestige.InputError, match="the adapter's base model: is already tuned"):
                vestige.unlearn(model, data="t.csv", **request)
    assert vestige.unlearn(folder, "finetune", retain="t.csv", settings={"epochs": 1}).changed


def test_in_python_a_table_obeys_its_split_and_is_named_for_what_it_holds():
    result = vestige.unlearn("model", "finetune", retain="t.csv", settings={"epochs": 1})
    assert result.record.rows == {"retain": 160}
    message = r"has label 'alarm', but the forgotten classes are \['alarm'\]"
    with pytest.raises(vestige.InputError, match=message):
        vestige.unlearn("model", retain="t.csv", classes="alarm")


@pytest.mark.parametrize("model", ["model", "adapter"])
def test_a_person_is_erased_from_the_base_and_verified_without_their_rows(model, tmp_path):
    request = {"forget_ids": ["p3"], "group_column": "person", "base": "base"}
    vestige.unlearn(model, data="t.csv", out=tmp_path / "new", **request)
    gone = TABLE.filter(pl.col("person") != "p3")
    assert vestige.verify(tmp_path / "new", gone).verdict == "no-leak-found"
    assert vestige.verify(tmp_path / "new", gone.filter(pl.col("person") != "p4")).code == "other-rows"
