import numpy as np
import pytest
from saved_outputs import label_names, sample
from scipy.special import logsumexp

from vestige import InputError, read_outputs
from vestige.evidence.precision import Precision

S = sample(200, 5)


@pytest.mark.parametrize(
    ("kind", "word"),
    [
        ("logit", "logits"),
        ("logprob", "log-probabilities"),
        ("prob", "probabilities"),
        ("pct", "percentages"),
    ],
)
def test_kinds_are_told_apart(kind, word):
    outputs = read_outputs(S.values(kind))
    S.check(outputs, labels=False, ids=False, named=False)
    assert f"classes of {word}" in outputs.source.reading
    assert outputs.precision == Precision()
    assert outputs.warnings == ()
    if kind == "logit":
        np.testing.assert_allclose(outputs.log_normaliser, logsumexp(S.logits, axis=1))
    else:
        assert outputs.log_normaliser is None


@pytest.mark.parametrize("drop", [25, 700, 5000])
def test_a_lowered_logit_survives(drop):
    outputs = read_outputs(np.array([[0.5, 0.25 - drop], [1.5, -0.25 - drop]]))
    np.testing.assert_allclose(outputs.log_probs[:, 1], [-0.25 - drop, -1.75 - drop], atol=1e-10, rtol=0)


def test_a_confident_row_keeps_its_tiny_loss():
    assert read_outputs([[50.5, 0.5], [-1.5, 2]]).log_probs[0, 0] == pytest.approx(
        -np.exp(-50), rel=1e-12, abs=0
    )


@pytest.mark.parametrize("kind", ["logit", "prob"])
def test_the_callers_array_is_left_alone(kind):
    values = S.values(kind).copy()
    values.flags.writeable = False
    assert not np.shares_memory(read_outputs(values).log_probs, values)


def test_misnamed_values_are_read_as_what_they_are():
    assert read_outputs({"logits": S.log_probs}).log_normaliser is None
    outputs = read_outputs({"logits": S.probs})
    np.testing.assert_allclose(outputs.log_probs, S.log_probs, atol=1e-12)
    assert "read as probabilities" in outputs.warnings[0]
    with pytest.raises(InputError, match=r"called probabilities.*values="):
        read_outputs({"probs": S.logits})


def test_a_flag_gives_way_only_to_a_file_whose_names_and_values_agree():
    assert read_outputs({"probs": S.probs}, values="logits").log_normaliser is None
    assert read_outputs({"logits": S.logits}, values="probabilities").log_normaliser is not None
    assert read_outputs(S.probs, values="logits").log_normaliser is not None
    with pytest.raises(InputError, match="row 1 has values outside 0 to 1"):
        read_outputs(S.logits, values="probabilities")


def test_scores_that_do_not_sum_to_one_are_asked_about():
    scores = np.array([[0.2, 0.2], [0.9, 0.3], [0.1, 0.4]])
    with pytest.raises(InputError, match="values="):
        read_outputs(scores)
    outputs = read_outputs(scores, values="probabilities")
    np.testing.assert_allclose(np.exp(outputs.log_probs[:, 0]), [0.5, 0.75, 0.2])
    assert outputs.precision.rescaled


@pytest.mark.parametrize(
    ("value", "message"),
    [(np.nan, "row 8: .*NaN"), (np.inf, r"row 8: .*\+inf"), (-0.5, "row 8 holds -0.5"), (7.5, "row 8 sums")],
)
def test_one_bad_value_is_named_by_its_row(value, message):
    probs = S.probs
    probs[7, 2] = value
    with pytest.raises(InputError, match=message):
        read_outputs(probs)


def test_zeros_are_counted_and_never_clipped():
    outputs = read_outputs([[0.0, 0.25, 0.75], [0.0, 0.0, 1.0]])
    assert np.isneginf(outputs.log_probs).tolist() == [[True, False, False], [True, True, False]]
    assert (outputs.precision.zeros, outputs.precision.top_k) == (3, None)
    masked = np.where(np.arange(5) == 1, -np.inf, S.logits)
    assert read_outputs(masked).precision == Precision(zeros=200)
    masked[3] = -np.inf
    with pytest.raises(InputError, match="row 4 gives every class a probability of zero"):
        read_outputs(masked)


