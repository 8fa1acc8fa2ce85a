"""For the expert: the effects behind a verdict on classes, the original beside them, and what was flagged."""

from collections.abc import Sequence
from functools import partial

from vestige.plurals import counted
from vestige.report.charts.canvas import RETRAINED, SUBJECT, Scale
from vestige.report.charts.plots import Line, line_chart
from vestige.report.charts.rows import Bar, Dots, Mark, bar_chart, dot_chart
from vestige.report.document import Block, Chart, Entry, Paragraph, Row, Section, Table
from vestige.report.text import number, quoted
from vestige.results.audit import AuditResult, Change, ClassDetection, Effect, Fingerprint, MeasureName
from vestige.stats.intervals import Estimate

_MOST_DRAWN = 12
MEASURES: dict[MeasureName, str] = {
    "response": "how far the class's logit rises on its own rows",
    "excess-response": "how far the class's logit rises on its own rows",
    "resemblance": "the response, plus how closely the class's logit follows the original's on other rows",
    "flatness": "how much flatter the retained logits are on the class's rows than the original's",
    "excess-separation": "how well the outputs pick out the class's rows",
    "combined": "the resemblance plus the separation",
    "excess-direction": "how far the class's features lie from those of the other classes",
}


def effects_section(result: AuditResult) -> Section:
    def nearest_a_leak(effect: Effect) -> tuple[bool, float]:
        return effect != result.effect, ((effect.leak_above or 0) - (effect.size.low or 0)) / (
            effect.unit or 1
        )

    effects = sorted(result.effects, key=nearest_a_leak)
    if not effects:
        return Section("The measured effects", [])
    rows: list[Row] = [
        [Entry(_whose(each), each.measure), Entry.of(scaled(each), form_of(each)), _outcome(each)]
        for each in effects
    ]
    measures = dict.fromkeys(effect.measure for effect in effects)
    note = "Intervals are 95%, widened for the number of classes that were tried. Lower is better. "
    note += " ".join(f"{_title(measure)}: {MEASURES[measure]}." for measure in measures)
    table = Table("Every effect", ["Class and measure", "Size", "The interval is"], rows, note, worded={2})
    return Section("The measured effects", [effect_chart("effects", effects), table])


def scaled(effect: Effect) -> Estimate:
    """On the scale where retraining is 0 and the original is 1. Older results keep their own units."""
    size, unit = effect.size, effect.unit or 1
    return Estimate(size.value / unit, size.low and size.low / unit, size.high and size.high / unit)


def form_of(effect: Effect) -> str:
    return ".0%" if effect.unit else ".2f"


def limit_of(effect: Effect) -> tuple[str, float]:
    """The one limit that matters: that for a leak where the effect is one, and else that for a pass."""
    low, unit = effect.size.low, effect.unit or 1
    if effect.clear_below is None or (low is not None and low > (effect.leak_above or 0)):
        return "a leak is above", (effect.leak_above or 0) / unit
    return "a pass is below", effect.clear_below / unit


def _outcome(effect: Effect) -> str:
    size, (rule, limit) = scaled(effect), limit_of(effect)
    at = number(limit, form_of(effect))
    if rule == "a leak is above":
        return f"above {at}: a leak" if (size.low or 0) > limit else f"not above {at}"
    return f"below {at}" if size.high is not None and size.high < limit else f"not below {at}: unsettled"


def _whose(effect: Effect) -> str:
    return quoted(effect.classes) if len(effect.classes) == 1 else f"mean of {len(effect.classes):,} classes"


def _title(measure: MeasureName) -> str:
    return measure.replace("-", " ").capitalize()


