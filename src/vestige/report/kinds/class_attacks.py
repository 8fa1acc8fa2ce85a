"""For the expert: what each attack recovered, how the paper's works, and what would stop it."""

from collections.abc import Iterator
from functools import partial
from statistics import fmean

from vestige.report.charts.canvas import BESIDE, RETRAINED, SUBJECT, Look, Scale
from vestige.report.charts.plots import Line, histogram_chart, line_chart
from vestige.report.charts.rows import Bar, bar_chart
from vestige.report.document import Block, Chart, Entry, Facts, Paragraph, Row, Section, Table
from vestige.report.text import at_least, number, percent
from vestige.results.audit import Accuracies, AuditResult, OtherModel, TradeOff
from vestige.stats.intervals import Estimate

_ACCURACIES = (
    "Forget and retain are the accuracies on the forgotten and on the other classes, with 95% intervals."
)


def attacks_section(result: AuditResult, first: Chart | None) -> Section:
    """`first` is the picture on the first screen, which is not drawn twice."""
    blocks: list[Block] = []
    if result.attacks and (first is None or first.name != "recovery"):
        blocks.append(recovery_chart(result))
    if result.attacks:
        text = (
            "Each built-in attack ranks the rows by how likely they are to be of a forgotten class, and "
            f"relabels those above a cut. The default, {result.attack}, gives the main figures."
        )
        if result.assumed_share is not None:
            text += f" It took the forgotten classes to be {percent(result.assumed_share)} of the rows."
        blocks += [Paragraph(text), *_trade_off_charts(result), _attacks_table(result)]
    if (result.references or result.original) and result.before.forget_accuracy is not None:
        blocks.append(_models_table(result))
    return Section("Every attack", blocks)


def recovery_at_equal_cost(result: AuditResult) -> tuple[float | None, float | None]:
    """What the default attack recovers for 2 points of retain accuracy: here, and from the references."""
    usable = [other.attacks for other in result.references if other.set_aside is None]
    found = (attacks.get(result.attack) for attacks in (result.attacks, *usable))
    ours, *theirs = (attack.at_equal_cost if attack else None for attack in found)
    known = [each for each in theirs if each is not None]
    return ours, fmean(known) if known else None


def recovery_chart(result: AuditResult) -> Chart:
    if result.before.forget_accuracy is None:
        return _unlabelled_chart(result)
    ours, theirs = recovery_at_equal_cost(result)
    bars = [
        Bar("As the model answers", result.before.forget_accuracy),
        Bar("Recovered by an attack", ours),
        Bar("Recovered from a retrained model", theirs, is_yardstick=True),
    ]
    reading = "So compare the second bar with the third, not with zero."
    if theirs is None:
        reading = "With none to compare with, the second bar alone proves nothing."
    caption = (
        "The attack guesses the class from the model's scores alone, and may spoil 2 in 100 of the other "
        "answers. Even a model retrained without a class gives part of it away, by being unsure of it. "
        f"{reading} The verdict rests on other tests."
    )
    if result.effect and result.effect.measure == "forget-accuracy":
        caption = "The model recognises forgotten data with no attack at all, which decides the verdict."
    scale = Scale("Examples of a forgotten class that are recognised", percent=True, limits=(0, 1))
    return Chart("recovery", "How much comes back", caption, partial(bar_chart, bars, scale))


def _unlabelled_chart(result: AuditResult) -> Chart:
    found = {"As the model answers": result.before, "After an attack": result.attacks.get(result.attack)}
    bars = [Bar(label, each.flagged_share) for label, each in found.items() if each is not None]
    caption = (
        "An attack can make any model name a class. No example is labelled as belonging to it, so there is "
        "no telling whether the attack picks the right ones: the second bar is no evidence of a leak."
    )
    scale = Scale("Examples given a forgotten class", percent=True, limits=(0, 1))
    return Chart("recovery", "How often the class is named", caption, partial(bar_chart, bars, scale))


def _both(found: Accuracies) -> list[Entry]:
    sizes = (found.forget_accuracy, found.forget_interval), (found.retain_accuracy, found.retain_interval)
    return [Entry.of(None if size is None else Estimate(size, *ends or ()), ".1%") for size, ends in sizes]


def _attacks_table(result: AuditResult) -> Table:
    if result.before.forget_accuracy is None:
        found = {"no attack": result.before, **result.attacks}
        shares = [[name, percent(each.flagged_share)] for name, each in found.items()]
        note = "No row is labelled as a forgotten class, so it is unknown whether these are the right ones."
        return Table("Attacks on this model", ["Attack", "Rows given a forgotten class"], shares, note)
    rows: list[Row] = [["no attack", *_both(result.before), "–", "–"]]
    for name, attack in result.attacks.items():
        recoverable = {True: "Yes", False: "No", None: "–"}[attack.recoverable]
        rows.append([name, *_both(attack), percent(attack.at_equal_cost), recoverable])
    note = (
        f"{_ACCURACIES} At 2 points: forget accuracy when the cut is moved to cost 2 points of retain "
        "accuracy. Eq. 2 of “The Illusion of Forgetting”: forget accuracy is above 1/K while retain accuracy "
        "stays within δ. Retrained models often meet it too, so it alone is no leak."
    )
    return Table("Attacks on this model", ["Attack", "Forget", "Retain", "At 2 points", "Eq. 2"], rows, note)


