"""Which rows of the user's table a study trains on, and which it tests on."""

import numpy as np
import pytest
from small_studies import class_study

from vestige import InputError
from vestige.study.run import plan_study


def planned(folder, marks, **network):
    """The table's one feature is the row's number, and its rows get the marks in turn."""
    rows = np.arange(120)
    split = {"split": np.resize(marks, 120)} if marks else {}
    np.savez(folder / "rows.npz", x=rows[:, None].astype("f4"), y=rows // 30, **split)
    data = {"name": str(folder / "rows.npz"), "validation": 0}
    return plan_study(class_study({}, data=data, network={"name": "mlp", **network}), None, False).setup


@pytest.mark.parametrize(
    "marks",
    [
        ["train", "train", "val"],
        ["train", "train", "DEV"],
        ["train", "train", "test"],
        ["train", "train", "test", "valid"],
        ["train", "train", "test", "validation", "dev"],
    ],
)
def test_validation_rows_are_never_trained_on_and_are_tested_on_only_without_test_rows(marks, tmp_path):
    study, rows = planned(tmp_path, marks), np.arange(120)
    train, test = rows[rows % len(marks) < 2], rows[rows % len(marks) == 2]
    np.testing.assert_array_equal(study.data.x_train[:, 0], train)
    np.testing.assert_array_equal(study.data.x_test[:, 0], test)
    assert study.data.ids.texts.tolist() == [str(row) for row in (*train, *test)]


@pytest.mark.parametrize("marks", [[], ["train"]])
def test_test_rows_are_drawn_only_where_the_study_trains_the_original(marks, tmp_path):
    assert len(planned(tmp_path, marks).data.y_test) == 24
    with pytest.raises(InputError, match=r"marks no rows as held out.*named split"):
        planned(tmp_path, marks, weights="trained.pt")
