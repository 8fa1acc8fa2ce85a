"""`python -m benchmarks [TOPIC ...]`: each piece of work beside its baseline, as a Markdown table."""

import importlib
import os
import platform
import sys

from benchmarks.timing import Skipped

TOPICS = ("audits", "records", "erasure", "prediction", "language", "training", "study")

if __name__ == "__main__":
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| Work | Ours | Baseline | Ratio | Target | Holds |\n|---|---|---|---|---|---|")
    for topic in sys.argv[1:] or TOPICS:
        for row in importlib.import_module(f"benchmarks.{topic}").rows():
            if isinstance(row, Skipped):
                print(f"| {row.work} | | | | | skipped: {row.reason} |", flush=True)
                continue
            figures = [
                f"{value:.3g} {row.unit}" if value < 999 else f"{value:.0f} {row.unit}"
                for value in (row.ours, row.baseline)
            ]
            cells = [row.work, *figures, f"{row.ratio:.2f}", "", ""]
            if row.target is not None:
                target = f"{'≤' if row.at_most else '≥'} {row.target:g}"
                cells[-2:] = target, "yes" if row.holds else "**no**"
            print("| " + " | ".join(cells) + " |", flush=True)
