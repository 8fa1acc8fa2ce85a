import json

import numpy as np
import pytest
from small_studies import record_study, stored_jobs

import vestige
from vestige.study.engine.schedule import in_order
from vestige.study.run import plan_study
from vestige.study.tasks.judgement import trial_score


def run(study, out, **options):
    return vestige.run(study, out, workers=1, threads=1, **options)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    generator = np.random.default_rng(0)
    labels = generator.integers(4, size=800)
    features = generator.normal(size=(800, 100)) + 1.5 * np.eye(4, 100)[labels]  # mostly noise, to memorise
    np.savez(out / "noisy.npz", x=features.astype(np.float32), y=labels)
    study = record_study({"none": {}}, seeds=[0, 1], data={"name": str(out / "noisy.npz")})
    return run(study, out, export_outputs=True), out


def test_both_halves_share_one_retrained_model_which_scores_exactly_1(finished):
    result, out = finished
    labels = [label for label, _ in stored_jobs(out / "store")]
    assert [sum(label.startswith(kind) for label in labels) for kind in ("retrain", "original")] == [2, 4]
    assert result.values("quality", "records", "retrain") == [1, 1]
    best = result.groups[0].standings[0]
    assert (best.method, best.headline.value, best.verdict) == ("retrain", 1, "no-leak-found")


def test_a_memoriser_leaks_and_accuracies_stand_beside_it(finished):
    result, _ = finished
    worst = result.groups[0].standings[1]
    assert (worst.verdict, worst.headline.high < 0.8) == ("leak", True)
    beside = {"retain_accuracy", "test_accuracy", "mia_auroc", "mia_efficacy", "avg_gap", "relative_time"}
    assert all(beside <= set(cell.figures) for cell in result.cells)


def test_an_exported_pair_gets_the_same_quality_from_the_swap_command(finished, cli):
    result, out = finished
    halves = [out / "outputs/records/seed-0" / f"none-{half}.npz" for half in ("first", "second")]
    quality = json.loads(cli("swap", "score", *halves, "--json", "-").out)["quality"]
    assert round(quality, 4) == result.values("quality", "records", "none")[0]


def test_a_person_has_one_role_and_counts_once(tmp_path):
    generator, people = np.random.default_rng(0), np.arange(600) // 5
    np.savez(tmp_path / "d.npz", x=generator.normal(size=(600, 8)), y=people % 3, groups=people)
    run(record_study({"none": {}}, data={"name": str(tmp_path / "d.npz")}), tmp_path, export_outputs=True)
    half = vestige.read_outputs(tmp_path / "outputs/records/seed-0/none-first.npz")
    retain, forget, test = (set(half.groups[half.split == role]) for role in ("retain", "forget", "test"))
    assert len(forget) == len(test) > 5
    assert not (forget & test or retain & (forget | test))


def test_budgets_sizes_and_shadow_models(tmp_path):
    records = {"epsilons": [5, float("inf")], "shares": [0.8], "shadow": True, "lira_models": 2}
    result = run(record_study({"none": {}}, records, training={"epochs": 2}), tmp_path)
    assert [(group.name, group.epsilon, group.training_rows) for group in result.groups] == [
        ("epsilon=5, share=0.8", 5, 194),
        ("epsilon=inf, share=0.8", None, 194),
    ]
    assert [4.5 < cell.figures.get("epsilon_spent", 0) <= 5 for cell in result.cells] == [
        True,
        True,
        False,
        False,
    ]
    assert all("u-lira/advantage" in cell.figures for cell in result.cells)
    assert [cell.figures["quality"] for cell in result.cells if cell.method == "retrain"] == [1, 1]


def test_neither_a_search_nor_the_shadow_model_touches_a_record_under_test():
    plan = plan_study(record_study({"finetune": {"lr": [0.1, 0.2]}}, {"shadow": True}), None, False)
    (group,) = plan.groups
    judgement = group.cells[1].judgement
    half = judgement.candidates[0].rows["0/first"]
    records = {
        row for row, part in zip(half.rows.train, half.split, strict=False) if part in ("forget", "test")
    }
    assert len(records) > 100
    jobs = in_order([*group.searches[1].trials, judgement.inputs["shadow"]])
    trained = [job.candidates[0].rows for job in jobs if job.kind == "training"]
    shown = [job.candidates[0].rows.train for job in jobs if job.kind == "outputs"]
    assert (len(trained), len(shown)) == (3, 4)
    assert not any(records & set(rows) for rows in trained + shown)


def test_a_search_does_not_take_an_unfitted_head_for_forgetting():
    """Accuracies on forget, unseen and retained rows. Retraining fits the retained rows; so must a method."""
    retrained, fitted, unfitted = [0.5, 0.5, 1.0], [0.9, 0.5, 1.0], [0.6, 0.5, 0.6]
    assert trial_score(unfitted[:2], retrained[:2]) > trial_score(fitted[:2], retrained[:2])
    assert trial_score(unfitted, retrained) < trial_score(fitted, retrained)
