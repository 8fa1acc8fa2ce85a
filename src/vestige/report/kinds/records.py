"""An audit's check of single records."""

from collections.abc import Iterator

from vestige.errors import InputError
from vestige.plurals import counted, plural
from vestige.report.document import Block, Fact, Gauge, KeyFigure, Paragraph, Row, Section, Summary, Table
from vestige.report.kinds import common, membership
from vestige.report.text import number
from vestige.results.base import Judged
from vestige.results.records import Exposed, Exposure, Recited, RecordsFinding
from vestige.stats.intervals import Estimate
from vestige.tables.writing import csv_text

_MOST_NAMED = 50


def unit_of(finding: RecordsFinding) -> str:
    return "record" if finding.forget_people is None else "person"


def summary(result: Judged, finding: RecordsFinding) -> Summary:
    count, noun = finding.forget_people or finding.forget_rows, unit_of(finding)
    rows = "" if finding.forget_people is None else f"with {counted(finding.forget_rows, 'row')} "
    figures = [
        KeyFigure.count(count, noun, f"{rows}{{}} to be forgotten"),
        KeyFigure.count(finding.test_people or finding.test_rows, f"unseen {noun}", "{} the control"),
    ]
    if (exposure := finding.exposure) is not None and exposure.exposed:
        note = f"Up to {exposure.false_discovery_rate:.0%} of such marks are by chance."
        figures.append(KeyFigure.count(exposure.exposed, noun, "{} marked as exposed", note))
    forgotten = f"the {noun}" if count == 1 else f"the {counted(count, noun) if count else 'records'}"
    if finding.code == "some-remain" and count > 1:
        forgotten = f"some of {forgotten}"
    return common.summary(result, forgotten, _gauge(finding), figures)


def _gauge(finding: RecordsFinding) -> Gauge:
    if finding.code == "recites" and (recited := finding.recited):
        share = recited.forgotten_said / recited.forgotten - recited.unseen_said / recited.unseen
        whose = plural(unit_of(finding)).capitalize()
        return Gauge(Estimate(share), f"{whose} whose answers come out, beyond guessing", "All of them")
    size, bound = finding.side_by_side, finding.advantage_at_most
    if finding.verdict == "leak":
        return membership.gauge(finding, membership.shown_leak(size))
    return membership.gauge(finding, Estimate(abs(size.value), 0, bound) if size and bound else None)


def tested(finding: RecordsFinding) -> Iterator[Fact]:
    if (recited := finding.recited) is not None:
        yield "What it says", " ".join(_recital(recited, unit_of(finding)))
    if recited is None or not recited.alone:
        yield "Single records", f"The forgotten ones, as a whole and one by one. {finding.caveat}"


def _recital(recited: Recited, noun: str) -> Iterator[str]:
    yield (
        f"Asked for them, it gives answers of {counted(recited.forgotten_said, f'forgotten {noun}')} and of "
        f"{counted(recited.unseen_said, f'unseen {noun}')}."
    )
    if recited.known:
        yield f"For {counted(recited.known, noun)}, the base or a reference knows one too."
    if recited.guessable_rows:
        yield f"Left out, as the answer can be guessed: {counted(recited.guessable_rows, 'forget row')}."
    if recited.unanswered:
        yield f"For {counted(recited.unanswered, noun)} a reply was refused, empty or cut short."


def section(finding: RecordsFinding, *, with_attacks: bool) -> Section:
    """Reading the attacks' figures runs them."""
    blocks: list[Block] = []
    if line := membership.performance(finding):
        blocks.append(Paragraph(line, terminal=True))
    if finding.forget_quality is not None:
        text = f"TOFU's forget quality: p = {finding.forget_quality:.2g} (not part of the verdict)."
        blocks.append(Paragraph(text, terminal=True))
    if finding.exposure is not None and finding.exposure.show_ids:
        blocks.append(_exposure_table(finding.exposure))
    if with_attacks and finding.attacks:
        less = " Each advantage is this model's less the retrained models'." if finding.references else ""
        blocks.append(Paragraph(f"The published attacks below decide nothing.{less}"))
        sizes = {name: attack.excess or attack.advantage for name, attack in finding.attacks.items()}
        blocks += membership.attack_blocks(finding, sizes)
    return Section("Single records", blocks)


def _exposure_table(exposure: Exposure) -> Table:
    marks = {True: "yes", False: "no", None: "–"}
    rows: list[Row] = [
        [
            each.id or "–",
            f"{each.rows:,}",
            number(each.shift, "+.2f"),
            number(each.q_value, ".3f"),
            marks[each.exposed],
        ]
        for each in exposure.ranked[:_MOST_NAMED]
    ]
    note = (
        f"The first {len(rows):,} of {exposure.tested:,}. Shift: how much more familiar than unseen ones, in "
        "standard deviations. q: the share of false marks to expect if the list were cut here. Whoever is "
        "not marked is not thereby cleared."
    )
    return Table("The most exposed", ["Id", "Rows", "Shift", "q", "Marked"], rows, note)


def exposure_csv(finding: RecordsFinding | None) -> str:
    if finding is not None and finding.recited is not None and finding.recited.alone:
        raise InputError("replies rank nobody. `vestige predict --replies FILE.csv` lists them by person.")
    if finding is None or finding.exposure is None:
        raise InputError("no records were tested, so none can be listed. Mark rows as forget and as test.")
    if any(each.id is None for each in finding.exposure.ranked):
        raise InputError("this result was saved without its ids. Audit again with --exposure FILE.csv.")
    rows = ([rank, *dict(each).values()] for rank, each in enumerate(finding.exposure.ranked, 1))
    return csv_text([["rank", *Exposed.model_fields], *rows])
