"""The files that a study leaves in its folder."""

from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from vestige.api.results import Study
from vestige.files import write_text
from vestige.outputs.writing import write_outputs
from vestige.report.tables import latex, markdown, tidy_csv
from vestige.study.engine.jobs import Outcomes
from vestige.study.engine.keys import code_digest, digest
from vestige.study.engine.store import Store, StoreEntry
from vestige.study.plan.planned import Plan

FILES = ("results.json", "results.csv", "tables.md", "tables.tex", "report.html")


def write_results(result: Study, out: Path, store: Store) -> None:
    result.save(out / "results.json")
    write_text(out / "results.csv", tidy_csv(result))
    write_text(out / "tables.md", markdown(result))
    write_text(out / "tables.tex", latex(result))
    write_text(out / "report.html", _page(result, store))


def _page(result: Study, store: Store) -> str:
    """Drawing takes longer than all the rest of a finished study, so the report is stored too."""
    key = digest(["report", result.to_json(), code_digest(), version("matplotlib")])
    entry = store.get(key)
    if entry is None:
        from vestige.report.html import page

        entry = store.put(key, "report.html", page(result).encode(), {"job": f"report of {result.name}"})
    return entry.read().decode()


def export_outputs(plan: Plan, outcomes: Outcomes, folder: Path) -> None:
    for export in (export for group in plan.groups for export in group.exports):
        if isinstance(entry := outcomes[export.outputs], StoreEntry):
            rows, given = export.rows, (entry.read(), plan.setting.data)
            outputs = rows.held_out(*given) if export.split is None else rows.outputs(*given, export.split)
            name = quote(export.name, safe="") + ".npz"  # a method's name may hold any character
            write_outputs(outputs, folder / export.folder / name)
