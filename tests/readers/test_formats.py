import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import safetensors.numpy
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from saved_outputs import records, sample, save, save_csv

from vestige import InputError, read_outputs

S = sample()
SUFFIXES = [".csv", ".tsv", ".csv.gz", ".json", ".jsonl", ".parquet", ".xlsx"]


def scored(s, kind):
    lists = [list(zip(s.classes, row, strict=True)) for row in s.values(kind).tolist()]
    return [
        [{"label": c, "score": v} for c, v in sorted(pairs, key=lambda pair: -pair[1])] for pairs in lists
    ]


LAYOUTS = {
    "bare": lambda s, kind: s.by_class(kind),
    "prefixed": lambda s, kind: s.by_class(kind, kind + "_{}"),
    "suffixed": lambda s, kind: s.by_class(kind, "{}_" + kind),
    "bracketed": lambda s, kind: s.by_class(kind, "P({})"),
    "numbered": lambda s, kind: {f"p_{i}": column for i, column in enumerate(s.values(kind).T.tolist())},
    "list": lambda s, kind: {"outputs": s.values(kind).tolist()},
    "scored": lambda s, kind: {"scores": scored(s, kind)},
    "mapping": lambda s, kind: {"scores": records(s.by_class(kind))},
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=5)
@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(20, 70),
    classes=st.integers(3, 5),
    kind=st.sampled_from(["logit", "logprob", "prob", "pct"]),
    extras=st.booleans(),
)
def test_every_format_and_layout_reads_back(
    tmp_path_factory, suffix, layout, seed, rows, classes, kind, extras
):
    s = sample(rows, classes, seed)
    named = layout not in ("numbered", "list")
    columns = {"id": s.ids, **LAYOUTS[layout](s, kind), "label": s.names if named else s.labels.tolist()}
    if extras:
        columns |= {"pred": s.logits.argmax(axis=1).tolist(), "note": ["fine, thanks"] * rows}
    path = save(columns, tmp_path_factory.getbasetemp() / f"outputs{suffix}")
    outputs = read_outputs(path)
    s.check(outputs, named=named)
    assert (outputs.log_normaliser is not None) == (kind == "logit")
    assert outputs.precision.decimals is None


def test_arrays_in_files(tmp_path):
    np.save(tmp_path / "z.npy", np.asfortranarray(S.logits.astype(">f8")))
    np.save(tmp_path / "y.npy", S.labels)
    S.check(read_outputs(tmp_path / "z.npy", labels=tmp_path / "y.npy"), ids=False, named=False)
    np.savez_compressed(tmp_path / "a.npz", probs=S.probs, labels=S.names, ids=S.ids, class_names=S.classes)
    S.check(read_outputs(tmp_path / "a.npz"))
    safetensors.numpy.save_file({"logits": S.logits, "labels": S.labels}, tmp_path / "a.safetensors")
    S.check(read_outputs(tmp_path / "a.safetensors"), ids=False, named=False)


def test_an_archive_with_several_matrices_is_asked_about(tmp_path):
    np.savez(tmp_path / "a.npz", before=S.logits + S.probs, after=S.logits, features=S.logits)
    with pytest.raises(InputError, match=r"'before', 'after'. Choose with columns="):
        read_outputs(tmp_path / "a.npz")
    S.check(read_outputs(tmp_path / "a.npz", columns="after"), labels=False, ids=False, named=False)


def test_tensors(tmp_path):
    torch = pytest.importorskip("torch")
    import safetensors.torch

    logits = torch.tensor(S.logits, requires_grad=True)
    S.check(read_outputs(logits, labels=torch.tensor(S.labels)), ids=False, named=False)
    S.check(read_outputs(list(logits.split(8)), labels=list(torch.tensor(S.labels))), ids=False, named=False)
    torch.save(
        {"logits": logits, "labels": torch.tensor(S.labels), "class_names": S.classes}, tmp_path / "a.pt"
    )
    S.check(read_outputs(tmp_path / "a.pt"), ids=False)

    brain = logits.detach().bfloat16()
    safetensors.torch.save_file({"logits": brain}, tmp_path / "b.safetensors")
    for outputs in (read_outputs(brain), read_outputs(tmp_path / "b.safetensors")):
        assert outputs.precision.dtype == "bfloat16"
        np.testing.assert_allclose(outputs.log_probs, brain.double().log_softmax(1), atol=1e-12)

    five = sample(classes=5)
    best = read_outputs(torch.tensor(five.probs).topk(2), labels=five.labels)
    assert (best.precision.top_k, sorted(best.classes), best.absent) == (2, list("01234"), ())
    assert [int(best.classes[column]) for column in best.predictions] == five.probs.argmax(axis=1).tolist()

    torch.save(torch.nn.Linear(2, 2), tmp_path / "model.pt")
    with pytest.raises(InputError, match="could run code"):
        read_outputs(tmp_path / "model.pt")
    torch.save(torch.nn.Linear(2, 2).state_dict(), tmp_path / "weights.pt")
    with pytest.raises(InputError, match="weights"):
        read_outputs(tmp_path / "weights.pt")


