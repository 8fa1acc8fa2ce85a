"""Features, groups and losses."""

import numpy as np
import pytest
from saved_outputs import sample, save

from vestige import InputError, Losses, Outputs, read_outputs, recover
from vestige.evidence.scores import outputs_of
from vestige.readers.reading import read_aligned

S = sample()
RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=(30, 4))
FEATURES = np.column_stack([S.logits @ RNG.normal(size=(3, 3)), NOISE[:, 0]]).astype(np.float32)
GROUPS = [f"={row // 3:03}" for row in range(30)]
SPLIT = ["retain", "forget", "test"] * 10
LOSS = RNG.exponential(size=30)
TABLE = {"id": S.ids, "label": S.names, **S.by_class("logit")}
ROWS = {"id": S.ids, "split": SPLIT}
SUFFIXES = [".npz", ".csv", ".parquet"]


def numbered(matrix, form="feature_{}"):
    return {form.format(index): column.tolist() for index, column in enumerate(matrix.T)}


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl"])
@pytest.mark.parametrize("columns", [{"features": FEATURES.tolist()}, numbered(FEATURES, "features_{}")])
def test_features_are_never_classes(tmp_path, suffix, columns):
    outputs = read_outputs(save({**TABLE, **dict(reversed(columns.items()))}, tmp_path / f"a{suffix}"))
    S.check(outputs)
    np.testing.assert_array_equal(outputs.features, FEATURES)


def test_float32_features_are_not_copied():
    assert np.shares_memory(read_outputs({"logits": S.logits, "features": FEATURES}).features, FEATURES)


@pytest.mark.parametrize("inputs", [numbered(FEATURES), numbered(NOISE) | {"feature_1": ["red"] * 30}])
def test_a_models_inputs_are_not_its_features(inputs):
    outputs = read_outputs({**TABLE, **inputs})
    S.check(outputs)
    assert outputs.features is None
    assert "'feature_0' to 'feature_3'" in outputs.warnings[0]


def test_numbered_features_that_stand_alone_are_asked_about_unless_they_sum_to_one():
    with pytest.raises(InputError, match=r"unclear whether 'features_0'.*columns="):
        read_outputs(numbered(S.logits, "features_{}"))
    for outputs in (read_outputs(numbered(S.probs)), read_outputs(numbered(S.logits), columns="feature_*")):
        np.testing.assert_allclose(outputs.log_probs, S.log_probs, atol=1e-12)


def test_bad_features_are_refused():
    with pytest.raises(InputError, match="30 rows of outputs but 29 rows of features"):
        read_outputs({"logits": S.logits, "features": FEATURES[1:]})
    with pytest.raises(InputError, match="row 8: a feature is missing, NaN or infinite"):
        read_outputs(
            {"logits": S.logits, "features": np.where(np.arange(30)[:, None] == 7, np.nan, FEATURES)}
        )


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_features_and_groups_survive_saving_and_alignment(tmp_path, suffix):
    outputs = read_outputs({**TABLE, "features": NOISE, "groups": GROUPS})
    outputs.take(RNG.permutation(30)).save(tmp_path / f"a{suffix}")
    again = read_aligned(tmp_path / f"a{suffix}", outputs)
    S.check(again)
    np.testing.assert_array_equal(again.features, NOISE)
    assert sorted(read_outputs(tmp_path / f"a{suffix}").groups) == GROUPS


