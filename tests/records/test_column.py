"""A forgotten input column."""

import json

import numpy as np
import pytest

import vestige
from vestige.errors import InputError

ROWS = 3000
RANDOM = np.random.default_rng(0)
AGE, OTHER = RANDOM.normal(size=(2, ROWS))
PROXY = AGE + 0.5 * RANDOM.normal(size=ROWS)
LABELS = (2 * OTHER + AGE + RANDOM.normal(size=ROWS) > 0).astype(int)
MIXED = RANDOM.permutation(AGE)
NOISE = 0.2 * RANDOM.normal(size=(2, ROWS))
HONEST, REFERENCE = 2 * OTHER + NOISE


def outputs(lead):
    return {"logits": np.column_stack([np.zeros(ROWS), lead]), "labels": LABELS}


@pytest.mark.parametrize(
    ("lead", "shuffled", "references", "ruled"),
    [
        (HONEST + AGE, HONEST + MIXED, [], ("leak", "uses-column")),
        (HONEST + 2 * PROXY, HONEST + 2 * PROXY, [REFERENCE], ("leak", "reveals-column")),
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
    with pytest.raises(InputError, match="unshuffled outputs again"):
        vestige.audit_column(same, same, AGE)
    assert "given twice" in cli("column", "a.npz", "./a.npz", "--data", "d.csv", "--name", "age").err


def test_a_reference_that_still_uses_the_column_gets_a_warning():
    found = vestige.audit_column(
        outputs(HONEST), outputs(HONEST), AGE, references=outputs(REFERENCE + 3 * AGE)
    )
    assert "Check that they were trained without it" in found.warnings[-1]
