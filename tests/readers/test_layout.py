import numpy as np
import pytest
from saved_outputs import label_names, sample, save_csv

from vestige import InputError, read_outputs
from vestige.readers.reading import read_aligned

S = sample()
ROWS = np.arange(30)
NOISE = np.random.default_rng(1).random(30)
PLAIN = {"id": S.ids, "label": S.names}


@pytest.mark.parametrize("kind", ["logit", "logprob", "prob", "pct"])
@pytest.mark.parametrize("name", ["id", "Sample ID", "imageId", "Unnamed: 0", "", "ticket"])
def test_a_numeric_id_never_becomes_a_class(kind, name):
    outputs = read_outputs({name: ROWS * 3.0, **S.by_class(kind)})
    assert outputs.classes == tuple(S.classes)
    assert outputs.ids.tolist() == [str(3 * row) for row in ROWS]


@pytest.mark.parametrize("kind", ["logit", "prob"])
def test_whole_number_extras_are_left_out_and_listed(kind):
    extras = {
        "epoch": [0] * 30,
        "y_pred": S.logits.argmax(axis=1),
        "age": 20 + ROWS % 7,
        "correct": ROWS % 2 == 0,
    }
    outputs = read_outputs({**PLAIN, **extras, **S.by_class(kind)})
    S.check(outputs)
    assert "ignored 'epoch', 'y_pred', 'age', 'correct'" in outputs.source.reading


@pytest.mark.parametrize(
    "extra",
    [{"loss": NOISE / 100}, {"bmi": NOISE / 100}, {"bmi": 20 + NOISE}, {"confidence": S.probs.max(axis=1)}],
)
def test_probabilities_show_which_columns_are_classes(extra):
    S.check(read_outputs({**PLAIN, **S.by_class(), **extra}))


@pytest.mark.parametrize("extra", [{"margin": NOISE - 0.5}, {"bmi": 20 + NOISE}, {"drift": NOISE - 9}])
def test_a_doubtful_column_beside_logits_is_asked_about(extra):
    columns = {**PLAIN, **S.by_class("logit"), **extra}
    with pytest.raises(InputError, match=rf"{next(iter(extra))}.* a class.*columns="):
        read_outputs(columns)
    S.check(read_outputs(columns, columns=S.classes))
    S.check(read_outputs(columns, columns="3..5"))
    S.check(read_outputs({**PLAIN, **S.by_class("logit", "logit_{}"), **extra}))


def test_two_signs_settle_an_extra_column_beside_logits():
    extras = {"confidence": S.probs.max(axis=1), "loss": NOISE, "entropy": NOISE / 2, "note": [None] * 30}
    outputs = read_outputs({**PLAIN, **S.by_class("logit"), **extras})
    S.check(outputs)
    assert "ignored 'confidence', 'loss', 'entropy', 'note'" in outputs.source.reading


def test_a_class_that_looks_like_an_extra_column_is_never_dropped():
    columns = {**S.by_class("logit"), "loss": NOISE}
    labels = ["loss", *S.names[1:]]
    assert read_outputs({"label": labels, **columns}).classes == (*S.classes, "loss")
    assert read_outputs(columns, labels=labels).classes == (*S.classes, "loss")


@pytest.mark.parametrize(("kind", "stray"), [("logit", NOISE - 9), ("prob", np.zeros(30))])
def test_a_column_that_is_never_a_label_is_asked_about(kind, stray):
    columns = {**S.by_class(kind), "drift": stray}
    for labels in (S.names, S.labels):
        with pytest.raises(InputError, match=r"unclear whether .*'drift'.*columns="):
            read_outputs(columns, labels=labels)
    assert read_outputs(columns, labels=S.names, columns="1..4").classes == (*S.classes, "drift")
    assert "'drift'" in read_outputs(columns).source.reading
    with pytest.raises(InputError, match="unclear whether 'drift' is a class"):
        read_aligned(columns, read_outputs({**PLAIN, **S.by_class()}))


@pytest.mark.parametrize("column", [0, 2])
@pytest.mark.parametrize("lowered", [-150 - ROWS % 4, -10_000 - 8 * ROWS, np.full(30, -1e9)])
def test_a_logit_that_was_lowered_to_whole_numbers_is_a_class(tmp_path, column, lowered):
    logits = S.logits.copy()
    logits[:, column] = lowered
    names = [["cat", "dog", "yak"], ["0", "1", "2"], ["y", "dog", "name"]]
    tables = [dict(zip(each, logits.T, strict=True)) for each in names]
    files = [save_csv(tables[1], tmp_path / f"{header}.csv", header=header) for header in (True, False)]
    for source in (logits, logits.tolist(), *tables, *files):
        outputs = read_outputs(source)
        np.testing.assert_allclose(outputs.log_probs + outputs.log_normaliser[:, None], logits)


