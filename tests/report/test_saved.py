import json

import pytest
from report_cases import CASES, page_of, result_of

from vestige.api.results import Probe
from vestige.api.saved import load_result
from vestige.errors import InputError
from vestige.results.base import Provenance
from vestige.results.probe import Probed
from vestige.stats.intervals import Estimate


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
    assert found == {f"least-predicted.{form}": start, f"detection.{form}": start}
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


def test_a_probe_without_a_verdict_loads_but_has_no_page(cli, tmp_path):
    probe = Probe(
        provenance=Provenance(version="0.1.0"),
        forgotten=[3],
        model=Probed(name="model", forget_accuracy=0.9, retain_accuracy=0.8, relearning_steps=None),
        references=[],
        original=None,
        excess=Estimate(0.1),
        target=None,
        max_steps=300,
        anamnesis_index=None,
    )
    probe.save(tmp_path / "probe.json")
    assert load_result(tmp_path / "probe.json") == probe
    assert "saved without a verdict" in cli("report", tmp_path / "probe.json").err
