"""Verdicts on networks that were really trained."""

import pytest
from digit_models import FORGOTTEN, outputs, references

import vestige

pytestmark = pytest.mark.xdist_group("digit-models")


def test_the_original_has_forgotten_nothing():
    assert vestige.audit(outputs("original")).code == "nothing-forgotten"


def test_a_lowered_bias_is_detected_and_is_a_leak():
    hidden = outputs("original")
    hidden["logits"][:, FORGOTTEN] -= 50
    result = vestige.audit(hidden)
    assert (result.forgotten, result.verdict) == ([str(FORGOTTEN)], "leak")


@pytest.mark.parametrize("name", ["random-labels", "fine-tuned"])
def test_a_method_leaks_beside_retraining(name):
    assert vestige.audit(outputs(name), forgotten=FORGOTTEN, references=references()).verdict == "leak"


@pytest.mark.parametrize("name", ["retrained-1", "same-seed"])
def test_retraining_is_not_accused(name):
    for others in ([], references()):
        result = vestige.audit(
            outputs(name), forgotten=FORGOTTEN, references=others, original=outputs("original")
        )
        assert result.verdict != "leak"
