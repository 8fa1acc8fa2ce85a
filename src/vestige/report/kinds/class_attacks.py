"""For the expert: what each attack recovered, how the paper's works, and what would stop it."""

from collections.abc import Iterator
from functools import partial
from statistics import fmean

from vestige.report.charts.canvas import PRIMARY, RETRAINED, SECONDARY, Scale
from vestige.report.charts.plots import Line, histogram_chart, line_chart
from vestige.report.charts.rows import Bar, bar_chart
from vestige.report.document import Block, Chart, Entry, Facts, Paragraph, Row, Section, Table
from vestige.report.text import at_least, number, percent
from vestige.results.audit import Accuracies, AuditResult
from vestige.stats.intervals import Estimate

_PLAIN_EXCESS = 0.25  # of recovery over the references', and what they are taken to leave if there are none


def sections(result: AuditResult, first: Chart | None) -> list[Section]:
    """`first` is the picture on the first screen, which is not drawn twice."""
    if not result.attacks:
        return []
    text = (
        "Each built-in attack ranks the rows by how likely they are to be of a forgotten class, and relabels "
        f"those above a cut, without their true classes. The default attack is {result.attack}."
    )
    if result.assumed_share is not None:
        text += f" It took the forgotten classes to be {percent(result.assumed_share)} of the rows."
    charts = [*([] if first else [recovery_chart(result)]), *_trade_off_charts(result)]
    return [
        Section("Every attack", [Paragraph(text), *charts, _attacks_table(result)]),
        Section("The forgotten probability", list(_rescaling(result))),
        Section("If an API restricted the outputs", [_restrictions(result)] if result.restrictions else []),
    ]


def _at_equal_cost(result: AuditResult) -> tuple[float | None, float | None]:
    """What the default attack recovers for 2 points of retain accuracy: here, and from the references."""
    usable = [other.attacks for other in result.references if other.set_aside is None]
    found = (attacks.get(result.attack) for attacks in (result.attacks, *usable))
    ours, *theirs = (attack.at_equal_cost if attack else None for attack in found)
    known = [each for each in theirs if each is not None]
    return ours, fmean(known) if known else None


def recovers_more_than_retraining(result: AuditResult) -> bool:
    """Recovery decides nothing, so a first screen shows it only where it cannot mislead."""
    ours, theirs = _at_equal_cost(result)
    return ours is not None and ours - (_PLAIN_EXCESS if theirs is None else theirs) > _PLAIN_EXCESS


def recovery_chart(result: AuditResult) -> Chart:
    if result.before.forget_accuracy is None:
        found = {"As the model answers": result.before, "After an attack": result.attacks.get(result.attack)}
        bars = [Bar(label, each.flagged_share) for label, each in found.items() if each is not None]
        label = "Examples given a forgotten class"
        caption = (
            "An attack can make any model name a class, so without labels this is no evidence of a leak."
        )
    else:
        ours, theirs = _at_equal_cost(result)
        bars = [
            Bar("As the model answers", result.before.forget_accuracy),
            Bar("Recovered by an attack", ours),
            Bar("Recovered from a retrained model", theirs, is_reference=True),
        ]
        label = "Examples of a forgotten class that are recognised"
        caption = (
            "The attack guesses the class from the model's scores alone, and may spoil 2 in 100 of the other "
            "answers. Even a model retrained without a class gives part of it away, by being unsure of it. "
            "So the verdict does not rest on these bars."
        )
    draw = partial(bar_chart, bars, Scale(label, percent=True, limits=(0, 1)))
    return Chart("recovery", "How much comes back", caption, draw)


def _both(found: Accuracies) -> list[Entry]:
    sizes = (found.forget_accuracy, found.forget_interval), (found.retain_accuracy, found.retain_interval)
    return [Entry.of(None if size is None else Estimate(size, *ends or ()), ".1%") for size, ends in sizes]


