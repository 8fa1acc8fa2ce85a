import json

import numpy as np
import pandas as pd
import pytest
from saved_outputs import label_names, sample, save, save_csv

from vestige import InputError, read_outputs
from vestige.evidence.alignment import find_classes

S = sample(60, 4)
NAMED = {"id": S.ids, **S.by_class()}
KEPT = [0, 2, 3]
ONE_HOT = np.eye(4, dtype=int)[S.labels]


@pytest.mark.parametrize(
    "labels",
    [
        S.names,
        [name.upper() for name in S.names],
        S.labels,
        S.labels * 1.0,
        S.labels[:, None],
        ONE_HOT,
        ONE_HOT.tolist(),
    ],
)
def test_forms_of_labels(labels):
    S.check(read_outputs(NAMED, labels=labels))
    S.check(read_outputs({**NAMED, "label": labels}))


def test_one_hot_columns(tmp_path):
    columns = {f"true_{S.classes[index]}": ONE_HOT[:, index] for index in (3, 1, 0, 2)}
    S.check(read_outputs({**NAMED, **columns}))
    S.check(read_outputs(NAMED, labels=save_csv(columns, tmp_path / "y.csv")))
    S.check(read_outputs(NAMED, labels=pd.get_dummies(S.names)))
    with pytest.raises(InputError, match=r"row 1: .*one-hot"):
        read_outputs(NAMED, labels=ONE_HOT + np.eye(60, 4))


@pytest.mark.parametrize("suffix", [".csv", ".json", ".jsonl", ".parquet", ".xlsx"])
def test_a_labels_file_is_joined_by_id(tmp_path, suffix):
    ids, names = zip(*sorted([*zip(S.ids, S.names, strict=True), ("9999", "cat")]), strict=True)
    outputs = read_outputs(NAMED, labels=save({"id": ids, "label": names}, tmp_path / f"y{suffix}"))
    S.check(outputs)
    assert "by id" in outputs.source.reading


def test_other_labels_files(tmp_path):
    by_id = dict(sorted(zip(S.ids, S.names, strict=True)))
    texts = [
        "\n".join(S.names),
        "label\n" + "\n".join(map(str, S.labels)),
        "animal\n" + "\n".join(S.names),
        "\n".join(f"{key},{name}" for key, name in by_id.items()),
        "photo;animal\n" + "\n".join(f"{key};{name}" for key, name in by_id.items()),
        pd.Series(S.labels).to_csv(),
        json.dumps(by_id),
        json.dumps(S.names),
    ]
    for text in texts:
        (tmp_path / "y.txt").write_text(text, encoding="utf-8")
        S.check(read_outputs(NAMED, labels=tmp_path / "y.txt"))


def test_labels_that_do_not_fit_are_refused(tmp_path):
    np.save(tmp_path / "y.npy", S.labels[1:])
    with pytest.raises(InputError, match=r"y.npy.*59 labels for 60 rows"):
        read_outputs(NAMED, labels=tmp_path / "y.npy")
    with pytest.raises(InputError, match=f"lacks 1 of the 60 ids of outputs: '{S.ids[0]}'"):
        read_outputs(NAMED, labels={"id": S.ids[1:], "label": S.names[1:]})
    for bad, message in [
        (None, "row 3: the label is missing"),
        (1.5, "row 3: the label .?1.5"),
        (-1, "from -1"),
    ]:
        with pytest.raises(InputError, match=message):
            read_outputs(S.logits, labels=[0, 1, bad, *S.labels[3:].tolist()])
    with pytest.raises(InputError, match=r"columns have no names.*class_names="):
        read_outputs(S.logits, labels=S.names)
    with pytest.raises(InputError, match="none of the labels"):
        read_outputs(NAMED, labels=["red", "blue"] * 30)


def test_a_label_is_not_a_column_index_after_a_class_was_removed():
    outputs = read_outputs({"logits": S.logits[:, KEPT], "class_names": KEPT, "labels": S.labels})
    assert (outputs.classes, outputs.absent) == (("0", "2", "3"), ("1",))
    assert label_names(outputs) == list(map(str, S.labels))
    assert find_classes(outputs, [1, "3", "1"]).tolist() == [3, 2]


@pytest.mark.parametrize("names", [None, [0, 1, 2], ["p_0", "p_1", "p_2"], ["V1", "V2", "V3"]])
def test_indices_against_too_few_unnamed_columns_are_asked_about(names):
    source = S.logits[:, KEPT] if names is None else dict(zip(names, S.logits[:, KEPT].T, strict=True))
    with pytest.raises(InputError, match=r"class_names='0\.\.3' dropped=CLASS"):
        read_outputs(source, labels=S.labels)
    outputs = read_outputs(source, labels=S.labels, class_names="0..3", dropped=[1])
    assert (outputs.classes, label_names(outputs)) == (("0", "2", "3"), list(map(str, S.labels)))


def test_indices_against_too_few_named_columns_are_asked_about():
    source = {name: column for name, column in S.by_class("logit").items() if name != "dog"}
    with pytest.raises(InputError, match="class_names="):
        read_outputs(source, labels=S.labels)
    for labels in (S.labels, ONE_HOT, S.names):
        outputs = read_outputs(source, labels=labels, class_names=S.classes)
        assert (outputs.absent, label_names(outputs)) == (("dog",), S.names)


