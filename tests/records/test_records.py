from dataclasses import replace

import numpy as np
import pytest
from swap_models import World

from vestige.api.audit_records import RecordSettings, audit_records


def large(**settings):
    return World(3300, alpha=0.5, calibration=0.1, **settings)


def model(world, residue=0.0, noise=0.1):
    return world.unlearned(world.split, residue, noise)


def test_retraining_is_cleared_with_a_reference_and_never_without():
    world = large()
    retrained, reference = model(world), model(world)
    finding = audit_records(retrained, [reference], model(world, residue=2))
    assert finding.verdict == "no-leak-found"
    assert finding.original_excess.low > 0.3
    alone = audit_records(retrained)
    assert (alone.verdict, alone.attacks["svm"].excess) == ("inconclusive", None)
    assert "--reference" in alone.advice
    for shown in (finding, alone):
        assert "may differ for reasons other than training" in shown.caveat


@pytest.mark.parametrize("references", [0, 1, 3])
def test_forget_losses_of_50_against_test_losses_of_1_are_a_full_leak(references):
    world = World()
    retrained, settings = [model(world) for _ in range(references)], RecordSettings(random_split=True)
    finding = audit_records(model(world, residue=-50), retrained, None, settings)
    assert finding.verdict == "leak"
    assert finding.attacks["two-sided"].advantage.value > 0.9


def test_the_excess_is_the_advantage_less_the_references():
    world = World(easier=2)
    ours, theirs = model(world, residue=2), model(world)
    attack = audit_records(ours, [theirs]).attacks["correctness"]

    def gap(outputs):
        right, labels = outputs.predictions == world.labels, world.labels
        test_accuracy = [right[world.split.test][labels[world.split.test] == y].mean() for y in range(10)]
        return right[world.split.forget].mean() - np.mean(
            [test_accuracy[y] for y in labels[world.split.forget]]
        )

    assert attack.advantage.value == pytest.approx(gap(ours))
    assert attack.reference_advantage == pytest.approx(gap(theirs))
    assert attack.excess.value == pytest.approx(gap(ours) - gap(theirs))


@pytest.mark.parametrize("easier", [0, 3, -6])
def test_honest_retraining_is_not_accused_however_the_sets_differ(easier):
    worlds = [World(2200, calibration=0.1, easier=easier, seed=seed) for seed in range(10)]
    findings = [audit_records(model(world, noise=0.5), [model(world, noise=0.5)]) for world in worlds]
    assert "leak" not in {finding.verdict for finding in findings}


def test_a_forgotten_class_is_compared_with_test_rows_of_that_class_only():
    world = World(2000, classes=4)
    roles = np.where(np.arange(2000) % 3 == 0, "test", np.where(world.labels == 3, "forget", "retain"))
    logits = world.lifted(world.random.normal(size=(2000, 4)), np.arange(2000), 3) - 30 * np.eye(4)[3]
    finding = audit_records(replace(world.outputs(logits), split=roles))
    assert finding.verdict == "inconclusive"
    assert finding.test_rows == np.sum((roles == "test") & (world.labels == 3))

    no_test_rows = np.where(world.labels == 3, "forget", roles)
    assert audit_records(replace(world.outputs(logits), split=no_test_rows)).code == "untested-rows"


def test_what_stands_in_the_way_of_clearing():
    world = large()
    retrained, reference = model(world), model(world)
    constant = world.outputs(np.zeros_like(world.base))
    damaged = world.outputs(world.lifted(world.retrained(0.1), world.split.retain, -5))
    few = np.r_[world.split.forget, world.split.test[:9]]
    cases = {
        "guessing": audit_records(constant, [reference]),
        "ruined": audit_records(damaged, [world.outputs(world.base)]),
        "no-power": audit_records(retrained, [reference], model(world)),
        "few-records": audit_records(retrained.take(few), [reference.take(few)]),
    }
    for cause, finding in cases.items():
        assert (finding.verdict, finding.code) == ("inconclusive", cause), finding.reason
