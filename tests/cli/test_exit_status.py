"""Status 1 means a leak and nothing else."""

import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import typer

from vestige import InputError
from vestige.cli import main


def wrapped(cause):
    error = InputError("the model failed on a batch")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("raised", "status", "lines"),
    [
        (typer.Exit(1), 1, 0),
        (typer.Exit(3), 3, 0),
        (KeyboardInterrupt(), 130, 0),
        (InputError("has no class 'out of memory'"), 2, 1),
        (PermissionError(13, "Permission denied", "cache"), 2, 1),
        (MemoryError(), 71, 1),
        (wrapped(MemoryError()), 71, 1),
        (wrapped(RuntimeError("DefaultCPUAllocator: can't allocate memory")), 71, 1),
        (RuntimeError("CUDA out of memory. Tried to allocate 2 GiB"), 71, 1),
        (pl.exceptions.PanicException("could not spawn threads"), 71, 1),
        (pl.exceptions.PanicException("index out of bounds"), 70, None),
        (SystemExit(1), 70, None),
        (SystemExit("a user's module gave up"), 70, None),
        (EOFError(), 70, None),
        (ZeroDivisionError(), 70, None),
    ],
    ids=repr,
)
def test_statuses(cli, monkeypatch, raised, status, lines):
    def command():
        raise raised

    app = typer.Typer(pretty_exceptions_enable=False)
    app.command()(command)
    monkeypatch.setattr(main, "_application", lambda word: app)
    done = cli()
    assert done.status == status
    assert "Traceback" in done.err if lines is None else len(done.err.strip().splitlines()) == lines


@pytest.mark.parametrize("flags", [[], ["--json", "-"]])
def test_a_closed_pipe_is_no_leak(tmp_path, flags):
    y = np.arange(90) % 3
    np.savez(tmp_path / "o.npz", logits=np.random.default_rng(0).normal(size=(90, 3)) + 4 * np.eye(3)[y], y=y)
    reader, writer = os.pipe()
    os.close(reader)
    words = [sys.executable, "-c", "from vestige.cli.main import main; main()", "audit", "o.npz", "--check"]
    done = subprocess.run([*words, *flags], cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
@pytest.mark.parametrize(
    ("ending", "status", "message"),
    [
        (">/dev/full", 2, "error: the output cannot be written: No space left on device.\n"),
        ("--json - >/dev/full", 2, "error: the output cannot be written: No space left on device.\n"),
        ("--json - >&-", 2, "error: standard output is closed. Give --json a file's name.\n"),
        (">&-", 3, ""),
    ],
)
def test_a_full_or_closed_output_is_no_leak_and_no_crash(tmp_path, ending, status, message):
    np.savez(tmp_path / "o.npz", logits=np.random.default_rng(0).normal(size=(90, 3)))
    line = f"'{sys.executable}' -c 'from vestige.cli.main import main; main()' audit o.npz --check {ending}"
    done = subprocess.run(line, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (status, message)
