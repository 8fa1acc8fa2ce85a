"""People, and rows that repeat, count once."""

import csv

import numpy as np
import pytest
from customers import Customers
from swap_models import World

import vestige
from vestige.audits.records.sample import Sample
from vestige.audits.units import repeated_rows, units_of


def repeated(arrays, times):
    return {key: np.repeat(values, times, axis=0) for key, values in arrays.items() if key != "ids"}


def test_the_error_of_a_contrast_comes_from_the_people():
    values, forget = np.repeat([1.0, 0.5, 0, 0, 0, 0.3], 4), np.arange(24) < 12
    found = Sample(np.arange(24), forget, np.arange(24) // 4, np.ones(24)).contrast(values)
    variance = np.var([1, 0.5, 0], ddof=1) / 3 + np.var([0, 0, 0.3], ddof=1) / 3 + 2 / 3**2
    assert (found.value, found.error**2, found.degrees_of_freedom) == pytest.approx((0.4, variance, 2))
    assert found.half_width == pytest.approx(4.3027 * found.error, abs=1e-3)


def test_no_person_is_in_two_folds():
    units = np.repeat(np.arange(20), 3)
    folds = Sample(np.arange(60), units < 10, units, np.ones(60)).folds(seed=0).reshape(20, 3)
    assert (folds == folds[:, :1]).all()
    assert np.bincount(folds[:10, 0]).tolist() == np.bincount(folds[10:, 0]).tolist() == [2] * 5


@pytest.mark.parametrize(("people", "rows"), [(400, 1), (40, 20), (10, 50), (5, 100)])
def test_honest_retraining_is_not_accused_and_its_intervals_hold_zero(people, rows):
    worlds = [Customers(people, rows, seed=seed) for seed in range(20)]
    found = [vestige.audit(world.model(), references=world.model()).records for world in worlds]
    assert "leak" not in {finding.verdict for finding in found}
    excesses = [attack.excess for finding in found for attack in finding.attacks.values()]
    assert np.mean([excess.low <= 0 <= excess.high for excess in excesses]) >= 0.92
    assert (found[0].forget_people, found[0].forget_rows) == (people, people * rows)


def test_people_are_caught_and_enough_of_them_clear_a_model():
    few, many = Customers(12, 30), Customers(300, 5)
    assert vestige.audit(few.model(residue=2), references=few.model()).verdict == "leak"
    result = vestige.audit(many.model(), references=many.model(), original=many.model(residue=2))
    assert (result.verdict, result.code) == ("no-leak-found", "like-retraining")
    assert "300 people with 1,500 rows were to be forgotten." in str(result)


@pytest.mark.parametrize("times", [8, np.arange(120) % 7 + 1], ids=["evenly", "unevenly"])
def test_repeated_rows_add_no_certainty(times):
    world = Customers(50, 1)
    model, reference = (world.model(grouped=False) for _ in range(2))
    once = vestige.audit(model, references=reference)
    often = vestige.audit(repeated(model, times), references=repeated(reference, times))
    assert "repeats among" in often.warnings[0]
    assert not once.warnings
    for name, attack in once.records.attacks.items():
        ours = often.records.attacks[name].excess
        assert ours.high - ours.low > 0.7 * (attack.excess.high - attack.excess.low)
    widths = [size.high - size.low for size in (often.records.side_by_side, once.records.side_by_side)]
    assert widths[0] == pytest.approx(widths[1], rel=0.02)


@pytest.mark.parametrize("times", [1, 5])
def test_a_forests_ties_are_no_repeats(times):
    random = np.random.default_rng(0)
    votes, labels = random.binomial(20, random.random(300)) / 20, random.integers(2, size=300)
    units = units_of(None, [np.repeat(votes, times)], np.repeat(labels, times))
    assert (len(np.unique(units)), repeated_rows(units)) == (300, 300 * (times - 1))


def test_memorised_rows_that_all_have_no_loss_are_no_repeats():
    world = Customers(60, 1)
    model = world.model(grouped=False)
    model["loss"][world.forget] = 0
    result = vestige.audit(model, random_split=True)
    assert (result.verdict, result.warnings) == ("leak", [])


def test_ids_names_and_row_order_change_no_figure():
    world = World(900, alpha=0.3, calibration=0.1, classes=3)
    models = [world.arrays(world.retrained()) | {"groups": np.arange(900) // 2} for _ in range(2)]
    order, ids, names = (world.random.permutation(900) for _ in range(3))
    others = [model | {"ids": ids, "groups": names[model["groups"]]} for model in models]
    others = [{key: values[order] for key, values in model.items()} for model in others]
    first, second = (vestige.audit(model, references=other).records for model, other in (models, others))
    assert (first.attacks, first.code) == (second.attacks, second.code)
    assert first.side_by_side.high == pytest.approx(second.side_by_side.high)


def test_the_exposed_are_ranked_first_and_named_only_when_asked(cli, tmp_path):
    world = Customers(200, 10)
    exposed = {f"c{number}" for number in range(20, 80)}
    np.savez(tmp_path / "model.npz", **world.model(residue=2.0 * np.isin(world.groups, list(exposed))))
    np.savez(tmp_path / "retrained.npz", **world.model())
    words = ["audit", tmp_path / "model.npz", "--reference", tmp_path / "retrained.npz", "--random-split"]
    done = cli(*words, "--exposure", tmp_path / "who.csv", "--report", tmp_path / "report.html")
    rows = list(csv.DictReader((tmp_path / "who.csv").read_text().splitlines()))
    marked = {row["id"] for row in rows if row["exposed"] == "True"}
    assert (done.status, len(rows)) == (0, 200)
    assert {row["id"] for row in rows[:50]} <= exposed
    assert len(marked & exposed) >= 55
    assert len(marked - exposed) <= 0.2 * len(marked)
    assert f">{rows[0]['id']}<" not in (tmp_path / "report.html").read_text()
    cli(*words, "--show-ids", "--report", tmp_path / "report.html")
    assert f">{rows[0]['id']}<" in (tmp_path / "report.html").read_text()


def test_nobody_is_marked_after_retraining_or_where_the_sets_may_differ():
    world, region = Customers(200, 2), Customers(200, 2, easier=3)
    assert vestige.audit(world.model(), references=world.model()).records.exposure.exposed == 0
    exposure = vestige.audit(region.model(), most_listed=7).records.exposure
    assert (exposure.exposed, exposure.tested, len(exposure.ranked)) == (None, 200, 7)
    assert {each.q_value for each in exposure.ranked} == {None}
