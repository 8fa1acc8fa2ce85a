"""Which rows a request comes to, however its ids, its list and the split are written."""

import numpy as np
import polars as pl
import pytest

from vestige import InputError
from vestige.data.ledger import Ledger
from vestige.data.loading import load_rows
from vestige.data.request import Partition, Request
from vestige.data.rows import Schema


def resolved(people, ids, classes=(), **columns):
    table = pl.DataFrame({"x": np.arange(len(people)) / 2, "who": people, **columns})
    rows = load_rows(table, Schema(group="who"))
    return Request(classes, ids, people=True).resolve(Partition(rows, Ledger(), 0))


@pytest.mark.parametrize(
    ("spellings", "listed"),
    [
        (["Anna Berg", "ANNA BERG", "Anna\u00a0Berg", "Anna  Berg"], "anna berg"),
        (["ann@example.com", "Ann@Example.com", "ann@example.com\u200b"], "ann@example.com"),
        (["500", "500.0"], 500),
        (["Zoë", "Zoe\u0308"], "Zoë"),
        (["007"], "7"),
    ],
)
def test_a_person_is_forgotten_in_every_spelling(spellings, listed):
    assert resolved([*spellings, "other"], [listed]).retain.tolist() == [False] * len(spellings) + [True]


@pytest.mark.parametrize("spellings", [["007", "7"], ["Ab3", "aB3"]])
def test_codes_that_may_be_two_people_are_shown(spellings):
    with pytest.raises(InputError, match=f"{spellings[0]}', '{spellings[1]}', which may be one person or"):
        resolved([*spellings, "other"], spellings[:1])
    assert resolved([*spellings, "other"], spellings).forget.sum() == 2


@pytest.mark.parametrize(
    "text",
    [
        "Berg, Anna\nCher\nDi Wu",
        '"Berg, Anna"\r\n\r\nCher,\r\nDi Wu\r\n',
        "Erasures of March\n\nWho\nBerg, Anna\nCher\nDi Wu\n",
        "id;who\n1;Berg, Anna\n2;Cher\n3;Di Wu\n;\n",
        'who,date\n"Berg, Anna",2026-01-02\nCher,2026-01-03\nDi Wu\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_list_as_people_save_it(tmp_path, text, encoding):
    (tmp_path / "list.csv").write_bytes(text.encode(encoding))
    partition = resolved(["Berg, Anna", "Cher", "Di Wu", "Anna", "1"], tmp_path / "list.csv")
    assert partition.forget.tolist() == [True, True, True, False, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,customer_no\n1,2\n", "'1,2' is no id, though '1' is"),
        ("who,date\n1,2026-01-02\n,2026-01-03\n", "line 3 does not fit"),
        ("who\n", "lists no ids"),
    ],
)
def test_an_unclear_list_is_refused(tmp_path, text, message):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        resolved(["1", "2", "3"], tmp_path / "list.csv")


def test_no_row_is_left_out_for_its_split():
    partition = resolved(list("abcd"), ["a"], split=["Training", "train", "Validation", "dev"])
    assert (partition.retain.tolist(), partition.held_out.tolist()) == ([0, 1, 0, 0], [0, 0, 1, 1])
    with pytest.raises(InputError, match=r"the split of 2 rows, from row 2, is '', 'trian'"):
        _ = resolved(list("abcd"), ["a"], split=["train", "trian", "", "test"]).retain


def test_one_request_may_name_classes_and_people_and_later_ones_never_read_those_people():
    labels = ["cat", "dog", "cat", "fox", "dog", "fox"]
    first = resolved(list("aabcde"), ["a"], "Cat", label=labels)
    assert (first.forget.tolist(), first.ledger.entries[0].rows) == ([1, 1, 1, 0, 0, 0], 3)
    second = Request("dog").resolve(Partition(first.rows, first.ledger, 1))
    assert (second.retain.tolist(), second.forget.tolist()) == ([0, 0, 0, 1, 0, 1], [0, 0, 1, 0, 1, 0])
