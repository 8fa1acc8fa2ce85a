"""Opening a source and choosing its reader. The content decides, as names are often wrong.

Readers are imported when needed, so that a NumPy file never waits for Polars.
"""

import gzip
import hashlib
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from vestige.errors import InputError
from vestige.files import PathLike
from vestige.tables import limits, tensors
from vestige.tables.columns import Table
from vestige.tables.hints import Hints
from vestige.tables.json_text import read_json
from vestige.tables.messages import Places, decoding, some
from vestige.tables.objects import object_table

_FORMATS = "CSV, TSV, Parquet, Excel, JSON, JSON Lines, .npy, .npz, safetensors and .pt"
_CHUNK = 1 << 22
_MARKS = {
    b"\x93NUMPY": "NumPy array",
    b"PAR1": "Parquet",
    b"\xd0\xcf\x11\xe0": "Excel",
    b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P": "PyTorch file",
}
_BINARY_SUFFIXES = (".npy", ".npz", ".parquet", ".xlsx", ".safetensors", ".pt", ".pth")
_SAVE_ARRAYS = "Save plain arrays instead: numpy.savez('outputs.npz', logits=logits, labels=labels)."
_SAVE_TENSORS = "Save only the outputs: torch.save({'logits': logits, 'labels': labels}, 'outputs.pt')."


@dataclass
class Loaded:
    """What a source holds: a table, or the arrays or the JSON that one can be made from."""

    content: object
    description: str = ""
    places: Places = field(default_factory=Places)
    warnings: list[str] = field(default_factory=list)
    sha256: str | None = None

    def table(self, hints: Hints) -> Table:
        table = object_table(self.content, hints, self.places)
        return replace(
            table,
            description=self.description or table.description,
            warnings=table.warnings + self.warnings,
            sha256=self.sha256,
        )


def read_table(path: PathLike, hints: Hints) -> Table:
    """The table in a file of any format, gzipped or not."""
    return load(path, hints).table(hints)


def load(path: PathLike, hints: Hints) -> Loaded:
    path = Path(path)
    with opened(path) as file:
        if file.read(2) == b"\x1f\x8b":
            loaded = _load(gunzip(file), Path(path.stem).suffix.lower(), hints)
            loaded.description = f"gzipped {loaded.description}"
        else:
            loaded = _load(file, path.suffix.lower(), hints)
        file.seek(0)
        loaded.sha256 = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    return loaded


def read_text(path: PathLike) -> str:
    with opened(path) as file:
        return to_text(file.read())


def to_text(data: bytes) -> str:
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


@contextmanager
def opened(path: PathLike, most_bytes: int | None = None) -> Iterator[IO[bytes]]:
    """A file within the size limit, which can be read twice even if it is a pipe."""
    path = Path(path)
    try:
        with path.open("rb") as file:
            limits.check_bytes(path.stat().st_size, most_bytes)
            yield file if path.is_file() else _drain(file)
    except FileNotFoundError as error:
        raise InputError("cannot be read: no such file.") from error
    except OSError as error:
        cause = "it is a folder; name a file" if path.is_dir() else error.strerror or error
        raise InputError(f"cannot be read: {cause}.") from error


def gunzip(file: IO[bytes], most_bytes: int | None = None) -> IO[bytes]:
    file.seek(0)
    with decoding("gzip"), gzip.GzipFile(fileobj=file, mode="rb") as stream:
        return _drain(stream, most_bytes)


def _drain(stream: io.BufferedIOBase, most_bytes: int | None = None) -> IO[bytes]:
    held = io.BytesIO()
    while chunk := stream.read(_CHUNK):
        limits.check_bytes(held.tell() + len(chunk), most_bytes)
        held.write(chunk)
    held.seek(0)
    return held


def _load(file: IO[bytes], suffix: str, hints: Hints) -> Loaded:
    kind = _kind(file, suffix)
    file.seek(0)
    match kind:
        case "text":
            return _load_text(to_text(file.read()), suffix, hints)
        case "Excel":
            from vestige.tables.excel import read_excel

            return Loaded(table := read_excel(file.read(), hints), table.description)
        case "Parquet":
            from vestige.tables.frames import read_parquet

            return Loaded(read_parquet(file.read(), hints), kind)
        case "PyTorch file":
            return Loaded(tensors.read_torch(file, "a file of outputs", _SAVE_TENSORS), kind)
    faults: dict[str, InputError] = {}

    def may_skip(key: str, error: InputError) -> bool:
        faults[key] = error
        return not hints.is_needed(key)

    read = tensors.read_safetensors if kind == "safetensors" else tensors.read_numpy
    arrays = read(file, may_skip=may_skip)
    if faults and not arrays:
        raise next(iter(faults.values()))
    warnings = [f"{some([key])} holds no plain array, and was left out unopened." for key in faults]
    return Loaded(arrays, kind, warnings=warnings)


def _kind(file: IO[bytes], suffix: str) -> str:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    start = file.read(4096)
    if not start:
        raise InputError("is empty.")
    if kind := next((kind for mark, kind in _MARKS.items() if start.startswith(mark)), None):
        return kind
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _zip_kind(file)
    if start[8:9] == b"{" and int.from_bytes(start[:8], "little") < size:
        return "safetensors"
    if re.match(rb"\x80[\x02-\x05]", start):
        raise InputError(f"is a pickle, and unpickling could run code. {_SAVE_ARRAYS}")
    if suffix in _BINARY_SUFFIXES and b"," not in start:
        raise InputError(f"does not start as a {suffix} file does; it may be damaged, or a failed download.")
    return "text"


def _zip_kind(file: IO[bytes]) -> str:
    with decoding("a zip archive"), zipfile.ZipFile(file) as archive:
        limits.check_bytes(sum(member.file_size for member in archive.infolist()))
        names = archive.namelist()
    if not names or any(name.endswith(".npy") for name in names):
        return "NumPy archive"
    if any(name.endswith("data.pkl") for name in names):
        return "PyTorch file"
    if any(name.startswith("xl/") or name == "content.xml" for name in names):
        return "Excel"
    raise InputError(f"is a zip archive. Unpack it: Vestige reads {_FORMATS}.")


def _load_text(text: str, suffix: str, hints: Hints) -> Loaded:
    if "\0" in text:
        raise InputError(
            f"is damaged, or is not in a format that Vestige reads: {_FORMATS}. "
            "If it is UTF-16 without a byte order mark, save it as UTF-8."
        )
    by_lines = suffix in (".jsonl", ".ndjson")
    is_bracketed = re.match(r'\s*(\{\s*"|\[\s*[-0-9\[{"])', text) and text[-99:].rstrip().endswith(("]", "}"))
    if by_lines or suffix == ".json" or is_bracketed:
        return Loaded(*read_json(text, by_lines=by_lines))
    from vestige.tables.delimited import read_delimited

    return Loaded(table := read_delimited(text, hints), table.description)
