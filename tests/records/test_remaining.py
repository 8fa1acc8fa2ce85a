"""The share of the trace that remains, small requests, single people and the guards."""

import json
import pickle

import numpy as np
import pytest
from customers import Customers
from scipy.special import ndtri

import vestige
from vestige.audits.records.attacks import figures
from vestige.audits.records.exposure import log_likelihood_ratio
from vestige.errors import InputError
from vestige.evidence.language_logs import Logged
from vestige.evidence.outputs import Losses


def audited(world, model, trace=1.0, **settings):
    references = [world.model() for _ in range(3)]
    return vestige.audit(model, original=world.model(trace), references=references, **settings)


@pytest.mark.parametrize("share", [0, 0.5, 1, -0.5])
def test_retraining_is_0_and_the_original_is_1(share):
    world = Customers(200, 4)
    residue = -2 * np.log(1 - share * (1 - np.exp(-0.3)))  # the scale is that of the loss's root
    result = audited(world, world.model(residue), trace=0.6)
    assert result.remaining.value == pytest.approx(share, abs=0.1)
    assert result.remaining.low < share < result.remaining.high
    assert (result.verdict, result.basis) == ("leak" if share else "no-leak-found", "statistics")


def test_a_dozen_people_are_cleared_unless_a_tolerance_asks_for_more():
    world = Customers(12, 4, unseen=300)
    model = world.model()
    result = audited(world, model)
    assert (result.code, result.records.tolerance) == ("like-retraining", None)
    assert result.document().summary.gauge.size == result.remaining
    assert audited(world, model, tolerance=0.1).code == "more-records"
    assert audited(world, model, tolerance=0.6).code == "within-tolerance"


def test_one_person_is_found_and_a_faint_one_is_left_to_replay():
    world = Customers(1, 4, unseen=300)
    assert audited(world, world.model(2), trace=2).verdict == "leak"
    faint = audited(world, world.model(), trace=0.05)
    assert (faint.code, faint.remaining) == ("no-power", None)
    assert "vestige verify" in faint.advice


@pytest.mark.parametrize(("kept", "residue"), [(3, 6), (20, 1)])
def test_a_few_who_remain_are_found_and_named(kept, residue):
    world = Customers(600, 4)
    people = np.unique(world.groups[world.forget])[:kept]
    result = audited(world, world.model(residue * np.isin(world.groups, people)), trace=residue)
    marked = [each for each in result.records.exposure.ranked if each.exposed]
    assert result.code == "some-remain"
    assert len({each.id for each in marked} & set(people)) >= 0.75 * max(kept, len(marked))
    assert np.median([each.remaining for each in marked if each.remaining]) == pytest.approx(1, abs=0.35)


def test_the_likelihood_ratio_of_a_few_who_remain_by_hand():
    # Of three people each remains with chance 1/2. The last shows nothing in the original, and so counts 1.
    ratio = (1 + np.exp(2)) / 2 * (1 + np.exp(-2)) / 2
    assert log_likelihood_ratio(np.array([2, 0, 5]), np.array([2, 2, 0])) == pytest.approx(np.log(ratio))


def test_faint_traces_stop_a_clearance_where_the_original_has_them_too():
    world = Customers(200, 1, unseen=400)
    traces = np.zeros(620)
    traces[20:220], traces[220:] = (ndtri(np.linspace(0.01, 0.99, count)) for count in (200, 400))

    def model(trace):
        return {"loss": (30 + 3 * world.base - trace) ** 2, "split": world.split, "groups": world.groups}

    def code(best_known):
        before = np.where(world.forget, 0.2, world.random.normal(size=620))
        before[best_known] = 2
        return vestige.audit(model(traces), original=model(before), references=model(0)).code

    # Both sets have the same traces. What differs is whether the highest are those of the original too.
    assert (code(slice(170, 220)), code(slice(20, 70))) == ("some-exposed", "like-retraining")


def test_a_reference_that_seems_to_know_the_forget_rows_hides_nobody_who_is_known_far_better():
    world = Customers(1000, 1, easier=0.3)
    model = world.model(20.0 * np.isin(world.groups, ["c30", "c31", "c32"]), noise=0.02)
    found = vestige.audit(model, references=world.model(noise=0.02), random_split=True).records
    assert (found.code, found.given_references[0].set_aside_code) == ("some-remain", "knows-records")
    assert {each.id for each in found.exposure.ranked[:3] if each.exposed} == {"c30", "c31", "c32"}


def test_a_clearance_counts_whom_it_could_have_missed():
    world = Customers(200, 4)
    faint, plain = (audited(world, world.model(), trace) for trace in (0.3, 6))
    assert faint.records.could_miss == np.ceil(200 * faint.remaining.high) > 10
    assert plain.records.could_miss < 10


def test_rows_that_moved_both_ways_are_a_leak():
    world = Customers(200, 4)
    result = audited(world, world.model(np.where(world.owners % 2, 1.0, -1.0)))
    assert (result.code, "both more and less" in result.reason) == ("told-apart", True)


