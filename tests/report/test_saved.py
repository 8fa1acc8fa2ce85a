import json
from pathlib import Path

import pytest
from report_cases import CASES, Read, page_of, result_of

from vestige.api.saved import load_result
from vestige.errors import InputError


@pytest.fixture
def saved(tmp_path):
    result_of("no labels").save(tmp_path / "audit.json")
    return tmp_path / "audit.json"


@pytest.mark.parametrize("case", CASES)
def test_a_result_comes_back_as_it_was_saved(case, tmp_path):
    result = result_of(case)
    result.save(tmp_path / "result.json")
    loaded = load_result(tmp_path / "result.json")
    assert type(loaded) is type(result)
    assert loaded.to_json() == result.to_json()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_shells_redirection_may_change_the_encoding(tmp_path, encoding):
    text = result_of("odd names").to_json()
    (tmp_path / "result.json").write_text(text, encoding=encoding)
    assert load_result(tmp_path / "result.json").to_json() == text


def edited(**changes):
    return lambda text: json.dumps(json.loads(text) | changes)


def without(key):
    return lambda text: json.dumps({name: value for name, value in json.loads(text).items() if name != key})


def test_a_key_that_a_later_version_added_is_ignored(saved):
    saved.write_text(edited(novelty=1)(saved.read_bytes()))
    assert load_result(saved).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (edited(format=2, kind="other"), "has result format 2, and this Vestige reads up to 1. Upgrade"),
        (edited(kind="other"), "unknown kind 'other'"),
        (edited(format=True), "no format number"),
        (without("format"), "no format number"),
        (without("kind"), "no kind"),
        (without("verdict"), "is damaged: verdict: Field required"),
        (edited(verdict="fine"), "is damaged: verdict: Input should be 'leak'"),
        (edited(rows="many"), "is damaged: rows: Input should be a valid integer"),
        (edited(excess={"value": float("nan")}), "is damaged: excess.value: Input should be a finite"),
        (
            edited(trade_offs={"msp": {"retain_loss": [0, 1], "forget_accuracy": [0]}}),
            "is damaged: trade_offs.msp: its lists do not match",
        ),
        (lambda text: text[:300], "cut short: the JSON breaks off at line"),
        (lambda text: "", "it is not JSON"),
        (lambda text: "<!doctype html>", "it is not JSON"),
        (lambda text: "[1, 2]", "is not a Vestige result"),
        (lambda text: "[" * 100_000, "it is not JSON"),
    ],
)
def test_a_bad_file_gets_one_clear_error_and_no_report(cli, saved, damage, message):
    saved.write_text(damage(saved.read_text(encoding="utf-8")), encoding="utf-8")
    done = cli("report", saved)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert done.err.startswith(f"error: {saved}: ")
    assert message in done.err
    assert list(saved.parent.iterdir()) == [saved]


def test_what_is_no_text_file_is_refused(tmp_path):
    (tmp_path / "outputs.npz").write_bytes(b"PK\x03\x04\xff\xfe\x93")
    for name, message in {
        "outputs.npz": "not JSON",
        "absent.json": "cannot be read",
        "": "cannot be read",
    }.items():
        with pytest.raises(InputError, match=message):
            load_result(tmp_path / name)


def test_the_command_renders_the_same_page_beside_the_result(cli, saved):
    done = cli("report", saved)
    assert (done.status, done.out) == (0, f"Report: {saved.with_suffix('.html')}\n")
    assert saved.with_suffix(".html").read_text(encoding="utf-8") == page_of("no labels")


@pytest.mark.parametrize(("form", "start"), [("pdf", b"%PDF"), ("png", b"\x89PNG")])
def test_the_command_saves_the_figures(cli, tmp_path, monkeypatch, form, start):
    monkeypatch.chdir(tmp_path)
    result_of("nothing forgotten").save("a.json")
    assert cli("report", "a.json", "-o", "b.html", "--figures", "c", "--figure-format", form).status == 0
    found = {path.name: path.read_bytes()[:4] for path in (tmp_path / "c").iterdir()}
    assert found == {f"detection.{form}": start}
    assert (tmp_path / "b.html").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["audit.json", "-o", "report.pdf"], "print it from a browser"),
        (["audit.json", "--figures", "audit.json"], "--figures takes a folder"),
        (["copy.html"], "is also an input"),
    ],
)
def test_the_command_refuses_a_bad_target(cli, saved, monkeypatch, words, message):
    monkeypatch.chdir(saved.parent)
    saved.with_name("copy.html").write_bytes(saved.read_bytes())
    before = {path: path.read_bytes() for path in saved.parent.iterdir()}
    done = cli("report", *words)
    assert done.status == 2
    assert message in done.err
    assert {path: path.read_bytes() for path in saved.parent.iterdir()} == before


@pytest.mark.parametrize(
    ("name", "verdict", "basis", "advice"),
    [
        ("format-1/audit", "leak", "Statistics", "Do not treat the class as forgotten"),
        ("format-1/swap", "leak", "Statistics", "Act on the reason above"),
        ("format-1/probe", "inconclusive", "Too little", "Run vestige.probe again"),
        ("format-1/study", None, "Statistics", "audit it on your own model"),
        ("format-2/audit", "leak", "Statistics", "Do not treat the class as forgotten"),
        ("format-2/records", "inconclusive", "Statistics", "Audit about 2,100 forgotten people"),
        ("format-2/column", "inconclusive", "Too little", "take it out of the inputs"),
        ("format-2/study", None, "Statistics", "audit it on your own model"),
    ],
)
def test_a_released_result_is_upgraded_once_and_has_a_first_screen(name, verdict, basis, advice, tmp_path):
    result = load_result(Path(__file__).parents[1] / "released" / f"{name}.json")
    first = result.document().summary
    assert (first.verdict, first.rests_on.startswith(basis), advice in first.advice) == (verdict, True, True)
    assert result.details().endswith(str(result))
    result.save(tmp_path / "again.json")
    assert load_result(tmp_path / "again.json") == result


def test_a_released_leak_in_plain_sight_is_known_by_its_code(saved):
    fields = json.loads(without("basis")(saved.read_bytes()))
    saved.write_text(json.dumps(fields | {"verdict": "leak", "code": "only-head-changed"}))
    assert "Evidence Plain sight" in Read(load_result(saved).to_html()).first_screen
