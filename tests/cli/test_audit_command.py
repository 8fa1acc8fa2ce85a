import csv
import json
import subprocess
import sys

import numpy as np
import planted
import pytest

import vestige

Y = planted.labels(1000)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("hidden.npz", logits=planted.hidden(Y), labels=Y)
    for seed in range(4):
        np.savez(f"retrained-{seed}.npz", logits=planted.retrained(Y, seed=seed), labels=Y)
    return tmp_path


REFERENCES = [word for seed in (1, 2, 3) for word in ("--reference", f"retrained-{seed}.npz")]


@pytest.mark.parametrize(
    ("words", "status"),
    [(["hidden.npz"], 1), (["retrained-0.npz"], 3), (["retrained-0.npz", *REFERENCES], 0)],
)
def test_check_turns_the_verdict_into_the_exit_status(cli, folder, words, status):
    assert (cli("audit", *words, "--check").status, cli("audit", *words).status) == (status, 0)


def test_json_alone_goes_to_standard_output_and_is_strict(cli, folder):
    names = ["BaNaNa" if n == 3 else f"c{n}" for n in range(10)]
    np.savez("masked.npz", logits=planted.hidden(Y, by=np.inf), labels=Y, class_names=names)
    found = json.loads(cli("audit", "masked.npz", "--json", "-").out, parse_constant=pytest.fail)
    fixed = {
        "format": 1,
        "rows": 1000,
        "classes": 10,
        "forgotten": ["BaNaNa"],
        "recoverable": False,
        "zeros": 1000,
    }
    assert {key: found[key] for key in fixed} == fixed
    assert found["before"]["forget_accuracy"] == found["attacks"]["yeo-johnson"]["forget_accuracy"] == 0
    assert found["provenance"]["command"] == "vestige audit masked.npz --json -"


def test_the_terminal_shows_intervals_references_and_names_as_typed(cli, folder):
    names = ["[red]x\x1b[2J" if n == 3 else f"c{n}" for n in range(10)]
    np.savez("named.npz", logits=planted.hidden(Y), labels=Y, class_names=names)
    out = cli("audit", "named.npz", *REFERENCES, "--details").out
    assert "[red]x\\x1b[2J" in out
    assert "\x1b" not in out
    before = next(line for line in out.splitlines() if line.startswith("no attack"))
    assert "0.0% (0.0% to 3." in before
    assert "Given as retrained: " in out


def test_the_terminal_is_brief_and_the_details_leave_the_verdict_last(cli, folder):
    np.savez("hidden.npz", logits=planted.hidden(Y), labels=Y)
    brief = cli("audit", "hidden.npz", *REFERENCES).out
    assert sum(-(-len(line) // 100) for line in brief.splitlines()) <= 20
    detailed = cli("audit", "hidden.npz", *REFERENCES, "--details").out
    assert detailed.endswith(brief)
    assert "yeo-johnson" in detailed.removesuffix(brief)


def test_recover_writes_ids_and_names_in_input_order(cli, folder):
    ids, names = [f"r{n}" for n in range(len(Y))][::-1], list("abcdefghij")
    np.savez("named.npz", logits=planted.hidden(Y), ids=ids, class_names=names)
    assert cli("recover", "named.npz", "-o", "out.csv").status == 0
    with (folder / "out.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["id"] for row in rows] == ids
    assert np.mean([row["prediction"] == "d" for row, y in zip(rows, Y, strict=True) if y == 3]) > 0.9


@pytest.mark.parametrize("labelled", [True, False])
def test_training_rows_never_enter_a_verdict_on_classes(labelled):
    split = np.array(["train", "val", "train", "test"]).repeat(250)
    unseen, labels = split != "train", Y if labelled else None

    def audited(rows, **more):
        model, *others = (each[rows] for each in (planted.hidden(Y), planted.retrained(Y, seed=1)))
        labelling = {} if labels is None else {"labels": labels[rows]}
        return vestige.audit({"logits": model, **labelling, **more}, references=others)

    found, expected = audited(slice(None), split=split), audited(unseen)
    assert (found.rows, found.detection, found.before) == (500, expected.detection, expected.before)
    assert (found.reason, found.attacks) == (expected.reason, expected.attacks)
    with pytest.raises(vestige.InputError, match="marks every row as trained on"):
        audited(~unseen, split=split[~unseen])


def test_predict_keeps_what_an_audit_must_know_about_the_rows(tmp_path):
    def predicted(words, **options):
        rows = "".join(f"{row % 7},{row % 2},c{row // 3},{words[row // 30]}\n" for row in range(60))
        (tmp_path / "t.csv").write_text(f"x,label,customer_id,split\n{rows}")
        return vestige.predict(lambda x: np.c_[x[:, 0] - 3.5, -x[:, 0]], tmp_path / "t.csv", **options)

    assert predicted(["train", "val"], part="all").split.tolist() == ["retain"] * 30 + ["test"] * 30
    assert predicted(["forget", "test"]).groups.tolist() == [f"c{row // 3}" for row in range(60)]
    assert predicted(["forget", "test"], group_column="").groups is None


def with_nan():
    logits = planted.hidden(Y)
    logits[6, 2] = np.nan
    np.savez("bad.npz", logits=logits)


@pytest.mark.parametrize("command", [["audit", "--json", "out"], ["recover", "-o", "out"]])
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["bad.npz"], "NaN"),
        (["empty.csv"], "empty"),
        (["ragged.csv"], "3"),
        (["missing.npz"], "missing.npz"),
        (["hidden.npz", "--forgotten", "cat"], "unknown class 'cat'"),
        (["hidden.npz", *(word for n in range(10) for word in ("--forgotten", n))], "every class"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_no_file(cli, folder, command, words, message):
    with_nan()
    (folder / "empty.csv").touch()
    (folder / "ragged.csv").write_text("a,b,c\n0.1,0.2,0.7\n0.5,0.5\n0.1,0.2,0.7\n")
    done = cli(*command, *words)
    assert (done.status, done.out, len(done.err.splitlines())) == (2, "", 1)
    assert words[0] in done.err
    assert message in done.err
    assert not (folder / "out").exists()


@pytest.mark.parametrize(
    "flag",
    [["--share", "1.5"], ["--kappa", "2"], ["--kappa", "nan"], ["--delta", "5"], ["--threshold", "otso"]],
)
def test_a_bad_setting_is_named(cli, folder, flag):
    done = cli("audit", "hidden.npz", *flag)
    assert done.status == 2
    assert flag[0][2:] in done.err


def test_no_command_overwrites_its_input(cli, folder):
    kept = (folder / "hidden.npz").read_bytes()
    for words in (["audit", "--json"], ["audit", "--report"], ["recover", "-o"]):
        assert cli(*words, "./hidden.npz", "hidden.npz").status == 2
    assert (folder / "hidden.npz").read_bytes() == kept


def test_an_audit_imports_nothing_heavy(folder):
    script = (
        "import sys, vestige; vestige.audit('hidden.npz'); vestige.recover('hidden.npz');"
        "print([m for m in ('torch', 'sklearn', 'scipy.stats', 'matplotlib', 'polars') if m in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
