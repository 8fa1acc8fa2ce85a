"""`vestige demo`."""

import shlex
from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer
from rich.console import Console

from vestige.errors import require_extra
from vestige.report.text import percent, plain, table, with_interval


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to leave the files.")] = Path(
        "vestige-demo"
    ),
) -> None:
    """Train a small network on digits, make it forget, and audit it."""
    require_extra("torch", "train", "The demo")
    from vestige.demo import FORGOTTEN, class_audits, swap_tests

    console = Console(highlight=False)
    console.print(f"Training on handwritten digits, then forgetting the digit {FORGOTTEN} in three ways…\n")
    audits = dict(class_audits(out))
    classes = table("forget accuracy", "as claimed", "recovered", "from references", "verdict")
    for name, audit in audits.items():
        retrained = fmean(other.attacks[audit.attack].forget_accuracy or 0 for other in audit.references)
        figures = audit.before.forget_accuracy, audit.attacks[audit.attack].forget_accuracy, retrained
        classes.add_row(name, *map(percent, figures), audit.verdict)
        audit.report(out / f"{name}.html")
    console.print(classes)
    console.print("\nAn attack gets some of a class back even after retraining. Only the excess is a leak.")

    console.print("\nThe SWAP test, on single records of a model that memorises…\n")
    records = table("records forgotten by", "Unlearning Quality (1 is best)", "verdict")
    for name, swap in swap_tests():
        records.add_row(name, with_interval(swap.quality_interval), swap.verdict)
    console.print(records)

    again = ["vestige", "audit", str(out / "bias-shift.npz"), "--reference", str(out / "retrained-1.npz")]
    console.print()
    console.print(plain(f"Try next: {shlex.join(again)}"), soft_wrap=True)
    console.print(plain(f"Report: {out / 'random-labels.html'}"), soft_wrap=True)
