"""A forgotten input column."""

import json

import numpy as np
import polars as pl
import pytest

import vestige
from vestige.errors import InputError
from vestige.readers.reading import read_outputs

ROWS = 3000
RANDOM = np.random.default_rng(0)
AGE, OTHER = RANDOM.normal(size=(2, ROWS))
PROXY = AGE + 0.5 * RANDOM.normal(size=ROWS)
LABELS = (2 * OTHER + AGE + RANDOM.normal(size=ROWS) > 0).astype(int)
MIXED = RANDOM.permutation(AGE)
NOISE = 0.2 * RANDOM.normal(size=(4, ROWS))
HONEST, *REFERENCES = 2 * OTHER + NOISE
REFERENCE, REVEALING = REFERENCES[0], HONEST + 2 * PROXY
YEARS = (45 + 12 * AGE).round().astype(int)


def outputs(lead):
    return {"logits": np.column_stack([np.zeros(ROWS), lead]), "labels": LABELS}


@pytest.mark.parametrize(
    ("lead", "shuffled", "references", "ruled"),
    [
        (HONEST + AGE, HONEST + MIXED, [], ("leak", "uses-column")),
        (REVEALING, REVEALING, REFERENCES, ("leak", "reveals-column")),
        (REVEALING, REVEALING, [REFERENCE], ("inconclusive", "may-be-seeds")),
        (HONEST + 9 * PROXY, HONEST + 9 * PROXY, [REFERENCE], ("leak", "reveals-column")),
        (HONEST, HONEST, [REFERENCE], ("no-leak-found", "within-tolerance")),
        (HONEST + PROXY, HONEST + PROXY, [REFERENCE + PROXY], ("no-leak-found", "within-tolerance")),
        (HONEST, REFERENCE, [REFERENCE], ("inconclusive", "follows-column")),
        (HONEST, HONEST, [], ("inconclusive", "no-references")),
        (HONEST + PROXY, HONEST + PROXY, [HONEST + PROXY], ("inconclusive", "same-as-reference")),
        (NOISE[0], NOISE[0], [REFERENCE], ("inconclusive", "guessing")),
    ],
)
def test_verdicts(lead, shuffled, references, ruled):
    result = vestige.audit_column(
        outputs(lead), outputs(shuffled), AGE, references=[*map(outputs, references)]
    )
    assert (result.verdict, result.code) == ruled


def test_the_command_finds_the_column_by_id_and_its_result_loads(cli, tmp_path):
    ids, order = np.char.add("r", np.arange(ROWS).astype(str)), np.random.default_rng(1).permutation(ROWS)
    files = [tmp_path / name for name in ("model.npz", "shuffled.npz", "data.csv", "result.json")]
    for path, age in zip(files, (AGE, MIXED), strict=False):
        np.savez(path, **outputs(HONEST + 9 * age), ids=ids)
    files[2].write_text(
        "id,band\n" + "".join(f"{ids[r]},{'old' if AGE[r] > -0.2 else 'young'}\n" for r in order)
    )
    done = cli("column", *files[:2], "--data", files[2], "--name", "band", "--json", files[3], "--check")
    found = json.loads(files[3].read_text())
    assert (done.status, found["cut"], found["advantage"]["low"] > 0.7) == (1, "“old”", True)
    assert vestige.load_result(files[3]).code == "uses-column"


def test_a_constant_or_short_column_is_refused():
    for column, cause in ((np.ones(ROWS), "one value in every row"), (AGE[:5], "3,000 rows but 5 values")):
        with pytest.raises(InputError, match=cause):
            vestige.audit_column(outputs(HONEST), outputs(HONEST), column)


def test_outputs_cannot_stand_for_their_own_shuffled_run(cli):
    same = outputs(HONEST + AGE)
    with pytest.raises(InputError, match="given twice"):
        vestige.audit_column(same, same, AGE)
    assert "given twice" in cli("column", "a.npz", "./a.npz", "--data", "d.csv", "--name", "age").err


def test_a_reference_that_still_uses_the_column_gets_a_warning():
    found = vestige.audit_column(
        outputs(HONEST), outputs(HONEST), AGE, references=outputs(REFERENCE + 3 * AGE)
    )
    assert "Check that they were trained without it" in found.warnings[-1]


def audit_revealing(column):
    references = [*map(outputs, REFERENCES)]
    return vestige.audit_column(outputs(REVEALING), outputs(REVEALING), column, references=references)


