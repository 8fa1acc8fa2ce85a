from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from small_studies import COMMON, run_undrawn, stored_jobs

import vestige
import vestige.methods
from vestige import InputError
from vestige.audits.records import familiarity
from vestige.study.run import plan_study

BACKDOOR = {"poisoned": 0.08, "target": 0, "trigger": True}


@pytest.fixture(scope="module")
def parity(tmp_path_factory):
    """A table of digits, labelled odd or even. Each row has an id, and its digit as a sub-class."""
    x, digits = load_digits(return_X_y=True)
    header = ["id", "digit", "split", "label", *(f"pixel{n}" for n in range(64))]
    parts = np.where(np.arange(len(x)) % 2, "test", "train")
    rows = np.c_[[f"r{n}" for n in range(len(x))], digits, parts, np.where(digits % 2, "odd", "even"), x]
    path = tmp_path_factory.mktemp("data") / "parity.csv"
    path.write_text("\n".join(map(",".join, [header, *rows])))
    return {"name": str(path), "group_column": "digit", "validation": 0}


def study(requests, methods=None, **changes):
    return {**COMMON, "requests": requests, "methods": methods or {"none": {}}, **changes}


def cells_of(result):
    assert result.failed == []
    return {(cell.group, cell.method): cell for cell in result.cells}


def test_a_backdoor_is_caught_and_retraining_closes_it(tmp_path):
    methods = {"none": {}, "finetune": {"lr": [0.001, 0.1]}}
    tables = study({"door": BACKDOOR}, methods, data={"name": "digits"})
    result = run_undrawn(tables, tmp_path, export_outputs=True)
    retrained, idle, _ = cells_of(result).values()
    assert (idle.verdict, retrained.verdict != "leak") == ("leak", True)
    assert retrained.figures["attack_success"] < 0.1 < 0.8 < idle.figures["attack_success"]
    assert min(idle.figures["test_accuracy"], retrained.figures["test_accuracy"]) > 0.85
    assert "Attack" in str(result)
    assert result.document().summary.headline.endswith("left traces of the forgotten rows")
    assert "Attack success" in (tmp_path / "paper.tex").read_text()
    exported = vestige.read_outputs(tmp_path / "outputs/request-door/seed-0/none.npz")
    assert set(exported.labels[exported.split == "forget"]) == {0}
    assert [np.sum(exported.split == part) for part in ("forget", "test")] == [round(0.08 * 1294), 359]


def test_a_sub_class_that_comes_back_after_a_later_request_is_a_leak(parity, tmp_path):
    def careless(model, request):
        """Retrains for the first request, and goes back to the original for the second."""
        if (backup := tmp_path / "backup.pt").exists():
            model.load_state_dict(torch.load(backup))
            return model
        torch.save(model.state_dict(), backup)
        return vestige.methods.train(request.factory, request.retain, request.recipe, seed=99)

    (tmp_path / "ids.txt").write_text("id\nr0\nr2\nr4\n")
    requests = {"nines": {"groups": 9}, "a few": {"after": "nines", "ids_file": str(tmp_path / "ids.txt")}}
    methods = {"none": {}, "careless": careless}
    cells = cells_of(run_undrawn(study(requests, methods, data=parity), tmp_path))
    leaks = [name for name, cell in cells.items() if cell.verdict == "leak"]
    assert leaks == [("nines", "none"), ("a few", "none"), ("a few", "careless")]
    assert "“nines”" in cells["a few", "careless"].reason
    back, never_gone = (cells["a few", name].figures["earlier_excess"] for name in ("careless", "none"))
    assert back == never_gone > 0.5
    retrained, idle = (cells["nines", method].figures for method in ("retrain", "none"))
    assert idle["alike_accuracy"] > retrained["alike_accuracy"] + 0.15


