import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
from sklearn.datasets import load_digits
from small_studies import EXAMPLES, TEXT, class_study, findings, run_undrawn, stored_jobs

import vestige
from vestige.results.study import StudyResult
from vestige.study.engine.schedule import survey
from vestige.study.engine.store import Store
from vestige.study.plan.groups import reference_seeds
from vestige.study.run import plan_study
from vestige.study.tasks import judgement
from vestige.study.tasks.class_judging import attacker_rows
from vestige.study.tasks.judgement import trial_score

METHODS = {"bias-shift": {"shift": [0.01, 25]}, "copy": {"use": "bias-shift"}}
CLASSES = {"single": ["3", "8"], "imbalance": [0.5], "test_sizes": [1.0], "probes": True}
STUDY = class_study(METHODS, CLASSES, seeds=[0, 1])


def run(study, out, **options):
    return vestige.run(study, out, workers=1, threads=1, device="cpu", **options)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    return run(STUDY, out, export_outputs=True), out


@pytest.fixture
def store(finished, tmp_path):
    return shutil.copytree(finished[1] / "store", tmp_path / "store")


def needed(study, store):
    return survey(plan_study(study, None, False).goals, Store(store)).needed


def test_a_hidden_class_leaks_and_retraining_is_not_accused(finished):
    result, _ = finished
    hidden = [cell.verdict for cell in result.cells if cell.method == "bias-shift"]
    assert hidden[:2] == ["leak", "leak"]
    assert "no-leak-found" not in hidden  # 35 rows and one reference are not always enough for the 8
    assert {cell.verdict for cell in result.cells if cell.method == "retrain"} <= {
        "no-leak-found",
        "inconclusive",
    }
    assert result.values("forget_accuracy", "single-class", "bias-shift") == [0] * 4
    assert result.mean("rebalance/forget_accuracy", "single-class", "bias-shift").value > 0.7


def test_the_original_and_the_features_show_in_the_figures(finished):
    for name in ("resemblance", "feature_excess"):
        retrained, hidden = (
            finished[0].values(name, "single-class", each) for each in ("retrain", "bias-shift")
        )
        assert max(retrained) < min(hidden)


def test_a_retrained_model_is_never_its_own_reference(finished):
    assert [reference_seeds(seed, [0, 1, 2], 3) for seed in (0, 1, 2)] == [[1, 2, 3], [0, 2, 3], [0, 1, 3]]
    assert reference_seeds(7, [7], 2) == [0, 1]
    first, second = (
        c.figures["excess"] for c in finished[0].cells if (c.method, c.forgotten) == ("retrain", ["8"])
    )
    assert first == -second != 0
    figures = [cell.figures for cell in finished[0].cells if cell.forgotten == ["8"]]
    assert all(each["distance"] == abs(each["excess"]) for each in figures)


def test_the_search_is_recorded_and_a_copy_of_a_method_ties_with_it(finished):
    (group,) = finished[0].groups
    choice = group.choices[1]
    assert choice.settings == {"shift": 25}
    assert choice.trials[0].score < -0.5 < choice.trials[1].score
    *_, copies = group.comparisons
    assert (copies.first, copies.second, copies.winner) == ("bias-shift", "copy", None)
    assert (
        copies.difference.value == 0 < group.standings[0].headline.value < group.standings[1].headline.value
    )


def test_a_search_is_blind_to_the_test_rows_and_can_be_made_for_each_target(tmp_path):
    x, y = load_digits(return_X_y=True)

    def choices(name, test_labels):
        np.savez(tmp_path / name, x_train=x[:700], y_train=y[:700], x_test=x[-300:], y_test=test_labels)
        classes = {"single": ["3", "8"], "search_each": True}
        study = class_study({"bias-shift": {"shift": [3, 25]}}, classes, data={"name": str(tmp_path / name)})
        return [choice for choice in run_undrawn(study, tmp_path / "out").groups[0].choices if choice.trials]

    three, eight = choices("true.npz", y[-300:])
    assert [three, eight] == choices("scrambled.npz", y[-300:][::-1])
    assert (three.forgotten, eight.forgotten, three.trials != eight.trials) == (["3"], ["8"], True)


