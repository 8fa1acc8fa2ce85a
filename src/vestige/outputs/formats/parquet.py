"""Parquet, decoded in a child process.

On some damaged files Polars aborts the whole interpreter, which no handler can catch. The child takes
the file on standard input and answers in Arrow's format, or with status 2 and a message.
"""

import os
import subprocess
import sys

import polars as pl

from vestige.errors import InputError
from vestige.outputs.limits import check_bytes, check_cells
from vestige.outputs.parts import decoding


def read_parquet(content: bytes) -> pl.DataFrame:
    # The child sees this process's packages, but never the current folder.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    command = [sys.executable, "-P", "-m", __name__]
    child = subprocess.run(command, input=content, capture_output=True, env=environment, check=False)
    if child.returncode == 2:
        raise InputError(child.stdout.decode(errors="replace"))
    if child.returncode != 0:
        raise InputError("cannot be read as Parquet; it is damaged, or too large for this machine's memory.")
    return pl.read_ipc_stream(child.stdout)


def decode_parquet(content: bytes) -> pl.DataFrame:
    with decoding("Parquet"):
        lazy = pl.scan_parquet(content)
        rows = lazy.select(pl.len()).collect().item()
        schema = lazy.collect_schema()
        check_cells((rows, len(schema)))
        lists = [name for name, dtype in schema.items() if isinstance(dtype, pl.List | pl.Array)]
        if lists and rows:
            first = lazy.select(lists).head(1).collect().row(0)
            check_cells((rows, len(schema) - len(lists) + sum(len(cell or ()) for cell in first)))
        frame = lazy.collect()
    check_bytes(int(frame.estimated_size()))
    return frame


if __name__ == "__main__":
    try:
        decode_parquet(sys.stdin.buffer.read()).write_ipc_stream(sys.stdout.buffer)
    except InputError as error:
        sys.stdout.buffer.write(str(error).encode())
        sys.exit(2)