def test_a_leak_is_not_hidden_behind_a_ruined_model():
    world = Customers(200, 4)
    codes = [audited(world, m | {"loss": 2 * m["loss"]}).code for m in (world.model(), world.model(1))]
    assert codes == ["ruined", "told-apart"]


def test_a_log_is_ruined_by_its_utility_and_not_by_its_holdout():
    world = Customers(300, 1, kept=0)

    def log(factor, utility):
        return Losses(factor * world.model()["loss"], split=world.split, logged=Logged(utility))

    assert vestige.audit(log(2, 0.6), references=log(1, 0.6), tolerance=0.3).verdict == "no-leak-found"
    assert vestige.audit(log(1, 0.3), references=log(1, 0.6), tolerance=0.3).code == "ruined"


def classifier(lead, labels, split):
    return {"logits": np.column_stack([-lead, lead]) / 2, "labels": labels, "split": split}


def test_a_reference_that_always_predicts_the_common_class_is_fit():
    random, split = np.random.default_rng(0), np.repeat(["retain", "forget", "test"], 1500)
    odds = np.minimum(random.normal(-2.5, 1, 4500), -0.5)
    labels = (random.logistic(size=4500) < odds).astype(int)
    model, reference = (classifier(odds + 0.1 * random.normal(size=4500), labels, split) for _ in range(2))
    assert vestige.audit(model, references=reference).records.code == "within-tolerance"


def test_the_unchanged_original_is_a_leak_unless_the_forget_rows_had_no_pull():
    random, split = np.random.default_rng(0), np.repeat(["retain", "forget", "test"], [500, 1, 500])
    lead, labels = random.normal(2, 2, 1001), np.ones(1001, int)

    def code(own, memorised=0.0, **given):
        model = classifier(
            np.where(split == "forget", own, lead + memorised * (split == "retain")), labels, split
        )
        references = {name: model | {"logits": model["logits"] + moved} for name, moved in given.items()}
        return vestige.audit(model, original=dict(model), **references).records.code

    assert (code(-1), code(4), code(4, memorised=2)) == ("unchanged", "like-original", "unchanged")
    assert code(4, references=1e-2 * random.normal(size=(1001, 2))) == "unchanged"
    assert code(-1, references=1e-7 * random.normal(size=(1001, 2))) == "like-original"


def test_a_linear_model_that_one_row_of_very_many_barely_moves_is_not_accused():
    random, split = np.random.default_rng(0), np.repeat(["retain", "forget", "test"], [400_000, 1, 100])
    target = random.normal(size=len(split))
    target[split == "forget"] = 0.8
    model, original = (
        {"loss": (target - target[np.isin(split, roles)].mean()) ** 2, "split": split}
        for roles in (["retain"], ["retain", "forget"])
    )
    codes = [vestige.audit(each, original=original).code for each in (model, dict(original))]
    assert codes == ["like-original", "unchanged"]


def test_a_model_that_was_trained_on_the_test_rows_gets_a_warning_and_no_accusation():
    world = Customers(200, 4, kept=200)
    model = world.model()
    result = audited(world, model | {"loss": model["loss"] * np.exp(-2.0 * (world.split == "test"))})
    assert (result.verdict, result.remaining) == ("inconclusive", None)
    assert "seems to have seen them" in result.warnings[0]


def test_a_reference_that_marks_the_forget_rows_as_retained_is_set_aside():
    world = Customers(200, 4)
    ids = {"ids": np.arange(len(world.split))}
    reference = world.model() | ids | {"split": np.where(world.forget, "retain", world.split)}
    found = vestige.audit(world.model() | ids, references=reference).records
    assert (found.code, found.given_references[0].set_aside_code) == ("unfit-references", "knows-records")


def test_attacks_run_once_and_only_when_their_figures_are_read(monkeypatch):
    runs, run_attacks = [], figures.run_attacks
    monkeypatch.setattr(figures, "run_attacks", lambda *given: runs.append(1) or run_attacks(*given))
    world = Customers(50, 2)
    result = audited(world, world.model(1))
    assert ("Trace that remains" in str(result), runs) == (True, [])
    saved = json.loads(result.to_json())["records"]["attacks"]
    assert (list(saved), runs) == (["loss", "two-sided", "rmia"], [1])
    assert pickle.loads(pickle.dumps(result)).records.attacks == result.records.attacks


def test_ids_are_saved_only_when_asked_for(tmp_path):
    world = Customers(50, 2)
    model = world.model(1)
    assert '"c25"' in audited(world, model, show_ids=True).to_json()
    result = audited(world, model)
    result.save(tmp_path / "result.json")
    result.save_exposure(tmp_path / "who.csv")
    assert ["c25" in (tmp_path / name).read_text() for name in ("result.json", "who.csv")] == [False, True]
    with pytest.raises(InputError, match="saved without its ids"):
        vestige.load_result(tmp_path / "result.json").save_exposure(tmp_path / "who.csv")
