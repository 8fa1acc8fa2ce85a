"""The ledger carries every request forward, names nobody, and shows when it was changed."""

import hashlib
import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from orders import COLUMNS, FLAGS, PEOPLE, TABLE, boosted, typed, without
from sklearn.linear_model import LogisticRegression, Ridge

import vestige
from vestige import InputError
from vestige.data.ledger import SECRET, Ledger
from vestige.folders import new_folders
from vestige.models.tabular.lightgbm import LightGBM

LEDGER = Path("second-audit", "ledger.jsonl")


@pytest.fixture(scope="module")
def two_weeks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weeks")
    boosted(TABLE).save_model(folder / "model.txt")
    TABLE.to_csv(table := folder / "orders.csv", index=False)
    (folder / "c000.txt").write_text(PEOPLE[0])
    vestige.unlearn(
        folder / "model.txt", data=table, forget_ids=folder / "c000.txt", out=folder / "first", **COLUMNS
    )
    vestige.unlearn(folder / "first", data=table, forget_ids=PEOPLE[1:4], out=folder / "second")
    return folder


@pytest.fixture
def here(two_weeks, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(two_weeks, tmp_path / "copy"))


def test_earlier_people_stay_out_without_being_named_again(here):
    outputs = vestige.predict("second/model.txt", typed(TABLE))
    np.testing.assert_allclose(
        np.exp(outputs.log_probs[:, 1]), boosted(without(PEOPLE[:4])).predict(typed(TABLE))
    )
    assert [entry.rows for entry in Ledger.read(LEDGER).entries] == [3, 9]


def test_no_file_names_anybody_and_the_private_folder_is_its_owners(two_weeks):
    plain = hashlib.sha256(PEOPLE[0].encode()).hexdigest()
    for path in [*two_weeks.glob("first*/*"), *two_weeks.glob("second*/*")]:
        assert not any(clue in path.read_text() for clue in ("example.com", "c000.txt", plain[:16])), path
    assert sorted(path.name for path in (two_weeks / "second").iterdir()) == ["model.txt", "unlearning.json"]
    private = two_weeks / "second-audit"
    assert {path.stat().st_mode & 0o077 for path in (private, *private.iterdir())} == {0}


def test_a_missing_ledger_is_asked_for(here):
    LEDGER.rename("elsewhere.jsonl")
    request = {"data": "orders.csv", "forget_ids": PEOPLE[4:5]}
    with pytest.raises(InputError, match="their ledger is not at"):
        vestige.unlearn("second", **request)
    assert vestige.unlearn("second", ledger="elsewhere.jsonl", **request).record.rows["retain"] == 360 - 15


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: lines[:1], "only 1 of the 2 requests"),
        (lambda lines: lines[1:], "line 1 does not match its hash"),
        (lambda lines: lines[::-1], "line 1 does not match its hash"),
        (lambda lines: [lines[0], lines[1].replace('"rows":9', '"rows":8')], "line 2 does not match"),
        (lambda lines: [lines[0], lines[1][:50]], "line 2 is damaged"),
        (lambda lines: [lines[0].replace('"format":1', '"format":2')], "newer Vestige"),
    ],
)
def test_a_changed_ledger_is_noticed(here, change, message):
    LEDGER.write_text("\n".join(change(LEDGER.read_text().splitlines())))
    with pytest.raises(InputError, match=message):
        vestige.verify("second", "orders.csv")


def test_the_gate_catches_a_restored_backup_and_a_request_that_waits(here, cli):
    without(PEOPLE[:4]).to_csv("clean.csv", index=False)
    (restored := without(PEOPLE[1:4])).to_csv("restored.csv", index=False)
    boosted(restored, seed=8).save_model("nightly.txt")
    gate = [*FLAGS, "--ledger", LEDGER]
    assert (
        cli("verify", "second", "clean.csv", "--report", "receipt.html", "--json", "receipt.json").status == 0
    )
    assert cli("verify", "nightly.txt", "restored.csv", *gate).status == 1
    assert cli("verify", "nightly.txt", "clean.csv", *gate).status == 3
    clean_model = cli("verify", "second", "restored.csv")
    assert (clean_model.status, "again, in the data: 3" in clean_model.out) == (0, True)
    vestige.request("orders.csv", ledger=LEDGER, forget_ids=PEOPLE[9:10], group_column="customer")
    assert cli("verify", "second", "orders.csv").status == 1
    assert cli("unlearn", "second", "orders.csv", "--check", "-o", "third").status == 0
    page, receipt = Path("receipt.html").read_text(), vestige.load_result("receipt.json")
    hashes = [
        hashlib.sha256(Path(name).read_bytes()).hexdigest() for name in ("second/model.txt", "clean.csv")
    ]
    assert all(text in page for text in ("4 people", "must be retired", *hashes))
    assert "Trace that remains: 0%" in str(receipt)
    assert [(each.count, each.rows, each.rows_now) for each in receipt.requests] == [(1, 3, 0), (3, 9, 0)]


