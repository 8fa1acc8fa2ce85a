import pytest
from tiny_models import identical, task

from vestige import InputError
from vestige.training.inference import accuracy
from vestige.unlearning.registry import METHODS
from vestige.unlearning.stopping import Stoppable

STOPPABLE = [name for name, kind in METHODS.items() if issubclass(kind, Stoppable)]


@pytest.mark.parametrize("lr", [1e-5, 1e-2, 1e3])
def test_any_rate_reaches_the_target_within_the_guard(lr):
    given = task("mlp")
    result = given.run("random-labels", settings={"lr": lr, "stop_at": 0.1, "guard": 0.1})
    assert accuracy(result.model, given.forget) <= 0.1
    assert accuracy(result.model, given.retain) >= accuracy(given.model, given.retain) - 0.1
    assert "was met" in result.notes[0]


@pytest.mark.parametrize("name", STOPPABLE)
def test_the_note_is_true_of_the_model_that_comes_back(name):
    given = task("mlp")
    result = given.run(name, stop=True)
    forget, retain = (accuracy(result.model, rows) for rows in (given.forget, given.retain))
    (note,) = [each for each in result.notes if "stop rule" in each]
    assert f"forget accuracy {forget:.1%}, retain accuracy {retain:.1%}" in note
    assert ("was met" in note) == (forget <= 0.02 and retain >= accuracy(given.model, given.retain) - 0.05)


def test_it_stops_at_the_first_epoch_that_is_enough():
    given, settings = task("mlp"), {"lr": 0.2, "batch_size": 8}
    stopped = given.run("random-labels", settings=settings | {"epochs": 9, "stop_at": 0.5})
    assert identical(stopped.model, given.run("random-labels", settings=settings | {"epochs": 1}).model)


def test_a_guard_that_is_never_touched_changes_nothing():
    given, settings = task(), {"schedule": "cosine", "epochs": 3}
    guarded = given.run("finetune", settings=settings | {"guard": 1})
    assert identical(guarded.model, given.run("finetune", settings=settings).model)


def test_a_run_that_can_only_harm_is_undone():
    given = task("mlp")
    with pytest.warns(UserWarning, match="no effect"):
        result = given.run("gradient-ascent", settings={"lr": 1e30}, stop=True)
    assert identical(result.model, given.model) and "not met" in result.notes[0]


def test_stop_sets_what_the_request_allows():
    def rule(method="gradient-ascent", **changes):
        settings = task("mlp").run(method, **{"stop": True} | changes).settings
        return settings.get("stop_at"), settings.get("guard")

    assert rule() == (0.02, 0.05)
    assert rule(retain=None) == (0.02, None)
    assert rule(classes=()) == (None, 0.05)
    assert rule(stop=0.9, settings={"guard": 0.5}) == (0.9, 0.5)
    assert rule("bias-shift") == (None, None)
    with pytest.raises(InputError, match="stop_at cannot be 5"):
        rule(stop=5)