def test_a_raised_logit_in_half_precision_is_a_class():
    logits = S.logits.astype(np.float32) + np.float32([150, 0, 0])
    halved = (logits.view(np.uint32) & 0xFFFF0000).view(np.float32)
    assert read_outputs(halved).classes == ("0", "1", "2")


def test_bare_logit_columns_are_all_listed():
    outputs = read_outputs({"cat": S.logits[:, 0], "drift": NOISE - 0.5, "dog": S.logits[:, 1]})
    assert outputs.source.reading.endswith("values from 'cat', 'drift', 'dog'")


def test_an_affix_of_two_words():
    S.check(read_outputs({**PLAIN, **S.by_class("prob", "prediction_score_{}")}))


@pytest.mark.parametrize("empty", [0, 3])
def test_an_empty_edge_of_a_headerless_file_is_pointed_out(tmp_path, empty):
    columns = list(S.by_class("logit").values())
    columns.insert(empty, [""] * 30)
    outputs = read_outputs(save_csv(dict(enumerate(columns)), tmp_path / "a.csv", header=False))
    S.check(outputs, labels=False, ids=False, named=False)
    assert outputs.warnings[0].startswith(f"Column {empty + 1} is empty and was left out")


@pytest.mark.parametrize("name", ["logit_max", "logit_true"])
def test_a_copy_of_one_class_a_row_is_not_a_class(name):
    picked = S.logits.max(axis=1) if name == "logit_max" else S.logits[ROWS, S.labels]
    S.check(read_outputs({**PLAIN, **S.by_class("logit", "logit_{}"), name: picked}))


@pytest.mark.parametrize("name", ["loss", "y", "key", "time", "name", "class_action", "score"])
@pytest.mark.parametrize("decimals", [3, 20])
def test_a_hidden_class_with_an_awkward_name_keeps_its_column(name, decimals):
    names = ["cat", name, "yak"]
    columns = dict(zip(names, S.probs.round(decimals).T, strict=True))
    assert read_outputs({"label": np.array(names)[S.labels], **columns}).classes == tuple(names)
    if decimals == 20:
        assert read_outputs(columns).classes == tuple(names)


def test_logits_are_preferred_to_probabilities():
    outputs = read_outputs({**PLAIN, **S.by_class("prob", "prob_{}"), **S.by_class("logit", "logit_{}")})
    S.check(outputs)
    assert outputs.log_normaliser is not None


def test_numbered_columns_are_put_in_order():
    logits = np.random.default_rng(0).normal(size=(30, 12))
    columns = {f"logit_{name}": logits[:, int(name)] for name in sorted(map(str, range(12)))}
    assert np.array_equal(read_outputs(columns).predictions, logits.argmax(axis=1))
    outputs = read_outputs(
        {key.replace("logit_", "c"): value for key, value in columns.items()}, labels=ROWS % 12
    )
    assert label_names(outputs) == [f"c{row % 12}" for row in ROWS]


def test_flags_override_guesses():
    columns = {
        "id": ["x"] * 30,
        "case": S.ids,
        "label": ["cat"] * 30,
        "answer": S.names,
        **S.by_class("prob", "m2_{}"),
    }
    columns |= {f"m1_{name}": NOISE for name in S.classes}
    S.check(read_outputs(columns, id_column="case", label_column="answer", columns="m2_*"))
    S.check(read_outputs({**PLAIN, **S.by_class()}, id_column="", label_column=""), labels=False, ids=False)
    with pytest.raises(InputError, match=r"unknown label_column= 'anser'. Did you mean 'answer'"):
        read_outputs(columns, label_column="anser")


def test_an_unnamed_column_of_classes_is_asked_about(tmp_path):
    path = save_csv({"id": S.ids, "label": S.labels, **S.by_class("logit")}, tmp_path / "a.csv", header=False)
    stacked = np.column_stack([S.logits, S.labels])
    for source, position in ((path, 2), (stacked, 4)):
        with pytest.raises(InputError, match=f"label_column={position}"):
            read_outputs(source)
        S.check(read_outputs(source, label_column=position), named=False, ids=source is path)
    assert "--label-column" in read_outputs({"answer": S.names, **S.by_class()}).warnings[0]


