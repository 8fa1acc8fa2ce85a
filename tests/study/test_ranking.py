import pytest

from vestige.results.study import Cell
from vestige.study.results.ranking import rank


def cells(**values):
    return [
        Cell(group="g", method=method, seed=seed, verdict=None, reason="diverged")
        if value is None
        else Cell(group="g", method=method, seed=seed, verdict="leak", reason="", figures={"x": value})
        for method, each in values.items()
        for seed, value in enumerate(each)
    ]


def test_pairing_sees_a_steady_gap_under_large_differences_between_seeds():
    standings, (comparison,) = rank(cells(a=[1.9, 11, 21.1], b=[1, 10, 20]), "x", higher_wins=False)
    assert [(each.method, each.rank) for each in standings] == [("b", 1), ("a", 2)]
    assert comparison.difference.value == pytest.approx(1)
    assert comparison.difference.low == pytest.approx(1 - 4.302653 * 0.1 / 3**0.5)
    assert rank(cells(a=[1.9, 11, 21.1], b=[1, 10, 20]), "x", higher_wins=True)[1][0].winner == "a"


@pytest.mark.parametrize(("a", "b"), [([1, 2, 3], [1, 2, 3]), ([1, 2, 3], [2, 1, 4]), ([1], [9])])
def test_copies_noise_and_single_pairs_are_ties(a, b):
    standings, _ = rank(cells(a=a, b=b), "x", higher_wins=False)
    assert [(each.rank, each.tied_with) for each in standings] == [(1, ["b"]), (1, ["a"])]


def test_failed_cells_are_counted_and_left_out_of_the_pairs():
    standings, (comparison,) = rank(cells(c=[None] * 3, a=[1, None, 3], b=[2, 0, 4]), "x", higher_wins=False)
    assert [(each.method, each.rank, each.failed) for each in standings] == [
        ("a", 1, 1),
        ("b", 2, 0),
        ("c", None, 3),
    ]
    assert (comparison.pairs, comparison.difference.value) == (2, -1)


def test_an_erratic_or_lone_run_does_not_outrank_a_better_method():
    runs = cells(lone=[9, None, None], erratic=[0, 4, 8], steady=[2, 2.1, 1.9], best=[1, 1, 1])
    standings, _ = rank(runs, "x", higher_wins=False)
    assert [(each.method, each.rank) for each in standings] == [
        ("best", 1),
        ("steady", 2),
        ("erratic", 2),
        ("lone", 2),
    ]


@pytest.mark.parametrize("utility", ["retain_accuracy", "test_accuracy"])
def test_a_method_is_damaged_a_tenth_below_retraining_or_a_fifth_in_one_run(utility):
    harmed = {"once": [0.9, 0.39], "always": [0.8, 0.44]}
    runs = cells(retrain=[0.9, 0.5], worn=[0.86, 0.41], half_failed=[None, 0.5], **harmed)
    runs = [run.model_copy(update={"figures": {utility: run.figures["x"]}}) for run in runs if run.figures]
    assert {each.method for each in rank(runs, utility, higher_wins=True)[0] if each.damaged} == set(harmed)


def test_tied_methods_share_a_rank_even_where_ties_form_a_chain():
    runs = cells(a=[1, 1, 1], b=[0.5, 1.5, 2.5], c=[2, 2, 2], d=[2, 2, 2])
    standings, comparisons = rank(runs, "x", higher_wins=False)
    assert [each.winner for each in comparisons if "b" in (each.first, each.second)] == [None] * 3
    assert [(each.method, each.rank, each.tied_with) for each in standings] == [
        ("a", 1, ["b"]),
        ("b", 1, ["a"]),
        ("c", 3, ["d"]),
        ("d", 3, ["c"]),
    ]


def test_nothing_beats_retraining():
    standings, (comparison,) = rank(cells(lucky=[0, 0, 0], retrain=[1, 1, 1]), "x", higher_wins=False)
    assert [(each.method, each.rank) for each in standings] == [("retrain", 1), ("lucky", 1)]
    assert (comparison.difference.value, comparison.winner) == (-1, None)
