import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC, LinearSVC

from vestige import InputError, predict
from vestige.readers.reading import read_outputs

RNG = np.random.default_rng(0)
Y = np.arange(120) % 4
X = (3 * np.eye(4)[Y] + RNG.normal(size=(120, 4))).astype(np.float32)
FRAME = pd.DataFrame(X, columns=["age", "monthly spend", "store_id", "visits"])
NUMBERS = (X @ [1, 2, 3, 4]).round()
NAMES = np.array(["ox", "cat", "hen", "ant"])


def lgb(y, x=FRAME, **settings):
    return lightgbm.train({"verbose": -1, "num_threads": 1, **settings}, lightgbm.Dataset(x, y), 5)


def xgb(y, x=FRAME, **settings):
    return xgboost.train({"nthread": 1, **settings}, xgboost.DMatrix(x, y), 5)


def own(model, x=FRAME):
    return model.predict(xgboost.DMatrix(x) if isinstance(model, xgboost.Booster) else x)


@pytest.mark.parametrize(
    "model",
    [
        lgb(Y, objective="multiclass", num_class=4),
        lgb(Y % 2, objective="binary", sigmoid=2),
        xgb(Y, objective="multi:softprob", num_class=4),
        xgb(Y % 2, objective="binary:logistic"),
    ],
)
def test_a_booster_gives_its_own_probabilities_whatever_the_order_of_columns(model):
    expected = own(model) if own(model).ndim == 2 else np.c_[1 - own(model), own(model)]
    for data in (FRAME[FRAME.columns[::-1]], X):
        np.testing.assert_allclose(np.exp(predict(model, data).log_probs), expected, atol=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        Ridge().fit(FRAME, NUMBERS),
        lightgbm.LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1).fit(FRAME, NUMBERS),
        xgboost.XGBRegressor(n_estimators=3, n_jobs=1).fit(FRAME, NUMBERS),
        lgb(NUMBERS),
        xgb(NUMBERS),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_regressor_gives_squared_errors(model):
    losses = predict(model, (FRAME, NUMBERS), groups=Y, batch_size=50)
    np.testing.assert_allclose(losses.loss, (own(model) - NUMBERS) ** 2, atol=1e-4)
    assert (losses.groups.tolist(), losses.targets.tolist()) == (list(map(str, Y)), NUMBERS.tolist())


def test_a_function_is_a_regressor_if_told_or_if_its_targets_are_fractions():
    np.testing.assert_allclose(predict(lambda x: x[:, 0], (X, X[:, 0] + 0.5)).loss, 0.25, rtol=1e-5)
    np.testing.assert_allclose(predict(lambda x: 0 * x[:, 0], (X, Y), regression=True).loss, Y**2)
    np.testing.assert_allclose(predict(lambda x: x[:, :2], (X, X[:, :2] + [1, 3])).loss, 5, rtol=1e-5)
    with pytest.raises(InputError, match="gives 4 scores"):
        predict(lambda x: x, (X, Y + 0.5))
    with pytest.raises(InputError, match="has no targets"):
        predict(Ridge().fit(X, Y), X)
    with pytest.raises(InputError, match="'multiclassova'"):
        predict(lgb(Y, objective="multiclassova", num_class=4), X)


@pytest.mark.parametrize(("fit", "name"), [(lgb, "m.txt"), (xgb, "m.json")])
def test_a_saved_booster_on_a_table_with_gaps_and_other_columns(tmp_path, cli, fit, name):
    frame = FRAME.mask(X > 3.5)
    (model := fit(NUMBERS, frame)).save_model(tmp_path / name)
    frame.assign(region=NAMES[Y], customer_id=Y, price=NUMBERS).to_csv(tmp_path / "t.csv", index=False)
    flags = ["--label-column", "price", "-o", tmp_path / "o.csv"]
    assert "--group-column" in cli("predict", tmp_path / name, tmp_path / "t.csv", *flags).out
    cli("predict", tmp_path / name, tmp_path / "t.csv", *flags, "--group-column", "customer_id")
    losses = read_outputs(tmp_path / "o.csv")
    np.testing.assert_allclose(losses.loss, (own(model, frame) - NUMBERS) ** 2, rtol=1e-5)
    assert losses.groups.tolist() == list(map(str, Y))


def converted(tmp_path, model, **options):
    (tmp_path / "m.onnx").write_bytes(to_onnx(model, X[:1], options=options or None).SerializeToString())
    return tmp_path / "m.onnx"


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("labels", [NAMES, np.array([10, 3, 20, 5])], ids=["names", "numbers"])
@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()], ids=repr)
def test_a_converted_classifier_predicts_what_it_did(tmp_path, model, labels, classes):
    model.fit(X, y := labels[Y % classes])
    outputs = predict(converted(tmp_path, model), X, labels=y)
    assert [outputs.classes[n] for n in outputs.predictions] == list(map(str, model.predict(X)))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("options", [{}, {"zipmap": False}], ids=repr)
@pytest.mark.parametrize(("classes", "shape"), [(2, "ovr"), (3, "ovo"), (4, "ovo")])
def test_an_svcs_scores_for_pairs_are_never_read_as_classes(tmp_path, classes, shape, options):
    order = np.argsort(Y % classes, kind="stable")  # so that a batch holds one class
    model = converted(tmp_path, SVC(decision_function_shape=shape).fit(X, Y % classes), **options)
    for rows in (order, np.arange(120)):
        with pytest.raises(InputError, match=r"pairs of classes|number of classlabels"):
            predict(model, X[rows], batch_size=10)


def test_pairs_are_noticed_where_a_search_chose_them():
    with pytest.raises(InputError, match="pairs of classes"):
        predict(GridSearchCV(SVC(), {"decision_function_shape": ["ovo"]}).fit(X, Y % 3), X)
    assert len(predict(SVC(decision_function_shape="ovo").fit(X, Y % 2), X).classes) == 2