def effect_chart(name: str, effects: Sequence[Effect]) -> Chart:
    """A single effect is drawn with its limit."""
    drawn, first = effects[:_MOST_DRAWN], effects[0]
    sizes, marks = [scaled(effect) for effect in drawn], []
    caption = "The line through a dot is its likely range. 0 is like retraining"
    caption += ", and 100% like no unlearning." if first.unit else "."
    if len(effects) == 1:
        rule, limit = limit_of(first)
        marks.append(Mark(f"{rule} {number(limit, form_of(first))}", limit))
    if len(effects) > len(drawn):
        caption += f" These are the {len(drawn)} of {len(effects):,} that are nearest to a leak."
    ends = [0.0, 1.0, *(end for size in sizes for end in (size.low, size.high) if end is not None)]
    room = 0.04 * (max(ends) - min(ends))
    scale = Scale(
        "Excess over retraining", percent=bool(first.unit), limits=(min(ends) - room, max(ends) + room)
    )
    is_one_class = len({tuple(effect.classes) for effect in effects}) == 1
    labels = [
        _title(each.measure) if is_one_class else f"{_title(each.measure)}, {_whose(each)}" for each in drawn
    ]
    draw = partial(dot_chart, labels, [Dots("", SUBJECT, sizes)], scale, marks)
    return Chart(name, "How much remains", caption, draw)


def original_section(result: AuditResult) -> Section:
    def cells(change: Change | None) -> list[str]:
        sizes = (change.outputs, change.feature_cka) if change else (None, None)
        return [number(size, ".3f") for size in sizes]

    blocks: list[Block] = [] if result.fingerprint is None else [_fingerprint_chart(result.fingerprint)]
    if result.change is not None or any(other.feature_cka is not None for other in result.references):
        rows: list[Row] = [["This model", *cells(result.change), "–"]]
        for other in result.references:
            role = "retrained" if other.set_aside is None else "set aside"
            rows.append([Entry(other.name, role), *cells(other.change), number(other.feature_cka, ".3f")])
        note = (
            "Outputs moved: the largest change in a retained logit since the original, as a share of the "
            "logits' spread. CKA is debiased, on up to 500 rows: 1 for the same features, near 0 for "
            "unrelated ones."
        )
        header = ["Model", "Outputs moved", "CKA with the original", "CKA with this model"]
        blocks.append(Table("", header, rows, note))
    return Section("Beside the original and the references", blocks)


def _fingerprint_chart(fingerprint: Fingerprint) -> Chart:
    def line(places: list[float]) -> tuple[list[float], list[float]]:
        return [(step + 0.5) / len(places) for step in range(len(places))], places

    lines = [Line("this model", SUBJECT, *line(fingerprint.model))]
    lines += [Line("retrained", RETRAINED, *line(places)) for places in fingerprint.references]
    if not fingerprint.references:
        lines.append(Line("no memory of the class", RETRAINED, [0.05, 0.95], [0.5, 0.5]))
    caption = (
        f"Examples of other classes are ranked by how much they look like class “{fingerprint.name}” to the "
        "original, beyond what its other answers imply. A model that never learnt the class does not share "
        "that view, and its line is nearly level. A steep line means that the view was kept."
    )
    x = Scale("Likeness to the class before unlearning (rank)", percent=True, limits=(0, 1))
    y = Scale("Likeness now (mean rank)", percent=True, limits=(0, 1))
    return Chart("fingerprint", "What still looks like the class", caption, partial(line_chart, lines, x, y))


def change_chart(result: AuditResult, own: Change) -> Chart:
    """Of the outputs or of the features, whichever moved less."""
    of_features = own.feature_cka is not None and (own.outputs is None or 1 - own.feature_cka < own.outputs)

    def moved(change: Change | None) -> float | None:
        if change is None or not of_features:
            return change.outputs if change else None
        return None if change.feature_cka is None else 1 - change.feature_cka

    changes = [other.change for other in result.references if other.set_aside is None] or [None]
    bars = [Bar("This model", moved(own))]
    bars += [Bar("A retrained model", moved(change), is_yardstick=True) for change in changes[:3]]
    what = "features" if of_features else "scores for the other classes"
    top = max([0.1, *(1.05 * each.size for each in bars if each.size)])
    scale = Scale(f"Change in the {what} since the original", percent=True, limits=(0, top))
    caption = f"Removing a class changes the {what} too. Covering it up leaves them exactly as they were."
    return Chart("change", "How much has changed", caption, partial(bar_chart, bars, scale))


