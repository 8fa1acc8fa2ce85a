"""What accuses a model and what clears it, when the forget set was chosen and references may be wrong."""

import numpy as np
import pytest
from customers import Customers

import vestige
from vestige.audits.records.attacks.likelihood import rmia
from vestige.audits.records.scores import ClassifierScores
from vestige.errors import InputError
from vestige.evidence.outputs import Losses
from vestige.stats.roc import auroc


def ruled(model, **given):
    result = vestige.audit(model, **given)
    return result.verdict, result.code


def scaled(model, factor):
    return model | {"loss": (factor * model["loss"]).astype(np.float32)}


def test_the_audited_model_as_its_own_reference_clears_nothing():
    model = Customers(300, 4).model(residue=2)
    for copy in (model, scaled(model, 1.05)):
        assert ruled(model, references=copy) == ("inconclusive", "same-as-reference")
        assert ruled(model, references=copy, random_split=True) == ("leak", "told-apart")


def test_a_reference_that_was_trained_on_the_forget_rows_neither_clears_nor_accuses():
    world = Customers(300, 4)
    tainted = world.model(residue=1)
    for model in (world.model(residue=1), world.model()):
        for given in ({}, {"original": world.model(residue=1)}, {"random_split": True}):
            assert ruled(model, references=tainted, **given) == ("inconclusive", "unfit-references")
    result = vestige.audit(world.model(), references=[tainted, world.model()])
    assert result.verdict == "no-leak-found"
    assert [each.set_aside_code for each in result.records.given_references] == ["knows-records", None]


def test_the_original_vouches_for_references_on_an_easy_region():
    world = Customers(400, 4, easier=0.7)
    model, reference, original = world.model(noise=0.1), world.model(noise=0.1), world.model(residue=3)
    assert ruled(model, references=reference) == ("inconclusive", "unfit-references")
    assert ruled(model, references=reference, original=original)[0] == "no-leak-found"
    assert ruled(original, references=reference)[0] == "leak"


@pytest.mark.parametrize("easier", [3, -3])
def test_without_a_reference_only_a_random_split_or_an_unchanged_model_accuses(easier):
    region = Customers(easier=easier)
    original = region.model(residue=1)
    assert ruled(region.model(), original=original) == ("inconclusive", "no-references")
    assert ruled(scaled(original, 2), original=original) == ("leak", "unchanged")
    code = "told-apart" if easier > 0 else "forgotten-too-hard"
    assert ruled(Customers().model(residue=easier), random_split=True) == ("leak", code)


def test_five_customers_can_be_found_but_five_unseen_ones_clear_nothing():
    world = Customers(5, 60)
    original = world.model(residue=2)
    assert ruled(original, references=world.model()) == ("leak", "told-apart")
    assert ruled(world.model(), references=world.model(), original=original) == (
        "inconclusive",
        "few-records",
    )
    assert ruled(original, original=original) == ("leak", "unchanged")


def test_a_stable_learner_that_barely_moves_is_not_called_unchanged():
    region = Customers(easier=3)
    assert ruled(region.model(noise=1e-4), original=region.model(noise=1e-4))[0] == "inconclusive"


def test_a_set_that_moves_as_a_whole_between_retrainings_is_no_leak():
    world = Customers(300, 4)
    model, *references = (world.model(residue=shift, noise=0.1) for shift in (-0.1, 0.05, -0.05, 0.02))
    assert ruled(model, references=references)[0] == "inconclusive"
    assert ruled(world.model(residue=2), references=references)[0] == "leak"


def test_a_ruined_or_guessing_model_with_losses_is_not_cleared():
    world = Customers(300, 4)
    assert ruled(scaled(world.model(), 1.5), references=world.model()) == ("inconclusive", "ruined")
    targets = world.random.normal(size=len(world.split))
    model, reference = (
        {"target": targets, "prediction": share * targets + 0.1 * world.random.normal(size=len(targets))}
        | {"split": world.split}
        for share in (0, 0.9)
    )
    assert ruled(model, references=reference) == ("inconclusive", "guessing")


def test_scores_are_matched_by_name_and_tested_in_both_tails():
    world = Customers(100, 1)

    def model(**scores):
        return Losses(world.model()["loss"], scores, split=world.split)

    spoilt = world.model(residue=-3)["loss"]
    reference = model(zlib=spoilt, **{"min-k": world.model()["loss"]})
    result = vestige.audit(model(**{"min-k": spoilt}), references=reference)
    assert (result.verdict, result.code) == ("leak", "forgotten-too-hard")
    assert list(result.records.attacks) == ["loss", "min-k", "two-sided", "rmia"]
    tested = world.split != "retain"
    assert result.records.attacks["min-k"].auroc == auroc(-spoilt[tested], world.forget[tested])
    assert "'zlib'" in result.warnings[0]


def test_rmia_by_hand():
    def model(*confidence):
        blank = np.zeros(4)
        return ClassifierScores(blank, {}, blank, np.log(confidence), blank, blank)

    # The ratios are 0.9 / 0.7 against 0.35 / 0.7, 1 and 1 / 0.325.
    values = rmia([model(0.9, 0.35, 0.7, 1), model(0.6, 0.6, 0.6, 0.1)], np.arange(4) < 1)
    assert values[0, 0] == pytest.approx(2 / 3 - 0.5)


def test_without_labels_a_leak_is_found_but_nothing_is_cleared():
    world = Customers(1100, 1)

    def model(residue):
        lead = 6 - np.log(world.model(residue, noise=0.1)["loss"])
        return {"logits": lead[:, None] * np.eye(3)[world.owners % 3], "split": world.split}

    result = vestige.audit(model(2), references=model(0))
    assert result.verdict == "leak"
    rates = result.records.attacks["label-free"].tpr_at_fpr
    assert 0.05 < rates["0.001"] < rates["0.01"] == pytest.approx(0.4, abs=0.15)
    assert ruled(model(0), references=model(0)) == ("inconclusive", "no-labels")


def test_losses_need_a_split_and_have_no_classes():
    model = Customers().model()
    with pytest.raises(InputError, match="Add a column split"):
        vestige.audit({"loss": model["loss"]}, values="losses")
    with pytest.raises(InputError, match="Leave out forgotten="):
        vestige.audit(model, forgotten=0)


def test_references_may_come_from_a_generator_or_a_pattern(tmp_path):
    world = Customers()
    for name in "ba":
        np.savez(tmp_path / f"{name}.npz", **world.model())
    for given in (tmp_path.glob("*.npz"), str(tmp_path / "*.npz")):
        found = vestige.audit(world.model(), references=given).records.given_references
        assert [each.name[-5:] for each in found] == ["a.npz", "b.npz"]
    assert vestige.audit(world.model(), references=(world.model() for _ in "abc")).records.references == 3
    with pytest.raises(InputError, match="gave none"):
        vestige.audit(world.model(), references=tmp_path.glob("*.csv"))


def test_policy_flags(cli, tmp_path):
    world = Customers()
    for name, residue in {"honest": 0, "reference": 0, "leaky": 2}.items():
        np.savez(tmp_path / f"{name}.npz", **world.model(residue))

    def status(name, *flags):
        return cli(
            "audit", tmp_path / f"{name}.npz", "--reference", tmp_path / "reference.npz", *flags
        ).status

    assert [status(name, "--fail-on", "leak") for name in ("honest", "leaky")] == [0, 1]
    assert status("honest", "--fail-on", "inconclusive", "--seed", 3) == 3
    assert status("honest", "--check", "--tolerance", 0.5) == 0
    assert status("honest", "--tolerance", 5) == status("honest", "--fail-on", "nothing") == 2
