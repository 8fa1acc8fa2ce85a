"""The ledger: every request so far, one on each line, with ids as keyed hashes.

Each line's hash covers the line before it, and a model's record holds the last one. So an edit, or a lost
line, shows. The key is the ledger's own random salt and, where it is set, the secret VESTIGE_LEDGER_KEY.
"""

import hashlib
import os
import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from vestige.data.ids import Kind
from vestige.errors import InputError
from vestige.files import PathLike, locked, write_text
from vestige.tables.messages import blaming
from vestige.tables.opening import read_text

LEDGER_FILE = "ledger.jsonl"
SECRET = "VESTIGE_LEDGER_KEY"


class Entry(BaseModel):
    """One request."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1] = 1
    date: str
    name: str | None = None
    """The user's own reference, such as a ticket."""
    classes: tuple[str, ...] = ()
    kind: Kind | None = None
    column: str | None = None
    """What the ids are values of. For contents, a JSON list of the columns."""
    rows: int
    """How many rows the request matched when it was made."""
    unmatched: int = 0
    """How many of its ids matched none."""
    ids: tuple[str, ...] = ()
    salt: str = ""
    secret: bool = False
    hash: str = ""

    @property
    def is_empty(self) -> bool:
        return not (self.classes or self.ids)

    def without(self, earlier: Sequence["Entry"]) -> "Entry":
        """What it asks for that they do not."""
        classes = {name for each in earlier for name in each.classes}
        ids = {
            key
            for each in earlier
            if (each.kind, each.column) == (self.kind, self.column)
            for key in each.ids
        }
        left = {
            "classes": tuple(name for name in self.classes if name not in classes),
            "ids": tuple(key for key in self.ids if key not in ids),
        }
        return self.model_copy(update=left)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass(frozen=True)
class Ledger:
    entries: tuple[Entry, ...] = ()
    salt: str = field(default_factory=lambda: secrets.token_hex(16))
    secret: bool = field(default_factory=lambda: bool(os.environ.get(SECRET)))

    @classmethod
    def read(cls, path: PathLike) -> "Ledger":
        with blaming(os.fspath(path)):
            lines = [(n, line) for n, line in enumerate(read_text(path).split("\n"), 1) if line.strip()]
            entries = tuple(_parsed(number, line) for number, line in lines)
            if not entries:
                raise InputError("is empty, so it is no ledger.")
            ledger = cls(entries, entries[0].salt, entries[0].secret)
            for at, entry in enumerate(entries):
                if entry.hash != ledger._hash_of(entry, at):
                    cause = f", or {SECRET} is another" if ledger.secret else ""
                    raise InputError(
                        f"line {lines[at][0]} does not match its hash: the ledger was edited, or lost a line "
                        f"before it{cause}. Restore it from a copy."
                    )
        return ledger

    def write(self, path: PathLike) -> None:
        write_text(path, "".join(entry.model_dump_json() + "\n" for entry in self.entries), private=True)

    @classmethod
    def extend(cls, path: PathLike, change: Callable[["Ledger"], "Ledger"]) -> "Ledger":
        """Read or start the ledger, and write what `change` makes of it. Other writers wait their turn."""
        with locked(path):
            ledger = change(cls.read(path) if Path(path).exists() else cls())
            ledger.write(path)
        return ledger

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def head(self) -> str:
        return self.entries[-1].hash if self.entries else ""

    def added(self, entry: Entry) -> "Ledger":
        entry = entry.model_copy(update={"salt": self.salt, "secret": self.secret})
        entry = entry.model_copy(update={"hash": self._hash_of(entry, len(self))})
        return replace(self, entries=(*self.entries, entry))

    def hashed(self, texts: Iterable[str]) -> list[str]:
        if self.secret and not os.environ.get(SECRET):
            raise InputError(f"was written with a secret. Set {SECRET} to it.")
        secret = os.environ[SECRET] if self.secret else ""
        key = hashlib.sha256(f"{self.salt} {secret}".encode()).digest()
        return [hashlib.blake2b(text.encode(), key=key, digest_size=16).hexdigest() for text in texts]

    def _hash_of(self, entry: Entry, at: int) -> str:
        before = self.entries[at - 1].hash if at else ""
        return self.hashed([before + entry.model_dump_json(exclude={"hash"})])[0]


def _parsed(number: int, line: str) -> Entry:
    try:
        return Entry.model_validate_json(line)
    except ValidationError as error:
        newer = any(each["loc"] == ("format",) for each in error.errors())
        cause = "was written by a newer Vestige" if newer else "is damaged, or is no line of a ledger"
        raise InputError(f"line {number} {cause}.") from None
