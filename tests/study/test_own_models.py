import contextlib
import importlib
import runpy
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from small_studies import EXAMPLES, TEXT, class_study, run_undrawn, stored_jobs

import vestige
import vestige.methods
from vestige import InputError
from vestige.files import sha256
from vestige.study.engine.keys import digest
from vestige.study.run import plan_study
from vestige.study.tasks.sources import code_of

NETWORK = """
import torch
from torch import nn

class Net(nn.Sequential):
    def __init__(self, classes, hidden=16):
        super().__init__(nn.Flatten(), nn.Linear(64, hidden), nn.ReLU(), nn.Linear(hidden, classes))

def trained():
    model = Net(10)
    model.load_state_dict(torch.load(PATH))
    return model

def three_outputs():
    return Net(3)

def moved(model, run):
    assert isinstance(model, Net)
    return (model[3].bias - run.original[3].bias).abs().sum()

def body(model, run):
    return model[1].weight.sum()
"""


def run(study, out):
    result = run_undrawn(study, out)
    assert result.failed == []
    return result


@pytest.fixture
def own(tmp_path):
    """Write a study of the user's network, beside its checkpoint and one with another head."""
    (tmp_path / "net.py").write_text(f"{NETWORK}PATH = {str(tmp_path / 'trained.pt')!r}")
    net = runpy.run_path(str(tmp_path / "net.py"))["Net"]
    setup = plan_study(class_study({}), None, False).setup
    data, recipe = setup.spec.training_part(setup.context), setup.spec.recipe
    torch.save(vestige.methods.train(lambda: net(10), data, recipe).state_dict(), tmp_path / "trained.pt")
    safetensors.torch.save_file(torch.load(tmp_path / "trained.pt"), tmp_path / "copy.safetensors")
    for name, classes in (("other.pt", 4), ("random.pt", 10)):
        with torch.random.fork_rng():
            torch.manual_seed(0)
            torch.save(net(classes).state_dict(), tmp_path / name)

    def write(network, more=""):
        (tmp_path / "study.toml").write_text(TEXT.replace('name = "mlp"\nwidth = 32', network) + more)
        return tmp_path / "study.toml"

    return write


def test_a_checkpoint_is_the_original_and_is_keyed_on_its_weights_and_source(own, tmp_path):
    more = '[methods.again]\nuse = "retrain"\n[metrics."net:moved"]\nbetter = "lower"'
    study, store = own('name = "net:Net"\nweights = "trained.pt"', more), tmp_path / "store"
    retrained, shifted, _ = (result := run(study, tmp_path)).cells
    assert (shifted.verdict, retrained.verdict != "leak") == ("leak", True)
    assert (shifted.figures["net:moved"], result.metrics["net:moved"].better) == (25, "lower")
    assert "net:moved" in (tmp_path / "paper.tex").read_text()

    def repeated():
        before = stored_jobs(store)
        run(study, tmp_path)
        return {label.partition(" (")[0] for label, _ in stored_jobs(store) - before}

    state = torch.load(tmp_path / "trained.pt")
    state["3.bias"] += 0.01
    torch.save(state, tmp_path / "trained.pt")
    assert repeated() == {"the given original", "bias-shift", "again"}
    (tmp_path / "net.py").write_text((tmp_path / "net.py").read_text().replace("ReLU", "LeakyReLU"))
    assert repeated() == {"retrain", "bias-shift", "again"}


