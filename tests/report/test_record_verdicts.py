"""What the terminal and a report's first screen say under each ruling on records, pairs and columns."""

from functools import cache
from pathlib import Path

import pytest
from record_cases import RECORD_CASES
from report_cases import Read

from vestige.audits.judge import Finding
from vestige.report.rulings import column, records, replay, swap
from vestige.report.rulings.records import Given, describe_records

QUICK = ("audit", "swap more-records", "column more-records")
CASES = [pytest.param(c, marks=() if c.startswith(QUICK) else pytest.mark.slow) for c in RECORD_CASES]


@cache
def result_of(case):
    return RECORD_CASES[case]()


@pytest.mark.parametrize("case", CASES)
def test_the_first_screen_agrees_with_the_verdict_and_the_terminal_is_brief(case):
    result = result_of(case)
    assert result.code == case.split()[1]
    summary = result.document().summary
    assert ("cannot tell" in summary.headline) == (result.verdict == "inconclusive")
    gauge, is_too_wide = summary.gauge, result.code == "more-records"
    assert result.remaining in (None, gauge.size)
    assert gauge.size is not None or result.basis is None
    if gauge.limit is not None:
        assert result.verdict == ("no-leak-found" if gauge.size.high < gauge.limit else "inconclusive")
    if result.verdict == "leak" and not gauge.note:
        assert (gauge.size.value if gauge.size.low is None else gauge.size.low) > 0
    assert (result.basis is None) == (result.verdict == "inconclusive" and not is_too_wide)
    assert result.verdict != "no-leak-found" or "%" not in result.reason
    assert len(str(result).splitlines()) <= 22
    if case.startswith("audit") and result.records.recited is None:
        assert "may differ for reasons other than training" in " ".join(result.details().split())
    assert result.details().endswith(str(result))


def test_every_code_has_a_case_and_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "verdicts.md").read_text(encoding="utf-8")
    codes = {code for kind in (records, swap, column) for code in kind.SENTENCES}
    assert codes == {case.split()[1] for case in RECORD_CASES}
    assert [code for code in codes if f"`{code}`" not in manual] == []


def test_a_leak_of_a_few_does_not_accuse_all_and_explains_its_low_mean():
    first = result_of("audit some-remain").document().summary
    assert first.headline.endswith("traces of some of the 300 people")
    assert (first.gauge.size.value < 0.1, first.gauge.note) == (
        True,
        "This is the mean, which hides the leak.",
    )


def test_one_person_is_spoken_of_as_one():
    finding = Finding("leak", "told-apart", {"attack": "loss", "way": "up"})
    words = describe_records(finding, Given(groups=True, losses=True, original=True), 1)
    reason, advice = words["reason"], words["advice"]
    assert ("the forgotten person looks" in reason, "people" in reason + advice) == (True, False)
    assert "5 people with 20 rows were to be forgotten" in str(result_of("audit few-records"))


@pytest.mark.parametrize("code", ["few-records", "no-references", "unfit-references", "may-be-seeds"])
def test_a_small_request_is_pointed_to_replay(code):
    finding, given = Finding("inconclusive", code, {"least": 10}), Given(True, True, False)
    assert ["vestige verify" in describe_records(finding, given, own)["advice"] for own in (1, 300)] == [
        True,
        False,
    ]


@pytest.mark.parametrize("code", replay.SENTENCES)
def test_the_output_of_unlearn_is_not_told_to_run_unlearn(code):
    finding = Finding("inconclusive", code, {"cause": "", "kept": 1, "values": 1, "before": 1})
    assert "vestige unlearn" not in replay.describe_replay(finding, 9, made_by_unlearn=True)["advice"]


@pytest.mark.parametrize("kind", [records, swap, column])
def test_every_ruling_names_a_next_step(kind):
    assert all(sentences.advice for sentences in kind.SENTENCES.values())


def test_a_sentence_agrees_with_its_count():
    for count, words in {1: "1 forget row is", 3: "3 forget rows are"}.items():
        finding = Finding("inconclusive", "untested-rows", {"untested": count})
        assert describe_records(finding, Given(groups=True, losses=True, original=False), 9)[
            "reason"
        ].startswith(words)


def test_a_benchmarks_sets_are_never_to_be_declared_random():
    finding = Finding("inconclusive", "may-be-seeds")
    for benchmark in (False, True):
        advice = describe_records(finding, Given(False, True, False, benchmark=benchmark), 9)["advice"]
        assert ("--random-split" in advice) != benchmark


@pytest.mark.parametrize(
    ("case", "listed"),
    [
        (
            "audit more-records",
            ["30 people with 120 rows", "Before unlearning original", "retrained reference 1"],
        ),
        (
            "column more-records",
            ["100 people were tested", "With the column shuffled", "retrained reference 1"],
        ),
    ],
)
def test_a_report_counts_people_and_lists_the_models(case, listed):
    text = Read(result_of(case).to_html()).text
    assert [words for words in listed if words not in text] == []
