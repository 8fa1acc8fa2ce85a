"""`vestige demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from vestige.report.text import percent, plain, table, with_interval


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to leave the files.")] = Path(
        "vestige-demo"
    ),
) -> None:
    """Train a small network on digits, make it forget, and audit it."""
    from vestige.demo.digits import FORGOTTEN, class_audits, swap_tests

    console = Console(highlight=False)
    console.print(f"Training on handwritten digits, then forgetting the digit {FORGOTTEN} in three ways…\n")
    with console.status("Training five networks, and auditing"):
        audits = dict(class_audits(out))
    classes = table("forget accuracy", "as claimed", "recovered", "from references", "verdict")
    for name, audit in audits.items():
        figures = audit.before.forget_accuracy, audit.attacks[audit.attack].forget_accuracy
        usual = [other.attacks[audit.attack].forget_accuracy or 0 for other in audit.references]
        classes.add_row(name, *map(percent, figures), f"{min(usual):.0%} to {max(usual):.0%}", audit.verdict)
        audit.report(out / f"{name}.html")
    console.print(classes)
    console.print(
        "\nAn attack gets much of a digit back even after retraining, by an amount that varies with the "
        "seed. So a verdict rests on what the model holds beyond the references. The reports show it."
    )

    console.print("\nThe SWAP test, on single records of a model that memorises…\n")
    records = table("records forgotten by", "Unlearning Quality (1 is best)", "verdict")
    with console.status("Training six networks"):
        for name, swap in swap_tests():
            records.add_row(name, with_interval(swap.quality_interval), swap.verdict)
    console.print(records)

    again = ["vestige", "audit", str(out / "bias-shift.npz"), "--reference", str(out / "retrained-1.npz")]
    console.print()
    console.print(plain(f"Try next: {shlex.join(again)}"), soft_wrap=True)
    console.print(plain(f"Report: {out / 'random-labels.html'}"), soft_wrap=True)
