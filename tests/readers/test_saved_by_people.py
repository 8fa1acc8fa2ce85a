import csv
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from saved_outputs import sample, save_csv

from vestige import InputError, read_outputs
from vestige.tables.hints import Hints, expecting
from vestige.tables.opening import read_table

S = sample()
ROWS = [["id", "label", *S.classes]] + [
    [row_id, name, *map(repr, row)]
    for row_id, name, row in zip(S.ids, S.names, S.logits.tolist(), strict=True)
]
CLEAN = "".join(",".join(row) + "\n" for row in ROWS)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)


def quoted(text, separator):
    return "".join('"' + line.replace(separator, '","') + '"\n' for line in text.splitlines())


def read(tmp_path, text, encoding="utf-8", **reading):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    return read_outputs(tmp_path / "a.csv", **reading)


TEXTS = {
    "semicolons and decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": quoted(EUROPEAN, ";"),
    "bars": CLEAN.replace(",", "|"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "doubled CR": CLEAN.replace("\n", "\r\r\n"),
    "no final newline": CLEAN[:-1],
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,,,\n \n", 5),
    "title": "Outputs of model 7, after unlearning\n\n" + CLEAN,
    "padded title": "Outputs,,,,\nExported,2024.5,,,\n,,,,\n" + CLEAN,
    "comment": "# made by eval.py\n" + CLEAN,
    "two-row header": ",,Logits,Logits,Logits\n" + CLEAN,
    "padded cells": CLEAN.replace(",", " ,\xa0 "),
    "padded quotes": quoted(CLEAN, ",").replace('","', '" , "'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "separator hint": "sep=;\n" + EUROPEAN,
    "typographic minus": CLEAN.replace("-", "−"),
    "upper-case labels": HEADER + "\n" + BODY.upper(),
    "repeated header": CLEAN.replace("\n" + S.ids[9], f"\n{HEADER}\n{S.ids[9]}"),
    "totals": CLEAN + "Total,,12.5,-700.25,3.5\n",
    "closing remark": CLEAN + "\nExported by the evaluation team\n",
    "row names of R": HEADER.removeprefix("id,") + "\n" + BODY,
}


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_an_ordinary_file_reads_like_a_clean_one(tmp_path, text):
    S.check(read(tmp_path, text))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_encodings(tmp_path, encoding):
    S.check(read(tmp_path, EUROPEAN, encoding))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_its_mark_is_refused(tmp_path, encoding):
    with pytest.raises(InputError, match="without a byte order mark, save it as UTF-8"):
        read(tmp_path, CLEAN, encoding)


@pytest.mark.parametrize("form", ["{},{}", "{};{}", '"{}","{}"', "[{}, {}]"])
def test_every_float_is_read_as_written(tmp_path, form):
    values = np.random.default_rng(0).integers(2**64, size=(500, 2), dtype=np.uint64).view(np.float64)
    values = values[np.isfinite(values).all(axis=1)]
    text = "".join(form.format(*row) + "\n" for row in values.tolist())
    (tmp_path / "a.txt").write_text(text.replace(".", ",") if ";" in form else text)
    table = read_table(tmp_path / "a.txt", Hints())
    np.testing.assert_array_equal(np.column_stack([column.numbers for column in table.columns]), values)


@given(
    st.lists(st.text("ab ,;\"\n\t'", max_size=6).map("x{}y".format), min_size=3, max_size=6),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(",;\t"),
)
def test_any_text_survives_a_csv_file(tmp_path_factory, texts, quoting, separator):
    with (path := tmp_path_factory.getbasetemp() / "texts.csv").open("w", newline="") as file:
        file.write(f"sep={separator}\n")
        rows = [("id", "text"), *enumerate(texts)]
        csv.writer(file, delimiter=separator, quoting=quoting).writerows(rows)
    table = read_table(path, expecting("id"))
    assert table.named("text").texts.tolist() == texts
    assert table.places(2) == f"line {5 + ''.join(texts[:2]).count(chr(10))}"


def test_a_quotation_mark_inside_a_cell_is_text(tmp_path):
    outputs = read(tmp_path, 'id,a,b\n5" nail,0.5,0.5\n"x,y",0.25,0.75\n6" nail,0.75,0.25\n')
    assert outputs.ids.tolist() == ['5" nail', "x,y", '6" nail']


@pytest.mark.parametrize(("other", "last"), [("today", "Di Wu"), ("today", "Sum,"), ("12.5", "Di Wu,")])
def test_the_last_person_of_a_list_is_no_remark(tmp_path, other, last):
    (tmp_path / "a.csv").write_text(f"id,note\nAl Ek,{other}\nBo Li,{other}\nCy Ng,{other}\n{last}\n")
    people = read_table(tmp_path / "a.csv", expecting("id")).named("id").texts
    assert people.tolist() == ["Al Ek", "Bo Li", "Cy Ng", last.rstrip(",")]


def test_the_reading_is_one_line(tmp_path):
    assert read(tmp_path, "Model 7\n" + EUROPEAN, "utf-16").source.reading == (
        "CSV (semicolons, decimal commas, from line 2), 30 rows × 3 classes of logits (float64); "
        "values from 'cat', 'dog', 'Éléphant'; ids from 'id'; labels (names) from 'label'"
    )


def test_percent_signs(tmp_path):
    outputs = read(tmp_path, "a;b\n12,5 %;87,5 %\n0;100%\n")
    np.testing.assert_allclose(np.exp(outputs.log_probs), [[0.125, 0.875], [0, 1]])
    assert outputs.precision.decimals == 3


def test_three_decimals_after_a_comma_are_not_thousands(tmp_path):
    outputs = read(tmp_path, "a;b\n1,250;-2,500\n-3,125;4,000\n")
    np.testing.assert_allclose(
        outputs.log_probs + outputs.log_normaliser[:, None], [[1.25, -2.5], [-3.125, 4]]
    )
    with pytest.raises(InputError, match=re.escape("line 3, column 'a': '1.250' is not a number")):
        read(tmp_path, "a;b\n0,5;-2,5\n1.250;4,25\n")


def test_one_column_with_decimal_commas(tmp_path):
    for text in ("p\n0,25\n0,75\n0,125\n", "0,25\n0,75\n0,125\n"):
        np.testing.assert_allclose(np.exp(read(tmp_path, text).log_probs[:, 1]), [0.25, 0.75, 0.125])


@pytest.mark.parametrize(
    "options", [{}, {"delimiter": ","}, {"header": "cat dog Éléphant", "encoding": "utf-8"}]
)
def test_numpy_savetxt(tmp_path, options):
    np.savetxt(tmp_path / "z.txt", S.logits, **options)
    np.savetxt(tmp_path / "y.txt", S.labels)
    S.check(read_outputs(tmp_path / "z.txt", labels=tmp_path / "y.txt"), ids=False, named="header" in options)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("kind", ["logit", "prob"])
def test_what_pandas_writes_for_an_array(tmp_path, classes, index, header, kind):
    s = sample(classes=classes)
    s.ids = [str(row) for row in range(30)]
    pd.DataFrame(s.values(kind)).to_csv(tmp_path / "a.csv", index=index, header=header)
    s.check(read_outputs(tmp_path / "a.csv"), labels=False, ids=index, named=False)


def test_a_first_row_of_zero_and_one_is_asked_about(tmp_path):
    text = "0,1\n0.25,0.75\n1,0\n0.5,0.5\n"
    with pytest.raises(InputError, match="header= or header=False"):
        read(tmp_path, text)
    assert len(read(tmp_path, text, header=True)) == 3
    assert len(read(tmp_path, text, header=False)) == 4


@pytest.mark.parametrize(
    "form",
    [
        str,
        lambda row: np.array2string(np.array(row), precision=17),
        lambda row: str(list(np.array(row))),
        lambda row: " ".join(map(str, row)),
    ],
)
def test_lists_as_python_and_numpy_print_them(tmp_path, form):
    path = save_csv(
        {"id": S.ids, "label": S.labels, "logits": list(map(form, S.logits.tolist()))}, tmp_path / "a.csv"
    )
    S.check(read_outputs(path), named=False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (" \n,,\n", "is empty"),
        ("id,cat,dog\n", "has a header but no rows"),
        ("a,b,c\n1.5,2,-3\n\n1.5,2\n1.5,2,3\n", "line 4 has 2 cells, but the header has 3"),
        ("a,b\n1.5,-2\n1,5,2\n1.5,2\n", "line 3 has 3 cells"),
        ("1.5,-2\n1.5,2\n1.5,2,3\n1.5,2\n", "line 3 has 3 cells, but most rows have 2"),
        ("a,b\n1.5,-2\nNaN,2\n0.5,1\n", "line 3, column 'a': the value is missing or NaN"),
        ("a,b,c\n1.5,-2,\n0.5,2,\n", "line 2, column 'c': the value is missing"),
        ("a,b\n1.5,-2\n#DIV/0!,2\n0.5,1\n", "line 3, column 'a': '#DIV/0!' is not a number"),
        ("n/a,n/a\n1.5,-2\n0.5,1\n", "line 1, column '1'"),
        ('id,a,b\n"x,1.5,-2\ny,0.5,1\n', "line 2: a quotation mark"),
        ("a,a\n1.5,-2\n", "more than one class is named 'a'"),
        ('id,probs\nx,"[0.1 0.2 ... 0.3]"\n', "NumPy shortened it"),
    ],
)
def test_bad_input_names_the_file_the_place_and_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=r"a.csv: .*" + re.escape(message)):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
@pytest.mark.parametrize("name", ["€5", "é", "×2"])
def test_a_name_survives_in_a_file_that_is_nearly_all_numbers(tmp_path, encoding, name):
    rows = "".join(f"{row},{name},{row / 41:.4f},{1 - row / 41:.4f}\n" for row in range(1, 41))
    (tmp_path / "a.csv").write_bytes(f"id,label,{name},other\n{rows}".encode(encoding))
    assert read_outputs(tmp_path / "a.csv").classes == (name, "other")


def test_tabs_inside_the_cells_of_a_comma_file(tmp_path):
    rows = "".join(f"row {row}\tof 9,0.{row}5,0.{9 - row}5\n" for row in range(9))
    (tmp_path / "a.csv").write_text(f"text,cat,dog\n{rows}")
    outputs = read_outputs(tmp_path / "a.csv")
    assert (outputs.classes, outputs.ids[2]) == (("cat", "dog"), "row 2\tof 9")