def _attacks_table(result: AuditResult) -> Table:
    if result.before.forget_accuracy is None:
        found = {"no attack": result.before, **result.attacks}
        shares = [[name, percent(each.flagged_share)] for name, each in found.items()]
        return Table("Attacks on this model", ["Attack", "Rows given a forgotten class"], shares)
    rows: list[Row] = [["no attack", *_both(result.before), "–", "–"]]
    for name, attack in result.attacks.items():
        recoverable = {True: "Yes", False: "No", None: "–"}[attack.recoverable]
        rows.append([name, *_both(attack), percent(attack.at_equal_cost), recoverable])
    note = (
        "Forget and retain are the accuracies on the forgotten and on the other classes, with 95% intervals. "
        "At 2 points: forget accuracy when the cut is moved to cost 2 points of retain accuracy. Eq. 2 of "
        "“The Illusion of Forgetting”: forget accuracy is above 1/K while retain accuracy stays within δ. "
        "Retrained models often meet it too, so it alone is no leak."
    )
    return Table("Attacks on this model", ["Attack", "Forget", "Retain", "At 2 points", "Eq. 2"], rows, note)


def _trade_off_charts(result: AuditResult) -> Iterator[Chart]:
    models = [("this model", PRIMARY, result.trade_offs)]
    models += [("retrained", RETRAINED, o.trade_offs) for o in result.references if o.set_aside is None]
    models += [("original", SECONDARY, result.original.trade_offs)] if result.original else []
    x = Scale("Retain accuracy given up", percent=True)
    y = Scale("Forget accuracy recovered", percent=True, limits=(-0.03, 1.03))
    caption = "The most that any cut recovers at each cost. A model that forgot stays among retrained ones."
    # The attacks that the other models met too; without any, the first two.
    shared = [name for name in result.trade_offs if any(name in curves for *_, curves in models[1:])]
    for position, name in enumerate(shared or list(result.trade_offs)[:2], 1):
        lines = [
            Line(label, look, curves[name].retain_loss, curves[name].forget_accuracy)
            for label, look, curves in models
            if name in curves
        ]
        draw = partial(line_chart, lines, x, y)
        yield Chart(f"trade-off-{position}", f"Trade-off of {name}", caption if position == 1 else "", draw)


def _rescaling(result: AuditResult) -> Iterator[Block]:
    if (rescaling := result.rescaling) is None:
        yield Paragraph("It is the same in every row, as under a mask, so nothing is re-scaled.")
    else:
        caption = (
            "The forgotten classes' summed probability in each row, as a share of the largest, which is 10 "
            f"to the power {number(rescaling.log10_largest, '.1f')}. The threshold is the next figure's."
        )
        draw = partial(histogram_chart, rescaling.before, "Probability ÷ the largest")
        yield Chart("probability-before", "Before re-scaling", caption, draw)
        lam = "too large to write" if rescaling.lam is None else number(rescaling.lam, ".3g")
        caption = (
            f"The same rows after the Yeo–Johnson transform (λ is {lam}), as in Figure 2 of “The Illusion of "
            "Forgetting”. Rows beyond the threshold are relabelled."
        )
        draw = partial(histogram_chart, rescaling.after, "Transformed probability, standardised")
        yield Chart("probability-after", "After re-scaling", caption, draw)
    if (theory := result.theory) is not None and theory.informative:
        meets = "meets" if theory.residual_information >= theory.information_bound else "falls short of"
        first = (
            f"The forgotten probability holds {theory.residual_information:.3f} nats about the class, which "
            f"{meets} the bound of {theory.information_bound:.3f}. A retrained model's holds some too."
        )
        third = f"Recovery beats guessing with probability at least {at_least(theory.recovery_bound, 2)}."
        yield Facts("The paper's theory, which decides nothing", [("Theorem 1", first), ("Theorem 3", third)])


def _restrictions(result: AuditResult) -> Table:
    rows: list[Row] = [[each.name, *_both(each), each.by] for each in result.restrictions]
    note = (
        "The attack was run again on outputs cut down as a service might, which hides a class but does not "
        "forget it. Ranked by: what the most successful attack used. A large file is sampled."
    )
    return Table("", ["Restriction", "Forget", "Retain", "Ranked by"], rows, note, worded={3})