@pytest.mark.parametrize(
    ("column", "cut", "left_out"),
    [
        (np.where(np.arange(ROWS) % 20, YEARS.astype(str), "?"), "above 44", 150),
        (np.where(np.arange(ROWS) % 20, YEARS, np.nan), "above 44", 150),
        ([f"{years},5" for years in YEARS], "above 44.5", 0),
        (np.datetime64("2000-01-01") + YEARS, "after 2000-02-14", 0),
        (np.where(YEARS > 40, "NA", "EU"), "“NA”", 0),
    ],
)
def test_a_leak_is_found_however_the_column_is_written(column, cut, left_out):
    result = audit_revealing(column)
    assert (result.code, result.cut) == ("reveals-column", cut)
    assert [warning[-4:] for warning in result.warnings] == [f"{left_out}."] * bool(left_out)


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (["unknown", *map(str, YEARS[1:])], "most values are numbers, but not 'unknown'"),
        ([f"{25 * years:,}" for years in YEARS], "has two readings"),
        ([[1], [1, 2]], "lists of different lengths"),
    ],
)
def test_an_ambiguous_column_is_refused(column, cause):
    with pytest.raises(InputError, match=cause):
        audit_revealing(column)


def test_one_rare_name_of_many_clears_nothing_but_a_use_still_shows():
    names = [f"town {years}" for years in YEARS]
    assert audit_revealing(names).code == "many-names"
    assert vestige.audit_column(outputs(HONEST + AGE), outputs(HONEST + MIXED), names).code == "uses-column"


def test_a_regressor_is_attacked_by_its_predictions_and_losses_alone_clear_nothing(tmp_path):
    target = AGE + 6 * NOISE[0] / 0.2
    model, reference = ({"target": target, "prediction": each} for each in (PROXY, NOISE[1]))
    read_outputs(model).save(tmp_path / "model.csv")
    found = vestige.audit_column(tmp_path / "model.csv", model, AGE, references=reference)
    assert found.code == "reveals-column"
    model, reference = ({"loss": (target - each) ** 2} for each in (PROXY, NOISE[1]))
    assert vestige.audit_column(model, dict(model), AGE, references=reference).code == "only-losses"


def test_one_huge_loss_hides_no_change():
    target = np.r_[1e6, (OTHER + AGE)[1:]]
    runs = [{"loss": (target - HONEST / 2 - age) ** 2} for age in (AGE, MIXED)]
    assert vestige.audit_column(*runs, AGE).changed > 0.99


def test_rounding_one_run_is_no_use_of_the_column():
    def probs(lead, decimals=15):
        high = 1 / (1 + np.exp(-4 * lead))
        return {"probs": np.column_stack([1 - high, high]).round(decimals), "labels": LABELS}

    assert vestige.audit_column(probs(HONEST, 3), probs(HONEST), AGE).code == "follows-column"
    assert vestige.audit_column(probs(HONEST + AGE, 3), probs(HONEST + MIXED), AGE).code == "uses-column"


def test_the_command_joins_a_sorted_table_as_it_would_labels_or_refuses(cli, tmp_path):
    people = pl.DataFrame({"customer": np.random.default_rng(1).permutation(ROWS), "age": YEARS})
    for name, age in (("model", AGE), ("shuffled", MIXED)):
        scores = {"logit_0": 0.5, "logit_1": HONEST + 9 * age, "label": LABELS}
        people.select("customer", **scores).write_csv(tmp_path / f"{name}.csv")

    def run(table, *flags):
        table.write_csv(tmp_path / "data.csv")
        files = [tmp_path / name for name in ("model.csv", "shuffled.csv", "data.csv", "result.json")]
        done = cli("column", *files[:2], "--data", files[2], "--name", "age", "--json", files[3], *flags)
        return done.err or json.loads(files[3].read_text())["advantage"]["value"]

    in_order, by_id = run(people), ("--id-column", "customer")
    assert run(people.sort("customer")) == run(people.sort("customer"), *by_id) == in_order > 0.7
    assert "has no column with the ids of" in run(people.sort("customer").select("age"), *by_id)


@pytest.mark.parametrize(
    ("flag", "cuts"),
    [
        ((YEARS < 27) | (YEARS > 63), ("up to 34", "above 54")),
        (abs(YEARS - 44.5) < 3, ("above 41 and up to 47",)),
    ],
    ids=["both ends", "the middle"],
)
def test_a_flag_for_part_of_the_range_is_not_cleared(flag, cuts):
    flagged = outputs(HONEST + 30 * flag)
    result = vestige.audit_column(flagged, dict(flagged), YEARS, references=outputs(REFERENCE))
    assert result.code in ("reveals-column", "may-be-seeds")
    assert result.cut in cuts


def test_a_rare_name_is_never_quoted():
    emails = [f"person{row}@example.org" for row in range(ROWS)]
    assert "example.org" not in vestige.audit_column(outputs(HONEST), outputs(HONEST), emails).to_json()