def test_matching_nobody_never_reads_like_an_erasure(here):
    with pytest.raises(InputError, match="does not have among its values of 'customer'"):
        vestige.unlearn("second", data="orders.csv", forget_ids=["c9@exampel.com"])
    receipt = vestige.verify("model.txt", "orders.csv", forget_ids=["c9@exampel.com"], **COLUMNS)
    assert (receipt.requests[0].unmatched, "misspelt" in receipt.warnings[0]) == (1, True)
    assert "Trace that remains: not measured" in str(receipt)
    with pytest.raises(InputError, match="the ids are values of 'plan'"):
        vestige.verify("model.txt", "orders.csv", forget_ids=["plus"], **COLUMNS)


def test_two_writers_lose_no_entry(tmp_path):
    def add(person):
        vestige.request(TABLE, ledger=tmp_path / "l.jsonl", forget_ids=[person], group_column="customer")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, PEOPLE[:12]))
    assert len({entry.ids for entry in Ledger.read(tmp_path / "l.jsonl").entries}) == 12


def test_a_secret_is_needed_to_read_a_ledger_that_was_written_with_it(tmp_path, monkeypatch):
    monkeypatch.setenv(SECRET, "correct horse")
    vestige.request(
        TABLE, ledger=(path := tmp_path / "l.jsonl"), forget_ids=PEOPLE[:1], group_column="customer"
    )
    assert (len(Ledger.read(path)), "horse" in path.read_text()) == (1, False)
    monkeypatch.setenv(SECRET, "another")
    with pytest.raises(InputError, match=f"{SECRET} is another"):
        Ledger.read(path)
    monkeypatch.delenv(SECRET)
    with pytest.raises(InputError, match=f"Set {SECRET}"):
        Ledger.read(path)


def test_rows_without_ids_are_known_by_their_contents_wherever_they_move():
    table = TABLE.drop(columns="customer").drop_duplicates(["age", "income"])
    first = vestige.unlearn(
        boosted(table), data=table.reset_index(drop=True), forget_ids=[0], label_column="left"
    )
    second = vestige.unlearn(first, data=table[::-1].reset_index(drop=True), forget_ids=[0])
    np.testing.assert_array_equal(
        second.model.predict(typed(table)), boosted(table[::-1][1:-1]).predict(typed(table))
    )