def test_ruining_a_model_scores_below_leaving_it_alone():
    assert trial_score([0.2, 0.8], [0.0, 0.9]) == pytest.approx(-0.4)
    ruined, idle, good = (trial_score(ours, [0.0, 0.9]) for ours in ([0.0, 0.1], [0.9, 0.9], [0.0, 0.95]))
    assert ruined < idle < good == 0


def test_a_search_that_ends_on_the_edge_of_its_list_says_so(tmp_path):
    lists = {"short": [0.01, 1, 2.5], "enough": [0.01, 25, 30]}
    result = run_undrawn(
        class_study({name: {"use": "bias-shift", "shift": lists[name]} for name in lists}), tmp_path
    )
    assert [choice.at_edge for choice in result.groups[0].choices] == [[], ["shift"], []]
    assert any(warning.endswith("may lie beyond: short at shift = 2.5.") for warning in result.warnings)


def test_figures_with_known_answers(finished):
    retrained, shifted, _ = (cell.figures for cell in finished[0].cells[:3])
    assert shifted["distance_to_original"] == 25
    assert shifted["distance_to_other_classes"] == pytest.approx(25 * 2**0.5, abs=1e-3)
    assert (shifted["train_forget_accuracy"], shifted["mia_efficacy"]) == (0, 1)
    assert shifted["test-size=1/rebalance/forget_gain"] == shifted["rebalance/forget_accuracy"]
    assert 0.85 * shifted["retain_accuracy"] < shifted["test_accuracy"] < 0.95 * shifted["retain_accuracy"]
    # This attack flags about as many rows as the class has, so its precision is near its recall.
    assert shifted["rebalance/precision"] == pytest.approx(shifted["rebalance/forget_accuracy"], abs=0.1)
    gaps = ("train_forget_accuracy", "train_retain_accuracy", "retain_accuracy", "mia_efficacy")
    assert shifted["avg_gap"] == pytest.approx(
        np.mean([abs(shifted[n] - retrained[n]) for n in gaps]), abs=1e-4
    )
    assert shifted["probe_excess"] == pytest.approx(shifted["probe_accuracy"] - retrained["probe_accuracy"])
    assert [retrained[name] for name in ("avg_gap", "probe_excess", "relative_time")] == [0, 0, 1]


def test_data_conditions_keep_the_right_rows():
    labels = np.repeat([0, 1, 2], [30, 30, 31])
    scarce = attacker_rows("imbalance", 0.25, labels, np.array([1]), 0)
    assert np.bincount(labels[scarce]).tolist() == [30, 7, 31]
    assert (
        np.bincount(labels[attacker_rows("test-size", 1 / 3, labels, np.array([1]), 0)]).tolist() == [10] * 3
    )


def test_the_files_hold_the_result(finished):
    result, out = finished
    assert StudyResult.model_validate_json((out / "results.json").read_text()).cells == result.cells
    header, *rows = csv.reader((out / "results.csv").read_text().splitlines())
    assert result.provenance.settings["devices"] == ["cpu"]
    assert header[-2:] == ["metric", "value"]
    assert [(row[-2], float(row[-1])) for row in rows] == [x for c in result.cells for x in c.figures.items()]
    assert {row[-2] for row in rows} == set(result.metrics)
    assert "| bias-shift | 0.0 ± 0.0 |" in (out / "tables.md").read_text()
    assert r"bias-shift & 0.0 $\pm$ 0.0 &" in (out / "tables.tex").read_text()
    assert r"forget\_accuracy (\%)" in (out / "tables.tex").read_text()
    assert "bias-shift" in (out / "report.html").read_text()


