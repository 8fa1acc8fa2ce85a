import pytest

from vestige.audits.judge import Blocker, Effect, judge


def effect(code, size, reach, leak_above=0.25, clear_below=0.75, **more):
    return Effect(code, size, size - reach, size + reach, leak_above, clear_below, **more)


def test_a_leak_is_never_hidden_behind_a_blocker():
    found = judge([effect("weak", 0.6, 0.3), effect("strong", 0.5, 0.1)], [Blocker("ruined")])
    assert (found.verdict, found.code, found.basis) == ("leak", "strong", "statistics")


def test_plain_sight_comes_before_statistics():
    found = judge([effect("strong", 1.0, 0.0), Effect.in_plain_sight("unchanged", rows=3)], [])
    assert (found.code, found.basis, found.facts) == ("unchanged", "plain-sight", {"rows": 3})


def test_the_first_blocker_keeps_a_model_from_being_cleared():
    found = judge([effect("shift", 0.0, 0.1)], [Blocker("few-rows", rows_needed=60), Blocker("ruined")])
    assert (found.verdict, found.code, found.rows_needed, found.basis) == (
        "inconclusive",
        "few-rows",
        60,
        None,
    )


def test_every_interval_must_lie_below_its_limit():
    narrow, wide = (
        effect("narrow", 0.0, 0.1),
        effect("wide", 0.3, 0.5, unsettled=Blocker("more-rows", {}, 90)),
    )
    found = judge([narrow, wide], [])
    assert (found.verdict, found.code, found.rows_needed, found.effect) == (
        "inconclusive",
        "more-rows",
        90,
        wide,
    )
    found = judge([narrow, effect("accuses only", 0.3, 0.5, clear_below=None)], [])
    assert (found.verdict, found.code, found.effect) == ("no-leak-found", "like-retraining", narrow)


def test_a_model_is_not_cleared_on_no_evidence():
    with pytest.raises(ValueError, match="nothing was measured"):
        judge([effect("accuses only", 0.0, 0.1, clear_below=None)], [])
