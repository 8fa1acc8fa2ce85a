"""The files that a study leaves in its folder."""

from pathlib import Path
from urllib.parse import quote

from vestige.files import write_text
from vestige.outputs.writing import write_outputs
from vestige.report.study_text import Study
from vestige.report.tables import latex, markdown, tidy_csv
from vestige.study.jobs import Outcomes
from vestige.study.plan import Plan
from vestige.study.store import Entry

FILES = ("results.json", "results.csv", "tables.md", "tables.tex", "report.html")


def write_results(result: Study, out: Path) -> None:
    result.save(out / "results.json")
    write_text(out / "results.csv", tidy_csv(result))
    write_text(out / "tables.md", markdown(result))
    write_text(out / "tables.tex", latex(result))
    result.report(out / "report.html")


def export_outputs(plan: Plan, outcomes: Outcomes, folder: Path) -> None:
    for export in (export for group in plan.groups for export in group.exports):
        if isinstance(entry := outcomes[export.outputs], Entry):
            outputs = export.rows.outputs(entry.read(), plan.setting.data, export.split)
            name = quote(export.name, safe="") + ".npz"  # a method's name may hold any character
            write_outputs(
                outputs if export.keep is None else outputs.take(export.keep), folder / export.folder / name
            )
