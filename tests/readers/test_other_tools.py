"""The shapes in which other tools save a classifier's outputs."""

import json

import numpy as np
import pandas as pd
import pytest
from saved_outputs import label_names, records, sample, save, save_csv
from scipy.special import softmax

from vestige import InputError, read_outputs
from vestige.evidence.alignment import find_classes
from vestige.readers.reading import read_aligned

S = sample(60, 4)
ORDER = np.argsort(-S.probs, axis=1)
BEST_NAMES, BEST_PROBS = np.array(S.classes)[ORDER], np.take_along_axis(S.probs, ORDER, axis=1)
PREDICTED = BEST_NAMES[:, 0].tolist()
PLAIN = {"id": S.ids, "label": S.names}
SHUFFLE = np.random.default_rng(0).permutation(60)


def by_rank(form, matrix, first=1):
    return {form.format(rank + first): column.tolist() for rank, column in enumerate(matrix.T)}


def alternating(classes, scores):
    return dict(item for pair in zip(classes.items(), scores.items(), strict=True) for item in pair)


RANKED = {
    "top1_class": alternating(by_rank("top{}_class", BEST_NAMES), by_rank("top{}_prob", BEST_PROBS)),
    "label_1": alternating(by_rank("label_{}", BEST_NAMES), by_rank("score_{}", BEST_PROBS)),
    "score first": alternating(by_rank("conf{}", BEST_PROBS), by_rank("species{}", BEST_NAMES)),
    "in blocks": by_rank("label_{}", BEST_NAMES, 0) | by_rank("prob_{}", BEST_PROBS, 0),
    "with numbers too": by_rank("index_{}", ORDER)
    | by_rank("name_{}", BEST_NAMES)
    | by_rank("p_{}", BEST_PROBS),
    "worst first": alternating(by_rank("class{}", BEST_NAMES[:, ::-1]), by_rank("p{}", BEST_PROBS[:, ::-1])),
    "first without a number": alternating(
        {"pred": PREDICTED} | by_rank("pred{}", BEST_NAMES[:, 1:], 2),
        {"prob": BEST_PROBS[:, 0].tolist()} | by_rank("prob{}", BEST_PROBS[:, 1:], 2),
    ),
    "unnumbered": alternating(
        dict(zip(["winner", "runner", "bronze", "loser"], BEST_NAMES.T.tolist(), strict=True)),
        dict(zip("abcd", BEST_PROBS.T.tolist(), strict=True)),
    ),
}


@pytest.mark.parametrize("layout", RANKED)
def test_ranked_columns_are_paired(tmp_path, layout):
    S.check(read_outputs(save({**PLAIN, **RANKED[layout]}, tmp_path / "a.csv")))


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("join", [alternating, dict.__or__])
def test_ranked_class_numbers_are_paired(tmp_path, header, join):
    columns = join(by_rank("index_{}", ORDER[:, :3], 0), by_rank("prob_{}", BEST_PROBS[:, :3], 0))
    files = [f"{name}.jpg" for name in S.ids]
    outputs = read_outputs(save_csv({"filename": files, **columns}, tmp_path / "a.csv", header=header))
    assert (outputs.classes, outputs.ids.tolist()) == (("0", "2", "3"), files)
    np.testing.assert_allclose(np.exp(outputs.log_probs), S.probs[:, [0, 2, 3]], atol=1e-6)


def test_ranked_arrays_are_paired_whatever_their_names():
    S.check(read_outputs({"a": ORDER, "b": BEST_PROBS, "labels": S.labels}), named=False, ids=False)


def test_ranks_without_their_other_half_are_refused():
    for numbers in (ORDER[:, :3], by_rank("pred_{}", ORDER[:, :3]), by_rank("top{}", BEST_NAMES)):
        with pytest.raises(InputError, match=r"no scores|no logits or probabilities"):
            read_outputs(numbers)
    for scores in (by_rank("top{}_prob", BEST_PROBS), by_rank("score_{}", BEST_PROBS), BEST_PROBS):
        with pytest.raises(InputError, match="best scores by rank"):
            read_outputs(scores)
    assert "sorted" in read_outputs(BEST_PROBS, values="probabilities").warnings[0]