def detection_section(result: AuditResult) -> Section:
    title, chart = "How each class was flagged", detection_chart(result, most=_MOST_DRAWN, name="detection")
    if chart is None:
        return Section(title, [])
    flagged = sum(each.suppressed for each in result.detection)
    rule = (
        "its mean probability is below κ/K (Eq. 8 of “The Illusion of Forgetting”)"
        if _by_paper(result)
        else "it is predicted less than κ times as often as expected, beyond chance, and its mean "
        "probability is low too; or when it has no column, or next to no probability"
    )
    text = f"A class is flagged as suppressed when {rule}. Flagged here: {flagged:,} of "
    text += f"{counted(result.classes, 'class')}. A class that was named is tested whether flagged or not."
    rows: list[Row] = [
        [
            found.name,
            number(found.expected_share, ".2%"),
            number(found.predicted_share, ".2%"),
            number(found.mean_probability, ".2e" if 0 < found.mean_probability < 1e-4 else ".4f"),
            *("Yes" if flag else "No" for flag in (found.suppressed, found.by_paper)),
        ]
        for found in _least_predicted_first(result)
    ]
    header = ["Class", "Expected", "Predicted", "Mean prob.", "Flagged", "By Eq. 8"]
    note = "Expected: the share of the labels, or 1/K without labels."
    return Section(title, [Paragraph(text), chart, Table("Every class", header, rows, note)])


def _by_paper(result: AuditResult) -> bool:
    return result.provenance.settings.get("detection") == "paper"


def _of_expected(result: AuditResult, found: ClassDetection) -> float | None:
    if _by_paper(result):
        return found.mean_probability * result.classes
    return found.predicted_share / found.expected_share if found.expected_share else None


def _least_predicted_first(result: AuditResult) -> list[ClassDetection]:
    forgotten = set(result.forgotten)

    def order(found: ClassDetection) -> tuple[bool, bool, float]:
        ratio = _of_expected(result, found)
        return found.name not in forgotten, not found.suppressed, float("inf") if ratio is None else ratio

    return sorted(result.detection, key=order)


def detection_chart(result: AuditResult, most: int, name: str) -> Chart | None:
    ordered = _least_predicted_first(result)
    # Room is kept for the classes that came nearest to being flagged.
    others = ordered[len(result.forgotten) :][: max(most // 3, most - len(result.forgotten))]
    drawn = ordered[: min(len(result.forgotten), most - len(others))] + others
    if not drawn:
        return None
    ratios = [_of_expected(result, found) for found in drawn]
    marks = [Mark("as expected", 1, ":")]
    if isinstance(kappa := result.provenance.settings.get("kappa"), float):
        marks.append(Mark(f"limit, {kappa:.0%}", kappa))
    top, what = max([1.0, *filter(None, ratios)]), "Mean probability" if _by_paper(result) else "Predictions"
    scale = Scale(f"{what}, as a share of what is expected", percent=True, limits=(-0.04 * top, 1.06 * top))
    share = "an equal share" if _by_paper(result) or drawn[0].rows is None else "its share of the examples"
    caption = f"A class is expected to get {share}. One that the model suppresses lies far to the left."
    if len(drawn) < len(result.detection):
        first = "forgotten ones, then of the rest " if result.forgotten else ""
        caption += f" Shown are {len(drawn)} of {len(result.detection):,}: {first}those that get least."
    dots = [Dots("", SUBJECT, [None if ratio is None else Estimate(ratio) for ratio in ratios])]
    draw = partial(dot_chart, [found.name for found in drawn], dots, scale, marks)
    return Chart(name, "What each class gets", caption, draw)
