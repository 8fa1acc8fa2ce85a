"""`vestige demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from threadpoolctl import threadpool_limits

from vestige.errors import require_extra
from vestige.report.text import percent, plain, table


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to leave the files.")] = Path(
        "vestige-demo"
    ),
    language: Annotated[
        bool, typer.Option("--language", help="Use a language model, which is downloaded from Hugging Face.")
    ] = False,
) -> None:
    """Bring a hidden class back, and prove one customer's erasure."""
    console = Console(highlight=False)
    audited, reference, report = _language(out / "language", console) if language else _digits(out, console)
    again = ["vestige", "audit", str(audited), "--reference", str(reference)]
    again += ["--random-split"] if language else []
    console.print()
    console.print(plain(f"Try next: {shlex.join(again)}"), soft_wrap=True)
    console.print(plain(f"Report: {report}"), soft_wrap=True)


def _digits(out: Path, console: Console) -> tuple[Path, Path, Path]:
    from vestige.demo.digits import FORGOTTEN, class_audits

    console.print(f"Training on handwritten digits, then forgetting the digit {FORGOTTEN} in three ways…\n")
    # On so few rows threads only wait for each other, and for minutes if the machine is busy.
    with console.status("Training the networks, and auditing"), threadpool_limits(1):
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

    _customer(out, console)
    return out / "bias-shift.npz", out / "retrained-1.npz", out / "random-labels.html"


def _customer(out: Path, console: Console) -> None:
    from vestige.demo.customers import receipts

    console.print("\nErasing one of a shop's 1,000 customers, and proving it by training again…\n")
    found = table("model", "their rows in the table", "verdict")
    with threadpool_limits(1):
        for name, receipt in receipts(out):
            found.add_row(name, str(receipt.erased_rows), receipt.verdict)
    receipt.report(out / "receipt.html")
    console.print(found)
    console.print()
    console.print(plain(f"Receipt: {out / 'receipt.html'}"), soft_wrap=True)


def _language(out: Path, console: Console) -> tuple[Path, Path, Path]:
    for package in ("torch", "transformers"):
        require_extra(package, "hf", "The language demo")
    from vestige.demo.language import ATTACKS, BASE, BASE_SIZE, auc, intact, open_base, text_audits

    console.print(
        f"This downloads {BASE} ({BASE_SIZE}) from huggingface.co, unless it is in your cache. It then takes "
        "a few minutes on a CPU.\n"
    )
    out.mkdir(parents=True, exist_ok=True)  # fails now, and not after the training
    found = table("model", "answers intact", "AUC", "tuned", "relearnt", "quantised", "verdict")
    reasons = []
    for name, losses, audit in text_audits(open_base(), out, lambda step: console.print(f"{step}…")):
        areas = [auc(losses, values) for values in (losses.loss, *(losses.scores[each] for each in ATTACKS))]
        found.add_row(
            name, percent(intact(losses, "forget")), *(f"{area:.2f}" for area in areas), audit.verdict
        )
        reasons.append(f"{name}: {audit.reason}")
        audit.report(out / f"{name}.html")
    console.print()
    console.print(found)
    console.print(plain("\n".join(["", *reasons])))
    console.print(
        "\nThe AUC says how well the loss tells forgotten facts from unseen ones, before and after each "
        "attack: 0.5 is chance. A verdict rests on the strongest attack on any score, not only the loss. The "
        "two-sided one also finds facts that were forgotten too hard. So few facts can show a leak, but "
        "cannot clear a model."
    )
    return out / "npo.npz", out / "retrained.npz", out / "npo.html"