def test_numbered_columns_that_are_no_ranks_stay_classes():
    probs, truth = S.probs[:, :2] / S.probs[:, :2].sum(axis=1, keepdims=True), S.labels % 2
    outputs = read_outputs(by_rank("label_{}", np.eye(2, dtype=int)[truth], 0) | by_rank("prob_{}", probs, 0))
    assert (outputs.labels.tolist(), outputs.predictions.any()) == (truth.tolist(), False)
    texts = np.array([[f"premise {row}", f"claim {row}"] for row in range(60)])
    assert read_outputs(by_rank("sentence{}", texts) | by_rank("prob_{}", probs)).classes == ("1", "2")


@pytest.mark.parametrize("name", ["class", "Label", "category", "class_name"])
def test_the_best_class_is_not_the_truth(name):
    columns = {name: PREDICTED, **S.by_class("prob", "prob_{}")}
    outputs = read_outputs(columns)
    assert outputs.labels is None
    assert "taken for the prediction" in outputs.warnings[0]
    assert label_names(read_outputs(columns, label_column=name)) == PREDICTED
    for truth in ("target", "y", "obs"):
        S.check(read_outputs({**columns, truth: S.names}), ids=False)


@pytest.mark.parametrize("name", ["target", "labels", "class_ids"])
def test_a_file_whose_truth_never_has_the_hidden_class_and_is_never_wrong(tmp_path, name):
    columns = {name: ORDER[:, :1].tolist(), "probs": softmax(S.logits / 3, axis=1).tolist()}
    assert read_outputs(save(columns, tmp_path / "a.jsonl")).labels is None


def test_a_perfect_model_keeps_its_labels(tmp_path):
    perfect = np.eye(4)[S.labels] * 9 - 1.25
    for key in ("labels", "label", "y_true"):
        assert read_outputs({"logits": perfect, key: S.labels}).labels.tolist() == S.labels.tolist()
    read_outputs({"logits": S.logits, "labels": ORDER[:, 0]}).save(tmp_path / "a.csv")
    assert read_outputs(tmp_path / "a.csv").labels.tolist() == ORDER[:, 0].tolist()


@pytest.mark.parametrize("truth", ["obs", "truth", "Reference", "observed", ".outcome"])
def test_rs_names_for_the_truth(truth):
    S.check(read_outputs({"pred": PREDICTED, truth: S.names, **S.by_class(), "rowIndex": S.ids}))


def test_rs_full_stops_in_class_names():
    columns = {name.replace(" ", "."): values for name, values in S.by_class().items()}
    assert read_outputs({"obs": S.names, **columns}).labels.tolist() == S.labels.tolist()


def test_a_reference_number_is_not_the_truth():
    for values in (S.ids, [f"order {row // 2}" for row in range(60)]):
        assert read_outputs({**S.by_class(), "reference": values}).labels is None


def twice(columns):
    return {name: [*values, *values] for name, values in columns.items()}


@pytest.mark.parametrize(
    ("key", "run", "values"),
    [
        ("entry", "epoch", [0, 5]),
        ("filename", "when", ["before", "after"]),
        ("id", "model", ["old", "new"]),
        (None, "epoch", [0.5, 1.0]),
    ],
)
@pytest.mark.parametrize("outputs", [S.by_class(), {"loss": BEST_PROBS[:, 0].tolist()}])
def test_two_models_in_one_file_are_refused(key, run, values, outputs):
    columns = twice({"label": S.names, **outputs, **({key: S.ids} if key else {})})
    with pytest.raises(InputError, match=f"several models or epochs, one for each '{run}'"):
        read_outputs({**columns, run: np.repeat(values, 60)})


