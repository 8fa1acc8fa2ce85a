"""Saved results: reading one of any kind, rendering it, and the JSON schemas that describe them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from pydantic import JsonValue, ValidationError

from vestige.api.results import Audit, ColumnAudit, Probe, Receipt, Study, Swap
from vestige.errors import InputError, unknown_name
from vestige.files import PathLike, check_targets
from vestige.results.audit import Histogram, TradeOff
from vestige.results.base import Record, Result
from vestige.results.swap import Curve
from vestige.results.upgrade import upgraded
from vestige.tables.json_text import parse_json
from vestige.tables.messages import blaming
from vestige.tables.opening import opened, to_text

Saved = Audit | Receipt | Swap | Study | Probe | ColumnAudit
KINDS: dict[str, type[Saved]] = {kind.model_fields["kind"].default: kind for kind in get_args(Saved)}
_FORMAT: int = Result.model_fields["format"].default
_WRITERS = "Results are written by --json, by vestige run (results.json) and by a result's save()."


def load_result(path: PathLike) -> Saved:
    """Read a result that `--json`, `vestige run` or `save` wrote, as the object that was saved."""
    fields = _fields(path)
    number, kind = fields.get("format"), fields.get("kind")
    if type(number) is not int or number < 1:
        raise InputError(f"{path}: is not a Vestige result: it has no format number. {_WRITERS}")
    if number > _FORMAT:
        raise InputError(
            f"{path}: has result format {number}, and this Vestige reads up to {_FORMAT}. Upgrade Vestige."
        )
    if not isinstance(kind, str):
        raise InputError(f"{path}: is not a Vestige result: it has no kind. {_WRITERS}")
    if kind not in KINDS:
        raise InputError(
            f"{path}: is a result of the unknown kind {kind!r}. It is damaged, or needs a newer Vestige."
        )
    try:
        result = KINDS[kind].model_validate_json(json.dumps(upgraded(fields)), strict=True)
    except ValidationError as error:
        first, others = error.errors()[0], error.error_count() - 1
        where = ".".join(map(str, first["loc"])) or "its text"
        more = f" (and {others} more)" if others else ""
        raise InputError(f"{path}: is damaged: {where}: {first['msg']}{more}.") from error
    if where := next(_uneven(result, ""), ""):
        raise InputError(f"{path}: is damaged: {where[1:]}: its lists do not match in length.")
    return result


def write_report(
    result: PathLike,
    output: PathLike | None = None,
    *,
    figures: PathLike | None = None,
    figure_format: str = "pdf",
    **filing: str | None,
) -> list[Path]:
    """Render a saved result as HTML. Returns the files that were written, the report first.

    Args:
        output: The HTML file. By default the result's name with .html, if that is free.
        figures: A folder in which to save each figure too, as "pdf" or "png". No file in it is replaced.
        filing: As for a result's `filed`.
    """
    from vestige.report.charts.export import save_figure  # imports Matplotlib

    loaded = load_result(result).filed(**filing)
    page = Path(result).with_suffix(".html") if output is None else Path(output)
    if page.suffix.lower() in (".pdf", ".png", ".json"):
        raise InputError(
            f"{page}: the report is HTML, so end its name in .html. For a PDF, print it from a browser; "
            "for the pictures, use --figures."
        )
    if figure_format not in ("pdf", "png"):
        raise unknown_name("--figure-format", figure_format, ("pdf", "png"))
    if figures is not None and Path(figures).is_file():
        raise InputError(f"{figures}: is a file; --figures takes a folder.")
    drawn = {} if figures is None else loaded.figures()
    paths = [Path(figures or "", f"{name}.{figure_format}") for name in drawn]
    check_targets([page, *paths], [result])
    if output is None and page.exists():
        raise InputError(
            f"{page}: exists already. To replace it, or write another file, name it with --output."
        )
    if taken := [path for path in paths if path.exists()]:
        raise InputError(f"{taken[0]}: exists already. Delete it, or name another folder with --figures.")
    loaded.report(page)
    for path, figure in zip(paths, drawn.values(), strict=True):
        save_figure(figure, path)
    return [page, *paths]


def schema(kind: str) -> dict[str, JsonValue]:
    """What docs/schema publishes."""
    made = KINDS[kind].model_json_schema(mode="serialization")
    made["required"] = ["format", "kind", *made["required"]]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **made}


def _fields(path: PathLike) -> dict[str, JsonValue]:
    with blaming(str(path)), opened(path) as file:
        try:
            fields = parse_json(to_text(file.read()))
        except InputError as error:
            cause = error.__cause__
            if not isinstance(cause, json.JSONDecodeError) or not cause.doc.lstrip().startswith("{"):
                raise InputError(f"is not a Vestige result: it is not JSON. {_WRITERS}") from error
            place = f"line {cause.lineno}, column {cause.colno}"
            raise InputError(f"is damaged or cut short: the JSON breaks off at {place}.") from error
    return fields if isinstance(fields, dict) else {}


def _uneven(part: object, where: str) -> Iterator[str]:
    """The curves and histograms whose lists disagree, which no schema can express."""
    match part:
        case Curve(fpr=x, tpr=y) | TradeOff(retain_loss=x, forget_accuracy=y):
            if len(x) != len(y):
                yield where
        case Histogram(edges=edges, rows=rows, forgotten_rows=own):
            if not 0 < len(rows) == len(edges) - 1 == len(rows if own is None else own):
                yield where
        case list():
            for position, item in enumerate(part):
                yield from _uneven(item, f"{where}.{position}")
        case dict() | Record():
            for name, item in dict(part).items():
                yield from _uneven(item, f"{where}.{name}")
