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
def code_digest(package: Path = Path(__file__).parents[2]) -> str:
    """A digest of all Vestige's code. A list of the parts that matter would go stale as code moves."""
    files = [file for file in sorted(package.rglob("*")) if file.suffix in _SOURCES]
    if not files:  # or the figures of any other version would pass for this one's
        raise FileNotFoundError(f"{package} is part of a key, but holds no source")
    return digest([file.read_text(encoding="utf-8") for file in files])
