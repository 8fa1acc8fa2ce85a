"""What the terminal and a report's first screen say under each ruling on records, pairs and columns."""

import re
from functools import cache

import pytest
from record_cases import RECORD_CASES
from report_cases import Read

from vestige.audits.ruling import inconclusive
from vestige.report.kinds.membership import Advantage, worst_case
from vestige.report.rulings import column, records, swap
from vestige.report.rulings.records import Given, describe_records
from vestige.stats.intervals import Estimate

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
    bounds = [float(found[1]) for f in summary.figures if (found := re.fullmatch("up to (.*)%", f.value))]
    expected = [False] if result.code == "more-records" else []
    assert [bound < 10 for bound in bounds] == expected
    assert any("side by side" in f.label for f in summary.figures) or result.code != "shifted"
    assert (result.basis is None) == (result.verdict == "inconclusive" and not bounds)
    if result.basis != "statistics":
        assert summary.chart is None
        assert not any("advantage" in figure.label or "Quality" in figure.label for figure in summary.figures)
    assert len(str(result).splitlines()) <= 20
    assert case.split()[0] != "audit" or "may differ for reasons other than training" in result.details()
    assert result.details().endswith(str(result))


@pytest.mark.parametrize(("size", "shown"), [(0.09996, "9.9%"), (0.1, "10.1%"), (0.10004, "10.1%")])
def test_a_bound_is_never_rounded_onto_the_tolerance(size, shown):
    assert (
        worst_case(Advantage("", "", Estimate(0, -size, 0.01), 0.1, two_sided=True)).value == f"up to {shown}"
    )


@pytest.mark.parametrize("kind", [records, swap, column])
def test_every_ruling_names_a_next_step(kind):
    assert all(sentences.advice for sentences in kind.SENTENCES.values())


def test_a_sentence_agrees_with_its_count():
    people = Given(groups=True, losses=True, original=False)
    for count, words in {1: "1 forgotten person is too few", 3: "3 forgotten people are too few"}.items():
        assert swap.describe_swap(inconclusive("few-records", 20, count=count), people).reason.startswith(
            words
        )
    assert (
        "1 of its people stands out"
        in describe_records(inconclusive("some-exposed", exposed=1), people).reason
    )


def test_a_benchmarks_sets_are_never_to_be_declared_random():
    ruling = inconclusive("sets-may-differ", attack="loss", size=0.3)
    for benchmark in (False, True):
        advice = describe_records(ruling, Given(False, True, False, benchmark=benchmark)).advice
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
