"""What the commands do to the files around them."""

import os
import stat
import sys
from pathlib import Path

import numpy as np
import planted
import pytest

import vestige

Y = planted.labels(200)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("hidden.npz", logits=planted.hidden(Y), labels=Y)
    loss = np.random.default_rng(0).exponential(size=(2, 60))
    for name, values in zip(("losses", "reference"), loss, strict=True):
        np.savez(name, loss=values, ids=np.arange(60), split=["forget", "test"] * 30)
    before = os.umask(0o022)
    yield
    os.umask(before)


def modes(*names):
    return {stat.S_IMODE(Path(name).stat().st_mode) for name in names}


def test_what_holds_rows_or_ids_is_its_owners_alone(cli):
    audit = ["audit", "losses.npz", "--reference", "reference.npz"]
    cli(*audit, "--exposure", "exposed.csv", "--json", "plain.json")
    cli(*audit, "--show-ids", "--json", "named.json")
    cli("recover", "hidden.npz", "-o", "recovered.csv")
    cli("swap", "plan", "--rows", 200, "-o", "plan")
    vestige.read_outputs("hidden.npz").save("rows.csv")
    private = ["exposed.csv", "named.json", "recovered.csv", "plan/first.csv", "plan/second.csv", "rows.csv"]
    assert (modes(*private), modes("plain.json")) == ({0o600}, {0o644})


def test_a_name_that_was_not_typed_is_not_overwritten(cli):
    vestige.audit("hidden.npz", forgotten=[]).save("a.json")
    Path("figures").mkdir()
    for name in ("a.html", "figures/detection.pdf"):
        Path(name).write_text("mine")
    assert "a.html: exists already" in cli("report", "a.json").err
    assert (
        "detection.pdf: exists already" in cli("report", "a.json", "-o", "b.html", "--figures", "figures").err
    )
    assert {Path(name).read_text() for name in ("a.html", "figures/detection.pdf")} == {"mine"}
    assert vestige.write_report("a.json", "a.html") == [Path("a.html")]
    assert Path("a.html").read_text(encoding="utf-8").lower().startswith("<!doctype html>")


@pytest.mark.parametrize(
    "words",
    [
        ["swap", "score", "hidden.npz", "b.npz", "--class-names", "kept.txt"],
        ["swap", "score", "hidden.npz", "b.npz", "--original", "a.npz", "--original", "kept.txt"],
        ["column", "hidden.npz", "b.npz", "--data", "d.csv", "--name", "age", "--class-names", "kept.txt"],
    ],
)
def test_no_input_is_overwritten(cli, words):
    Path("kept.txt").write_text("cat\ndog\n")
    assert "kept.txt: is also an input" in cli(*words, "--json", "kept.txt").err


def test_a_plan_is_not_overwritten_by_its_result(cli):
    vestige.swap_plan("plan", rows=200)
    done = cli("swap", "score", "hidden.npz", "b.npz", "--plan", "plan", "--json", "plan/first.csv")
    assert "is also an input" in done.err


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
@pytest.mark.parametrize(
    "words",
    [
        ["audit", "hidden.npz", "--json"],
        ["audit", "losses.npz", "--reference", "reference.npz", "--exposure"],
        ["recover", "hidden.npz", "-o"],
    ],
)
def test_a_full_disk_is_one_line(cli, words):
    done = cli(*words, "/dev/full")
    assert (done.status, done.err) == (2, "error: /dev/full: cannot be written: No space left on device.\n")


@pytest.mark.parametrize("name", ["n" * 300, "hidden.npz/a", "loop"])
@pytest.mark.parametrize("words", [["audit"], ["audit", "hidden.npz", "--json"], ["report"]])
def test_a_name_that_the_system_refuses_is_one_line(cli, name, words):
    Path("loop").symlink_to("loop")
    done = cli(*words, name)
    assert (done.status, done.err.count("\n"), name in done.err) == (2, 1, True)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_in_another_encoding_is_saved_in_the_result(cli):
    Path("hidden.npz").rename(name := os.fsdecode(b"caf\xe9.npz"))
    assert cli("audit", name, "--labels", name, "--operator", name, "--json", "a.json").status == 0
    provenance = vestige.load_result("a.json").provenance
    assert {provenance.filing.operator, *(each.name for each in provenance.inputs)} == {"caf\\udce9.npz"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a":' * 600 + "[1.5, 2]" + "}" * 600, "nested too deeply"),
        (f"{','.join(f'c{n}' for n in range(200_000))}\n{'0.5,' * 199_999}0.5\n", "has 200,000 columns"),
    ],
    ids=["deep", "wide"],
)
def test_a_monstrous_table_is_refused_as_outputs_and_as_data(cli, text, cause):
    Path("t.csv").write_text(text)
    for words in (["audit", "t.csv"], ["request", "t.csv", "--forgotten", "1", "--ledger", "ledger.jsonl"]):
        done = cli(*words)
        assert (done.status, done.err.count("\n"), cause in done.err) == (2, 1, True)


def test_a_long_list_of_classes_is_no_file_name(cli):
    assert cli("audit", "hidden.npz", "--class-names", ",".join(str(n) * 40 for n in range(10))).status == 0