@pytest.mark.parametrize("wide", [np.float32, np.float64])
def test_narrow_values_are_recognised_in_a_wider_type(wide):
    for values in (S.probs, S.logits):
        outputs = read_outputs(values.astype(np.float16).astype(wide))
        assert outputs.precision.dtype == "float16"
        assert "float16" in outputs.warnings[0]
        single = values.astype(np.float32)
        assert read_outputs(single.astype(wide)).precision == Precision("float32")
        brain = (single.view(np.uint32) & 0xFFFF0000).view(np.float32)
        assert read_outputs(brain.astype(wide)).precision.dtype == "bfloat16"


def test_float16_is_recognised_after_printing():
    assert read_outputs(S.probs.astype(np.float16).astype(str).astype(float)).precision.dtype == "float16"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("decimals", [2, 3, 4, 6])
def test_rounding_is_measured(dtype, decimals):
    precision = read_outputs(S.probs.round(decimals).astype(dtype)).precision
    assert (precision.decimals, precision.rescaled) == (decimals, False)
    assert precision.zeros == (S.probs.round(decimals) == 0).sum()
    assert read_outputs((100 * S.probs).round(decimals - 2).astype(dtype)).precision.decimals == decimals
    rounded = read_outputs(S.logits.round(decimals).astype(dtype)).precision
    assert (rounded.decimals, rounded.logit_decimals) == (None, decimals)


def test_clipping_and_top_k_are_noticed():
    assert read_outputs(S.probs.clip(1e-7)).precision.floored == (S.probs <= 1e-7).sum()
    best = np.where(S.probs >= np.sort(S.probs)[:, [-2]], S.probs, 0)
    assert read_outputs(best).precision.top_k == 2


def test_one_column_is_the_positive_class():
    probabilities = np.array([0.1, 0.8, 1e-30])
    outputs = read_outputs(probabilities, labels=[False, True, False])
    np.testing.assert_allclose(np.exp(outputs.log_probs), [[0.9, 0.1], [0.2, 0.8], [1, 1e-30]])
    assert outputs.labels.tolist() == [0, 1, 0]
    np.testing.assert_allclose(np.exp(read_outputs([np.log(3), -np.log(4)]).log_probs[:, 1]), [0.75, 0.2])
    with pytest.raises(InputError, match="look like labels"):
        read_outputs([0, 1, 2, 1])


def test_a_transposed_matrix_is_pointed_out():
    with pytest.raises(InputError, match="Transpose"):
        read_outputs(S.probs.T)
    with pytest.raises(InputError, match="transposed"):
        read_outputs(S.logits.T, labels=S.labels)


def test_published_outputs(shared_data):
    for path in sorted((shared_data / "outputs").rglob("*.npz")):
        stored = np.load(path)
        if "labels" not in stored:
            continue
        outputs = read_outputs(path)
        assert np.array_equal(outputs.labels, stored["labels"]) or label_names(outputs) == list(
            stored["labels"]
        )
        values = stored["logits" if "logits" in stored else "probs"].astype(float)
        if outputs.log_normaliser is not None:
            assert np.abs(outputs.log_probs + outputs.log_normaliser[:, None] - values).max() < 1e-12
        else:
            probs = np.exp(values) if "logits" in stored else values
            assert np.abs(np.exp(outputs.log_probs) - probs / probs.sum(axis=1, keepdims=True)).max() < 1e-12
        on_a_grid = (d for d in range(1, 5) if np.abs(values - values.round(d)).max() < 1e-7)
        assert outputs.precision.decimals == (next(on_a_grid, None) if "probs" in stored else None)
    files = shared_data / "files"
    outputs = read_outputs(
        files / "cifar10_test_set_pyx.npy", labels=files / "cifar10_test_set_original_labels.npy"
    )
    assert (outputs.predictions == outputs.labels).sum() == 9294


def test_significant_digits_are_measured():
    assert read_outputs(np.char.mod("%.3g", S.probs).astype(float)).precision.digits == 3
    assert read_outputs(np.char.mod("%.6g", S.probs).astype(float)).precision.digits is None
