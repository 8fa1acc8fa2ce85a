"""Opening a file and choosing its reader. The content decides, as names are often wrong.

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
from vestige.outputs.options import Options
from vestige.outputs.parts import decoding
from vestige.tables import limits, tensors
from vestige.tables.columns import Table
from vestige.tables.encodings import FORMATS, decode
from vestige.tables.json_text import read_json
from vestige.tables.objects import object_table

_CHUNK = 1 << 22
_BEST_GZIP_RATIO = 1032
_LEGACY_TORCH = b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P"


def file_table(path: Path, options: Options) -> tuple[Table, str]:
    """The file's table and its SHA-256."""
    with _opened(path) as file:
        limits.check_bytes(size := file.seek(0, io.SEEK_END))
        file.seek(0)
        if file.read(2) == b"\x1f\x8b":
            table = _read(_gunzip(file, size), Path(path.stem).suffix.lower(), options)
            table.description = f"gzipped {table.description}"
        else:
            table = _read(file, path.suffix.lower(), options)
        file.seek(0)
        digest = hashlib.sha256()
        while chunk := file.read(_CHUNK):
            digest.update(chunk)
    return table, digest.hexdigest()


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        if path.is_dir():
            raise InputError("is a folder; name a file.")
        with path.open("rb") as file:
            yield file if path.is_file() else _drain(file)
    except FileNotFoundError as error:
        raise InputError("no such file.") from error
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}.") from error


def _drain(stream: io.BufferedIOBase) -> IO[bytes]:
    """All of a pipe or a decompressor, as a file that can be read twice."""
    held = io.BytesIO()
    while chunk := stream.read(_CHUNK):
        limits.check_bytes(held.tell() + len(chunk))
        held.write(chunk)
    return held


def _gunzip(file: IO[bytes], size: int) -> IO[bytes]:
    with decoding("gzip"):
        file.seek(0)
        with gzip.GzipFile(fileobj=file, mode="rb") as stream:
            if size * _BEST_GZIP_RATIO > limits.MAX_BYTES:  # measure it without keeping any
                limits.check_bytes(stream.seek(limits.MAX_BYTES + 1))
                stream.seek(0)
            return _drain(stream)


def _read(file: IO[bytes], suffix: str, options: Options) -> Table:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    start = file.read(16)
    file.seek(0)
    if not start:
        raise InputError("is empty.")
    if start.startswith(b"\x93NUMPY"):
        return _described(tensors.read_npy(file, size), "NumPy array", options)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _read_zip(file, options)
    if start.startswith(b"PAR1"):
        from vestige.tables.parquet import read_parquet

        frame = read_parquet(file.read())
        with decoding("Parquet"):
            return _described(frame, "Parquet", options)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return _read_excel(file, options)
    if start[8:9] == b"{" and int.from_bytes(start[:8], "little") < size:
        return _described(tensors.read_safetensors(file), "safetensors", options)
    if start.startswith(_LEGACY_TORCH):
        return _described(tensors.read_torch(file), "PyTorch file", options)
    if re.match(rb"\x80[\x02-\x05]", start):
        raise InputError(f"is a pickle, and unpickling could run code. {tensors.EXPORT}")
    if suffix in (
        ".npy",
        ".npz",
        ".parquet",
        ".xlsx",
        ".safetensors",
        ".pt",
        ".pth",
    ) and b"," not in file.read(4096):
        raise InputError(f"does not start as a {suffix} file does; it may be damaged, or a failed download.")
    file.seek(0)
    return _read_text(file, suffix, options)


def _described(content: Any, description: str, options: Options) -> Table:
    if isinstance(content, dict) and any(map(_is_layer, content.items())):
        raise InputError("holds a model's weights, not its outputs. Make those with `vestige predict`.")
    return replace(object_table(content, options), description=description)


def _is_layer(entry: tuple[Any, Any]) -> bool:
    key, value = entry
    return str(key).endswith("state_dict") or (str(key).endswith("weight") and getattr(value, "ndim", 0) > 1)


def _read_zip(file: IO[bytes], options: Options) -> Table:
    with decoding("a zip archive"):
        archive = zipfile.ZipFile(file)
    with archive:
        limits.check_bytes(sum(member.file_size for member in archive.infolist()))
        names = archive.namelist()
        if not names or any(name.endswith(".npy") for name in names):
            return _described(tensors.read_npz(archive), "NumPy archive", options)
    file.seek(0)
    if any(name.endswith("data.pkl") for name in names):
        return _described(tensors.read_torch(file), "PyTorch file", options)
    if any(name.startswith("xl/") or name == "content.xml" for name in names):
        return _read_excel(file, options)
    raise InputError(f"is a zip archive. Unpack it: Vestige reads {FORMATS}.")


def _read_excel(file: IO[bytes], options: Options) -> Table:
    from vestige.tables.excel import read_excel

    return read_excel(file.read(), options)


def _read_text(file: IO[bytes], suffix: str, options: Options) -> Table:
    text, details = decode(file.read())
    by_lines = suffix in (".jsonl", ".ndjson")
    if by_lines or suffix == ".json" or re.match(r'\s*(\{\s*"|\[\s*[-0-9\[{"])', text[:1000]):
        try:
            return read_json(text, options, by_lines=by_lines)
        except InputError:
            if suffix not in (".csv", ".tsv", ".txt"):
                raise
    from vestige.tables.delimited import read_delimited

    return read_delimited(text, details, options)