def test_frames():
    columns = {"id": S.ids, "label": S.names, **S.by_class()}
    S.check(read_outputs(pl.DataFrame(columns)))
    S.check(read_outputs(pd.DataFrame(columns)))
    S.check(read_outputs(pd.DataFrame(columns).set_index("id").astype({"label": "category"})))
    S.check(read_outputs(columns))
    S.check(read_outputs(pd.DataFrame(S.logits)), labels=False, ids=False, named=False)
    S.check(read_outputs(pd.DataFrame({"logits": list(S.logits), "y": S.labels})), ids=False, named=False)
    labels = pd.Series(S.names, index=S.ids).sort_index()
    S.check(read_outputs(pd.DataFrame(S.by_class(), index=S.ids), labels=labels))


@pytest.mark.parametrize("orient", ["columns", "index", "records", "split", "table"])
def test_pandas_json(tmp_path, orient):
    frame = pd.DataFrame({"id": S.ids, "label": S.names, **S.by_class("logit")})
    frame.to_json(tmp_path / "a.json", orient=orient, double_precision=15)
    S.check(read_outputs(tmp_path / "a.json"))


@pytest.mark.parametrize(
    "document",
    [
        {"ids": S.ids, "logits": S.logits.tolist(), "labels": S.labels.tolist(), "class_names": S.classes},
        {
            "model": "resnet",
            "id2label": dict(enumerate(S.classes)),
            "results": records({"id": S.ids, "logits": S.logits.tolist(), "target": S.labels.tolist()}),
        },
        dict(zip(S.ids, records({"label": S.names, **S.by_class()}), strict=True)),
        records({"meta": records({"id": S.ids, "label": S.names}), "probs": records(S.by_class())}),
        records(
            {
                "id": S.ids,
                "true_label": S.names,
                "labels": np.array(S.classes)[np.argsort(-S.probs)].tolist(),
                "scores": (-np.sort(-S.probs)).tolist(),
            }
        ),
    ],
)
def test_json_shapes(tmp_path, document):
    (tmp_path / "a.json").write_text(json.dumps(document))
    S.check(read_outputs(tmp_path / "a.json"))


def test_json_faults_name_their_place(tmp_path):
    path = tmp_path / "a.jsonl"
    for text, message in [
        ("[0.5, 0.5]\n\n[0.2, 0.3, 0.5]\n", "line 3 has 3 values, but line 1 has 2"),
        ('{"a": 0.5, "b": 0.5}\n{"a": 0.5, "b"', "line 2.*not valid JSON"),
        ('{"a": 0.5, "b": 0.5}\n{"a": 0.5, "a": 0.5}', "line 2.*'a' appears twice"),
        ('{"a": 0.5, "b": 0.5}\n{"a": 1.0}', "line 2, column 'b': the value is missing"),
    ]:
        path.write_text(text)
        with pytest.raises(InputError, match=message):
            read_outputs(path)


def test_sheets(tmp_path):
    path = tmp_path / "book.xlsx"

    def write(*sheets):
        with xlsxwriter.Workbook(path) as book:
            book.add_worksheet("Notes").write(0, 0, "Outputs after unlearning")
            for name in sheets:
                sheet = book.add_worksheet(name)
                sheet.write(0, 0, "Model 7")
                for index, (title, column) in enumerate(
                    {"id": S.ids, "label": S.names, **S.by_class()}.items()
                ):
                    sheet.write_column(2, 1 + index, [title, *column])

    write("After")
    S.check(read_outputs(path))  # including probabilities near 1e-13
    write("Before", "After")
    with pytest.raises(InputError, match="sheet="):
        read_outputs(path)
    assert "sheet 'After'" in read_outputs(path, sheet="after").source.reading


def test_the_content_decides_the_format(tmp_path):
    S.check(read_outputs(save_csv({"id": S.ids, "label": S.names, **S.by_class()}, tmp_path / "download")))
    with (tmp_path / "outputs.csv").open("wb") as file:
        np.save(file, S.logits)
    S.check(read_outputs(tmp_path / "outputs.csv"), labels=False, ids=False, named=False)


def test_numpy_files_need_no_heavy_import(tmp_path):
    np.savez(tmp_path / "a.npz", logits=S.logits, labels=S.names, ids=S.ids, class_names=S.classes)
    script = (
        "import sys, vestige; vestige.read_outputs(sys.argv[1]);"
        "print([name for name in ('polars', 'scipy', 'sklearn', 'torch', 'pandas') if name in sys.modules])"
    )
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "a.npz"], capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr
