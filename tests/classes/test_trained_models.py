"""Verdicts on models that were really trained."""

from functools import cache, partial

import numpy as np
import pytest
from digit_models import FORGOTTEN, outputs, references
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB

import vestige
from vestige.data.loading import load_dataset
from vestige.methods import Data, build_network, train
from vestige.training.inference import logits

pytestmark = pytest.mark.xdist_group("digit-models")

IS_FORGOTTEN = np.arange(10) == FORGOTTEN
EDITS = {
    "shrunk": lambda z: 0.05 * z[:, [FORGOTTEN]] - 20,
    "demoted": lambda z: z[:, ~IS_FORGOTTEN].min(axis=1, keepdims=True) - 1,
    "noise": lambda z: np.random.default_rng(0).normal(-20, 3, (len(z), 1)),
    "masked": lambda z: -np.inf,
}


def edited(name, edit, **options):
    found = outputs(name, **options)
    found["logits"] = np.where(IS_FORGOTTEN, EDITS[edit](found["logits"]), found["logits"])
    return found


def audit(model, *, features=False, retrained=False, original=True):
    return vestige.audit(
        outputs(model, features=features) if isinstance(model, str) else model,
        forgotten=FORGOTTEN,
        references=references(features=features) if retrained else [],
        original=outputs("original", features=features) if original else None,
    )


def test_the_original_has_forgotten_nothing():
    assert vestige.audit(outputs("original")).code == "nothing-forgotten"


def test_a_lowered_bias_is_detected_and_is_a_leak():
    hidden = outputs("original")
    hidden["logits"][:, FORGOTTEN] -= 50
    result = vestige.audit(hidden)
    assert (result.forgotten, result.verdict) == ([str(FORGOTTEN)], "leak")


@pytest.mark.parametrize("name", ["random-labels", "fine-tuned"])
@pytest.mark.parametrize(
    "given", [{"original": False, "retrained": True}, {}], ids=["references", "original"]
)
def test_a_method_leaks_beside_retraining_or_the_original(name, given):
    assert audit(name, **given).verdict == "leak"


def test_the_fingerprint_rises_after_fine_tuning_and_is_level_after_retraining():
    found = audit("fine-tuned", retrained=True).fingerprint
    assert found.model[-1] - found.model[0] > 0.4
    assert max(abs(places[-1] - places[0]) for places in found.references) < 0.3


def test_retraining_from_the_originals_seed_is_not_accused():
    assert "leak" not in [audit("same-seed", retrained=given).verdict for given in (False, True)]


def test_retraining_is_cleared_by_references_and_never_by_the_original_alone():
    name = "retrained-1"
    assert audit(name).code == "no-references"
    assert audit(name, retrained=True).covers == ["outputs"]
    assert audit(name, retrained=True, features=True).covers == ["outputs", "features"]


@pytest.mark.parametrize("edit", ["shrunk", "demoted", "noise"])
def test_an_edited_column_is_a_leak_beside_the_original(edit):
    assert audit(edited("original", edit)).verdict == "leak"


def test_a_mask_is_a_leak_once_references_show_that_retraining_changes_the_rest():
    masked = edited("original", "masked")
    assert audit(masked).code == "no-column"
    assert audit(masked, retrained=True).code == "only-column-changed"


def test_features_speak_for_a_masked_column():
    honest = audit(edited("retrained-1", "masked", features=True), features=True, retrained=True)
    assert (honest.verdict, honest.covers) == ("no-leak-found", ["retained-outputs", "features"])
    assert audit(edited("retrained-1", "masked"), retrained=True).code == "no-column"
    hidden = edited("original", "masked", features=True)
    assert audit(hidden, features=True, retrained=True, original=False).code == "excess-direction"


def test_beside_references_without_the_column_only_an_independent_model_is_cleared():
    def code(name, noise=0):
        model = edited(name, "masked")
        model["logits"] += np.random.default_rng(0).normal(0, noise, model["logits"].shape)
        others = [edited(f"retrained-{seed}", "masked") for seed in (2, 3, 4)]
        return vestige.audit(model, references=others, original=outputs("original")).code

    assert code("retrained-1") == code("retrained-1", noise=1) == "like-retraining"
    assert code("original", noise=1) == code("same-seed") == "descends-from-original"