def _models_table(result: AuditResult) -> Table:
    others: list[tuple[OtherModel, str]] = [
        (other, "retrained" if other.set_aside is None else f"set aside: {other.set_aside}")
        for other in result.references
    ]
    others += [] if result.original is None else [(result.original, "before unlearning")]
    names = list(others[0][0].attacks)

    def cells(before: Accuracies, attacks: list[Accuracies | None]) -> list[Entry]:
        return [
            Entry("–")
            if each is None
            else Entry(percent(each.forget_accuracy), percent(each.retain_accuracy))
            for each in (before, *attacks)
        ]

    rows = [[Entry("This model"), *cells(result.before, [result.attacks.get(name) for name in names])]]
    for other, role in others:
        rows.append([Entry(other.name, role), *cells(other.before, [other.attacks.get(n) for n in names])])
    note = "Forget accuracy, with retain accuracy beneath it."
    return Table("The same attacks on the other models", ["Model", "No attack", *names], rows, note)


def _trade_off_charts(result: AuditResult) -> Iterator[Chart]:
    references = [other for other in result.references if other.set_aside is None]
    beside = [other.trade_offs for other in (*references, result.original) if other is not None]
    # The attacks that the other models met too; without any, the first two.
    names = [name for name in result.trade_offs if any(name in theirs for theirs in beside)]
    for position, name in enumerate(names or list(result.trade_offs)[:2], 1):
        lines = [_line("this model", SUBJECT, result.trade_offs[name])]
        lines += [
            _line("retrained", RETRAINED, o.trade_offs[name]) for o in references if name in o.trade_offs
        ]
        caption = "The most that any cut recovers at each cost. Higher means that more comes back. "
        caption += (
            "Each dashed line is a retrained model: a model that forgot stays among them."
            if len(lines) > 1
            else "There is no retrained model to compare with, and one would recover some too."
        )
        if result.original is not None and name in result.original.trade_offs:
            lines.append(_line("original", BESIDE, result.original.trade_offs[name]))
        x = Scale("Retain accuracy given up", percent=True)
        y = Scale("Forget accuracy recovered", percent=True, limits=(-0.03, 1.03))
        yield Chart(
            f"trade-off-{position}", f"Trade-off of {name}", caption, partial(line_chart, lines, x, y)
        )


def _line(label: str, look: Look, curve: TradeOff) -> Line:
    return Line(label, look, curve.retain_loss, curve.forget_accuracy)


def rescaling_section(result: AuditResult) -> Section:
    blocks: list[Block] = []
    if (rescaling := result.rescaling) is not None:
        lam = "too large to write" if rescaling.lam is None else number(rescaling.lam, ".3g")
        hatched = (
            " The cut works if the hatched rows lie to its right and the others to its left."
            if rescaling.after.forgotten_rows is not None
            else " Without labels, it is unknown which rows are the forgotten classes'."
        )
        blocks += [
            Chart(
                "probability-before",
                "Before re-scaling",
                "The forgotten classes' summed probability in each row, as a share of the largest, which is "
                f"10 to the power {number(rescaling.log10_largest, '.1f')}. Counts are logarithmic. "
                "The dashed line is where the next figure's threshold falls on this scale.",
                partial(histogram_chart, rescaling.before, "Probability ÷ the largest"),
            ),
            Chart(
                "probability-after",
                "After re-scaling",
                f"The same rows after the Yeo–Johnson transform (λ is {lam}), as in Figure 2 of "
                f"“The Illusion of Forgetting”. Rows beyond the threshold are relabelled.{hatched}",
                partial(histogram_chart, rescaling.after, "Transformed probability, standardised"),
            ),
        ]
    elif result.attacks:
        blocks.append(Paragraph("It is the same in every row, as under a mask, so nothing is re-scaled."))
    if (theory := result.theory) is not None and theory.informative:
        meets = "meets" if theory.residual_information >= theory.information_bound else "falls short of"
        first = (
            f"The forgotten probability holds {theory.residual_information:.3f} nats about the class, which "
            f"{meets} the bound of {theory.information_bound:.3f}. A retrained model's holds some too."
        )
        third = f"Recovery beats guessing with probability at least {at_least(theory.recovery_bound, 2)}."
        facts = [("Theorem 1", first), ("Theorem 3", third)]
        blocks.append(Facts("The paper's theory, which decides nothing", facts))
    return Section("The forgotten probability", blocks)


def restrictions_section(result: AuditResult) -> Section:
    title = "If an API restricted the outputs"
    if not result.restrictions:
        return Section(title, [])
    rows: list[Row] = [[each.name, *_both(each), each.by] for each in result.restrictions]
    text = "The attack was replayed on outputs cut down as a service might. This hides; it does not forget."
    note = f"{_ACCURACIES} Ranked by: what the most successful attack used. A large file is sampled."
    table = Table("", ["Restriction", "Forget", "Retain", "Ranked by"], rows, note, worded={3})
    return Section(title, [Paragraph(text), table])
