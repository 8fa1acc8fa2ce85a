"""The content-addressed store. An entry is an immutable folder, which appears whole or not at all."""

import hashlib
import json
import shutil
import stat
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from vestige.errors import InputError, VestigeError
from vestige.files import publish, sha256, writing
from vestige.study.engine.keys import digest

FORMAT = 1
_MANIFEST = "manifest.json"
_ABANDONED_AFTER = 24 * 3600  # seconds; a younger staging folder may belong to a run that is still going


class Facts(TypedDict, total=False):
    """How a file was made."""

    job: str
    seconds: float
    device: str
    failure: str
    score: float
    epsilon: float
    changed: bool
    notes: list[str]


@dataclass(frozen=True)
class StoreEntry:
    path: Path
    sha256: str
    facts: Facts

    def read(self) -> bytes:
        with suppress(OSError):
            content = self.path.read_bytes()
            if hashlib.sha256(content).hexdigest() == self.sha256:
                return content
        raise VestigeError(f"{self.path}: changed during the run. Run the same command again to repair it.")


class Store:
    """Entries by key. Several processes may use one store at once; nothing is written until `put`."""

    def __init__(self, root: Path) -> None:
        if root.exists() and not root.is_dir():
            raise InputError(f"{root}: is a file, but the store must be a folder.")
        self.root = root
        self.damaged: set[str] = set()
        self._checked: dict[str, StoreEntry] = {}

    def get(self, key: str) -> StoreEntry | None:
        """The entry, checked against its hashes. A damaged one counts as missing."""
        folder = self._folder(key)
        if key not in self._checked and folder.exists():
            try:
                self._checked[key] = _checked_entry(folder, key)
            except InputError:
                raise
            except PermissionError as error:
                raise InputError(f"{folder}: is another user's. Name another store with --store.") from error
            except (OSError, ValueError, KeyError, TypeError):
                self.damaged.add(key)
        return self._checked.get(key)

    def put(self, key: str, name: str, content: bytes, facts: Facts) -> StoreEntry:
        """Add an entry. If another run got there first, its entry is kept and returned."""
        body = {"key": key, "file": name, "sha256": hashlib.sha256(content).hexdigest(), "facts": facts}
        manifest = json.dumps({"format": FORMAT, "entry": body, "check": digest(body)}, indent=1)
        staged = self.root / "staging" / uuid.uuid4().hex
        advice = "Finished jobs are kept, so the same command resumes once that is put right."
        try:
            with writing(self.root, advice):
                self.root.mkdir(0o700, parents=True, exist_ok=True)
                # Originals have seen the forgotten rows. A setgid folder is how a group asks to share them.
                mode = 0o770 if self.root.stat().st_mode & stat.S_ISGID else 0o700
                staged.mkdir(mode, parents=True)
                for path, part in ((staged / name, content), (staged / _MANIFEST, manifest.encode())):
                    path.touch(mode & 0o666)
                    path.write_bytes(part)
                if self.get(key) is None:
                    self._publish(staged, key)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
        entry = self.get(key)
        if entry is None:
            raise VestigeError(f"{self._folder(key)}: does not read back as it was written. Check the disk.")
        return entry

    def sweep(self) -> None:
        """Remove what killed runs left half written."""
        for staged in (self.root / "staging").glob("[0-9a-f]" * 32):
            with suppress(OSError):
                if time.time() - staged.stat().st_mtime > _ABANDONED_AFTER:
                    shutil.rmtree(staged)

    def contents(self) -> Iterator[tuple[str, str, int]]:
        """Each entry's key, file and bytes. The file of one that was set aside is "damaged"."""
        for folder in self._all_folders():
            files = [path for path in folder.iterdir() if path.is_file()]
            name = next((path.name for path in files if path.name != _MANIFEST), _MANIFEST)
            aside = folder.parent.name == "damaged"
            yield folder.name, "damaged" if aside else name, sum(path.stat().st_size for path in files)

    def remove_all_but(self, keys: Collection[str]) -> None:
        """An entry leaves by one rename, so that a run beside this one never finds half of it."""
        with writing(self.root):
            for folder in self._all_folders():
                if folder.name not in keys:
                    (self.root / "staging").mkdir(exist_ok=True)
                    shutil.rmtree(folder.rename(self.root / "staging" / uuid.uuid4().hex))
                    self._checked.pop(folder.name, None)

    def _all_folders(self) -> list[Path]:
        key = "[0-9a-f]" * 64
        return [*self.root.glob(f"entries/??/{key}/"), *self.root.glob(f"damaged/{key}-*/")]

    def _folder(self, key: str) -> Path:
        return self.root / "entries" / key[:2] / key

    def _publish(self, staged: Path, key: str) -> None:
        folder = self._folder(key)
        if key in self.damaged:
            (self.root / "damaged").mkdir(exist_ok=True)
            with suppress(FileNotFoundError):  # another run has just moved it
                folder.rename(self.root / "damaged" / f"{key}-{uuid.uuid4().hex[:8]}")
        folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            publish(staged, folder)
        except OSError:
            if not folder.is_dir():  # otherwise another run was first
                raise


def _checked_entry(folder: Path, key: str) -> StoreEntry:
    manifest = json.loads((folder / _MANIFEST).read_bytes())
    if manifest["format"] > FORMAT:
        raise InputError(
            f"{folder}: has store format {manifest['format']}, and this Vestige reads format {FORMAT}. "
            "Upgrade Vestige, or name another store."
        )
    body = manifest["entry"]
    if digest(body) != manifest["check"] or body["key"] != key:
        raise ValueError("the manifest has changed")
    if sha256(folder / body["file"]) != body["sha256"]:
        raise ValueError("the file has changed")
    return StoreEntry(folder / body["file"], body["sha256"], body["facts"])