def test_every_model_starts_from_the_pretrained_body_which_is_stored_only_if_it_changes(own, tmp_path):
    study = own('name = "net:Net"\npretrained = "other.pt"\ntrainable = ["3"]', '[metrics."net:body"]')
    body = float(torch.load(tmp_path / "other.pt")["1.weight"].sum())
    assert [cell.figures["net:body"] for cell in run(study, tmp_path).cells] == pytest.approx([body] * 2)
    stored = [safetensors.torch.load_file(path) for path in tmp_path.glob("store/entries/*/*/*.safetensors")]
    assert [sorted(each) for each in stored] == [["3.bias", "3.weight"]] * 4


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ('name = "net:Nett"', "net:Nett cannot be imported"),
        ('name = "net:trained"', "knows the data before any training"),
        ('name = "net:three_outputs"', "the model has 3 outputs"),
        ('name = "net:Net"\narguments = { hiden = 3 }', "net:Net failed: TypeError"),
        ('name = "net:Net"\nwidth = 3', "network.width: does not apply"),
        ('name = "net:Net"\ntrainable = ["9"]', "unknown trainable module '9'"),
        ('name = "net:Net"\nweights = "other.pt"', "network.weights: .*is for another network"),
        ('name = "net:Net"\nweights = "random.pt"', "is right on only"),
        ('name = "net:Net"\nweights = "gone.pt"', "network.weights: .*gone.pt"),
        ('name = "net:Net"\nweights = "trained.pt"\npretrained = "trained.pt"', "would forget nothing"),
        ('name = "net:Net"\npretrained = "copy.safetensors"', "pretrained: it knows the data"),
    ],
)
def test_a_network_that_would_mislead_is_refused(own, network, message):
    with pytest.raises(InputError, match=message):
        plan_study(own(network), None, False)


def test_a_checkpoint_that_is_right_on_a_rare_class_is_accepted(tmp_path):
    y = (np.arange(2000) % 100 == 0).astype(int)
    split = np.where(np.arange(2000) < 1500, "train", "test")
    np.savez(tmp_path / "d.npz", x=y[:, None].astype("f4"), y=y, split=split)
    (tmp_path / "line.py").write_text(
        "from torch import nn\ndef make():\n  nn.init.zeros_((net := nn.Linear(1, 2)).weight)\n  return net"
    )

    def plan(slope):
        state = {"weight": torch.tensor([[0.0], [slope]]), "bias": torch.tensor([1.0, 0])}
        torch.save(state, tmp_path / "line.pt")
        tables = {"data": {"name": "d.npz", "mean": 0, "std": 1}, "requests": {"a": {"easiest": 0.1}}}
        network = {"name": "line:make", "weights": "line.pt"}
        with contextlib.chdir(tmp_path):
            return plan_study({**tables, "network": network, "methods": {}}, None, False)

    assert plan(2.0).setup.given_original
    with pytest.raises(InputError, match="is right on only"):
        plan(0.5)  # it always names the common class


def test_retraining_gets_every_row_that_the_checkpoint_had_and_a_search_none_of_them(own, tmp_path):
    network, search = (
        'name = "net:Net"\nweights = "trained.pt"',
        '[methods.b]\nuse = "bias-shift"\nshift = [0.1, 25]',
    )
    plain, searched = (plan_study(own(network, more), None, False).setup for more in ("", search))
    sizes = [tuple(map(len, (each.train, each.validation, each.test))) for each in (plain, searched)]
    assert sizes == [(700, 0, 359), (700, 119, 240)]
    rows = searched.rows_at(searched.validation)
    assert (len(rows.train), sorted([*rows.test, *searched.test])) == (0, list(range(359)))
    trials = run(own(network, search), tmp_path).groups[0].choices[-1].trials
    assert trials[0].score < -0.5 < trials[1].score