def test_two_label_columns_must_agree():
    S.check(read_outputs({**PLAIN, "label_id": S.labels, **S.by_class()}))
    S.check(read_outputs({"id": S.ids, "label": ["cat"] * 30, "true_label": S.names, **S.by_class()}))
    with pytest.raises(InputError, match=r"'label', 'target'.*label_column="):
        read_outputs({**PLAIN, "target": ROWS % 2, **S.by_class()})


def test_a_positive_class_column_takes_its_opposite_from_the_labels():
    outputs = read_outputs(
        {"label": ["ham", "spam", "ham"], "prob_spam": [0.25, 0.75, 0.5], "size": [1.5, -2, 3]}
    )
    assert (outputs.classes, outputs.labels.tolist()) == (("ham", "spam"), [0, 1, 0])
    np.testing.assert_allclose(np.exp(outputs.log_probs[:, 1]), [0.25, 0.75, 0.5])
    outputs = read_outputs({"label": [1, 0], "p_0": [0.25, 0.875]})
    assert (outputs.classes, outputs.predictions.tolist()) == (("0", "1"), [1, 0])


def test_top_scores_alone_are_refused():
    with pytest.raises(InputError, match="predicted class's confidence"):
        read_outputs([{"label": "POSITIVE", "score": 0.99}, {"label": "NEGATIVE", "score": 0.7}])
    with pytest.raises(InputError, match="one score a row"):
        read_outputs({"label": S.labels, "score": NOISE})
    with pytest.raises(InputError, match="columns="):
        read_outputs({"top1_logit": 5 + NOISE, "top2_logit": NOISE - 0.5, "top3_logit": -NOISE - 1})


def test_top_k_lists():
    lists = [
        [{"label": "dog", "score": 0.6}, {"label": "cat", "score": 0.2}],
        [{"label": "yak", "score": 0.9}, {"label": "Dog", "score": 0.1}],
    ]
    outputs = read_outputs(lists, labels=["owl", "yak"])
    assert outputs.classes == ("cat", "dog", "yak", "owl")  # never listed is not the same as removed
    np.testing.assert_allclose(np.exp(outputs.log_probs), [[0.25, 0.75, 0, 0], [0, 0.1, 0.9, 0]])
    assert (outputs.precision.top_k, outputs.precision.zeros) == (2, 4)
    with pytest.raises(InputError, match=r"no fixed order.*class_names="):
        read_outputs(lists, labels=[0, 1])
    assert label_names(read_outputs(lists, labels=[0, 1], class_names="owl,yak,dog,cat")) == ["owl", "yak"]


def test_splits():
    split = ["Retain", "FORGET", " test"] * 10
    assert read_outputs({"logits": S.logits, "split": split}).split[:3].tolist() == [
        "retain",
        "forget",
        "test",
    ]
    for words, roles in (
        ("Train val val.", "retain test test"),
        ("train dev test", "retain calibration test"),
    ):
        assert (
            read_outputs({"logits": S.logits, "split": words.split() * 10}).split[:3].tolist()
            == roles.split()
        )
    assert read_outputs({"logits": S.logits, "split": ["fold1", "fold2"] * 15}).split is None
    with pytest.raises(InputError, match="row 3: the split is 'tset'"):
        read_outputs({"logits": S.logits, "split": ["retain", "forget", "tset"] * 10})


def test_duplicate_ids_are_refused():
    with pytest.raises(InputError, match="row 2 and row 30 have the same id, '1'"):
        read_outputs({"logits": S.logits, "ids": [*range(29), 1]})
    with pytest.raises(InputError, match="30 rows but 29 ids"):
        read_outputs({"logits": S.logits, "ids": np.arange(29)})


def test_long_ids_keep_every_digit(tmp_path):
    ids = [10**19 + int(row) for row in ROWS]
    for source in ({"id": ids, **S.by_class()}, save_csv({"id": ids, **S.by_class()}, tmp_path / "a.csv")):
        assert read_outputs(source).ids.tolist() == list(map(str, ids))


def test_ids_that_passed_through_floats_are_the_same_ids(tmp_path):
    path = save_csv({"id": ROWS * 1.0, **S.by_class()}, tmp_path / "a.csv")
    assert read_outputs(path).ids.tolist() == list(map(str, ROWS))
