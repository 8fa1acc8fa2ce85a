"""Digests that are the same in every process, and on every machine."""

import hashlib
import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np

_SOURCES = (".py", ".html", ".css")
Key = Mapping[str, object]


@runtime_checkable
class Keyed(Protocol):
    def key(self) -> Key: ...


def if_set(**added: object) -> Key:
    """For a part of a key that earlier releases lacked: it is left out while it is empty."""
    return {name: value for name, value in added.items() if value}


def digest(value: object) -> str:
    """The SHA-256 of a value made of JSON types, bytes, arrays of integers or texts, and `Keyed` objects."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_as_json).encode()).hexdigest()


def _as_json(value: object) -> object:
    if isinstance(value, Keyed):
        return value.key()
    if isinstance(value, np.ndarray) and value.dtype.kind == "U":
        return value.tolist()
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