@pytest.mark.parametrize("flatten", [lambda p: p.clip(1e-4), lambda p: p.clip(0.01), lambda p: p + 0.01])
def test_a_floor_under_its_probabilities_does_not_make_the_original_independent(flatten):
    def verdict(name):
        model = edited(name, "masked")
        probs = softmax(model.pop("logits"), axis=1)
        probs = flatten(probs) * probs.any(axis=0)
        model["probs"] = probs / probs.sum(axis=1, keepdims=True)
        others = [edited(f"retrained-{seed}", "masked") for seed in (2, 3, 4)]
        return vestige.audit(model, references=others, original=outputs("original"))

    assert verdict("original").code in ("descends-from-original", "only-column-changed")
    assert verdict("retrained-1").verdict != "leak"


def test_a_new_head_is_a_leak_in_the_features():
    result = audit("new-head", features=True, retrained=True)
    assert (result.verdict, result.change.feature_cka) == ("leak", pytest.approx(1))
    assert all(other.change.feature_cka < 0.99 for other in result.references)


def test_the_originals_features_are_not_cleared_by_references_that_have_none():
    frozen = {"features": outputs("original", features=True)["features"]}
    given = {"references": references(), "original": outputs("original") | frozen}
    assert (
        vestige.audit(outputs("retrained-1") | frozen, forgotten=FORGOTTEN, **given).code == "same-features"
    )


def test_features_that_retraining_leaves_alone_accuse_nobody():
    frozen = {"features": outputs("original", features=True)["features"]}
    for others, verdict in (([], "inconclusive"), (references(), "no-leak-found")):
        result = vestige.audit(
            outputs("retrained-1") | frozen,
            forgotten=FORGOTTEN,
            references=[other | frozen for other in others],
            original=outputs("original") | frozen,
        )
        assert result.verdict == verdict


def test_an_original_that_never_knew_the_class_accuses_nobody():
    honest = outputs("retrained-1")
    assert vestige.audit(honest, forgotten=FORGOTTEN, original=honest).verdict == "inconclusive"


def test_a_fine_tuned_original_does_not_pass_for_a_reference():
    result = vestige.audit(
        outputs("random-labels"),
        forgotten=FORGOTTEN,
        references=[outputs("fine-tuned")],
        original=outputs("original"),
    )
    assert result.references[0].set_aside_code == "responds-to-class"
    assert result.verdict != "no-leak-found"


@cache
def fitted(kind, seed, *, with_class=False):
    x, y = load_digits(return_X_y=True)
    rows = np.flatnonzero((np.arange(len(y)) % 2 == 0) & (with_class | (y != FORGOTTEN)))
    model = (
        RandomForestClassifier(40, random_state=seed) if kind == "forest" else GaussianNB(var_smoothing=0.2)
    )
    model.fit(x[rows], y[rows])
    names = model.classes_.astype(str)
    return {"probs": model.predict_proba(x[1::2]), "class_names": names, "labels": y[1::2].astype(str)}


def dropped(original):
    probs = original["probs"][:, ~IS_FORGOTTEN]
    probs = np.where(probs.any(axis=1, keepdims=True), probs, 1)
    return original | {
        "probs": probs / probs.sum(axis=1, keepdims=True),
        "class_names": original["class_names"][~IS_FORGOTTEN],
    }


def test_a_forest_without_the_column_is_cleared_but_not_one_whose_column_was_dropped():
    original, others = fitted("forest", 0, with_class=True), [fitted("forest", seed) for seed in (2, 3, 4)]
    honest = vestige.audit(fitted("forest", 1), references=others, original=original)
    assert (honest.verdict, honest.covers) == ("no-leak-found", ["retained-outputs"])
    assert vestige.audit(dropped(original), references=others, original=original).verdict == "leak"
    assert vestige.audit(dropped(original), references=others).verdict != "no-leak-found"


def test_a_model_with_one_part_a_class_may_drop_one():
    original = fitted("bayes", 0, with_class=True)
    for others in ([], [fitted("bayes", 0)], [dropped(original)]):
        assert (
            vestige.audit(dropped(original), references=others, original=original).verdict == "inconclusive"
        )


def test_a_narrow_network_that_is_flat_on_the_unseen_class_by_its_seed_is_not_accused():
    data = load_dataset("digits")
    rows, test = Data.from_arrays(data.x_train, data.y_train), Data.from_arrays(data.x_test, data.y_test)

    def trained(part, seed):
        network = partial(build_network, "mlp", (1, 8, 8), 10, width=32)
        model = train(network, part, vestige.Recipe(epochs=15, lr=0.2), seed=seed, progress=False)
        return {"logits": logits(model, test), "labels": test.labels}

    result = vestige.audit(trained(rows.subset(rows.labels != 3), 1), original=trained(rows, 0))
    (flatness,) = (effect.size for effect in result.effects if effect.measure == "flatness")
    assert (flatness.value > 0.4, result.verdict) == (True, "inconclusive")
