"""Digests that are the same in every process, and on every machine."""

import dataclasses
import hashlib
import json
from functools import cache
from pathlib import Path

import numpy as np
from pydantic import BaseModel

_SOURCES = (".py", ".html", ".css")


def digest(value: object) -> str:
    """The SHA-256 of a value made of JSON types, bytes, integer arrays, dataclasses and models."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_as_json).encode()).hexdigest()


def as_formerly(value: object) -> set[str]:
    """The fields that keys leave out, so that adding a setting orphans no store.

    A field added after a release says which value gives the behaviour from before it, as in
    `field(default=False, metadata={"formerly": False})`. That value never changes, even if the default does.
    """
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    added = {field.name: field.metadata["formerly"] for field in fields if "formerly" in field.metadata}
    return {name for name, formerly in added.items() if getattr(value, name) == formerly}


def _as_json(value: object) -> object:
    if dataclasses.is_dataclass(value):
        names = {field.name for field in dataclasses.fields(value) if field.compare}
        return {name: getattr(value, name) for name in names - as_formerly(value)}
    if isinstance(value, BaseModel):
        return dict(value)
    if isinstance(value, np.ndarray):
        return hashlib.sha256(value.astype("<i8", casting="safe").tobytes()).hexdigest()
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    raise TypeError(f"a {type(value).__name__} cannot be part of a key")


@cache
def code_digest(*parts: str) -> str:
    """A digest of some of Vestige's own folders and files, such as "classes" or "study/keys.py"."""
    package = Path(__file__).parents[1]
    paths = [package / part for part in parts]
    if missing := [path for path in paths if not path.exists()]:
        # Left out of the digest, moved code could change while the figures that it made stayed valid.
        raise FileNotFoundError(f"{missing[0]} is part of a key, but does not exist")
    files = [file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path])]
    return digest([file.read_text(encoding="utf-8") for file in files if file.suffix in _SOURCES])
