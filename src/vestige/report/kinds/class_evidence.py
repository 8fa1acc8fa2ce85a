"""For the expert: the effects behind a verdict on classes, the original beside them, and what was flagged."""

from collections.abc import Iterator
from functools import partial

from vestige.report.charts.canvas import PRIMARY, RETRAINED, Scale
from vestige.report.charts.plots import Line, line_chart
from vestige.report.charts.rows import Bar, Mark, bar_chart, estimates_chart
from vestige.report.document import Block, Chart, Entry, Row, Section, Table
from vestige.report.text import number, quoted
from vestige.results.audit import AuditResult, Change, ClassDetection, Effect, Fingerprint, MeasureName
from vestige.stats.intervals import Estimate

_MOST_DRAWN = 12
_MEASURES: dict[MeasureName, str] = {
    "response": "how far the class's score rises on its own rows",
    "excess-response": "how far the class's score rises on its own rows",
    "resemblance": "the response, plus how closely the class's score follows the original's on other rows",
    "flatness": "how much flatter the retained scores are on the class's rows than the original's",
    "excess-separation": "how well the outputs pick out the class's rows",
    "combined": "the resemblance plus the separation",
    "excess-direction": "how far the class's features lie from those of the other classes",
}


def sections(result: AuditResult) -> list[Section]:
    beside = [_fingerprint_chart(result.fingerprint)] if result.fingerprint else []
    beside += [_change_chart(result, result.change)] if result.change else []
    return [
        Section("The measured effects", list(_effects(result)) if result.effects else []),
        Section("Beside the original", beside),
        Section("Which classes look suppressed", list(_detection(result)) if result.detection else []),
    ]


def _effects(result: AuditResult) -> Iterator[Block]:
    def nearest_a_leak(effect: Effect) -> tuple[bool, float]:
        distance = (effect.leak_above or 0) - (effect.size.low or 0)
        return effect != result.effect, distance / (effect.unit or 1)

    effects = sorted(result.effects, key=nearest_a_leak)
    is_scaled, is_one_class = effects[0].unit is not None, len(result.forgotten) == 1
    sizes = [(e.measure if is_one_class else f"{e.measure}, {_whose(e)}", e.scaled) for e in effects]
    caption = "The line through a dot is its 95% interval, widened for the number of classes that were tried."
    scale, marks = Scale("Excess over retraining", percent=is_scaled), [Mark("retraining", 0)]
    marks += [Mark("original", 1, ":")] if is_scaled else []
    draw = partial(estimates_chart, sizes[:_MOST_DRAWN], scale, marks)
    yield Chart("effects", "How much remains", caption, draw)

    form = ".0%" if is_scaled else ".2f"
    rows: list[Row] = [[e.measure, _whose(e), Entry.of(e.scaled, form), _outcome(e, form)] for e in effects]
    note = " ".join(f"“{name}” is {_MEASURES[name]}." for name in dict.fromkeys(e.measure for e in effects))
    yield Table("Every effect", ["Measure", "Class", "Size", "The interval is"], rows, note, worded={1, 3})


def _outcome(effect: Effect, form: str) -> str:
    """Against the one limit that matters: that for a leak where the effect is one, else that for a pass."""
    size, unit, leak_above = effect.size, effect.unit or 1, effect.leak_above or 0
    if (size.low or 0) > leak_above:
        return f"above {number(leak_above / unit, form)}: a leak"
    if effect.clear_below is None:
        return f"not above {number(leak_above / unit, form)}"
    limit = number(effect.clear_below / unit, form)
    return f"below {limit}" if (size.high or 0) < effect.clear_below else f"not below {limit}: unsettled"


def _whose(effect: Effect) -> str:
    return quoted(effect.classes) if len(effect.classes) == 1 else f"mean of {len(effect.classes):,} classes"


def _fingerprint_chart(fingerprint: Fingerprint) -> Chart:
    ranks = [(step + 0.5) / len(fingerprint.model) for step in range(len(fingerprint.model))]
    lines = [Line("this model", PRIMARY, ranks, fingerprint.model)]
    lines += [Line("retrained", RETRAINED, ranks, places) for places in fingerprint.references]
    caption = (
        f"Examples of other classes are ranked by how much they look like class “{fingerprint.name}” to the "
        "original, beyond what its other answers imply. A model that never learnt the class does not share "
        "that view, and its line is nearly level. A steep line means that the view was kept."
    )
    x = Scale("Likeness to the class before unlearning (rank)", percent=True, limits=(0, 1))
    y = Scale("Likeness now (mean rank)", percent=True, limits=(0, 1))
    return Chart("fingerprint", "What still looks like the class", caption, partial(line_chart, lines, x, y))


def _change_chart(result: AuditResult, own: Change) -> Chart:
    changes = [other.change for other in result.references if other.change and other.set_aside is None]
    bars = []
    for change in (own, *changes[:1]):
        whose, is_reference = ("This model's", False) if change is own else ("A retrained model's", True)
        bars.append(Bar(f"{whose} scores for retained classes", change.outputs, is_reference))
        if change.feature_cka is not None:
            bars.append(Bar(f"{whose} features (1 − CKA)", max(0, 1 - change.feature_cka), is_reference))
    top = max([0.1, *(1.05 * each.size for each in bars if each.size)])
    scale = Scale("Change since the original", percent=True, limits=(0, top))
    caption = "Removing a class changes the rest of a model too. Covering it up leaves the rest as it was."
    return Chart("change", "How much has changed", caption, partial(bar_chart, bars, scale))


def _detection(result: AuditResult) -> Iterator[Block]:
    settings, forgotten = result.provenance.settings, set(result.forgotten)
    by_paper = settings.get("detection") == "paper"

    def of_expected(found: ClassDetection) -> float:
        if by_paper:
            return found.mean_probability * result.classes
        return found.predicted_share / found.expected_share

    expected = [each for each in result.detection if by_paper or each.expected_share]
    drawn = sorted(expected, key=of_expected)[:_MOST_DRAWN]
    marks = [Mark("as expected", 1, ":")]
    if isinstance(kappa := settings.get("kappa"), float):
        marks.append(Mark(f"limit, {kappa:.0%}", kappa))
    what = "Mean probability" if by_paper else "Predictions"
    scale = Scale(f"{what}, as a share of what is expected", percent=True)
    draw = partial(
        estimates_chart, [(each.name, Estimate(of_expected(each))) for each in drawn], scale, marks
    )
    caption = "A class that the model suppresses lies far to the left. One that was named is tested anyway."
    yield Chart("detection", "The classes that get least", caption, draw)

    rows: list[Row] = [
        [
            found.name,
            number(found.expected_share, ".2%"),
            number(found.predicted_share, ".2%"),
            number(found.mean_probability, ".2e" if 0 < found.mean_probability < 1e-4 else ".4f"),
            *("Yes" if flag else "No" for flag in (found.suppressed, found.by_paper)),
        ]
        for found in sorted(result.detection, key=lambda c: (c.name not in forgotten, c.predicted_share))
    ]
    header = ["Class", "Expected", "Predicted", "Mean prob.", "Flagged", "By Eq. 8"]
    note = (
        "Expected: the share of the labels, or 1/K without labels. Eq. 8 of “The Illusion of Forgetting” "
        "flags a mean probability below κ/K."
    )
    yield Table("Every class", header, rows, note)
