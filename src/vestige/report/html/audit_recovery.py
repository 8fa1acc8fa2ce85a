"""The picture of how much of a forgotten class the default attack brings back."""

from functools import partial

from vestige.report.charts.canvas import Scale
from vestige.report.charts.rows import Bar, bar_chart
from vestige.report.html.document import Chart
from vestige.report.html.wording import estimate, share
from vestige.report.measures import recovery_at_equal_cost
from vestige.results.audit import AuditResult


def recovery_chart(result: AuditResult) -> Chart:
    if result.before.forget_accuracy is None:
        return _unlabelled_chart(result)
    ours, theirs = recovery_at_equal_cost(result)
    before = result.before.forget_accuracy
    bars = [
        Bar("As the model answers", estimate(before), share(before)),
        Bar("Recovered by an attack", estimate(ours), share(ours)),
        Bar(
            "Recovered from a retrained model",
            estimate(theirs),
            "not measured" if theirs is None else share(theirs),
            True,
        ),
    ]
    caption = (
        "The attack guesses the class from the model's scores alone, and may spoil 2 in 100 of the other "
        "answers. Even a model retrained without a class gives part of it away, by being unsure of it. "
    )
    if theirs is None:
        caption += "With none to compare with, the second bar alone proves nothing."
    else:
        caption += "So compare the second bar with the third, not with zero."
    caption += " The verdict rests on other, statistical tests."
    if result.effect and result.effect.measure == "forget-accuracy":
        caption = "The model recognises forgotten data with no attack at all, which decides the verdict."
    scale = Scale("Examples of a forgotten class that are recognised", percent=True, limits=(0, 1))
    return Chart("recovery", "How much comes back", caption, partial(bar_chart, bars, scale))


def _unlabelled_chart(result: AuditResult) -> Chart:
    found = {"As the model answers": result.before, "After an attack": result.attacks.get(result.attack)}
    bars = [
        Bar(label, estimate(each.flagged_share), share(each.flagged_share))
        for label, each in found.items()
        if each is not None
    ]
    caption = (
        "An attack can make any model name a class. No example is labelled as belonging to it, so there is "
        "no telling whether the attack picks the right ones: the second bar is no evidence of a leak."
    )
    scale = Scale("Examples given a forgotten class", percent=True, limits=(0, 1))
    return Chart("recovery", "How often the class is named", caption, partial(bar_chart, bars, scale))
