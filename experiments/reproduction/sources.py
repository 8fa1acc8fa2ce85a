"""Our saved results, the published figures, and Markdown for both."""

import gzip
import tomllib
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean

from vestige.results.study import Cell, StudyResult

HERE = Path(__file__).parent
PUBLISHED = tomllib.loads((HERE / "published.toml").read_text(encoding="utf-8"))
DATA_SETS = {
    "mnist": "MNIST",
    "fashion-mnist": "Fashion-MNIST",
    "cifar10": "CIFAR-10",
    "cifar100": "CIFAR-100",
}
METHODS = [method for method in PUBLISHED["recovery"]["mnist"] if method != "retrain"]


@cache
def study(name: str) -> StudyResult:
    return StudyResult.model_validate_json(
        gzip.decompress((HERE / "results" / f"{name}-cpu.json.gz").read_bytes())
    )


def cells(name: str, methods: Sequence[str] = METHODS, group: str | None = None) -> list[Cell]:
    """The finished cells, by default of the paper's 12 methods, with SCRUB as the paper ran it."""
    methods = ["scrub-as-run" if method == "scrub" else method for method in methods]
    chosen = (cell for cell in study(name).cells if cell.method in methods and group in (None, cell.group))
    return [cell for cell in chosen if cell.verdict is not None]


def points(found: Iterable[Cell], metric: str) -> float:
    """A metric's mean, times 100; NaN where no cell has it."""
    return 100 * fmean([cell.figures[metric] for cell in found if metric in cell.figures] or [float("nan")])


def pair(*values: float) -> str:
    return " / ".join("–" if value != value else f"{value:.1f}" for value in values)


def answer(holds: bool) -> str:
    return "*holds*" if holds else "*does not hold*"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