def test_exported_outputs_give_the_audit_the_same_answer(finished):
    result, out = finished
    for cell in (cell for cell in result.cells if cell.method == "bias-shift"):
        folder = out / "outputs" / f"forget-{cell.forgotten[0]}" / f"seed-{cell.seed}"
        audit = vestige.audit(
            folder / "bias-shift.npz",
            forgotten=cell.forgotten,
            references=[folder / "reference-1.npz"],
            original=folder / "original.npz",
        )
        excess = audit.excess and round(audit.excess.value, 4)
        assert (audit.verdict, excess, audit.features) == ("leak", cell.figures.get("excess"), 32)
        if set_aside := audit.references[0].set_aside:
            assert any(set_aside in warning for warning in result.warnings)


def test_only_what_is_new_is_computed(store):
    assert needed(STUDY, store) == {}
    assert needed({**STUDY, "methods": {**METHODS, "copy": {"use": "bias-shift", "shift": 25}}}, store) == {}
    more_methods = needed({**STUDY, "methods": {**METHODS, "finetune": {}}}, store)
    assert (more_methods["training"], more_methods["unlearning"], more_methods["judging"]) == (0, 4, 4)
    assert needed({**STUDY, "seeds": [0, 1, 2]}, store)["training"] == 3


def test_another_version_judges_again_and_trains_nothing(store, monkeypatch):
    monkeypatch.setattr(judgement, "code_digest", lambda: "edited")
    assert needed(STUDY, store) == {"judging": 8, "probing": 8}


def test_other_rows_miss_the_store(store):
    assert needed({**STUDY, "data": {**STUDY["data"], "validation": 0.11}}, store)["training"] == 6


def test_changing_one_weight_repeats_what_follows_from_it(store):
    (path,) = [
        manifest.with_name("weights.safetensors")
        for manifest in store.glob("entries/*/*/manifest.json")
        if json.loads(manifest.read_text())["entry"]["facts"]["job"] == "original (seed 1)"
    ]
    weights = safetensors.torch.load(path.read_bytes())
    next(iter(weights.values())).view(-1)[0] += 1
    shutil.rmtree(path.parent)
    Store(store).put(path.parent.name, path.name, safetensors.torch.save(weights), {"seconds": 1})
    counts = needed(STUDY, store)
    assert (counts["training"], counts["unlearning"], counts["judging"]) == (0, 2, 4)


def test_a_corrupted_entry_is_made_again_and_nothing_else(finished, store, tmp_path):
    before = stored_jobs(store)
    next(store.glob("entries/*/*/weights.safetensors")).write_bytes(b"rubbish")
    result = run_undrawn(STUDY, tmp_path)
    assert len(stored_jobs(store) - before) == 1
    assert findings(tmp_path) == findings(finished[1])
    assert "set aside" in result.warnings[0]


def test_a_dry_run_counts_and_writes_nothing(cli, tmp_path):
    (tmp_path / "study.toml").write_text(TEXT)
    finished = cli("run", tmp_path / "study.toml", "--out", tmp_path / "out", "--dry-run")
    assert (finished.status, "4 needed, 0 cached" in finished.out) == (0, True)
    assert not (tmp_path / "out").exists()


OWN = """
import helper

def shift(model, request):
    request.head(model).bias.data[list(request.classes)] -= helper.SHIFT
    request.notes.append("Only the bias moved.")

def crash(model, request):
    raise KeyError("a bug")

def hook(model, request):
    model.register_forward_hook(lambda layer, inputs, logits: -logits)

def always(outputs, forgotten):
    return outputs.predictions * 0 + forgotten[0]
"""


def test_own_code_takes_part_and_is_keyed_on_all_its_source(store, tmp_path):
    shutil.copy(EXAMPLES / "my_method.py", tmp_path)
    (tmp_path / "own.py").write_text(OWN)
    text = TEXT.replace("references = 1", 'references = 1\nattacks = ["own:always"]')
    (tmp_path / "study.toml").write_text(text + '[methods."own:shift"]\n[methods."my_method:ResetAndRepair"]')
    for shift in (10, 20):
        (tmp_path / "helper.py").write_text(f"SHIFT = {shift}")
        before = stored_jobs(store)
        *_, own, example = run(tmp_path / "study.toml", tmp_path).cells
        assert own.figures["distance_to_original"] == shift
    assert [label for label, _ in stored_jobs(store) - before] == ["own:shift (forgetting 3, seed 0)"]
    assert (own.figures["own:always/forget_accuracy"], own.figures["own:always/retain_accuracy"]) == (1, 0)
    assert own.notes == ["Only the bias moved."]
    assert all(own.notes[0] in (tmp_path / name).read_text() for name in ("report.html", "tables.md"))
    assert example.figures["forget_accuracy"] < 0.1 < 0.8 < example.figures["retain_accuracy"]