def test_a_checkpoints_scaling_is_never_guessed_and_its_people_are_forgotten_whole(own, tmp_path):
    digits = plan_study(class_study({}), None, False).setup.data
    x, y, rows = digits.x_train, digits.y_train, np.arange(1438)
    split = np.where(rows < 1200, "train", "test")
    np.savez(tmp_path / "d.npz", x=x, y=y, groups=rows // 30, split=split)

    def plan(**data):
        network = {"name": "net:Net", "weights": "trained.pt"}
        tables = {"data": {"name": "d.npz", **data}, "network": network, "requests": {"a": {"groups": 1}}}
        with contextlib.chdir(tmp_path):
            return plan_study({**tables, "methods": {"none": {}}}, None, False)

    for data in ({}, {"mean": 0}):
        with pytest.raises(InputError, match="Give mean and std"):
            plan(**data)
    assert plan(default_scaling=True).setup.data.mean == (0.5,)
    (unlearning,) = plan(mean=0, std=1).groups[0].cells[1].models[0].candidates
    assert (unlearning.forget.tolist(), len(unlearning.retain)) == (list(range(30, 60)), 1170)
    with pytest.raises(InputError, match="would not be forgotten"):
        plan(mean=0, std=1, validation=0.3)


def test_an_edit_to_what_installed_code_imports_changes_its_key(tmp_path, monkeypatch):
    (package := tmp_path / "src" / "editable").mkdir(parents=True)
    files = {"__init__": "", "net": "from editable import helper\ndef f(): ...", "helper": "", "unused": ""}
    for name, text in files.items():
        (package / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(package.parent)
    helper = importlib.import_module("editable.helper")

    def keys():
        return np.array([digest(code_of(each, tmp_path)) for each in ("editable.net:f", lambda: helper)])

    before = keys()
    (package / "unused.py").write_text("x = 1")
    assert (keys() == before).all()
    (package / "helper.py").write_text("x = 1")
    assert (keys() != before).all()
    (package.parent / "editable-1.dist-info").mkdir()  # a library, which keeps the key that it always had
    assert code_of("editable.net:f", tmp_path).installed == sha256(package / "net.py")


def test_a_checkpoint_of_a_fine_tuning_is_no_base(tmp_path):
    (folder := tmp_path / "checkpoint-500").mkdir()
    (folder / "trainer_state.json").write_text("{}")
    (folder / "config.json").write_text("{}")
    with pytest.raises(InputError, match="is a checkpoint of a fine-tuning"):
        plan_study(class_study({}, network={"name": str(folder)}), None, False)


def test_a_module_in_a_folder_without_an_init_file_travels_too(own, tmp_path):
    (tmp_path / "nets").mkdir()
    (tmp_path / "nets" / "small.py").write_text("from net import Net")
    network = plan_study(own('name = "nets.small:Net"'), None, False).setup.spec.network
    assert sorted(network.sources) == ["net.py", "nets/small.py"]


def test_own_normalisation_is_what_the_network_sees():
    data = {"name": "digits", "mean": 0.5, "std": [0.25]}
    setup = plan_study(class_study({}, data=data), None, False).setup
    x = setup.spec.training_part(setup.context).take(range(50)).x
    assert (x.min(), x.max()) == (-2, 2)


def test_methods_and_metrics_may_be_objects_and_are_keyed_on_what_they_hold(tmp_path):
    def results(scale):
        @dataclass(frozen=True)
        class Shift:
            by: float = 1

            def __call__(self, model, request):
                request.head(model).bias.data[list(request.classes)] -= scale * self.by

        methods = {"class": Shift, "instance": Shift(2), "searched": {"use": Shift, "by": [0.01, 3]}}
        metrics = {"rows": lambda model, run: len(run.forget) + len(run.retain)}
        return [cell.figures for cell in run(class_study(methods, metrics=metrics), tmp_path).cells[1:]]

    assert [(each["distance_to_original"], each["rows"]) for each in results(10)] == [
        (10, 630),
        (20, 630),
        (30, 630),
    ]
    assert results(11)[0]["distance_to_original"] == 11


SCRIPT = """
import dataclasses, pathlib
from vestige.study.engine.keys import digest
from vestige.study.tasks.sources import code_of

@dataclasses.dataclass(frozen=True)
class Mine:
    lr: float = 0.1
    def __call__(self, model, request):
        return helper(model)

def helper(model):
    return model

print(digest([code_of(each, pathlib.Path()) for each in (Mine, Mine(2), helper)]))
"""


@pytest.mark.slow
def test_a_scripts_objects_have_the_same_key_in_every_process(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    first, second = (subprocess.check_output([sys.executable, tmp_path / "script.py"]) for _ in range(2))
    assert first == second


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    """A tiny random BERT, and texts whose one telling word gives their topic."""
    transformers = pytest.importorskip("transformers")
    folder, generator = tmp_path_factory.mktemp("texts"), np.random.default_rng(0)
    topics = {"pets": ["cat", "dog"], "cars": ["bus", "van"], "food": ["egg", "pie"], "sky": ["sun", "moon"]}
    fill = ["a", "my", "the", "old", "new", "red", "big", "zap"]
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *fill, *np.ravel(list(topics.values())).tolist()]
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        config = transformers.BertConfig(vocab_size=len(words), initializer_range=0.2, **sizes)
        transformers.BertModel(config).save_pretrained(folder / "base")
    transformers.BertTokenizer({word: n for n, word in enumerate(words)}).save_pretrained(folder / "base")
    rows = [
        f"{' '.join(generator.choice(fill[:-1], generator.integers(1, 4)))} {word},{topic}"
        for topic, own in topics.items()
        for word in own * 40
    ]
    rows = [f"{row},{'train' if number % 5 else 'test'}" for number, row in enumerate(rows)]
    (folder / "texts.csv").write_text("\n".join(["text,label,split", *rows]))
    return {
        "seeds": [0],
        "data": {"name": str(folder / "texts.csv"), "text_column": "text"},
        "network": {"name": str(folder / "base")},
        "training": {"epochs": 6, "batch_size": 32, "optimizer": "adamw", "lr": 0.02},
        "methods": {"none": {}},
    }


def test_a_hugging_face_base_learns_texts_and_a_backdoor_in_them(texts, tmp_path):
    door = {"poisoned": 0.15, "target": "sky", "trigger": "zap", "references": 2}
    retrained, idle = run({**texts, "requests": {"door": door}}, tmp_path).cells
    assert (idle.verdict, retrained.verdict != "leak") == ("leak", True)
    assert retrained.figures["attack_success"] < 0.3 < 0.8 < idle.figures["attack_success"]


def test_a_tuned_folder_is_the_original_whatever_its_order_of_classes(texts, tmp_path):
    from vestige.models.hugging_face.bases import load_base
    from vestige.models.hugging_face.saving import save_pretrained

    rows = Path(texts["data"]["name"]).read_text().splitlines()
    lines = [row.split(",")[:2] for row in rows if row.endswith(",train")]
    order = ["sky", "pets", "food", "cars"]
    with torch.random.fork_rng():
        torch.manual_seed(0)
        tuned = load_base(texts["network"]["name"], order)
        data = tuned.preprocessor([text for text, _ in lines]), [order.index(topic) for _, topic in lines]
        vestige.methods.fit(tuned.model, data, vestige.Recipe(**texts["training"]))
    save_pretrained(tuned, tmp_path / "tuned")
    study = {**texts, "classes": {"single": ["pets"], "references": 1}}
    _, idle = run(
        {**study, "network": {**texts["network"], "weights": str(tmp_path / "tuned")}}, tmp_path
    ).cells
    assert (idle.verdict, idle.figures["test_accuracy"] > 0.95) == ("leak", True)
    for network, message in [
        (str(tmp_path / "tuned"), "already tuned"),
        ("mlp", "need a Hugging Face model"),
    ]:
        with pytest.raises(InputError, match=message):
            plan_study({**study, "network": {"name": network}}, None, False)


def test_frozen_layers_run_once_however_many_epochs(monkeypatch):
    rows, forward = [], torch.nn.Linear.forward

    def counting(layer, x):
        rows.append(len(x) * (layer.in_features == 64))
        return forward(layer, x)

    network = {"name": "mlp", "width": 32, "trainable": ["head"]}
    one_batch = {"epochs": 8, "batch_size": 700}  # so that the order of the rows cannot matter
    plan = plan_study(class_study({}, network=network, training=one_batch), None, False)
    (training,) = plan.groups[0].cells[0].models[0].candidates
    monkeypatch.setattr(torch.nn.Linear, "forward", counting)
    stored = training.run({}, plan.setup.context).content
    assert len(training.rows) < sum(rows) < 1.5 * len(training.rows)
    spec, context = plan.setup.spec, plan.setup.context
    data = spec.training_part(context).subset(training.rows)
    slowly = vestige.methods.train(lambda: spec.network.build(context), data, spec.recipe)
    torch.testing.assert_close(safetensors.torch.load(stored), dict(slowly.state_dict()))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["own_network", "backdoor", "sequence", "intent"])
def test_in_each_example_retraining_is_not_accused_and_doing_nothing_is_caught(name, tmp_path, request):
    examples = shutil.copytree(EXAMPLES, tmp_path / "examples")
    data_dir = request.getfixturevalue("shared_data") / "text" if name == "intent" else None
    if name == "own_network":
        runpy.run_path(str(examples / "my_network.py"), run_name="__main__")
    result = vestige.run(examples / f"{name}.toml", tmp_path, data_dir=data_dir, workers=1)
    assert result.failed == []
    assert "leak" not in {cell.verdict for cell in result.cells if cell.method == "retrain"}
    assert {cell.verdict for cell in result.cells if cell.method == "none"} == {"leak"}