def test_only_private_files_tell_who_was_forgotten(parity, tmp_path):
    (tmp_path / "anna-berg.txt").write_text("r1234")
    requests = {"a": {"ids": ["r1000", "r1002"]}, "b": {"ids_file": str(tmp_path / "anna-berg.txt")}}
    requests = {name: {**each, "references": 1} for name, each in {**requests, "c": {"groups": 9}}.items()}
    result = run_undrawn(study(requests, data=parity), tmp_path / "out", export_outputs=True)
    saved = result.provenance.settings["requests"]
    assert (saved["a"]["ids"], saved["b"]["ids_file"], saved["c"]["groups"]) == (2, True, 1)
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    public = [path for path in files if path.stat().st_mode & 0o077]
    assert {path.parent.name for path in public} <= {"out"} < {path.parent.name for path in files}
    texts = [result.details(), *(path.read_text() for path in tmp_path.glob("out/*.*"))]
    assert not any(word in text for text in texts for word in ("r1000", "r1234", "anna"))


def test_a_released_result_is_shown_without_its_ids():
    result = vestige.load_result(Path(__file__).parents[1] / "released/format-2/study.json")
    shown = repr(result.document().sections[-1])
    assert ('"233"' in result.to_json(), '"233"' in shown, "ids = 10" in shown) == (True, False, True)


def test_classes_in_sequence_go_on_from_the_methods_own_model(tmp_path):
    requests = {"a": {"classes": 3, "references": 1}, "b": {"after": "a", "classes": "8", "references": 1}}
    cells = cells_of(
        run_undrawn(study(requests, {"bias-shift": {"shift": 30, "b": {"shift": 40}}}), tmp_path)
    )
    last = cells["b", "bias-shift"]
    assert (last.forgotten, last.verdict, last.figures["forget_accuracy"]) == (["3", "8"], "leak", 0)
    assert last.figures["distance_to_original"] == pytest.approx(np.hypot(30 + 40, 40), abs=1e-3)
    assert cells["b", "retrain"].verdict != "leak"


def test_rows_by_difficulty_are_chosen_by_a_model_and_resume(tmp_path):
    tables = study({"hard": {"hardest": 0.05, "references": 1}, "easy": {"easiest": 0.05, "references": 1}})
    assert vestige.run(tables, tmp_path, dry_run=True).needed == {"training": 1, "outputs": 1}
    cells = cells_of(run_undrawn(tables, tmp_path))
    assert vestige.run(tables, tmp_path, dry_run=True).needed == {}
    hard, easy = (cells[name, "retrain"].figures["forget_accuracy"] for name in ("hard", "easy"))
    assert hard < 0.7 < easy == 1
    before = stored_jobs(tmp_path / "store")
    run_undrawn(tables, tmp_path)
    assert stored_jobs(tmp_path / "store") == before


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"grups": "3"}, "requests.a.grups: .*Did you mean 'groups'"),
        ({"groups": "3", "hardest": 0.1}, "exactly one of"),
        ({"groups": "33"}, "1 of these groups, such as '33'"),
        ({"groups": [1, 3, 5, 7, 9]}, "every row of the class 'odd'"),
        ({"ids": ["r0", "r1", "nobody"]}, "no model is trained on 2 of these ids"),
        ({"groups": "3", "after": "a"}, "unknown earlier request 'a'"),
        ({"poisoned": 0.1}, "needs a target"),
        ({"poisoned": 0.9, "target": "odd"}, "would poison 809 rows"),
        ({**BACKDOOR, "target": "odd"}, "A table can have none"),
        ({"easiest": 0.0001}, "chooses no training row"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_before_any_training(parity, given, message):
    with pytest.raises(InputError, match=message):
        plan_study(study({"a": given}, data=parity), None, False)


def test_what_stands_out_from_the_references_decides():
    def ruling(ours, references=(-1.1, -1.0, -0.9), rows=200, unsteadiness=0.02):
        found = familiarity.Familiarity("a", False, "rank", rows, ours, references, unsteadiness)
        decided = familiarity.decide([found])
        return decided and decided.verdict

    assert [ruling(ours) for ours in (-0.7, 0.5, -2.5)] == [None, "leak", "inconclusive"]
    assert ruling(0.5, references=(-2.5, -1, 0.4)) is ruling(3, rows=5) is None
    assert [ruling(0, unsteadiness=share) for share in (0.02, 0.4)] == ["leak", None]