def test_failures_become_cells_and_the_rest_go_on(cli, store, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    (tmp_path / "helper.py").write_text("")
    broken = '[methods."own:crash"]\n[methods."own:hook"]\n[methods.gradient-ascent]\nlr = 1e30\n'
    (tmp_path / "study.toml").write_text(TEXT + broken + '[methods.idle]\nuse = "finetune"\nlr = 0')
    finished = cli("run", tmp_path / "study.toml", "--out", tmp_path, "--workers", 1, "--threads", 1)
    assert finished.status == 4
    assert "idle had no effect" in finished.out
    cells = {cell["method"]: cell for cell in findings(tmp_path)[0]}
    assert [name for name, cell in cells.items() if cell["verdict"]] == ["retrain", "bias-shift", "idle"]
    assert "KeyError: 'a bug'" in cells["own:crash"]["reason"]
    assert "stores only weights" in cells["own:hook"]["reason"]
    assert "Lower" in cells["gradient-ascent"]["reason"]
    assert "own:crash,3,0,failed,failed,1.0" in (tmp_path / "results.csv").read_text()


def test_nothing_from_an_earlier_study_lies_beside_the_new_results(finished, tmp_path, monkeypatch):
    out = shutil.copytree(finished[1], tmp_path / "out")
    (out / "outputs" / "mine.txt").write_text("not an export")
    folder = Path("forget-3/seed-0")
    run_undrawn(class_study({"bias-shift": {"shift": 0.01}}), out)
    exported = {path.relative_to(out / "outputs") for path in out.glob("outputs/**/*.*")}
    names = ("retrain", "bias-shift", "original", "reference-1")
    assert exported == {Path("mine.txt"), *(folder / f"{name}.npz" for name in names)}
    assert (out / "earlier-outputs" / folder / "copy.npz").exists()
    assert 3 in vestige.read_outputs(out / "outputs" / folder / "bias-shift.npz").predictions

    monkeypatch.setattr("vestige.report.html.page", lambda result: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(class_study({"none": {}}), out)
    assert [(out / name).exists() for name in ("results.json", "report.html")] == [True, False]


def test_the_store_command_removes_only_what_no_given_study_needs(cli, store, tmp_path):
    (tmp_path / "study.toml").write_text(TEXT)
    (tmp_path / "other.toml").write_text(TEXT.replace("width = 32", "width = 8"))
    (store / "entries" / "notes.txt").write_text("mine")
    before = stored_jobs(store)
    assert f"models {len(before)} " in " ".join(cli("store", tmp_path).out.split())
    assert "Add --remove" in cli("store", store, "--keep", tmp_path / "study.toml").out
    refused = [["--remove"], ["--remove", "--keep", tmp_path / "other.toml"]]
    assert [cli("store", store, *flags).status for flags in refused] == [2, 2]
    assert stored_jobs(store) == before
    assert "Removed" in cli("store", store, "--keep", tmp_path / "study.toml", "--remove").out
    assert (len(stored_jobs(store)), (store / "entries" / "notes.txt").exists()) == (4, True)
    assert needed(tmp_path / "study.toml", store).keys() <= {"judging", "distances"}


def test_bfloat16_gives_other_models_and_the_same_verdicts(store, tmp_path):
    study = class_study({"bias-shift": {"shift": 25}}, training={**STUDY["training"], "bfloat16": True})
    assert needed(study, store)["training"] == 3
    retrained, hidden = run_undrawn(study, tmp_path).cells
    assert (retrained.verdict != "leak", hidden.verdict) == (True, "leak")
    assert retrained.figures["retain_accuracy"] > 0.85
