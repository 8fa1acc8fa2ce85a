from dataclasses import replace

import numpy as np
import pytest
from swap_models import World

from vestige.api.swap_score import score_pairs
from vestige.errors import InputError


def halves(world, logits_for):
    return tuple(world.outputs(logits_for(split), split) for split in (world.split, world.split.swapped()))


@pytest.mark.parametrize("calibration", [0, 0.2])
def test_retraining_scores_exactly_one_even_where_forget_rows_are_easier(calibration):
    world = World(calibration=calibration, easier=4)
    result = score_pairs([world.pair(noise=0)])
    assert (result.quality, result.verdict, result.drawn_alike) == (1, "no-leak-found", False)
    first, second = result.attacks["correctness"].halves
    assert first == -second > 0.1
    assert result.plain_mia.auroc > 0.85  # the usual score accuses this model


def test_retraining_twice_with_different_seeds_is_rarely_called_a_leak():
    worlds = [World(1100, seed=seed) for seed in range(40)]
    worlds += [World(1375, calibration=0.2, seed=seed) for seed in range(40, 200)]
    results = [score_pairs([world.pair(noise=0.4)]) for world in worlds]
    assert {result.rows["forget"] for result in results} == {100}
    assert 0.93 < np.mean([result.quality for result in results]) < 0.97
    assert sum(result.verdict == "leak" for result in results) <= 10
    assert sum(result.quality_interval.high == 1 for result in results) >= 190


def test_training_noise_between_unlike_sets_is_no_leak_but_a_large_advantage_is():
    world = World(5500, easier=4, calibration=0.1)
    hotter = halves(world, lambda split: world.lifted(world.base, np.arange(5500), split is world.split))
    result = score_pairs([hotter])
    assert abs(result.attacks["correctness"].advantage.value) > 0.03
    assert (result.verdict, "not drawn alike" in result.reason) == ("inconclusive", True)
    assert score_pairs([world.pair(residue=8)]).verdict == "leak"


def test_a_shift_too_small_for_any_one_model_attack_is_still_a_leak():
    result = score_pairs([World().pair(residue=0.02, noise=0)])
    assert (result.verdict, result.side_by_side.value) == ("leak", pytest.approx(1))
    assert result.quality > 0.95


def test_the_number_of_rows_that_is_asked_for_does_settle_it():
    few = score_pairs([World(calibration=0.1).pair()])
    assert few.verdict == "inconclusive"
    assert f"{few.forget_rows_needed:,}" in few.advice
    enough = World(round(few.forget_rows_needed * 3 / 0.9), alpha=0.5, calibration=0.1)
    assert score_pairs([enough.pair()]).verdict == "no-leak-found"


@pytest.mark.parametrize("rows", [11, 33])
def test_a_handful_of_rows_neither_clears_nor_accuses(rows):
    for residue in (0, 30):
        result = score_pairs([World(rows).pair(residue, noise=0)])
        assert result.verdict == "inconclusive"
        assert result.forget_rows_needed >= 20


def test_ten_rows_can_show_a_leak():
    assert score_pairs([World(110).pair(30, noise=0)]).verdict == "leak"


def test_with_the_originals_the_advantage_is_a_share_of_theirs():
    world = World(calibration=0.1)
    pair, originals = world.pair(noise=0.1), [world.pair(residue=4)]
    result = score_pairs([pair], originals=originals)
    assert result.remaining.value == pytest.approx((1 - result.quality) / (1 - result.original_quality))
    assert (result.code, result.tolerance) == ("like-retraining", None)
    assert score_pairs([pair], originals=originals, tolerance=0.01).code == "more-records"


def test_several_pairs_average_signed_advantages_and_narrow_the_interval():
    pairs = [World(seed=seed, calibration=0.1).pair(residue=1) for seed in range(4)]
    one, four = score_pairs(pairs[:1]), score_pairs(pairs)
    attack = four.attacks[four.set_by]
    assert four.quality == pytest.approx(1 - abs(np.mean(attack.by_pair)))
    assert four.attacks["svm"].by_pair[0] == one.attacks["svm"].advantage.value
    widths = [result.quality_interval.high - result.quality_interval.low for result in (one, four)]
    assert widths[1] < 0.7 * widths[0]


