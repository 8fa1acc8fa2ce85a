import codecs

import pytest
from small_studies import EXAMPLES, TEXT, class_study, record_study

from vestige import InputError
from vestige.study.run import plan_study
from vestige.study.spec.reading import read_study


def plan(study):
    return plan_study(study, None, download=False)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("seeds =", "sedes =", r"line 1, sedes: unknown key 'sedes'. Did you mean 'seeds'"),
        ("[network]", "[netwrok]", r"line 7, netwrok: .*Did you mean 'network'"),
        ("train_rows", "train_row", r"line 5, data.train_row: .*Did you mean 'train_rows'"),
        ('"adam"', '"ADAM"', r"line 14, training.optimizer: .*'sgd', 'adam'"),
        ('"digits"', '""', r"line 4, data.name: cannot be ''"),
        ("epochs", "epoch", r"line 12, training.epoch: .*Did you mean 'epochs'"),
        ("shift =", "shfit =", r"line 22, methods.bias-shift.shfit: .*Did you mean 'shift'"),
        ("shift = 25", "shift = [1, -1]", r"line 22, methods.bias-shift.shift: .*cannot be -1"),
        ("shift = 25", "shift = []", "0 combinations"),
        ("shift = 25", f"shift = {list(range(9))}", "9 combinations, but each method may try 1 to 8"),
        ("bias-shift", "bias-shfit", r"line 21, .*Did you mean 'bias-shift'"),
        ("methods.bias-shift", "methods.retrain", r"follows \[training\]"),
        (
            "methods.bias-shift",
            'methods."nowhere:Name"',
            "nowhere:Name cannot be imported.* a file module.py in",
        ),
        ("methods.bias-shift", "methods.mine:Name", r'line 21.*quotes: \[methods."mine:Name"\]'),
        ("shift = 25", "[methods.bias-shift.multi-class]\nshfit = 1", "Did you mean 'shift'"),
        ("references = 1", "random_groups = { cuont = 1, size = 2 }", r"line 19, .*Did you mean 'count'"),
        ("references = 1", "random_groups = { count = 46, size = 2 }", "only 45 such groups"),
        ("references = 1", 'groups = [["1", "2"], ["2", "1"]]', "one group twice"),
        ("references = 1", f"groups = [{list(range(9))}]", "leaves fewer than two"),
        ('["3"]', '["33"]', r"line 18, classes.single: unknown class '33'"),
        ('single = ["3"]', "", "nothing is forgotten"),
        ("[classes]", "[records]\n[classes]", r"either \[classes\] or \[records\]"),
        ("[0]", "[0, 0]", "line 1, seeds: 0 is listed twice"),
        ("width = 32", 'width = "32"', r"line 9, network.width: cannot be '32'"),
        ('"mlp"', '"mpl"', r"network: unknown network 'mpl'"),
        ("700", "7000", "asks for 7,000 rows, but the data has 1,438"),
        ("seeds =", "format = 2\nnew_key = 1\nseeds =", "reads format 1, not 2"),
        ("shift = 25", '[table]\ncolumns = ["exces"]', r"line 23, table.columns: .*Did you mean 'excess'"),
        ("shift = 25", '[table]\nheaders = { mia_i = "MIA" }', "unknown column 'mia_i'"),
        ("shift = 25", '[table]\nlabel = "a}b"', "table.label: cannot be"),
        ("lr = 0.01", "lr = ", r"not valid TOML.*line 15"),
    ],
)
def test_a_mistake_is_refused_with_its_place(tmp_path, right, wrong, message):
    path = tmp_path / "study.toml"
    path.write_text(TEXT.replace(right, wrong))
    with pytest.raises(InputError, match=message):
        plan(path)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.replace("\n", "\r").encode(),
        ("# é\n" + TEXT).encode("cp1252"),
    ],
    ids=["bom", "utf-16", "cr", "windows"],
)
def test_other_editors_files_read_the_same(tmp_path, saved):
    (tmp_path / "study.toml").write_bytes(saved)
    assert read_study(tmp_path / "study.toml")[0] == read_study(class_study({"bias-shift": {"shift": 25}}))[0]


def test_missing_data_is_reported_before_anything_is_written(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    finished = cli("run", "cifar10-cpu", "--out", tmp_path / "out", "--data-dir", tmp_path / "data")
    assert finished.status == 2
    assert f"in {tmp_path / 'data' / 'cifar10'}" in finished.err
    assert "--download" in finished.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["mnist-cpus", "--dry-run"], "Did you mean 'mnist-cpu'"),
        (["demo"], "--out"),
        (["demo", "--dry-run", "--workers", "0"], "--workers must be"),
        (["demo", "--dry-run", "--gpus", "1"], "Add --ray"),
        (["demo", "--dry-run", "--ray", "local", "--gpus", "1", "--device", "cpu"], "Leave out --device"),
        (["demo", "--out", __file__], "is a file"),
    ],
)
def test_bad_flags_exit_with_2(cli, words, message):
    finished = cli("run", *words)
    assert (finished.status, finished.out) == (2, "")
    assert message in finished.err


def test_record_studies_refuse_what_cannot_work():
    with pytest.raises(InputError, match="forgets whole classes"):
        plan(record_study({"bias-shift": {}}))
    with pytest.raises(InputError, match='norm = "group"'):
        plan(record_study({}, {"epsilons": [5]}, network={"name": "cnn"}))


def test_a_group_gets_its_own_settings_and_more_random_groups_keep_the_first():
    def groups(count):
        methods = {"bias-shift": {"shift": 5, "multi-class": {"shift": 7}}}
        return plan(class_study(methods, {"random_groups": {"count": count, "size": 2}})).groups

    assert [group.searches[1].config.calls[0].shown["shift"] for group in groups(1)] == [5, 7]
    one, three = ([cell.forgotten for cell in groups(count)[1].cells] for count in (1, 3))
    assert (three[:2], len(set(three))) == (one, 3)


@pytest.mark.parametrize(("name", "cells"), [("classes.toml", 3 * 3 * 4), ("records.toml", 2 * 3 * 4)])
def test_the_examples_are_valid(name, cells):
    assert sum(len(group.cells) for group in plan(EXAMPLES / name).groups) == cells


@pytest.mark.parametrize(
    "setting",
    ["shift = " + "[" * 5000 + "]" * 5000, "shift = " + "[" * 300 + "]" * 300, "a." * 2000 + "shift = 1"],
    ids=["beyond the parser", "lists", "dotted keys"],
)
def test_a_deeply_nested_file_is_refused(tmp_path, setting):
    (tmp_path / "study.toml").write_text(TEXT.replace("shift = 25", setting))
    with pytest.raises(InputError, match=r"study\.toml: .*nested more than 32 deep"):
        plan_study(tmp_path / "study.toml", None, False)
