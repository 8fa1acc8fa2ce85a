"""A study's report: which methods leak, how they rank, and which runs failed."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial

from vestige.plurals import counted
from vestige.report.charts.rows import Segment, stack_chart
from vestige.report.document import (
    VERDICTS,
    Block,
    Chart,
    Document,
    Entry,
    Facts,
    KeyFigure,
    Paragraph,
    Row,
    Section,
    Summary,
    Table,
)
from vestige.report.kinds import common, study_charts
from vestige.report.kinds.study_charts import methods_of
from vestige.report.standings import (
    CONTROLS,
    DAMAGE,
    has_damage,
    notes_of,
    rank_of,
    rank_rule,
    ranking_columns,
    ranking_legend,
    verdicts_of,
)
from vestige.report.text import percent, quoted
from vestige.results.study import RETRAIN, Cell, Choice, Group, StudyResult, without_ids

_OUTCOMES = {
    "leak": Segment("leak", "#e2a49c", "xxx"),
    "inconclusive": Segment("inconclusive", "#f3dcae", "..."),
    "nothing-forgotten": Segment("nothing forgotten", "#d5dae0", "||"),
    "no-leak-found": Segment("no leak found", "#a6d0b9", ""),
    "failed": Segment("failed", "white", "///"),
}
_OTHER_MODELS = ("Other models", "A method may do better or worse on another network, or other settings.")


def study_document(result: StudyResult) -> Document:
    sections = [
        Section("Failed runs", _failures(result)),
        Section("Across the settings", study_charts.across_groups(result)),
        *(_group_section(result, group, position) for position, group in enumerate(result.groups, 1)),
    ]
    return common.document(
        result.model_copy(update={"provenance": without_ids(result.provenance)}),  # release 0.1 saved them
        "Study of unlearning methods",
        result.name,
        _summary(result),
        tested=_tested(result),
        untested=[_OTHER_MODELS, common.OTHER_ATTACKS],
        sections=sections,
    )


def _outcomes(result: StudyResult) -> dict[str, Counter[str]]:
    """Each method's verdicts: one for each run, or in a record study one for each group's pairs together."""
    counts: dict[str, Counter[str]] = {method: Counter() for method in methods_of(result)}
    for standing in (standing for group in result.groups for standing in group.standings):
        if result.forgets == "records":
            counts[standing.method][standing.verdict or "failed"] += 1
        else:
            counts[standing.method].update(dict(standing.verdicts.items(), failed=standing.failed))
    return counts


def _summary(result: StudyResult) -> Summary:
    outcomes = _outcomes(result)
    tried = {method: counts for method, counts in outcomes.items() if method not in CONTROLS}
    leaking = [method for method, counts in tried.items() if counts["leak"]]
    incomplete = {cell.method for cell in result.failed}
    cleared = [m for m, counts in tried.items() if set(+counts) == {"no-leak-found"} and m not in incomplete]
    unsettled = [method for method in tried if method not in leaking + cleared]
    unit = "setting" if result.forgets == "records" else "run"
    tally = f"{len(leaking)} of {counted(len(tried), 'method')}"
    headline = f"{'At least ' if unsettled else ''}{tally} left traces of the forgotten {result.forgets}"
    if not leaking:
        headline = "No method was shown to leak" + (", but not all were cleared" if unsettled else "")
    lead = f"Each method was to make the network {result.network} forget {result.forgets} of {result.data}."
    rests_on = common.RESTS_ON["statistics"]
    if all(cell.verdict is None for cell in result.cells):
        headline, rests_on = "No run of this study finished", common.RESTS_ON[None]
    if result.failed:
        lead += f" {len(result.failed):,} of {counted(len(result.cells), 'run')} failed."
    if outcomes.get(RETRAIN, Counter())["leak"]:
        lead += " Retraining itself was called a leak here, so read every verdict with caution."
    figures = [
        KeyFigure(str(len(names)), label, f"{quoted(names, 4)}." if names else "")
        for label, names in (
            (f"leaked in at least one {unit}", leaking),
            (f"cleared in every {unit}", cleared),
            ("unsettled: no leak shown, but not cleared", unsettled),
        )
    ]
    chart = _outcomes_chart(outcomes, unit)
    return Summary(None, headline, lead, rests_on, " ".join(_advice(result, leaking)), None, figures, chart)


def _advice(result: StudyResult, leaking: list[str]) -> Iterator[str]:
    if leaking:
        yield "Do not rely on a method that leaked."
    if damaged := dict.fromkeys(s.method for group in result.groups for s in group.standings if s.damaged):
        yield f"Do not be misled by the rank of {quoted(list(damaged), 4)}, which damaged the model."
    if result.failed:
        yield "Look at the failed runs."
    yield "Before using any method, audit it on your own model and data."


def _outcomes_chart(outcomes: dict[str, Counter[str]], unit: str) -> Chart:
    counts = {part: [each[name] for each in outcomes.values()] for name, part in _OUTCOMES.items()}
    controls = "; ".join(f"“{name}” is {meaning}" for name, meaning in CONTROLS.items() if name in outcomes)
    caption = (
        f"Each bar divides a method's {unit}s by their verdict. Inconclusive is not a pass. "
        f"Controls are not counted above: {controls}."
    )
    draw = partial(stack_chart, list(outcomes), counts, f"{unit.capitalize()}s")
    return Chart("verdicts", "Verdicts by method", caption, draw)


def _tested(result: StudyResult) -> Iterator[tuple[str, str]]:
    yield "Models", f"The network {result.network}, trained on {result.data}."
    yield "Methods", f"{', '.join(methods_of(result))}."
    if forgotten := dict.fromkeys(" + ".join(cell.forgotten) for cell in result.cells if cell.forgotten):
        yield "Forgotten, in turn", f"{quoted(list(forgotten), 20)}."
    seeds = counted(len({cell.seed for cell in result.cells}), "seed")
    each = "one SWAP pair" if result.forgets == "records" else "one method, one thing to forget and one seed"
    groups = counted(len(result.groups), "group")
    yield "Runs", f"{len(result.cells):,}, over {seeds} and {groups}. A run is {each}."
    if result.attacks:
        yield "Attacks", f"{', '.join(result.attacks)}."


def _failures(result: StudyResult) -> list[Block]:
    """Each method's first reason is for the terminal too. Its others are mostly much the same."""
    alike: dict[tuple[str, str], list[Cell]] = defaultdict(list)
    for cell in result.failed:
        alike[cell.method, cell.reason].append(cell)
    first: dict[str, Entry] = {}
    others = []
    for (method, reason), cells in alike.items():
        entry = Entry(reason, f"{counted(len(cells), 'run')}, first in {cells[0].group}, {_which(cells[0])}")
        if first.setdefault(method, entry) is not entry:
            others.append((method, entry))
    text = "These runs have no figures and are left out of every mean, which may flatter their methods."
    blocks = [Facts("Why they failed", list(first.items()), terminal=True), Facts("", others)]
    return [Paragraph(text), *blocks] if alike else []