def test_two_models_are_noticed_by_their_labels_or_their_repeats():
    both = twice({"label": S.names, **S.by_class()})
    marks = ["no"] * 60 + ["yes"] * 60
    tables = [{"stage": marks}, {"entry": S.ids * 2, "unlearned": marks}, {"file": S.ids * 2}]
    tables += [{"rowIndex": S.ids * 2, "cp": [0.01] * 60 + [0.02] * 60}]
    for source in (both | each for each in tables):
        with pytest.raises(InputError, match="several models or epochs"):
            read_outputs(source)
    with pytest.raises(InputError, match="several sets of outputs, under 'before', 'after'"):
        read_outputs({when: {"logits": S.logits} for when in ("before", "after")})


def test_one_models_rows_may_come_in_steps_and_from_the_same_people():
    extras = {"step": np.arange(60) // 20, "position": np.arange(60) % 20, "user": np.arange(60) // 3}
    S.check(read_outputs({**PLAIN, **S.by_class(), **extras, "model": ["coupé", "van"] * 30}))
    crops = {**twice({"filename": S.ids, **S.by_class()}), "crop": [0] * 60 + [1] * 60}
    assert len(read_outputs(crops, group_column="filename")) == 120


@pytest.mark.parametrize("form", ["{1}_{0}", "logit_{0}_{1}"])
@pytest.mark.parametrize("labels", [None, S.names])
def test_two_models_side_by_side_are_refused(form, labels):
    columns = {form.format(name, "old"): values for name, values in S.by_class("logit").items()}
    columns |= {form.format(name, "new"): np.roll(values, 1) for name, values in S.by_class("logit").items()}
    columns = {name.replace("sea lion", "seal"): values for name, values in columns.items()}
    with pytest.raises(InputError, match=r"(several models|could be in any of|unclear whether).*columns="):
        read_outputs(columns, labels=labels)


def test_unnamed_vectors_are_no_model(tmp_path):
    confidence = BEST_PROBS[:, 0] / 2
    for arrays in ([ORDER[:, 0], S.labels, confidence], [S.logits[:, 0], S.logits[:, 2]]):
        np.savez(tmp_path / "a.npz", *arrays)
        with pytest.raises(InputError, match=r"(one score a row|unclear whether).*columns="):
            read_outputs(tmp_path / "a.npz")
    with pytest.raises(InputError, match="unclear whether 'a', 'b' are classes"):
        read_outputs({"a": S.logits[:, 0], "b": S.logits[:, 2], "c": S.labels})
    for source in (np.column_stack([ORDER[:, 0], confidence]), {"pred": PREDICTED, "prob": confidence}):
        with pytest.raises(InputError, match="one score a row"):
            read_outputs(source)


@pytest.mark.parametrize("name", ["output", "logits", "probs"])
@pytest.mark.parametrize("form", ["{}", "prob_{}", "score_{}"])
def test_a_list_takes_the_names_of_its_copies(name, form):
    named = {key: np.round(values, 3) for key, values in reversed(S.by_class("prob", form).items())}
    values = S.probs if name == "probs" else S.logits
    outputs = read_outputs({**PLAIN, name: values, **named, "latency": 3 + BEST_PROBS[:, 1]})
    S.check(outputs)


def test_two_lists_must_agree():
    S.check(read_outputs({"scores": S.probs, "output": S.logits, "label": S.labels}), named=False, ids=False)
    with pytest.raises(InputError, match="could be in any of 'scores', 'output'"):
        read_outputs({"scores": S.probs[SHUFFLE], "output": S.logits})


@pytest.mark.parametrize(
    "form",
    ["resnet50-{}", "Prob. of {}", "net{}", "Pr(Class={})", "target_{}_PREDICTION", "prob_of_{}", "a.b.{}"],
)
def test_a_frame_of_any_form_around_the_class_names(form):
    columns = {
        "id": S.ids,
        **S.by_class("logit" if "net" in form else "prob", form),
        "bmi": 20 + S.probs[:, 0],
    }
    outputs = read_outputs({**columns, "label": S.names})
    S.check(outputs)
    S.check(read_outputs(columns, labels=PLAIN))
    S.check(read_aligned(columns, outputs))


@pytest.mark.parametrize("form", ["resnet50_{}", "target_{}_PREDICTION"])
def test_a_frame_around_class_numbers(form):
    outputs = read_outputs({"label": S.labels, **dict(reversed(by_rank(form, S.probs, 0).items()))})
    S.check(outputs, named=False, ids=False)
    assert find_classes(outputs, [form.format(2), 1]).tolist() == [2, 1]


def test_without_labels_only_a_frame_that_is_no_part_of_a_name_goes():
    assert read_outputs(S.by_class("prob", "Tree ({})")).classes == tuple(S.classes)
    assert read_outputs(S.by_class("prob", "Estimated probability of {}")).classes == tuple(S.classes)
    assert read_outputs(S.by_class("prob", "wild_{}")).classes[0] == "wild_cat"


CELLS = {
    "names beside scores": lambda names, scores: {
        "ids": [7] * len(names),
        "displayNames": names,
        "confidences": scores,
    },
    "tags": lambda names, scores: [
        {"tagId": f"#{n}", "tagName": n, "certainty": s} for n, s in zip(names, scores, strict=True)
    ],
    "any words": lambda names, scores: {"species": names, "probs": scores},
}


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
@pytest.mark.parametrize("cell", CELLS)
def test_names_beside_scores_in_each_record(tmp_path, suffix, cell):
    cells = list(map(CELLS[cell], BEST_NAMES.tolist(), BEST_PROBS.tolist()))
    S.check(read_outputs(save({**PLAIN, "prediction": cells}, tmp_path / f"a{suffix}")))


def test_lists_that_stop_at_a_threshold():
    kept = BEST_PROBS > 0.01
    rows = [
        {"names": n[k].tolist(), "scores": p[k].tolist()}
        for n, p, k in zip(BEST_NAMES, BEST_PROBS, kept, strict=True)
    ]
    outputs = read_outputs(rows)
    assert [outputs.classes[column] for column in outputs.predictions] == PREDICTED
    assert outputs.precision.top_k == kept.sum(axis=1).max()


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet"])
@pytest.mark.parametrize("wrap", [lambda v: {"type": 1, "values": v}, lambda v: {"shape": [4], "data": v}])
def test_a_vector_in_an_object(tmp_path, suffix, wrap):
    columns = {"label": S.labels.tolist(), "raw": S.logits[::-1].tolist(), "probability": S.probs.tolist()}
    columns |= {key: list(map(wrap, columns[key])) for key in ("raw", "probability")}
    S.check(read_outputs(save(columns, tmp_path / f"a{suffix}")), named=False, ids=False)


def test_a_matrix_in_an_object_and_a_printed_vector(tmp_path):
    whole = {"logits": {"dtype": "float64", "data": S.logits.tolist()}, "labels": S.labels.tolist()}
    (tmp_path / "a.json").write_text(json.dumps(whole))
    printed = {"label": S.labels, "probability": [f"DenseVector({row})" for row in S.probs.tolist()]}
    for path in (tmp_path / "a.json", save_csv(printed, tmp_path / "a.csv")):
        S.check(read_outputs(path), named=False, ids=False)


@pytest.mark.parametrize("folds", [[f"Fold{row % 10:02}" for row in range(60)], np.arange(60) % 5 + 1])
def test_a_fold_called_id(folds):
    S.check(read_outputs({"id": folds, ".row": S.ids, "label": S.names, **S.by_class()}))
    S.check(read_outputs({"id": folds, "label": S.names, **S.by_class()}), ids=False)


@pytest.mark.parametrize(
    ("record", "name"),
    [
        ({"doc_id": 0, "target": "1", "resps": [[["-1.5", "False"]]], "acc": 0.5}, "lm-evaluation-harness"),
        ({"results": {"mmlu": {"acc": 0.5}}, "versions": {"mmlu": 2}}, "lm-evaluation-harness"),
        ({"eval_log_forget.json": {"avg_gt_loss": {"0": 0.5}}}, "original TOFU"),
        ({"avg_gt_loss": {"0": 0.5, "1": 1.5}, "num_token_gt": {"0": 9, "1": 7}}, "original TOFU"),
        ({"global_step": 2, "log_history": [{"loss": 0.5}, {"loss": 0.25}]}, "Trainer"),
    ],
)
@pytest.mark.parametrize("suffix", [".json", ".jsonl"])
def test_a_log_that_cannot_be_audited_is_refused_by_name(tmp_path, record, name, suffix):
    (path := tmp_path / f"log{suffix}").write_text(json.dumps(record))
    with pytest.raises(InputError, match=f"{name}.*cannot be audited.*vestige predict"):
        read_outputs(path)


def test_an_unreadable_entry_matters_only_if_it_is_needed(tmp_path):
    np.savez(tmp_path / "a.npz", predictions=S.logits, label_ids=S.labels, metrics={"loss": 0.3})
    outputs = read_outputs(tmp_path / "a.npz")
    S.check(outputs, named=False, ids=False)
    assert "'metrics' holds no plain array" in outputs.warnings[0]
    for key, flags in (("labels", {}), ("groups", {}), ("class_names", {}), ("who", {"group_column": "who"})):
        np.savez(tmp_path / "b.npz", logits=S.logits, **{key: np.array(S.names, object)})
        with pytest.raises(InputError, match=f"'{key}' holds Python objects"):
            read_outputs(tmp_path / "b.npz", **flags)


@pytest.mark.parametrize("size", [4, 20, 25])
def test_batches_of_outputs_are_joined_and_others_refused(size):
    logits, labels = (np.split(each, range(size, 60, size)) for each in (S.logits, S.labels))
    S.check(read_outputs(logits, labels=S.labels), named=False, ids=False)
    columns = {"logits": logits, "labels": labels}
    for source, apart in ((columns, None), (records(columns), None), (logits, labels)):
        with pytest.raises(InputError, match=r"concatenate them|row 3 has 10 values"):
            read_outputs(source, labels=apart)
    S.check(read_outputs(S.logits, labels=list(np.eye(4)[S.labels])), named=False, ids=False)


def test_pandas_objects_are_joined_on_their_index():
    frame, series = pd.DataFrame(S.by_class()), pd.Series(S.names)
    shuffled, expected = frame.iloc[SHUFFLE], series[SHUFFLE].tolist()
    assert label_names(read_outputs(shuffled[:40], labels=series)) == expected[:40]
    assert label_names(read_outputs(shuffled, labels=series[::-1])) == expected
    with pytest.raises(InputError, match="index in different orders"):
        read_outputs({"probs": shuffled, "labels": series})


def test_an_index_that_may_have_been_reset_is_asked_about_however_well_one_join_fits():
    frame, series = pd.DataFrame(S.by_class()), pd.Series(S.names)
    shuffled, expected = frame.iloc[SHUFFLE], series[SHUFFLE].tolist()
    for outputs, labels in ((shuffled, series), (frame, series[SHUFFLE]), (shuffled, pd.Series(expected))):
        with pytest.raises(InputError, match=r"id_column=''.*labels\.loc\[outputs\.index\]"):
            read_outputs(outputs, labels=labels)
    assert label_names(read_outputs(shuffled, labels=pd.Series(expected), id_column="")) == expected
    assert label_names(read_outputs(shuffled, labels=series.loc[shuffled.index])) == expected


def test_a_second_softmax_is_refused():
    with pytest.raises(InputError, match="applied twice"):
        read_outputs(softmax(softmax(S.logits * [1, 0.4, 1, 1], axis=1), axis=1))
    squashed = softmax(S.probs, axis=1).astype(np.float32)
    with pytest.raises(InputError, match=r"softmax seems to have been applied twice.*Save the logits"):
        read_outputs(squashed)
    kept = read_outputs(squashed, values="probabilities")
    np.testing.assert_allclose(np.exp(kept.log_probs), squashed, atol=1e-6)


@pytest.mark.parametrize("classes", [2, 4, 30])
def test_an_unsure_model_has_no_second_softmax(classes):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(40, classes)) + 4 * np.eye(classes)[rng.integers(classes, size=40)]
    for temperature in np.geomspace(1, 1000, 60):
        assert read_outputs(softmax(logits / temperature, axis=1)).warnings == ()
