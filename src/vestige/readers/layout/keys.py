"""The columns that say which row it is, in which split, and whose."""

from dataclasses import dataclass

from vestige.evidence.rows import RowKeys
from vestige.readers import headers
from vestige.readers.headers import Role
from vestige.readers.layout import roles
from vestige.tables.columns import Column, Table
from vestige.tables.messages import some


@dataclass
class KeyColumns:
    ids: Column | None
    split: Column | None
    groups: Column | None

    @property
    def columns(self) -> list[Column]:
        return [column for column in (self.ids, self.split, self.groups) if column is not None]

    def stored(self) -> RowKeys:
        return RowKeys(*(None if c is None else c.stored for c in (self.ids, self.split, self.groups)))

    def notes(self, table: Table, ignored: list[Column]) -> list[str]:
        """For the line that says how the file was read."""
        notes = [f"{what} from {title(c, table)}" for what, c in vars(self).items() if c is not None]
        if ignored:
            notes.append(f"ignored {'' if table.headed else 'column '}{some([c.name for c in ignored])}")
        return notes


def find_keys(named: list[Column], chosen: dict[Role, Column | None]) -> KeyColumns:
    """`chosen` is what flags have settled."""
    return KeyColumns(
        chosen["id"] if "id" in chosen else roles.guess_id(named),
        chosen["split"] if "split" in chosen else roles.guess_split(named),
        chosen["group"] if "group" in chosen else roles.guess_groups(named),
    )


def group_hints(keys: KeyColumns, ignored: list[Column], flag: str | None) -> list[str]:
    """Rows of one person are not independent evidence, so an audit must be told of them."""
    if keys.groups is not None or flag is not None:
        return []
    for column in ignored:
        is_id = headers.role_rank("id", column.name) in (0, 1) and not roles.names_folds(column)
        is_named = is_id or headers.is_person(column.name)
        is_key = is_named and not column.is_list and not column.is_fractional
        if is_key and 1 < column.distinct < len(column):
            return [
                f"{some([column.name])} has {column.distinct:,} values in {len(column):,} rows. If it "
                "says whose row it is, name it with --group-column, or each row counts as one person."
            ]
    return []


def title(column: Column, table: Table) -> str:
    if not table.headed:
        return f"column {column.name}"
    return "the index" if headers.is_index(column.name) else some([column.name])
