"""What the terminal and a report's first screen say under each ruling on records, pairs and columns."""

import re
from functools import cache
from pathlib import Path

import pytest
from record_cases import RECORD_CASES
from report_cases import Read

from vestige.audits.judge import Finding
from vestige.report.kinds.membership import worst_case
from vestige.report.rulings import column, records, swap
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
    assert (summary.gauge and summary.gauge.size) == result.remaining
    bounds = [float(found[1]) for f in summary.figures if (found := re.fullmatch("up to (.*)%", f.value))]
    is_too_wide = result.code == "more-records"
    assert [bound < 10 for bound in bounds] == ([False] if is_too_wide and not summary.gauge else [])
    assert any("side by side" in f.label for f in summary.figures) or result.code != "shifted"
    assert (result.basis is None) == (result.verdict == "inconclusive" and not is_too_wide)
    if result.basis != "statistics" or result.verdict == "no-leak-found":
        assert not any("advantage" in figure.label or "Quality" in figure.label for figure in summary.figures)
    assert len(str(result).splitlines()) <= 22
    assert case.split()[0] != "audit" or "may differ for reasons other than training" in result.details()
    assert result.details().endswith(str(result))


def test_every_code_has_a_case_and_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "verdicts.md").read_text(encoding="utf-8")
    codes = {code for kind in (records, swap, column) for code in kind.SENTENCES}
    assert codes == {case.split()[1] for case in RECORD_CASES}
    assert [code for code in codes if f"`{code}`" not in manual] == []


@pytest.mark.parametrize(("size", "shown"), [(0.09996, "9.9%"), (0.1, "10.1%"), (0.10004, "10.1%")])
def test_a_bound_is_never_rounded_onto_the_tolerance(size, shown):
    assert worst_case("", size, 0.1).value == f"up to {shown}"


@pytest.mark.parametrize("kind", [records, swap, column])
def test_every_ruling_names_a_next_step(kind):
    assert all(sentences.advice for sentences in kind.SENTENCES.values())


def test_a_sentence_agrees_with_its_count():
    for count, words in {1: "1 forget row is", 3: "3 forget rows are"}.items():
        finding = Finding("inconclusive", "untested-rows", {"untested": count})
        assert describe_records(finding, Given(groups=True, losses=True, original=False)).reason.startswith(
            words
        )


def test_a_benchmarks_sets_are_never_to_be_declared_random():
    finding = Finding("inconclusive", "may-be-seeds")
    for benchmark in (False, True):
        advice = describe_records(finding, Given(False, True, False, benchmark=benchmark)).advice
        assert ("--random-split" in advice) != benchmark


@pytest.mark.parametrize(
    ("case", "listed"),
    [
        ("audit more-records", ["30 people to be", "Before unlearning original", "retrained reference 1"]),
        ("column more-records", ["100 people tested", "With the column shuffled", "retrained reference 1"]),
    ],
)
def test_a_report_counts_people_and_lists_the_models(case, listed):
    text = Read(result_of(case).to_html()).text.partition("For the expert")[0]
    assert [words for words in listed if words not in text] == []