@pytest.mark.parametrize("name", ["customer_id", "User", "patientId", "account number"])
@pytest.mark.parametrize("values", [GROUPS, [row // 3 for row in range(30)]])
def test_a_column_of_people_gets_a_hint_and_a_flag(name, values):
    (hint,) = read_outputs({**TABLE, name: values}).warnings
    assert repr(name) in hint and "--group-column" in hint
    outputs = read_outputs({**TABLE, name: values}, group_column=name)
    S.check(outputs)
    assert (outputs.groups.tolist(), outputs.warnings) == (list(map(str, values)), ())
    assert read_outputs({**TABLE, name: values}, group_column="").warnings == ()


@pytest.mark.parametrize("table", [{**TABLE, "split": SPLIT}, {**ROWS, "loss": LOSS}])
def test_where_records_are_forgotten_a_column_of_people_is_taken_for_theirs(table):
    columns = {**table, "customer": GROUPS}
    read = read_outputs(columns)
    assert (read.groups.tolist(), "'customer' was taken" in read.warnings[-1]) == (GROUPS, True)
    assert read_outputs(columns, group_column="").groups is None
    assert read_aligned(columns, read_outputs({**table, "groups": GROUPS})).groups.tolist() == GROUPS


def test_people_and_their_split_may_be_in_the_labels_file_alone():
    outputs, labels = {"id": S.ids, **S.by_class()}, {**ROWS, "label": S.names, "customer": GROUPS}
    assert read_outputs(outputs, labels=labels).groups.tolist() == GROUPS
    assert len(recover(outputs | labels).predictions) == 30


def test_groups_may_come_with_the_labels():
    labels = {"id": S.ids[::-1], "label": S.names[::-1], "who": GROUPS[::-1]}
    outputs = read_outputs({"id": S.ids, **S.by_class()}, labels=labels, group_column="who")
    assert outputs.groups.tolist() == GROUPS


def test_a_model_that_rules_out_every_class_is_refused():
    with pytest.raises(InputError, match="−inf to every class on row 2"):
        outputs_of(np.array([[1.0, 2.0], [-np.inf, -np.inf]]))
    assert np.exp(outputs_of(np.array([[0.0], [-np.inf]])).log_probs).tolist() == [[0.5, 0.5], [1, 0]]


def test_a_dropped_class_may_be_an_array_of_one_number():
    logits = np.random.default_rng(0).normal(size=(30, 3))
    assert read_outputs(logits, class_names="0..3", dropped=np.array(1)).classes == ("0", "2", "3")


def test_bad_groups_are_refused():
    outputs = read_outputs({**TABLE, "groups": GROUPS})
    assert read_aligned(TABLE, outputs).groups.tolist() == GROUPS
    with pytest.raises(InputError, match=r"its groups differ .* on 1 row: id .* is 'x' here"):
        read_aligned({**TABLE, "groups": ["x", *GROUPS[1:]]}, outputs)
    for gap in (None, "NA"):
        with pytest.raises(InputError, match="row 30: the group is missing"):
            read_outputs({**TABLE, "groups": [*GROUPS[1:], gap]})
    with pytest.raises(InputError, match="unknown group_column= 'who'"):
        read_outputs(TABLE, group_column="who")


@pytest.mark.parametrize(
    "extra",
    [
        {},
        {"label": S.names},
        {"prob": np.exp(-LOSS)},
        {"entropy": LOSS / 2},
        {"y": LOSS, "pred": NOISE[:, 0]},
    ],
)
def test_a_loss_without_class_outputs(extra):
    losses = read_outputs({**ROWS, "Loss": LOSS, **extra})
    assert (losses.loss.tolist(), losses.split.tolist(), losses.scores) == (LOSS.tolist(), SPLIT, {})
    with pytest.raises(InputError, match=r"one loss a row.*each class's probability"):
        recover({**ROWS, "Loss": LOSS, **extra})


@pytest.mark.parametrize(
    "columns",
    [
        {"label": S.names, **S.by_class("logit", "score_{}"), "loss": LOSS},
        {**S.by_class("prob", "score_{}"), "loss": LOSS},
        {"logits": S.logits, "loss": LOSS},
        dict(zip(["win", "loss", "draw"], S.probs.T, strict=True)),
        {"label": S.labels % 2, "prediction": S.probs[:, 0].round(3)},
    ],
)
def test_class_outputs_outrank_a_loss(columns):
    assert isinstance(read_outputs({**ROWS, **columns}), Outputs)


def test_a_loss_of_any_name_can_be_pointed_at():
    columns = {**ROWS, "err": LOSS, "bmi": 20 + LOSS}
    assert read_outputs(columns, values="losses", columns="err").loss.tolist() == LOSS.tolist()
    assert read_outputs(LOSS, values="losses").loss.tolist() == LOSS.tolist()


@pytest.mark.parametrize(
    "names", [("y_true", "prediction"), ("y", "y_hat"), ("price", "predicted_price"), ("truth", ".pred")]
)
@pytest.mark.parametrize("target", [NOISE[:, 0], 1.0 + np.arange(30) % 5])
def test_a_regression_table_gives_squared_errors(tmp_path, names, target):
    columns = {**ROWS, names[0]: target, names[1]: target + NOISE[:, 1], "bmi": NOISE[:, 2]}
    losses = read_outputs(save(columns, tmp_path / "a.csv"))
    np.testing.assert_allclose(losses.loss, NOISE[:, 1] ** 2)
    assert "squared error" in losses.source.reading
    for suffix in SUFFIXES:
        losses.save(tmp_path / f"b{suffix}")
        np.testing.assert_array_equal(read_outputs(tmp_path / f"b{suffix}").targets, target)


@pytest.mark.parametrize("names", [("change", "prediction"), ("y_true", "q10", "q50", "q90")])
@pytest.mark.parametrize("values", [None, "losses"])
def test_a_regression_table_of_other_names_is_never_read_as_classes(names, values):
    columns = {**ROWS, **dict(zip(names, NOISE.T, strict=False))}
    with pytest.raises(InputError, match="For a regressor, name the target with label_column="):
        read_outputs(columns)
    flags = {"label_column": names[0], "columns": names[1], "values": values}
    losses = read_outputs(columns, **flags)
    np.testing.assert_allclose(read_aligned(columns, losses, **flags).loss, (NOISE[:, 0] - NOISE[:, 1]) ** 2)


@pytest.mark.parametrize("name", ["mse", "test_loss", "MAE"])
def test_a_small_loss_is_no_probability(name):
    assert read_outputs({**ROWS, name: LOSS / 10}).loss.tolist() == (LOSS / 10).tolist()


@pytest.mark.parametrize(
    ("columns", "what"),
    [({"y": LOSS, "pred": NOISE[:, 0]}, "targets"), ({"loss": LOSS, "split": SPLIT}, "splits")],
)
def test_rows_in_another_order_are_not_joined_by_position(columns, what):
    order = np.random.default_rng(0).permutation(30)
    with pytest.raises(InputError, match=f"its {what} differ.*give both an id column"):
        read_aligned(
            {name: np.array(values)[order] for name, values in columns.items()}, read_outputs(columns)
        )


def test_a_reference_may_call_the_forget_rows_test_rows():
    unseen = {"loss": LOSS, "split": ["retain", "test", "test"] * 10}
    assert len(read_aligned(unseen, read_outputs({"loss": LOSS, "split": SPLIT}))) == 30


def test_whole_predictions_are_classes_unless_said_otherwise():
    columns = {**ROWS, "y_true": S.labels, "prediction": S.labels + 2}
    with pytest.raises(InputError, match="no logits or probabilities"):
        read_outputs(columns)
    assert set(read_outputs(columns, values="losses").loss) == {4}


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("split", [None, np.array(SPLIT)])
def test_losses_survive_saving_and_alignment(tmp_path, suffix, split):
    scores = {"zlib": NOISE[:, 0], "min_k++": NOISE[:, 1]}
    losses = Losses(LOSS, scores, np.array(S.ids), split, np.array(GROUPS))
    losses.take(RNG.permutation(30)).save(tmp_path / f"a{suffix}")
    again = read_aligned(read_outputs(tmp_path / f"a{suffix}"), losses)
    np.testing.assert_equal((again.loss, again.scores, again.split), (LOSS, scores, split))


def test_bad_losses_are_refused():
    with pytest.raises(InputError, match="row 2, column 'loss': the value is missing"):
        read_outputs({"loss": [0.5, None, 1.5]})
    with pytest.raises(InputError, match="row 3: 'loss' is infinite"):
        read_outputs({"loss": [0.5, 1, np.inf]})
    with pytest.raises(InputError, match="holds class outputs, but outputs holds one loss a row"):
        read_aligned(TABLE, read_outputs({"loss": LOSS}))
