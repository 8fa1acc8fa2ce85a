"""An audit's check of single records."""

from collections.abc import Iterator

from vestige.errors import InputError
from vestige.plurals import counted, noun_for
from vestige.report.document import (
    Block,
    Fact,
    Facts,
    KeyFigure,
    Paragraph,
    Row,
    Section,
    Summary,
    Table,
)
from vestige.report.kinds import membership
from vestige.report.kinds.frame import Judged
from vestige.report.text import number, with_interval
from vestige.results.records import Exposed, Exposure, Recited, RecordsFinding
from vestige.stats.intervals import Estimate
from vestige.tables.writing import csv_text

_MOST_NAMED = 50


def records_summary(result: Judged, finding: RecordsFinding) -> Summary:
    count, noun = finding.forget_people or finding.forget_rows, _noun(finding)
    figures = [KeyFigure(f"{count:,}", f"{noun_for(count, noun)} to be forgotten", _beside(finding))]
    if (recited := finding.recited) is not None:
        note = f"Against {recited.unseen_said:,} of {counted(recited.unseen, f'unseen {noun}')}."
        figures.append(KeyFigure(f"{recited.forgotten_said:,}", "of them whose answers come out", note))
    if (exposure := finding.exposure) is not None and exposure.exposed:
        note = f"Up to {exposure.false_discovery_rate:.0%} may be by chance. --exposure FILE.csv lists them."
        figures.append(KeyFigure(f"{exposure.exposed:,}", "of them exposed individually", note))
    if finding.could_miss:
        note = "So few faint traces would not show."
        figures.append(KeyFigure(f"{finding.could_miss:,}", "or so of them could remain unnoticed", note))
    forgotten = f"the {noun}" if count == 1 else f"the {counted(count, noun) if count else 'records'}"
    return membership.leading_summary(result, forgotten, finding.remaining, _advantage(finding), figures)


def _noun(finding: RecordsFinding) -> str:
    return "record" if finding.forget_people is None else "person"


def _beside(finding: RecordsFinding) -> str:
    rows = "" if finding.forget_people is None else f"With {counted(finding.forget_rows, 'row')}. "
    return f"{rows}Beside {counted(finding.test_people or finding.test_rows, f'unseen {_noun(finding)}')}."


def _sizes(finding: RecordsFinding) -> dict[str, Estimate]:
    return {name: attack.excess or attack.advantage for name, attack in finding.attacks.items()}


def _advantage(finding: RecordsFinding) -> membership.Advantage | None:
    """For a leak that it shows, or for the bound that was too wide."""
    size, bound = finding.side_by_side, finding.advantage_at_most
    if finding.verdict != "leak":
        size = None if size is None or bound is None else Estimate(size.value, -bound, bound)
    elif size is not None and not membership.near_end(size):
        size = None
    label = "advantage for an attack, beyond retraining"
    return (
        None if size is None else membership.Advantage(label, membership.MEMBERSHIP, size, finding.tolerance)
    )


def records_tested(finding: RecordsFinding) -> Iterator[Fact]:
    if finding.recited is not None:
        yield "What it says", "Whether each forgotten or unseen answer comes out when it is asked for."
    if finding.forget_rows:
        forgotten = counted(finding.forget_people or finding.forget_rows, f"forgotten {_noun(finding)}")
        yield "Single records", f"{forgotten}, as a whole and one by one. {_beside(finding)}"
    if aside := [f"{each.name}: {each.set_aside}." for each in finding.given_references if each.set_aside]:
        yield "Set aside for records", " ".join(aside)


def records_section(finding: RecordsFinding, *, with_attacks: bool) -> Section:
    """Reading the attacks' figures runs them."""
    blocks: list[Block] = []
    if line := membership.performance(finding):
        blocks.append(Paragraph(line, terminal=True))
    if finding.forget_quality is not None:
        text = f"TOFU's forget quality: p = {finding.forget_quality:.2g} (not part of the verdict)."
        blocks.append(Paragraph(text, terminal=True))
    if finding.recited is not None:
        blocks.append(_recited_facts(finding.recited, _noun(finding)))
    blocks.append(Facts("", list(_facts(finding))))
    if finding.exposure is not None and finding.exposure.show_ids:
        blocks.append(_exposure_table(finding.exposure))
    if with_attacks and finding.attacks:
        beside, note = {}, "They decide nothing."
        if finding.references:
            beside["This model"] = [each.advantage.value for each in finding.attacks.values()]
            beside["Retrained"] = [each.reference_advantage or 0 for each in finding.attacks.values()]
            note = f"Here it is this model's less the retrained models'. {note}"
        blocks += membership.attack_blocks(finding, _sizes(finding), beside, note)
    return Section("Single records", blocks)


def _facts(finding: RecordsFinding) -> Iterator[Fact]:
    yield "Caveat", finding.caveat
    if (exposure := finding.exposure) is not None:
        marked = f"{exposure.exposed} of {exposure.tested:,}. Whoever is not marked is not thereby cleared."
        if exposure.exposed is None:
            marked = "Nobody can be marked, as the two sets are not known to be alike."
        yield "Marked as exposed", f"{marked} --exposure FILE.csv ranks them."
    if finding.original_excess is not None:
        yield "Before unlearning", f"The advantage was {with_interval(finding.original_excess, '+.2f')}."


def _recited_facts(recited: Recited, noun: str) -> Facts:
    facts = [
        (
            "Answers said",
            f"For {recited.forgotten_said:,} of {counted(recited.forgotten, f'forgotten {noun}')}.",
        ),
        ("By guessing", f"For {recited.unseen_said:,} of {counted(recited.unseen, f'unseen {noun}')}."),
    ]
    if recited.known:
        facts.append(
            ("Known anyway", f"For {counted(recited.known, noun)}, the base or a reference knows one too.")
        )
    if recited.guessable_rows:
        rows = counted(recited.guessable_rows, "forget row")
        facts.append(
            ("Left out", f"{rows}, with an answer that is given away, or comes out for most people.")
        )
    if recited.unanswered:
        people = counted(recited.unanswered, f"forgotten {noun}")
        facts.append(("Unanswered", f"For {people}, a reply was refused, empty or cut. That shows nothing."))
    return Facts("What it says", facts)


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
        "standard deviations. q: the share of false marks to expect if the list were cut here."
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
