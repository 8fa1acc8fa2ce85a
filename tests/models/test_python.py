from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from PIL import Image
from scipy import sparse
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, LinearSVC

from vestige import InputError, predict
from vestige.tables import limits

RNG = np.random.default_rng(0)
Y = np.arange(30) % 3
X = 4 * np.eye(3)[Y] + RNG.normal(size=(30, 3))
NAMES = np.array(["ox", "cat", "hen"])


def same(batch):
    return np.asarray(batch)


def label_names(outputs):
    return [outputs.label_names[label] for label in outputs.labels]


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, pd.DataFrame, pl.DataFrame, sparse.csr_array])
@pytest.mark.parametrize(
    "model", [same, lambda x: softmax(same(x), axis=1), lambda x: SimpleNamespace(logits=same(x))]
)
def test_a_function_over_any_container(model, form):
    outputs = predict(model, (form(X), Y), batch_size=7)
    np.testing.assert_allclose(outputs.log_probs, log_softmax(X, axis=1), atol=1e-12)
    np.testing.assert_array_equal(outputs.labels, Y)


def test_texts_reach_a_function_as_lists_and_keep_their_ids_and_roles():
    seen = []

    def model(texts):
        seen.append(texts)
        return [[-2.0, len(text)] for text in texts]

    roles = ["forget", "test", "retain"]
    outputs = predict(
        model,
        ["a", "bb", "c"],
        labels=[1, 1, 0],
        class_names=["no", "yes"],
        ids=[7, 8, 9],
        split=roles,
        batch_size=2,
    )
    assert seen == [["a", "bb"], ["c"]]
    assert (label_names(outputs), outputs.ids.tolist()) == (["yes", "yes", "no"], ["7", "8", "9"])
    assert outputs.split.tolist() == roles


def test_scikit_learn_names_its_columns_even_without_a_class():
    model = LogisticRegression().fit(X[Y != 1], NAMES[Y[Y != 1]])
    outputs = predict(model, X, labels=NAMES[Y])
    assert (outputs.classes, outputs.absent, label_names(outputs)) == (
        ("hen", "ox"),
        ("cat",),
        list(NAMES[Y]),
    )
    np.testing.assert_allclose(np.exp(outputs.log_probs), model.predict_proba(X))
    by_index = predict(LogisticRegression().fit(X[Y != 1], Y[Y != 1]), {"x": X, "y": Y, "class_names": NAMES})
    assert (by_index.classes, by_index.absent) == (("ox", "hen"), ("cat",))


@pytest.mark.parametrize("classes", [2, 3])
def test_a_decision_function_stands_in_for_logits(classes):
    model = LinearSVC().fit(X, NAMES[Y % classes])
    outputs = predict(model, X)
    assert [outputs.classes[column] for column in outputs.predictions] == model.predict(X).tolist()
    assert "decision_function" in outputs.warnings[0]


def test_a_table_is_matched_to_the_fitted_features_by_name(tmp_path):
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model = LogisticRegression().fit(frame, Y)
    frame[["c", "a", "b"]].assign(label=Y).to_csv(tmp_path / "t.csv")
    np.testing.assert_allclose(
        np.exp(predict(model, tmp_path / "t.csv").log_probs), model.predict_proba(frame)
    )


def test_the_test_part_is_the_default():
    data = {"x_train": X[:20], "y_train": Y[:20], "x_test": X[20:], "y_test": Y[20:]}
    np.testing.assert_array_equal(predict(same, data).labels, Y[20:])
    assert [len(predict(same, data, part=part)) for part in ("train", "all")] == [20, 30]
    assert (
        "the 359 test rows of digits"
        in predict(lambda x: np.full((len(x), 10), 2.0), "digits").source.reading
    )


def test_a_removed_output_must_be_named():
    data = {"x": X[:, [0, 2]], "y": Y, "class_names": NAMES}
    with pytest.raises(InputError, match=r"has 3 classes, but the model has 2 outputs.*dropped="):
        predict(same, data)
    outputs = predict(same, data, dropped=["cat"])
    assert predict(same, data, dropped="cat").classes == outputs.classes
    assert (outputs.classes, label_names(outputs)) == (("ox", "hen"), list(NAMES[Y]))
    with pytest.raises(InputError, match="dropped="):
        predict(same, (X[:, [0, 2]], Y))


def test_a_wrong_order_of_classes_is_refused():
    with pytest.raises(InputError, match="order does not fit its predictions"):
        predict(same, (X, NAMES[Y]))
    assert "in the data's order: 'cat', 'hen', 'ox'" in predict(same, (X, np.sort(NAMES)[Y])).source.reading
    assert predict(same, (X, NAMES[Y]), class_names=list(NAMES)).warnings == ()


def test_numbered_folders_have_two_possible_orders(tmp_path):
    for name in ("2", "10"):
        (tmp_path / name).mkdir()
        Image.new("L", (4, int(name)), int(name)).save(tmp_path / name / "a.png")

    def model(images):
        assert images.shape == (2, 2, 2, 1)
        return np.array([[6.0, image.mean()] for image in images])

    with pytest.raises(InputError, match="numeric order"):
        predict(model, tmp_path, resize=2, crop=2)
    outputs = predict(model, tmp_path, resize=2, crop=2, class_names=["2", "10"])
    assert (outputs.ids.tolist(), label_names(outputs)) == (["10/a.png", "2/a.png"], ["10", "2"])
    np.testing.assert_array_equal(outputs.predictions, outputs.labels)


def test_a_table_is_scaled_by_feature():
    outputs = predict(same, X, mean=[1, 2, 3], std=2, divide_by=10)
    np.testing.assert_allclose(outputs.log_probs, log_softmax((X / 10 - [1, 2, 3]) / 2, axis=1))
    assert "(x / 10 − [1, 2, 3]) / 2" in outputs.source.reading


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (lambda x: x.argmax(axis=1), {}, "returns labels"),
        (lambda x: x[1:], {}, "one row of class scores for each of 30"),
        (lambda x: x[:, :, None] * x[:, None], {}, "one row of class scores"),
        (lambda x: x[:, : 2 + (len(x) == 20)], {"batch_size": 20}, "gave 3 scores a row, and then 2"),
        (lambda x: x * np.nan, {}, "NaN"),
        (lambda x: 1 / (1 + np.exp(-x)), {}, "values="),
        (lambda x: x @ np.eye(5), {}, r"failed on a batch of float64 \(30, 3\): ValueError"),
        (same, {"labels": Y[1:]}, "30 rows but 29 labels"),
        (same, {"ids": Y}, "the same id"),
        (same, {"part": "test"}, "unknown part"),
        (same, {"std": 0}, "above zero"),
        (same, {"mean": [1, 2]}, "one value or 3"),
        (same, {"resize": 8}, "not uint8 images"),
        (same, {"device": "cpu"}, "device= does not apply"),
        (LogisticRegression(), {}, "must be a fitted classifier"),
        (SVC(decision_function_shape="ovo").fit(X, Y), {}, "pairs of classes"),
        ("model.joblib", {}, "is a pickle"),
        ("model.safetensors", {}, "module:function weights="),
        (3, {}, "cannot run a"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(InputError, match=message):
        predict(model, X, **options)


def test_too_many_values_are_refused_after_one_batch(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 50)
    batches = []
    with pytest.raises(InputError, match="30 × 3 values"):
        predict(lambda x: batches.append(x) or x, X, batch_size=4)
    assert len(batches) == 1
