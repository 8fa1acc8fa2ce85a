"""`vestige.request`: enter a request in a ledger, for those who retrain with their own code."""

from vestige.data.ids import Listed
from vestige.data.ledger import Entry, Ledger
from vestige.data.loading import load_rows
from vestige.data.request import Partition, Request
from vestige.data.rows import Inputs, Schema
from vestige.errors import InputError
from vestige.evidence.classes import Wanted, listed
from vestige.files import PathLike


def request(
    data: Inputs,
    *,
    ledger: PathLike,
    forgotten: Wanted | None = None,
    forget_ids: Listed | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
    name: str | None = None,
    deleted: bool = False,
) -> Entry:
    """Add a request to a ledger, or start one. Do it before the rows are deleted, so that they are counted.

    Args:
        data: The table that the rows are in.
        forgotten, forget_ids: Classes, and people or rows, as for `unlearn`.
        name: Your own reference, such as a ticket. Receipts show it, so it should name nobody.
        deleted: Whether their rows are gone already. Otherwise an id that matches none is taken for misspelt.
    """
    classes = listed(() if forgotten is None else forgotten)
    if not classes and forget_ids is None:
        raise InputError("say what to forget: --forget-ids FILE for people or rows, or --forgotten CLASS.")
    # Without a class to look up, the label may be anything.
    schema = Schema(label_column, group=group_column, typed=True, labels=bool(classes))
    rows = load_rows(data, schema)
    if deleted and forget_ids is not None and group_column is None and rows.features:
        raise InputError("ids whose rows are gone could be of any column. Name theirs with --group-column.")
    new = Request(classes, forget_ids, deleted or group_column is not None, may_be_gone=deleted, name=name)

    def added(earlier: Ledger) -> Ledger:
        ledger = new.resolve(Partition(rows, earlier, len(earlier))).ledger
        if len(ledger) == len(earlier):
            raise InputError("the ledger has all of this request already.")
        if ledger.entries[-1].kind == "contents":
            raise InputError(
                f"{rows.source}: has no column of ids. Name that of its people with --group-column."
            )
        return ledger

    return Ledger.extend(ledger, added).entries[-1]
