"""What a replay costs beside one fit, and what a long ledger adds."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir

import numpy as np
import polars as pl

import vestige
from benchmarks.timing import Row

ROWS, FEATURES, ROWS_A_PERSON, ERASED = 1_000_000, 20, 4, 100_000
# As its owner would train it: from the file, with LightGBM's defaults.
FIT = """
import lightgbm, polars as pl
table = pl.read_{kind}("table.{kind}")
x = table.drop("customer", "label")
rows = lightgbm.Dataset(x.to_numpy(), table["label"].to_numpy(), feature_name=x.columns)
lightgbm.train({{"objective": "binary", "verbose": -1, "num_threads": 1}}, rows).save_model("model.txt")
"""
VERIFY = """
import vestige
assert vestige.verify("model.txt", "table.{kind}", ledger="{ledger}.jsonl").verdict == "no-leak-found"
"""
# A child's peak starts at its parent's size, so a small process stands between.
USAGE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
    "print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        _write()
        for kind in ("parquet", "csv"):
            fit, short = _cost(FIT.format(kind=kind)), _cost(VERIFY.format(kind=kind, ledger="short"))
            work = f"`verify` on {ROWS:,} rows in {kind}, against loading them and one fit"
            yield Row(f"{work}: CPU time", short[0], fit[0], short[0] / fit[0], 2.5, at_most=True)
            yield Row(f"{work}: peak memory", short[1], fit[1], short[1] / fit[1], 2, at_most=True, unit="MB")
            if kind == "parquet":
                long = _cost(VERIFY.format(kind=kind, ledger="long"))[0]
                work = f"The same with {ERASED:,} people in the ledger, against one"
                yield Row(work, long, short[0], long / short[0], 1.1, at_most=True)


def _write() -> None:
    generator = np.random.default_rng(0)
    x = generator.standard_normal((ROWS, FEATURES)).round(3)
    labels = (x[:, :5].sum(axis=1) + generator.standard_normal(ROWS) > 0).astype(int)
    names = pl.Series([f"c{number}@example.com" for number in range(ROWS // ROWS_A_PERSON + ERASED)])
    table = pl.DataFrame(x).with_columns(customer=names[np.arange(ROWS) // ROWS_A_PERSON], label=labels)
    table.write_parquet("table.parquet")
    table.write_csv("table.csv")
    erased = pl.DataFrame({"customer": names[-ERASED:], "x": 0.5})
    for ledger, people in (("short", erased[:1]), ("long", erased)):
        vestige.request(
            people, ledger=f"{ledger}.jsonl", forget_ids=people["customer"], group_column="customer"
        )


def _cost(script: str) -> tuple[float, float]:
    command = [sys.executable, "-c", USAGE, sys.executable, "-c", script]
    seconds, peak = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()
    return float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6
