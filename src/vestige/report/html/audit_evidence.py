"""For the expert: the effects behind an audit's verdict, and how classes were flagged."""

from collections.abc import Iterator
from functools import partial

from vestige.report.charts.canvas import SUBJECT, Scale
from vestige.report.charts.rows import Dots, Mark, dot_chart
from vestige.report.html.document import Block, Chart, Entry, Facts, Paragraph, Section, TableBlock
from vestige.report.html.wording import VERDICTS, counted, entry, estimate, number, quoted
from vestige.report.measures import MEASURES, describe_effect
from vestige.results.audit import AuditResult, ClassDetection, Effect

_MOST_DRAWN = 12


def verdict_section(result: AuditResult) -> Section:
    facts = [(VERDICTS[result.verdict][1], result.reason)]
    if result.effect is not None and result.rests_on_effect:
        facts.append(("Effect size", describe_effect(result.effect)))
    if result.rows_needed is not None:
        facts.append(("Rows needed", f"About {result.rows_needed:,} of each forgotten class."))
    blocks: list[Block] = [Facts("", facts)]
    if result.effects:
        effects = sorted(result.effects, key=lambda each: (each != result.effect, -_alarm(each)))
        blocks += [*_effect_charts(effects), _effects_table(effects)]
    return Section("The basis of the verdict", blocks)


def _alarm(effect: Effect) -> float:
    """How far the interval's foot is above the limit for a leak."""
    return (effect.size.low or 0) - (effect.leak_above or 0)


def _whose(effect: Effect) -> str:
    return quoted(effect.classes) if len(effect.classes) == 1 else f"mean of {len(effect.classes):,} classes"


def _title(measure: str) -> str:
    return measure.replace("-", " ").capitalize()


def _effect_charts(effects: list[Effect]) -> Iterator[Chart]:
    for measure in MEASURES:
        if found := [effect for effect in effects if effect.measure == measure]:
            yield effect_chart(found, name=measure)


def effect_chart(effects: list[Effect], name: str, *, plain: bool = False) -> Chart:
    """Effects of one measure, with the limits of the first. A `plain` caption leaves out its definition."""
    drawn, first = effects[:_MOST_DRAWN], effects[0]
    meaning = MEASURES[first.measure]
    marks, caption = [], meaning.scale if plain else f"{meaning.definition}."
    if first.leak_above is not None:
        marks.append(Mark(f"leak above {first.leak_above:.2f}", first.leak_above))
        caption += " An interval wholly to the right of the dashed line is a leak."
    if first.clear_below is not None:
        marks.append(Mark(f"clear below {first.clear_below:.2f}", first.clear_below, ":"))
        caption += " To clear the model, every interval must end left of the dotted one."
    if len(effects) > len(drawn):
        caption += f" These are the {len(drawn)} of {len(effects):,} that are nearest to a leak."
    ends = [0.0, 1.0, *(mark.at for mark in marks)]
    ends += [end for each in drawn for end in (each.size.low, each.size.high) if end is not None]
    room = 0.04 * (max(ends) - min(ends))
    scale = Scale(_title(first.measure), limits=(min(ends) - room, max(ends) + room))
    dots = [Dots("", SUBJECT, [effect.size for effect in drawn])]
    draw = partial(dot_chart, [_whose(effect) for effect in drawn], dots, scale, marks)
    return Chart(name, _title(first.measure), caption, draw)


def _outcome(effect: Effect) -> str:
    low = effect.size.low
    if low is not None and effect.leak_above is not None and low > effect.leak_above:
        return "above the leak limit"
    if effect.clear_below is None:
        return "not above the leak limit"
    return "below the clear limit" if _is_clear(effect) else "unsettled"


def _is_clear(effect: Effect) -> bool:
    high, limit = effect.size.high, effect.clear_below
    return high is not None and limit is not None and high < limit


def _effects_table(effects: list[Effect]) -> TableBlock:
    rows: list[list[Entry | str]] = [
        [
            Entry(_whose(effect), _title(effect.measure).lower()),
            entry(effect.size),
            number(effect.leak_above),
            number(effect.clear_below),
            Entry(_outcome(effect)),
        ]
        for effect in effects
    ]
    note = "Intervals are 95%, widened for the number of effects that were tried. Lower is better."
    header = ["Class and measure", "Size", "Leak above", "Clear below", "The interval is"]
    return TableBlock("Every effect", header, rows, note, worded={4})