WRITER = """
import sys, time
from vestige.folders import new_folders
with new_folders(sys.argv[1]) as (public, private):
    (private / "ids").write_text("private")
    print(flush=True)
    time.sleep(60)
"""


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_run_leaves_nothing_or_the_next_one_removes_it(tmp_path, ending):
    with subprocess.Popen([sys.executable, "-c", WRITER, tmp_path / "new"], stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with new_folders(tmp_path / "other"):
            assert list(tmp_path.rglob("ids")), "a live run's folder was taken"
        writer.send_signal(ending)
    assert bool(list(tmp_path.iterdir())) == (ending == signal.SIGKILL)
    with new_folders(tmp_path / "new"):
        pass
    assert not list(tmp_path.iterdir())


def test_an_interrupted_retrain_keeps_its_references_and_goes_on(tmp_path, monkeypatch):
    table = TABLE.assign(split=np.where(TABLE["customer"].isin(PEOPLE[80:]), "test", "train"))
    model, request = boosted(TABLE), {"forget_ids": PEOPLE[:9], "out": tmp_path / "r", **COLUMNS}
    seeds, retrained = [], LightGBM.retrained

    def interrupted(self, retain, seed=0):
        seeds.append(seed)
        if seeds == [1, 2]:
            raise KeyboardInterrupt
        return retrained(self, retain, seed)

    monkeypatch.setattr(LightGBM, "retrained", interrupted)
    with pytest.raises(KeyboardInterrupt):
        vestige.retrain(model, table, **request)
    references = vestige.retrain(model, table, **request)
    assert (seeds, (tmp_path / "r").stat().st_mode & 0o077) == ([1, 2, 2, 3], 0)
    assert len({each.log_probs.sum() for each in references}) == 3
    with pytest.raises(InputError, match="exists already"):
        vestige.retrain(model, table, **request | {"forget_ids": PEOPLE[:8]})


def test_a_record_counts_rows_and_says_how_to_read_the_table(two_weeks):
    record = json.loads((two_weeks / "second" / "unlearning.json").read_text())
    assert (record["rows"], record["options"]) == ({"forget": 9, "retain": 348}, COLUMNS)
    assert [each["rows"] for each in record["earlier"]] == [{"forget": 3, "retain": 357}]


def test_a_copy_of_the_model_alone_still_asks_for_its_ledger(here):
    shutil.copy("second/model.txt", "deployed.txt")
    request = {"data": "orders.csv", "forget_ids": PEOPLE[9:10], **COLUMNS}
    in_memory = vestige.unlearn(LogisticRegression().fit(TABLE[["age"]], TABLE["left"]), **request).model
    for model in ("deployed.txt", in_memory):
        with pytest.raises(InputError, match="their ledger is not with it"):
            vestige.unlearn(model, **request)
    third = vestige.unlearn("deployed.txt", ledger=LEDGER, **request)
    assert (third.record.rows["forget"], third.ledger) == (3, Ledger.read(LEDGER))
    assert [len(entry.ids) for entry in third.ledger.entries] == [1, 3, 1]


def test_a_request_that_is_made_again_counts_once(here):
    again = vestige.unlearn("second", data="orders.csv", forget_ids=PEOPLE[:1])
    longer = vestige.unlearn("second", data="orders.csv", forget_ids=PEOPLE[:6])
    assert [[len(entry.ids) for entry in each.ledger.entries] for each in (again, longer)] == [
        [1, 3],
        [1, 3, 2],
    ]


def test_a_request_takes_an_id_without_rows_only_when_told(tmp_path):
    request = {"ledger": tmp_path / "l.jsonl", "forget_ids": ["c9@exampel.com"], "group_column": "customer"}
    with pytest.raises(InputError, match="deleted already"):
        vestige.request(TABLE, **request)
    with pytest.raises(InputError, match="could be of any column"):
        vestige.request(TABLE.assign(id=TABLE.index), deleted=True, **request | {"group_column": None})
    with pytest.raises(InputError, match="deleted already"):
        vestige.audit(boosted(TABLE), data=TABLE, forget_ids=request["forget_ids"], **COLUMNS)
    assert vestige.request(TABLE, deleted=True, **request).unmatched == 1
    with pytest.raises(InputError, match="a spreadsheet has cut their digits"):
        vestige.request(TABLE.assign(customer="1.00000E+15"), deleted=True, **request)


def test_neither_a_new_index_nor_new_columns_or_copies_hide_an_erased_row(tmp_path):
    def fitted(table, columns):
        return LogisticRegression().fit(table[columns], table["left"])

    table = TABLE[["age", "income", "left"]].drop_duplicates(["age"]).reset_index(drop=True)
    table.to_csv(path := tmp_path / "t.csv")
    vestige.unlearn(
        fitted(table, ["age"]), data=path, forget_ids=[5], label_column="left", out=tmp_path / "new"
    )
    gate = {"ledger": tmp_path / "new-audit" / "ledger.jsonl", "label_column": "left"}
    table.drop(5).reset_index(drop=True).to_csv(path)
    assert vestige.verify(tmp_path / "new", path).verdict == "no-leak-found"
    twice = table.iloc[[*range(len(table)), 5]]
    assert vestige.verify(fitted(twice, ["income", "age"]), twice, **gate).verdict == "leak"


def logistic(table):
    return LogisticRegression().fit(table[["age", "income"]], table["left"])


def test_one_of_several_copies_stays_erased_as_more_arrive(tmp_path):
    table = TABLE[["age", "income"]].assign(left=TABLE.index // 3 % 2)  # each row comes three times
    vestige.unlearn(logistic(table), data=table, forget_ids=[4], label_column="left", out=tmp_path / "new")
    given = {"ledger": tmp_path / "new-audit" / "ledger.jsonl", "label_column": "left"}
    grown, deleted = table.iloc[[*range(len(table)), 4]].reset_index(drop=True), table.drop(index=4)
    receipts = [vestige.verify(logistic(rows), rows, **given) for rows in (grown, deleted)]
    assert [(each.code, each.erased_rows) for each in receipts] == [("only-copies", 1), ("replayed", 0)]
    both = vestige.unlearn(tmp_path / "new", data=table, forget_ids=[5])
    assert vestige.verify(both, deleted, label_column="left").erased_rows == 1


def test_a_model_that_was_unlearned_on_sets_asks_for_its_ledger_too():
    old = LogisticRegression().fit(TABLE[["age", "income"]], TABLE["left"])
    new = vestige.unlearn(old, retain=TABLE[3:], forget=TABLE[:3], **COLUMNS)
    with pytest.raises(InputError, match="their ledger is not with it"):
        vestige.unlearn(new.model, data=TABLE, forget_ids=PEOPLE[5:6], **COLUMNS)


def test_rows_with_the_same_inputs_are_told_apart_by_their_labels():
    table = TABLE[["age", "income"]].assign(left=TABLE.index % 2)  # rows 0 to 2 differ only in their labels
    result = LogisticRegression().fit(table[["age", "income"]], table["left"])
    for data, row in ((table, 0), (table, 1), (table[1:].reset_index(drop=True), 50)):
        result = vestige.unlearn(result, data=data, forget_ids=[row], label_column="left")
    kept = table.drop(index=[0, 1, 51])
    expected = LogisticRegression().fit(kept[["age", "income"]], kept["left"])
    np.testing.assert_allclose(result.model.coef_, expected.coef_)


def test_a_copy_among_the_test_rows_does_not_stand_in_for_an_erased_row(tmp_path):
    trained = TABLE[["age", "income", "left"]][::3].reset_index(drop=True)
    table = trained.iloc[[*range(len(trained)), 5]].assign(split=["train"] * len(trained) + ["test"])
    first = vestige.unlearn(
        logistic(trained),
        data=table.reset_index(drop=True),
        forget_ids=[5],
        label_column="left",
        out=tmp_path / "new",
    )
    assert vestige.verify(first, trained, label_column="left").erased_rows == 1
    every_row, ledger = table.drop(columns="split").iloc[np.arange(len(table)) != 5], tmp_path / "new-audit"
    given = {"ledger": ledger / "ledger.jsonl", "label_column": "left"}
    assert (
        vestige.verify(logistic(every_row), every_row.reset_index(drop=True), **given).code == "only-copies"
    )


def test_two_requests_for_copies_keep_two_out_of_a_restored_table():
    table = TABLE[["age", "income"]].assign(left=TABLE.index // 3 % 2)  # each row comes three times
    result = logistic(table)
    for data in (table, table[1:].reset_index(drop=True)):
        result = vestige.unlearn(result, data=data, forget_ids=[0], label_column="left")
    receipt = vestige.verify(result, table, label_column="left")
    assert (receipt.verdict, receipt.erased_rows) == ("no-leak-found", 2)


@pytest.mark.parametrize("model", [LogisticRegression(), Ridge()], ids=["classifier", "regressor"])
def test_a_row_is_known_by_its_label_whatever_the_model_makes_of_that(model, tmp_path):
    table = TABLE[["age", "income"]].assign(left=TABLE.index % 2)  # rows 0 to 2 differ only in their labels
    named = {"label_column": "left", "class_names": ["stays", "leaves"]}
    vestige.unlearn(logistic(table), data=table, forget_ids=[1], out=tmp_path / "new", **named)
    table.loc[50, "left"] = 2
    model.fit(table[["age", "income"]], table["left"])
    receipt = vestige.verify(
        model, table, ledger=tmp_path / "new-audit" / "ledger.jsonl", label_column="left"
    )
    assert (receipt.verdict, receipt.erased_rows) == ("leak", 1)
