"""`vestige request`: enter a request in a ledger."""

from pathlib import Path
from typing import Annotated

import typer

from vestige.cli.delivery import say
from vestige.cli.model_options import ClassesOption, DataArgument, IdsOption


def command(
    data: DataArgument,
    ledger: Annotated[Path, typer.Option(metavar="FILE", help="The ledger to add to, or to start.")],
    forget_ids: IdsOption = None,
    forgotten: ClassesOption = None,
    group_column: Annotated[str | None, typer.Option(metavar="NAME", help="The column of people.")] = None,
    label_column: Annotated[str | None, typer.Option(metavar="NAME", help="The column of classes.")] = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="A ticket's number, for receipts.")] = None,
    deleted: Annotated[bool, typer.Option("--deleted", help="Take ids whose rows are gone already.")] = False,
) -> None:
    """Add a request to a ledger, for vestige verify. Do it before you delete the rows."""
    from vestige.api.request import request

    columns = {"label_column": label_column, "group_column": group_column}
    entry = request(
        data, ledger=ledger, forgotten=forgotten, forget_ids=forget_ids, name=name, deleted=deleted, **columns
    )
    say(f"Added the request to {ledger}. Rows that it matches: {entry.rows:,}.")
    if entry.unmatched:
        say(f"Ids that match no row: {entry.unmatched:,} of {len(entry.ids):,}.", "yellow")