def detection_section(result: AuditResult) -> Section:
    chart = detection_chart(result, most=_MOST_DRAWN, name="detection")
    if chart is None:
        return Section("How each class was flagged", [])
    flagged = sum(each.suppressed for each in result.detection)
    rule = (
        "its mean probability is below κ/K (Eq. 8 of “The Illusion of Forgetting”)"
        if _by_paper(result)
        else "it is predicted less than κ times as often as is due, beyond chance, and its mean probability "
        "is low too; or when it has no column, or next to no probability"
    )
    text = f"A class is flagged as suppressed when {rule}. Flagged here: {flagged:,} of "
    text += f"{counted(result.classes, 'class')}. A class that was named is tested whether flagged or not."
    return Section("How each class was flagged", [Paragraph(text), chart, _detection_table(result)])


def _by_paper(result: AuditResult) -> bool:
    return result.provenance.settings.get("detection") == "paper"


def _kappa(result: AuditResult) -> float | None:
    kappa = result.provenance.settings.get("kappa")
    return kappa if isinstance(kappa, float) else None


def _of_its_due(result: AuditResult, found: ClassDetection) -> float | None:
    if _by_paper(result):
        return found.mean_probability * result.classes
    return found.predicted_share / found.expected_share if found.expected_share else None


def _starved_first(result: AuditResult) -> list[ClassDetection]:
    forgotten = set(result.forgotten)

    def order(found: ClassDetection) -> tuple[bool, bool, float]:
        due = _of_its_due(result, found)
        return found.name not in forgotten, not found.suppressed, float("inf") if due is None else due

    return sorted(result.detection, key=order)


def detection_chart(result: AuditResult, most: int, name: str) -> Chart | None:
    ordered = _starved_first(result)
    # Room is kept for the classes that came nearest to being flagged.
    others = ordered[len(result.forgotten) :][: max(most // 3, most - len(result.forgotten))]
    drawn = ordered[: min(len(result.forgotten), most - len(others))] + others
    if not drawn:
        return None
    sizes = [estimate(_of_its_due(result, found)) for found in drawn]
    kappa, what = _kappa(result), "Mean probability" if _by_paper(result) else "Predictions"
    marks = [Mark("its due", 1, ":"), *([] if kappa is None else [Mark(f"limit, {kappa:.0%}", kappa)])]
    top = max([1.0, *(size.value for size in sizes if size)])
    scale = Scale(f"{what}, as a share of the class's due", percent=True, limits=(-0.04 * top, 1.06 * top))
    is_even = _by_paper(result) or drawn[0].rows is None
    caption = f"A class is due {'an equal share' if is_even else 'its share of the examples'}. "
    caption += "One that the model was made to suppress lies far to the left."
    if len(drawn) < len(result.detection):
        first = "forgotten ones, then of the rest " if result.forgotten else ""
        caption += f" Shown are {len(drawn)} of {len(result.detection):,}: {first}those that get least."
    draw = partial(dot_chart, [found.name for found in drawn], [Dots("", SUBJECT, sizes)], scale, marks)
    return Chart(name, "What each class gets", caption, draw)


def _detection_table(result: AuditResult) -> TableBlock:
    named, kappa = set(result.forgotten if result.named else ()), _kappa(result) or 0
    rows: list[list[Entry | str]] = []
    for found in _starved_first(result):
        due = _of_its_due(result, found)
        remarks = {
            "named": found.name in named,
            "no rows": found.rows == 0,
            "rarely predicted, but by chance or with enough probability": (
                not found.suppressed and due is not None and due < kappa
            ),
            f"Eq. 8: {'yes' if found.by_paper else 'no'}": found.by_paper != found.suppressed,
        }
        rows.append(
            [
                found.name,
                number(found.expected_share, ".2%"),
                number(found.predicted_share, ".2%"),
                number(found.mean_probability, ".2e" if 0 < found.mean_probability < 1e-4 else ".4f"),
                Entry(
                    "Yes" if found.suppressed else "No", "; ".join(r for r, holds in remarks.items() if holds)
                ),
            ]
        )
    note = "Due: the share of the labels, or 1/K without labels. Eq. 8 is noted where it disagrees."
    return TableBlock(
        "Every class", ["Class", "Due", "Predicted", "Mean prob.", "Flagged"], rows, note, worded={4}
    )
