"""`vestige list`: the methods, attacks, networks, data sets and presets that can be named."""

import inspect
from collections.abc import Iterable, Iterator
from typing import Annotated

import typer
from rich.console import Console, RenderableType
from rich.table import Table

from vestige.datasets.loading import NAMES
from vestige.errors import VestigeError, require_extra
from vestige.recovery.attacks import ATTACKS
from vestige.report.text import plain, table
from vestige.study.presets import preset_descriptions


def command(
    method: Annotated[
        str | None, typer.Argument(help="Describe only this unlearning method, in full.")
    ] = None,
) -> None:
    """Show the unlearning methods with their settings and sources, and whatever else can be named."""
    console = Console(highlight=False)
    for index, part in enumerate(_everything() if method is None else _one_method(method)):
        if index:
            console.print()
        console.print(part)


def _everything() -> Iterator[RenderableType]:
    try:
        require_extra("torch", "train", "Listing the unlearning methods and networks")
    except VestigeError as missing:
        yield plain(str(missing))
    else:
        from vestige.training.networks import NETWORKS
        from vestige.unlearning.registry import method_names

        yield _table(["Method", "Needs", "Default settings", "Source"], map(_method_row, method_names()))
        yield plain("Run `vestige list METHOD` to read what one does.")
        yield plain(f"Networks: {', '.join(NETWORKS)}")
    yield plain(f"Data sets: {', '.join(NAMES)}; or your own .npz file, CSV table or image folder")
    summaries = (
        (name, (inspect.getdoc(attack) or "").partition("\n")[0]) for name, attack in ATTACKS.items()
    )
    yield _table(["Attack", "What it does"], summaries)
    yield _table(["Preset", "What it runs"], preset_descriptions().items())


def _one_method(name: str) -> Iterator[RenderableType]:
    require_extra("torch", "train", "Describing an unlearning method")
    from vestige.unlearning import registry

    method = registry.build_method(name)
    yield plain(name, "bold")
    for paragraph in (inspect.getdoc(registry.definition_of(method)) or "").split("\n\n"):
        yield plain(" ".join(paragraph.split()))
    yield plain(f"Source: {registry.source_of(method) or 'not given'}")
    yield plain(f"Needs: {', '.join(registry.needs_of(method)) or 'nothing declared'}")
    if settings := registry.settings_of(method):
        yield _table(["Setting", "Default"], ((key, repr(value)) for key, value in settings.items()))


def _method_row(name: str) -> tuple[str, ...]:
    from vestige.unlearning import registry

    try:
        method = registry.build_method(name)
    except VestigeError as error:  # one broken plug-in must not hide the rest
        return name, "", str(error), ""
    settings = " ".join(f"{key}={value}" for key, value in registry.settings_of(method).items())
    return name, ", ".join(registry.needs_of(method)), settings, registry.source_of(method)


def _table(headings: list[str], rows: Iterable[tuple[str, ...]]) -> Table:
    made = table(*headings)
    made.columns[0].no_wrap = True
    for column in made.columns:
        column.justify = "left"
    for row in rows:
        made.add_row(*map(plain, row))
    return made
