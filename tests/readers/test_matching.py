import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from saved_outputs import sample, save_csv
from scipy.special import log_softmax

from vestige import InputError, read_outputs
from vestige.evidence.alignment import align
from vestige.readers.reading import check_reading, read_aligned

S = sample(20, 4)
KEPT = [0, 2, 3]


def outputs(rows=slice(None), columns=slice(None), **changes):
    arrays = {
        "logits": S.logits[rows][:, columns],
        "ids": np.array(S.ids)[rows],
        "labels": np.array(S.names)[rows],
        "class_names": np.array(S.classes)[columns],
    }
    return read_outputs(arrays | changes)


@given(st.permutations(range(20)), st.permutations(range(4)))
def test_the_order_of_rows_and_classes_changes_nothing(rows, columns):
    aligned = align(outputs(rows, columns), outputs())
    S.check(aligned)
    assert aligned.classes == tuple(S.classes)
    np.testing.assert_allclose(aligned.log_probs + aligned.log_normaliser[:, None], S.logits)


def test_a_reference_without_the_forgotten_output():
    aligned = align(outputs(columns=KEPT), outputs())
    assert np.isneginf(aligned.log_probs[:, 1]).all()
    np.testing.assert_allclose(aligned.log_probs[:, KEPT], log_softmax(S.logits[:, KEPT], axis=1))
    assert (aligned.absent, aligned.precision.zeros) == ((), 0)


def test_an_original_keeps_the_output_that_was_removed():
    smaller = outputs(columns=KEPT)
    aligned = align(outputs(), smaller)
    assert aligned.classes == smaller.label_names
    S.check(aligned)


def test_unnamed_columns_of_another_count_are_asked_about():
    with pytest.raises(InputError, match=r"class_names='0\.\.3' dropped=CLASS"):
        read_aligned(S.logits[:, KEPT], read_outputs(S.logits))
    reading = {"class_names": "0..3", "dropped": ["1"]}
    aligned = read_aligned(S.logits[:, KEPT], read_outputs(S.logits, **reading), **reading)
    assert np.isneginf(aligned.log_probs).all(axis=0).tolist() == [False, True, False, False]


def test_unnamed_columns_of_the_same_count_go_by_position():
    S.check(read_aligned({"logits": S.logits, "labels": S.labels}, outputs()))


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (outputs(slice(1, None)), "lacks 1 of the 20 ids"),
        (outputs(slice(1, None), ids=None), "has 19 rows"),
        (outputs(slice(None, None, -1), ids=None), "labels differ.*give both an id column"),
        (outputs(labels=["cat"] * 20), "labels differ from those of outputs on 15 rows"),
        (outputs(class_names=["cat", "wolf", *S.classes[2:]], labels=None), "'wolf' where outputs has 'dog'"),
    ],
)
def test_contradictions_are_refused(other, message):
    with pytest.raises(InputError, match=message):
        align(other, outputs())


def test_flags_for_the_main_file_do_not_trouble_a_reference(tmp_path):
    reading = {
        "header": False,
        "id_column": 1,
        "label_column": 2,
        "columns": "3..6",
        "class_names": S.classes,
    }
    main = save_csv({"id": S.ids, "label": S.names, **S.by_class()}, tmp_path / "a.csv", header=False)
    to = read_outputs(main, **reading)
    S.check(to)
    S.check(read_aligned(S.logits, to, **reading))
    S.check(read_aligned({"logits": S.logits[::-1], "ids": S.ids[::-1]}, to, **reading))
    S.check(read_aligned(save_csv(S.by_class(), tmp_path / "b.csv"), to, **reading))


def test_messages_name_the_source_and_the_function_that_was_called():
    outputs = read_outputs(np.array([[1.5, -2.0], [0.5, 1.25]]))
    with pytest.raises(InputError, match=r"^reference 2: has 1 rows"):
        read_aligned(np.array([[1.5, -2.0]]), outputs, name="reference 2")
    with pytest.raises(TypeError, match=r"^audit\(\) got an unexpected keyword argument 'reference'"):
        check_reading(["class_names", "reference"], "audit")