def _which(cell: Cell) -> str:
    return f"seed {cell.seed}" + (f", forgetting {quoted(cell.forgotten, 3)}" if cell.forgotten else "")


def _group_section(result: StudyResult, group: Group, position: int) -> Section:
    text = f"The original models were trained on {counted(group.training_rows, 'row')}."
    if group.comparisons and all(each.pairs == 1 for each in group.comparisons):
        text += " With one run each, no comparison can be decided, so all tie. Add seeds to rank them."
    chosen = [_chosen(choice) for choice in group.choices if choice.settings != {}]
    blocks: list[Block] = [Paragraph(text), _ranking(result, group)]
    blocks += study_charts.within_group(result, group, f"group-{position}")
    blocks.append(Facts("Reasons for the verdicts", list(_reasons(result, group))))
    blocks.append(Facts("Notes from the methods", list(notes_of(result, group))))
    blocks.append(Facts("Settings that the methods ran with", chosen))
    return Section(f"Results: {group.name}", blocks)


def _chosen(choice: Choice) -> tuple[str, Entry]:
    name = choice.method + (f", forgetting {quoted(choice.forgotten, 3)}" if choice.forgotten else "")
    if choice.settings is None:
        return name, Entry("Every trial failed.")
    search = f"The best of {counted(len(choice.trials), 'trial')}." if choice.trials else ""
    if choice.at_edge:
        search += f" On the edge of its list: {', '.join(choice.at_edge)}."
    return name, Entry(common.settings_line(choice.settings), search)


def _reasons(result: StudyResult, group: Group) -> Iterator[tuple[str, Entry]]:
    """The reason for each verdict on pooled pairs; else that of a method's first run with each verdict."""
    for standing in group.standings:
        if standing.verdict is not None:
            yield standing.method, Entry(standing.reason, VERDICTS[standing.verdict])
            continue
        own = result.cells_of(group.name, standing.method)
        for verdict, words in VERDICTS.items():
            if cells := [cell for cell in own if cell.verdict == verdict]:
                which = f"{words} in {counted(len(cells), 'run')}. This reason is from {_which(cells[0])}."
                yield standing.method, Entry(cells[0].reason, which)


def _ranking(result: StudyResult, group: Group) -> Table:
    columns = ranking_columns(result, group)
    rows: list[Row] = []
    for standing in group.standings:
        means = [result.mean(metric, group.name, standing.method) for metric in columns.values()]
        rank = rank_of(standing, "*")
        figures = [percent(None if mean is None else mean.value) for mean in means]
        rows.append(
            [standing.method, rank, Entry.of(standing.headline), *figures, ", ".join(verdicts_of(standing))]
        )
    header = ["Method", "Rank", result.headline.capitalize(), *columns, "Verdict"]
    notes = [f"* {DAMAGE}"] if has_damage(group) else []
    if group is result.groups[0]:
        notes += [ranking_legend(result), rank_rule(result)]
    return Table(f"Ranking: {group.name}", header, rows, " ".join(notes), {len(header) - 1}, terminal=True)
