"""The files that a study leaves in its folder."""

import re
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from vestige.api.results import Study
from vestige.errors import InputError, unknown_name
from vestige.files import check_targets, write_text, writing
from vestige.report.latex import NEEDS, latex, paper_table
from vestige.report.tables import markdown, tidy_csv
from vestige.study.engine.jobs import Outcomes
from vestige.study.engine.keys import code_digest, digest
from vestige.study.engine.store import Store, StoreEntry
from vestige.study.plan.planned import Plan
from vestige.study.results.metrics import ACCURACIES, FIGURE_SETS, fixed_metrics, own_metrics
from vestige.study.spec.reading import Origin
from vestige.study.spec.schema import StudyFile
from vestige.study.tasks.rows import SplitRows

_FILES = ("results.json", "results.csv", "tables.md", "tables.tex", "paper.tex", "report.html")


def check_figures(file: StudyFile, origin: Origin) -> None:
    """Which attacks have figures shows only after the run, so their columns get a warning then."""
    known = fixed_metrics(file.forgets)
    for name in file.metrics:
        if name in known or "/" in name:
            raise origin.error(["metrics", name], "is taken by Vestige's own figures. Choose another.")
    known |= own_metrics(file)
    with origin.at("table", "columns"):
        for name in file.table.columns:
            if name not in known and "/" not in name:
                raise unknown_name("figure", name, known)
    with origin.at("table", "headers"):
        for name in file.table.headers:
            if name not in (columns := _columns(file)):
                raise unknown_name("column", name, columns)


def _columns(file: StudyFile) -> list[str]:
    usual = [*ACCURACIES, *FIGURE_SETS[file.forgets].columns, "relative_time", *file.metrics]
    return file.table.columns or usual


def check_folder(out: Path, data: object) -> None:
    """Only an earlier study's files are replaced. A manuscript, above all, may be called paper.tex."""
    check_targets([out / name for name in _FILES], [data])
    present = {name: (out / name).read_bytes() for name in _FILES if (out / name).is_file()}
    is_study = re.search(rb'"kind": ?"study"', present.get("results.json", b""))
    for name, content in present.items():
        if not is_study or (name == "paper.tex" and not content.startswith(NEEDS.encode())):
            raise InputError(
                f"{out / name}: is not from a study, and would be replaced. Name another folder."
            )


def deliver(result: Study, plan: Plan, outcomes: Outcomes, out: Path, store: Store, *, export: bool) -> None:
    """Earlier files go first, so that however this ends, none of them lies beside a new one."""
    with writing(out):
        for name in _FILES:
            (out / name).unlink(missing_ok=True)
        _export_outputs(plan, outcomes, out, export)
    file, table = plan.setup.file, plan.setup.file.table
    names = [name for name in _columns(file) if name in result.metrics]
    columns = {name: table.headers.get(name, result.metrics[name].title) for name in names}
    result.save(out / "results.json")
    write_text(out / "results.csv", tidy_csv(result))
    write_text(out / "tables.md", markdown(result))
    write_text(out / "tables.tex", latex(result))
    write_text(out / "paper.tex", paper_table(result, columns, table.label, table.caption))
    write_text(out / "report.html", stored_report(result, store))


def stored_report(result: Study, store: Store) -> str:
    """Drawing takes longer than all the rest of a finished study, so the report is stored too."""
    key = digest(["report", result.to_json(), code_digest(), version("matplotlib")])
    entry = store.get(key)
    if entry is None:
        entry = store.put(key, "report.html", result.to_html().encode(), {"job": f"report of {result.name}"})
    return entry.read().decode()


def _export_outputs(plan: Plan, outcomes: Outcomes, out: Path, wanted: bool) -> None:
    """Of the files that an earlier run exported, rewrite this study's and move the others aside."""
    earlier = set(out.glob("outputs/*/seed-*/*.npz"))
    for export in (export for group in plan.groups for export in group.exports):
        # A method's name may hold any character.
        path = out / "outputs" / export.folder / f"{quote(export.name, safe='')}.npz"
        if isinstance(entry := outcomes[export.outputs], StoreEntry) and (wanted or path in earlier):
            if isinstance(export.rows, SplitRows):
                export.rows.evidence(entry.read(), plan.setup.data).save(path)
            else:
                features = outcomes[export.features] if export.features else None
                stored = features.read() if isinstance(features, StoreEntry) else b""
                export.rows.held_out(entry.read(), plan.setup.data, stored).save(path)
            earlier.discard(path)
    for path in earlier:
        aside = out / "earlier-outputs" / path.relative_to(out / "outputs")
        aside.parent.mkdir(parents=True, exist_ok=True)
        path.replace(aside)
