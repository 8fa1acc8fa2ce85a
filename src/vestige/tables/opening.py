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
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from vestige.errors import InputError
from vestige.files import PathLike
from vestige.tables import limits, tensors
from vestige.tables.columns import Table
from vestige.tables.encodings import FORMATS, decode
from vestige.tables.hints import Hints
from vestige.tables.json_text import read_json
from vestige.tables.messages import decoding, some
from vestige.tables.objects import object_table

_CHUNK = 1 << 22
_LEGACY_TORCH = b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P"
_BINARY_SUFFIXES = (".npy", ".npz", ".parquet", ".xlsx", ".safetensors", ".pt", ".pth")
_SAVE_ARRAYS = "Save plain arrays instead: numpy.savez('outputs.npz', logits=logits, labels=labels)."
_SAVE_TENSORS = "Save only the outputs: torch.save({'logits': logits, 'labels': labels}, 'outputs.pt')."


def read_table(path: PathLike, hints: Hints) -> Table:
    """The table in a file of any of `FORMATS`, gzipped or not."""
    path = Path(path)
    with opened(path) as file:
        if file.read(2) == b"\x1f\x8b":
            table = _read(gunzip(file), Path(path.stem).suffix.lower(), hints)
            table.description = f"gzipped {table.description}"
        else:
            table = _read(file, path.suffix.lower(), hints)
        file.seek(0)
        table.sha256 = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    return table


def read_text(path: PathLike) -> str:
    with opened(path) as file:
        return decode(file.read())[0]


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


def _read(file: IO[bytes], suffix: str, hints: Hints) -> Table:
    kind = _kind(file, suffix)
    file.seek(0)
    content: Any
    faults: dict[str, InputError] = {}

    def pass_over(key: str, error: InputError) -> bool:
        faults[key] = error
        return not hints.is_needed(key)

    match kind:
        case "text":
            return _text_table(file, suffix, hints)
        case "Excel":
            from vestige.tables.excel import read_excel

            return read_excel(file.read(), hints)
        case "Parquet":
            from vestige.tables.frames import read_parquet

            return read_parquet(file.read(), hints)
        case "safetensors":
            content = tensors.read_safetensors(file, pass_over)
        case "PyTorch file":
            content = tensors.read_torch(file, "a file of outputs", _SAVE_TENSORS)
        case _:
            content = tensors.read_numpy(file, pass_over=pass_over)
    if faults and not content:
        raise next(iter(faults.values()))
    table = replace(object_table(content, hints), description=kind)
    table.warnings += [f"{some([key])} holds no plain array, and was left out unopened." for key in faults]
    return table


def _kind(file: IO[bytes], suffix: str) -> str:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    start = file.read(4096)
    marks = {
        b"\x93NUMPY": "NumPy array",
        b"PAR1": "Parquet",
        b"\xd0\xcf\x11\xe0": "Excel",
        _LEGACY_TORCH: "PyTorch file",
    }
    if not start:
        raise InputError("is empty.")
    if kind := next((kind for mark, kind in marks.items() if start.startswith(mark)), None):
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
    raise InputError(f"is a zip archive. Unpack it: Vestige reads {FORMATS}.")


def _text_table(file: IO[bytes], suffix: str, hints: Hints) -> Table:
    text, details = decode(file.read())
    by_lines = suffix in (".jsonl", ".ndjson")
    if by_lines or suffix == ".json" or re.match(r'\s*(\{\s*"|\[\s*[-0-9\[{"])', text[:1000]):
        try:
            return read_json(text, hints, by_lines=by_lines)
        except InputError:
            if suffix not in (".csv", ".tsv", ".txt"):
                raise
    from vestige.tables.delimited import read_delimited

    return read_delimited(text, details, hints)
