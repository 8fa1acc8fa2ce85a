"""Both setters, on a document that no kind of result builds."""

import re

import pytest
from report_cases import Read, page_of, result_of

from vestige.plurals import counted
from vestige.report.document import (
    Document,
    Entry,
    Facts,
    Gauge,
    KeyFigure,
    Paragraph,
    Section,
    Summary,
    Table,
)
from vestige.report.html import page
from vestige.report.terminal import as_string, view
from vestige.stats.intervals import Estimate

ODD = "[red]<b>\x1b[2J:smile:\u202e"
SPELT = r"[red]<b>\x1b[2J:smile:\u202e"


def document(gauge=None, blocks=()):
    first = Summary("leak", "Headline", "Reason.", "Basis.", "Advice.", gauge)
    return Document("Title", "Subject", [], first, "Nothing.", [], [Section("Section", blocks)])


def test_the_terminal_shows_marked_blocks_and_the_page_all():
    made = document(blocks=[Paragraph("Marked.", terminal=True), Paragraph("Unmarked.")])
    brief = (
        "Marked.\n\nVerdict: leak. Headline.\nReason.\nEvidence: Basis.\nNot tested: Nothing.\nNext: Advice."
    )
    assert as_string(view(made)) == brief
    assert as_string(view(made, details=True)) == f"Section\nUnmarked.\n\n{brief}"
    assert "Marked. Unmarked." in Read(page(made)).text


def test_text_stays_text_wherever_it_stands():
    entry, gauge = Entry(ODD, ODD, ODD), Gauge(Estimate(0.5), ODD, note=ODD)
    blocks = [Paragraph(ODD), Facts(ODD, [(ODD, entry)]), Table(ODD, [ODD], [[ODD], [entry]], ODD)]
    first = Summary("leak", ODD, ODD, ODD, ODD, gauge, [KeyFigure(ODD, ODD, ODD)])
    made = Document("", "", [], first, ODD, [ODD], [Section(ODD, blocks)])
    assert as_string(view(made, details=True)).count(SPELT) == 25
    assert Read(page(made)).text.count(SPELT) == 25


@pytest.mark.parametrize(
    ("size", "track", "places"),
    [
        (
            Estimate(0.5, 0.4, 0.7),
            "-" * 10 + "|" + "-" * 9 + ":" + "-" * 5 + "====O========" + "-" * 11 + "|",
            "50.0",
        ),
        (Estimate(-3.0), "O" + "-" * 9 + "|" + "-" * 9 + ":" + "-" * 29 + "|", "0.0"),
    ],
)
def test_a_gauge_places_a_size_between_retraining_and_the_original(size, track, places):
    made = document(Gauge(size, limit=0.25))
    lines = as_string(view(made)).splitlines()
    assert lines[3:5] == [track + "-" * 10, f"{'retraining':>15}{'original':>39}"]
    found = re.findall(r'class="(end|limit|dot)" style="left: ([\d.]+)%', page(made))
    assert found == [("end", "16.7"), ("end", "83.3"), ("limit", "33.3"), ("dot", places)]


@pytest.mark.parametrize("case", ["leak", "honest", "masked", "records", "swap", "class study"])
def test_the_verdicts_sentence_stands_once_and_both_first_screens_agree(case):
    result = result_of(case)
    made = result.document()
    first = made.summary
    for text in (Read(page_of(case)).text, " ".join(result.details().split())):
        counts = [text.count(each) for each in (first.headline, first.reason, first.advice, made.not_tested)]
        assert counts == [1, 1, 1, 1]


def test_a_noun_agrees_with_its_count():
    nouns = ["unseen person", "class", "row", "entry", "way"]
    assert [counted(1, noun) for noun in nouns] == [f"1 {noun}" for noun in nouns]
    plurals = ["unseen people", "classes", "rows", "entries", "ways"]
    assert [counted(1200, noun) for noun in nouns] == [f"1,200 {noun}" for noun in plurals]