@pytest.mark.parametrize("kind", ["uniform", "one class", "noise"])
def test_a_ruined_model_scores_one_but_is_never_cleared(kind):
    world = World()
    world.labels[:1000] = 0  # so that always saying 0 is 92% accurate
    logits = {
        "uniform": np.zeros_like(world.base),
        "one class": np.tile(9 * np.eye(10)[0], (1100, 1)),
        "noise": world.random.normal(size=world.base.shape),
    }[kind]
    result = score_pairs([halves(world, lambda split: logits)])
    assert (result.quality, result.verdict) == (1, "inconclusive")
    assert result.code == "guessing"


def test_a_model_that_lost_much_accuracy_is_not_cleared():
    world = World()
    damaged = halves(world, lambda split: world.lifted(world.base, np.arange(1100), -3))
    result = score_pairs([damaged], originals=[world.pair(residue=2)])
    assert (result.quality, result.verdict) == (1, "inconclusive")
    assert result.code == "ruined"
    assert result.original_quality < 0.75


def test_finding_nothing_before_unlearning_either_is_no_power():
    world = World(3300, alpha=0.5, calibration=0.1)
    pair = world.pair(noise=0.1)
    assert score_pairs([pair]).verdict == "no-leak-found"
    assert "no power" in score_pairs([pair], originals=[pair]).reason


def test_weights_bring_out_a_leak_of_the_sensitive_records():
    world = World(4400, calibration=0.1)
    sensitive = np.arange(4400) % 5 == 0
    pair = halves(world, lambda split: world.lifted(world.base, split.forget[sensitive[split.forget]], -30))
    weights = dict(zip(world.ids, sensitive * 1.0, strict=True))
    assert score_pairs([pair]).quality == pytest.approx(0.8, abs=0.05)
    assert score_pairs([pair], sensitivity=weights).quality < 0.02
    assert score_pairs([pair], sensitivity={name: 1 - w for name, w in weights.items()}).quality == 1


@pytest.mark.parametrize("residue", [0, 1])
def test_u_lira_finds_a_leak_whose_direction_differs_by_record_and_spares_retraining(residue):
    world = World(2200, calibration=0.1)
    shifts = residue * world.random.choice([-1, 1], 2200)

    def model(split):
        return world.outputs(world.lifted(world.retrained(0.2), split.forget, shifts[split.forget]), split)

    deals = [world.split.redrawn(seed) for seed in range(4)]
    shadows = [model(half) for deal in deals for half in (deal, deal.swapped())]
    result = score_pairs([(model(world.split), model(world.split.swapped()))], lira_shadows=shadows)
    others = [abs(attack.advantage.value) for name, attack in result.attacks.items() if name != "u-lira"]
    assert max(others) < 0.2  # the two-sided attack sees a little of the wider spread
    assert (result.verdict == "leak") == bool(residue)
    assert result.attacks["u-lira"].advantage.value == pytest.approx(0.8 * residue, abs=0.1)


def test_row_order_changes_nothing():
    world = World(calibration=0.1)
    pair = world.pair(residue=1)
    shuffled = tuple(half.take(world.random.permutation(1100)) for half in pair)
    assert score_pairs([shuffled]).to_json() == score_pairs([pair]).to_json()


def test_what_would_make_chance_look_like_a_leak_is_refused():
    world = World(220)
    first, second = world.pair()
    with pytest.raises(InputError, match="given twice"):
        score_pairs([(first, second), (second, first)])
    with pytest.raises(InputError, match="forget set of a model under test"):
        score_pairs([(first, second)], lira_shadows=[world.unlearned(world.split.swapped())])
    with pytest.raises(InputError, match="only one has ids"):
        score_pairs([(first, replace(second, ids=None))])
