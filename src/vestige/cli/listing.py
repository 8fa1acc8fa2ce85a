"""`vestige list`: the methods, attacks, networks, data sets and presets that can be named."""

import inspect
from collections.abc import Iterable, Iterator
from typing import Annotated

import typer
from rich.console import Console, Group, RenderableType
from rich.table import Table

from vestige.audits.classes.attacks.registry import ATTACKS
from vestige.data.loading import NAMES
from vestige.errors import VestigeError, require_extra
from vestige.report.text import plain
from vestige.study.spec.reading import preset_descriptions

Entry = tuple[str, RenderableType]


def command(
    method: Annotated[
        str | None, typer.Argument(help="Describe only this unlearning method, in full.")
    ] = None,
) -> None:
    """List the unlearning methods, and whatever else can be named."""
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

        yield _section("Unlearning methods, with their default settings", map(_method_entry, method_names()))
        yield plain("Run `vestige list METHOD` to read what one does.")
        yield Group(plain("Networks", "bold"), plain(f"  {', '.join(NETWORKS)}"))
    own = plain("  or your own .npz file, CSV table or image folder")
    yield Group(plain("Data sets", "bold"), plain(f"  {', '.join(NAMES)}"), own)
    yield _section(
        "Recovery attacks", ((name, plain(_paragraphs(each.described)[0])) for name, each in ATTACKS.items())
    )
    yield _section("Study presets", ((name, plain(text)) for name, text in preset_descriptions().items()))


def _one_method(name: str) -> Iterator[RenderableType]:
    require_extra("torch", "train", "Describing an unlearning method")
    from vestige.unlearning import registry

    method = registry.build_method(name)
    yield plain(name, "bold")
    yield from map(plain, _paragraphs(registry.definition_of(method)))
    yield Group(
        plain(f"Source: {registry.source_of(method) or 'not given'}"),
        plain(f"Needs: {', '.join(registry.needs_of(method)) or 'nothing declared'}"),
    )
    if settings := registry.settings_of(method):
        yield _section("Default settings", ((key, plain(_shown(value))) for key, value in settings.items()))


def _method_entry(name: str) -> Entry:
    from vestige.unlearning import registry

    try:
        method = registry.build_method(name)
    except VestigeError as error:  # one broken plug-in must not hide the rest
        return name, plain(str(error))
    source, needs = registry.source_of(method) or "no source given", ", ".join(registry.needs_of(method))
    settings = "  ".join(f"{key}={_shown(value)}" for key, value in registry.settings_of(method).items())
    about = plain(f"{source}; needs {needs}" if needs else source)
    return name, Group(about, plain(settings, "dim")) if settings else about


def _shown(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _paragraphs(described: object) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in (inspect.getdoc(described) or "").split("\n\n")]


def _section(title: str, entries: Iterable[Entry]) -> RenderableType:
    """Two columns, so that the text keeps most of the width and wraps only between words."""
    grid = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
    grid.add_column(style="cyan", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, text in entries:
        grid.add_row(plain(name), text)
    return Group(plain(title, "bold"), grid)
