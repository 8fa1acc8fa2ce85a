"""Parquet, decoded in a child process.

On some damaged files Polars aborts the whole interpreter, which no handler can catch. The child takes
the file on standard input and answers in Arrow's format, or with status 2 and a message.
"""

import os
import subprocess
import sys

import polars as pl

from vestige.errors import InputError
from vestige.outputs.parts import decoding
from vestige.tables.limits import check_bytes, check_cells
from vestige.tables.parquet_footer import declared_sizes


def read_parquet(content: bytes) -> pl.DataFrame:
    with decoding("Parquet"):
        values, size = declared_sizes(content)
        check_cells((values,))
        check_bytes(size)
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
    """Checks the sizes again, as a damaged footer may understate them."""
    with decoding("Parquet"):
        lazy = pl.scan_parquet(content)
        check_cells((lazy.select(pl.len()).collect().item(), len(lazy.collect_schema())))
        frame = lazy.collect()
    check_bytes(int(frame.estimated_size()))
    return frame


if __name__ == "__main__":
    try:
        decode_parquet(sys.stdin.buffer.read()).write_ipc_stream(sys.stdout.buffer)
    except InputError as error:
        sys.stdout.buffer.write(str(error).encode())
        sys.exit(2)