def test_labels_from_one_are_asked_about():
    for source in (S.logits, NAMED):
        with pytest.raises(InputError, match="one_based="):
            read_outputs(source, labels=S.labels + 1)
        assert np.array_equal(read_outputs(source, labels=S.labels + 1, one_based=True).labels, S.labels)
    from_one = {f"p_{index + 1}": column for index, column in enumerate(S.probs.T)}
    assert np.array_equal(read_outputs(from_one, labels=S.labels + 1).labels, S.labels)
    with pytest.raises(InputError, match="unclear which column"):
        read_outputs(from_one, labels=S.labels)
    assert np.array_equal(read_outputs(from_one, labels=S.labels, class_names="0..3").labels, S.labels)


def test_indices_in_another_order_than_the_columns_are_asked_about():
    backwards = dict(reversed(NAMED.items()))
    with pytest.raises(InputError, match=r"order.*class_names="):
        read_outputs(backwards, labels=S.labels)
    S.check(read_outputs(backwards, labels=S.labels, class_names=S.classes))


def test_class_names_from_a_file(tmp_path):
    (tmp_path / "names.txt").write_text("\r\n".join(S.classes), encoding="utf-8-sig")
    (tmp_path / "config.json").write_text(
        json.dumps({"id2label": dict(reversed(list(enumerate(S.classes))))})
    )
    for names in (tmp_path / "names.txt", str(tmp_path / "config.json"), ", ".join(S.classes)):
        S.check(read_outputs(S.logits, labels=S.labels, class_names=names), ids=False)
    with pytest.raises(InputError, match=r"4 class columns, but class_names= gives 5.*dropped="):
        read_outputs(S.logits, class_names="0..4")


def test_letter_case_counts_where_it_tells_classes_apart():
    outputs = read_outputs(
        {"logits": S.logits[:3, :3], "class_names": ["a", "A", "b"]}, labels=["A", "B", "b"]
    )
    assert (outputs.labels.tolist(), outputs.absent) == ([1, 3, 2], ("B",))


def test_a_misspelt_label_is_pointed_out():
    outputs = read_outputs(NAMED, labels=["sea loin", *S.names[1:]])
    assert "Is it 'sea lion'?" in outputs.warnings[0]
    outputs = read_outputs(NAMED, labels=[name.replace("cat", "feline") for name in S.names])
    assert "'feline' has no column, so it is its own class. Is it 'cat'?" in outputs.warnings[0]


def test_a_class_that_is_said_to_be_dropped_is_not_taken_for_a_misspelling():
    given = {"logits": S.logits[:2, :2], "labels": ["car", "cars"]}
    assert "Is it 'car'?" in read_outputs(given, class_names=["car", "bus"]).warnings[0]
    assert not read_outputs(given, class_names=["car", "bus", "cars"], dropped="cars").warnings


def test_a_files_own_class_names_give_the_order_however_wrong_the_model():
    outputs = read_outputs({"logits": S.logits[:, ::-1], "labels": S.labels, "class_names": S.classes})
    assert label_names(outputs) == S.names


def test_outputs_pass_through():
    outputs = read_outputs(NAMED)
    assert read_outputs(outputs) is outputs
    S.check(read_outputs(outputs, labels=S.names))


def test_an_unknown_class_is_refused():
    with pytest.raises(InputError, match=r"unknown class 'dgo'. Did you mean 'dog'"):
        find_classes(read_outputs(NAMED), ["dgo"])
    assert find_classes(read_outputs(NAMED), "DOG").tolist() == [1]


@pytest.mark.parametrize("form", ["LABEL_{}", "c{}"])
def test_counted_class_names_do_not_say_which_class_was_removed(form):
    lists = [
        {"scores": {form.format(index): value for index, value in enumerate(row)}}
        for row in S.logits[:, KEPT]
    ]
    with pytest.raises(InputError, match="dropped="):
        read_outputs(lists, labels=S.labels)
    assert read_outputs(lists, labels=S.labels, class_names="0..3", dropped=1).classes == ("0", "2", "3")


def test_labels_reveal_an_unusual_prefix():
    S.check(read_outputs({"id": S.ids, "label": S.names, **S.by_class("prob", "resnet_{}")}))


@pytest.mark.parametrize("counter", [None, "", "index"])
@pytest.mark.parametrize("first", [True, False])
def test_labels_are_joined_on_a_column_that_both_files_have(counter, first):
    counted = {} if counter is None else {counter: np.arange(60)}
    patients = {"patient": S.ids}
    source = counted | (patients | S.by_class() if first else S.by_class() | patients)
    outputs = read_outputs(source, labels={**counted, "patient": S.ids[::-1], "label": S.names[::-1]})
    assert label_names(outputs) == S.names
    assert outputs.warnings == ()


def test_real_ids_outrank_another_shared_column():
    ranks = np.random.default_rng(0).permutation(60)
    labels = {"rank": ranks[::-1], "id": S.ids, "label": S.names}
    S.check(read_outputs({**NAMED, "rank": ranks}, labels=labels))


def test_a_header_of_0_is_asked_about_however_well_the_predictions_fit(tmp_path):
    pd.Series(S.labels).to_csv(path := tmp_path / "y.csv", index=False)
    with pytest.raises(InputError, match=r"61 labels for 60 rows.*header="):
        read_outputs(NAMED, labels=path)
    S.check(read_outputs(NAMED, labels=path, header=True))


def test_one_hot_labels_of_true_and_false(tmp_path):
    pd.get_dummies(pd.Series(S.names, pd.Index(S.ids, name="id")))[::-1].to_csv(tmp_path / "y.csv")
    S.check(read_outputs(NAMED, labels=tmp_path / "y.csv"))
