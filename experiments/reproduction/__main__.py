"""Write docs/results.md from the saved results. Folders that `vestige run` wrote replace those first."""

import argparse
import gzip
from pathlib import Path

from jinja2 import StrictUndefined, Template

from vestige.results.study import StudyResult

from . import classes, records
from .sources import DATA_SETS, HERE

PAGES = {"page": HERE.parents[1] / "docs" / "results.md", "methods": HERE / "methods.md"}


def keep(folder: Path) -> None:
    """Save a run's results, less the command and the paths of the machine that ran it."""
    result = StudyResult.model_validate_json((folder / "results.json").read_bytes())
    provenance = result.provenance.model_copy(update={"command": None})
    text = result.model_copy(update={"provenance": provenance}).model_dump_json()
    (HERE / "results" / f"{result.name}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def page(name: str) -> str:
    text = (HERE / f"{name}.md.jinja").read_text(encoding="utf-8")
    template = Template(text, undefined=StrictUndefined, keep_trailing_newline=True)
    return template.render(classes=classes, records=records, data_sets=DATA_SETS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    for folder in parser.parse_args().folders:
        keep(folder)
    for name, path in PAGES.items():
        path.write_text(page(name), encoding="utf-8")
