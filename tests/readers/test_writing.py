import csv
import io
from pathlib import Path

import numpy as np
import pytest
from saved_outputs import label_names, sample

from vestige import InputError, Losses, read_outputs
from vestige.api.recover import Recovery
from vestige.evidence.writing import write_outputs
from vestige.tables.writing import csv_text

S = sample(40, 4)
FULL = {"ids": S.ids, "labels": S.names, "class_names": S.classes, "split": ["retain", "forget"] * 20}
HOSTILE = ["=1+1", "-2", 'a,"b"\nc', "'@x"]
SOURCES = {
    "logits": {"logits": S.logits.astype(np.float32), **FULL},
    "float16": {"probs": S.probs.astype(np.float16), **FULL},
    "rounded": {"probs": S.probs.round(3), "labels": S.labels},
    "masked": {"logits": np.where(np.arange(4) == 1, -np.inf, S.logits)},
    "removed": {"logits": S.logits[:, [0, 2, 3]], "class_names": [0, 2, 3], "labels": S.labels},
    "hostile": {
        "logits": S.logits,
        "class_names": HOSTILE,
        "labels": S.labels,
        "ids": [f"+{number}" for number in S.ids],
    },
}


@pytest.mark.parametrize("suffix", [".npz", ".csv", ".parquet"])
@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_outputs_survive_writing(tmp_path, suffix, source):
    before = read_outputs(source)
    write_outputs(before, tmp_path / f"a{suffix}")
    after = read_outputs(tmp_path / f"a{suffix}")
    np.testing.assert_allclose(after.log_probs, before.log_probs, rtol=0, atol=1e-12)
    assert (after.label_names, after.precision) == (before.label_names, before.precision)
    assert (after.log_normaliser is None) == (before.log_normaliser is None)
    assert before.labels is None or label_names(after) == label_names(before)
    assert np.array_equal(after.ids, before.ids)
    assert np.array_equal(after.split, before.split)


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_an_archive_of_ours_is_read_without_guessing_and_means_the_same(tmp_path, monkeypatch, source):
    read_outputs(source).save(path := tmp_path / "a.npz")
    guessed = read_outputs(path, group_column="")
    monkeypatch.delattr("vestige.readers.reading.source_table")
    exact = read_outputs(path)
    for field in set(vars(exact)) - {"source", "warnings"}:
        np.testing.assert_equal(getattr(exact, field), getattr(guessed, field), err_msg=field)


@pytest.mark.parametrize("suffix", [".npz", ".csv", ".parquet"])
def test_marked_losses_are_read_without_guessing(tmp_path, monkeypatch, suffix):
    Losses(S.probs[:, 0], {"cat": S.probs[:, 2]}, np.array(S.ids)).save(path := tmp_path / f"a{suffix}")
    monkeypatch.delattr("vestige.readers.reading.source_table")
    read = read_outputs(path)
    np.testing.assert_equal(
        (read.loss, read.scores, read.ids), (S.probs[:, 0], {"cat": S.probs[:, 2]}, S.ids)
    )


def test_an_edited_copy_of_an_archive_is_checked_like_any_file(tmp_path):
    read_outputs(SOURCES["logits"]).save(path := tmp_path / "a.npz")
    arrays = dict(np.load(path))
    np.savez(path, **arrays | {"labels": S.labels})
    assert label_names(read_outputs(path)) == S.names
    np.savez(path, **arrays | {"logits": np.where(S.logits == S.logits[6, 2], np.nan, S.logits)})
    with pytest.raises(InputError, match=r"row 7: .*NaN"):
        read_outputs(path)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("suffix", [".npz", ".csv", ".parquet"])
def test_a_full_disk_is_a_clear_error(tmp_path, suffix):
    (path := tmp_path / f"a{suffix}").symlink_to("/dev/full")
    with pytest.raises(InputError, match="cannot be written: No space left"):
        read_outputs(np.random.default_rng(0).normal(size=(5000, 4))).save(path)


def test_a_newer_format_is_refused(tmp_path):
    write_outputs(read_outputs(S.logits), tmp_path / "a.npz")
    arrays = dict(np.load(tmp_path / "a.npz"))
    assert arrays["vestige_format"] == 1
    np.savez(tmp_path / "a.npz", **arrays | {"vestige_format": 3})
    with pytest.raises(InputError, match=r"format '3'.*Upgrade"):
        read_outputs(tmp_path / "a.npz")


def test_an_unknown_ending_writes_nothing(tmp_path):
    with pytest.raises(InputError, match="must end in"):
        write_outputs(read_outputs(S.logits), tmp_path / "a.pkl")
    assert not list(tmp_path.iterdir())


def test_predictions_stay_text_in_a_spreadsheet(tmp_path):
    Recovery(np.array(["@a", "-b", "007", "4"]), np.array(HOSTILE), [], "", []).save(tmp_path / "p.csv")
    with (tmp_path / "p.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [
            ["id", "prediction"],
            ["'@a", "'=1+1"],
            ["'-b", "-2"],
            ["007", 'a,"b"\nc'],
            ["4", "''@x"],
        ]


def test_any_table_goes_through_the_same_guard():
    rows = [["=head", "n"], ["a\r=1+1", -1.5], ["-1e-7", None], ["-1+A1", "+x"]]
    assert list(csv.reader(io.StringIO(csv_text(rows), newline=""))) == [
        ["'=head", "n"],
        ["a\r=1+1", "-1.5"],
        ["-1e-7", ""],
        ["'-1+A1", "'+x"],
    ]
