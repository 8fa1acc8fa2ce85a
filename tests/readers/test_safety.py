import gzip
import pickle
import tracemalloc

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
import xlsxwriter
from saved_outputs import label_names, sample, save
from scipy.special import logsumexp

from vestige import InputError, read_outputs
from vestige.readers.reading import read_aligned
from vestige.tables import limits

S = sample(12)
COLUMNS = {"id": S.ids, "label": S.names, **S.by_class()}


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_nothing_is_unpickled(tmp_path):
    trap = Trap(tmp_path / "ran")
    np.save(tmp_path / "a.npy", np.array([trap]))
    np.savez(tmp_path / "a.npz", logits=S.logits, ids=np.array([trap]))
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(trap))
    for name in ("a.npy", "a.npz", "a.pkl"):
        with pytest.raises(InputError, match=r"could run code. Save"):
            read_outputs(tmp_path / name)
    assert not trap.path.exists()


@pytest.mark.parametrize("shape", [(10**6, 10**7), (10**5, 10**3)])
def test_a_header_that_promises_more_than_the_file_holds(tmp_path, shape):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
    with pytest.raises(InputError, match="cut short"):
        read_outputs(tmp_path / "a.npy")


def test_a_sheet_with_one_far_cell_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, 0.5)
        sheet.write(1_000_000, 16_000, 0.5)
    with pytest.raises(InputError, match="the limit is"):
        read_outputs(tmp_path / "a.xlsx")


def test_decompressed_size_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"0.5,0.5\n" * 20_000))
    np.savez_compressed(tmp_path / "a.npz", logits=np.zeros((20_000, 2)))
    pl.DataFrame({"id": [f"{row:0100}" for row in range(2000)]}).write_parquet(tmp_path / "a.parquet")
    assert (tmp_path / "a.parquet").stat().st_size < 100_000
    for name in ("a.csv.gz", "a.npz", "a.parquet"):
        with pytest.raises(InputError, match="once decompressed"):
            read_outputs(tmp_path / name)


@pytest.mark.parametrize("suffix", [".csv", ".json", ".parquet", ".xlsx"])
def test_cells_are_limited(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(limits, "MAX_CELLS", 30)
    with pytest.raises(InputError, match="the limit is 30"):
        read_outputs(save(COLUMNS, tmp_path / f"a{suffix}"))


@pytest.mark.parametrize("suffix", [".csv", ".json", ".parquet"])
def test_columns_are_limited(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(limits, "MAX_COLUMNS", 4)
    with pytest.raises(InputError, match="has 5 columns; the limit is 4"):
        read_outputs(save(COLUMNS, tmp_path / f"a{suffix}"))
    assert len(read_outputs(np.random.default_rng(0).normal(size=(9, 5))).classes) == 5


@pytest.mark.parametrize("shape", [(2000, 1000), (200_000, 10)])
def test_memory_stays_near_the_two_matrices(tmp_path, shape):
    logits = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    np.save(tmp_path / "a.npy", logits)
    tracemalloc.start()
    read_outputs(tmp_path / "a.npy")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3 * logits.nbytes + 64 * len(logits) + 4e6  # a few numbers a row, and a few blocks


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet", ".xlsx"])
def test_a_long_cell_costs_only_its_own_size(tmp_path, suffix):
    many, long = sample(2000), "word, " * 5000 + "end"  # 240 MB a column, if every row had its room
    texts = {"id": [f"a rather long id {key}" for key in many.ids], "label": many.names}
    texts = {name: [long, *cells[1:]] for name, cells in (texts | {"groups": many.ids}).items()}
    path = save({**texts, "note": texts["groups"], **many.by_class()}, tmp_path / f"a{suffix}")
    tracemalloc.start()
    outputs = read_outputs(path)
    outputs.take(np.arange(2000)[::-1]).save(saved := tmp_path / "b.npz")
    again = read_aligned(saved, outputs)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20e6 and saved.stat().st_size < 1e6
    assert [outputs.ids.tolist(), label_names(outputs), outputs.groups.tolist()] == list(texts.values())
    np.testing.assert_allclose(again.log_probs, many.log_probs, atol=1e-12)


def test_what_is_not_outputs_is_refused(tmp_path):
    (tmp_path / "page.npz").write_text("<html>Not found</html>")
    sources = [tmp_path, tmp_path / "absent.csv", tmp_path / "page.npz", None, 3, [], {}, np.zeros((0, 3))]
    sources += [np.zeros((3, 0)), np.ones((2, 3, 4)), S.logits * 1j, {"features": S.logits}, [[1.5, 2], [1]]]
    for source in sources:
        with pytest.raises(InputError):
            read_outputs(source)


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        start = rng.integers(len(content) + 1)
        end = start + rng.choice([0, 1, 1, 1, 5, 40, len(content)])
        junk = [
            b"",
            rng.bytes(1),
            rng.bytes(1),
            content[start // 2 :][:20],
            rng.choice(list('",;\n[]{}-e9')).encode(),
        ]
        content[start:end] = junk[rng.integers(len(junk))]
    return content


@pytest.mark.parametrize(
    "suffix",
    [".csv", ".tsv", ".csv.gz", ".json", ".jsonl", ".parquet", ".xlsx", ".npy", ".npz", ".safetensors"],
)
def test_a_damaged_file_gives_a_result_or_a_clear_error(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    if suffix == ".npy":
        np.save(path, S.logits)
    elif suffix == ".npz":
        np.savez(path, logits=S.logits, labels=S.names, class_names=S.classes)
    elif suffix == ".safetensors":
        safetensors.numpy.save_file({"logits": S.logits, "labels": S.labels}, path)
    elif suffix in (".tsv", ".jsonl"):
        save({"id": S.ids, "logits": S.logits.tolist(), "label": S.labels.tolist()}, path)
    else:
        save(COLUMNS, path)
    content, rng = path.read_bytes(), np.random.default_rng(0)
    for _ in range(60):
        path.write_bytes(damaged(content, rng))
        try:
            outputs = read_outputs(path)
        except InputError as error:
            assert str(error).startswith(f"{path}: ")
        else:
            np.testing.assert_allclose(logsumexp(outputs.log_probs, axis=1), 0, atol=1e-9)
