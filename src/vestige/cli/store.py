"""`vestige store`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.filesize import decimal

from vestige.errors import InputError, require_extra
from vestige.report.text import plain, table
from vestige.study.engine.schedule import survey
from vestige.study.engine.store import Store

_KINDS = {
    "weights.safetensors": "models",
    "logits.npz": "outputs",
    "scores.npz": "outputs",
    "features.npz": "features",
    "report.html": "reports",
    "damaged": "damaged",
}


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A store, or the results that hold one.")],
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="STUDY.toml|PRESET", help="A study whose entries are needed. Repeat it."),
    ] = None,
    data_dir: Annotated[Path | None, typer.Option(metavar="DIR", help="Where the data sets are.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove what no --keep study needs.")] = False,
) -> None:
    """Show the size of a store of models, and remove what no given study needs."""
    root = next((each for each in (folder, folder / "store") if (each / "entries").is_dir()), None)
    if root is None:
        raise InputError(f"{folder}: is not a store, and holds none.")
    if remove and not keep:
        raise InputError("name the studies to keep with --keep. To remove everything, delete the folder.")
    store = Store(root)
    needed = {key for study in keep or () for key in _keys_of(study, store, data_dir)}
    counts, sizes, spare = Counter[str](), Counter[str](), Counter[str]()
    for key, file, size in store.contents():
        for kind in ("all", _KINDS.get(file, "figures")):
            counts[kind] += 1
            sizes[kind] += size
            spare[kind] += 0 if key in needed else size
    shown = table("Kind", "Entries", "Size", *(["Not needed"] if keep else []), title=str(root))
    for kind in sorted(counts, key=lambda kind: (kind == "all", -sizes[kind])):
        unneeded = [decimal(spare[kind])] if keep else []
        shown.add_row(kind, f"{counts[kind]:,}", decimal(sizes[kind]), *unneeded)
    console = Console(highlight=False)
    console.print(shown)
    if remove:
        store.remove_all_but(needed)
        console.print(plain(f"Removed {decimal(spare['all'])}."))
    elif spare["all"] and keep:
        console.print(plain(f"Add --remove to free {decimal(spare['all'])}."))


def _keys_of(study: str, store: Store, data_dir: Path | None) -> set[str]:
    require_extra("torch", "train", "vestige store --keep")
    from vestige.study.run import plan_study

    keys = survey(plan_study(study, data_dir, download=False, store=store).goals, store).keys
    if not keys:  # another file, or other data, than was meant: going on would empty the store
        raise InputError(f"{study}: nothing in {store.root} belongs to it. Check the study and --data-dir.")
    return keys
