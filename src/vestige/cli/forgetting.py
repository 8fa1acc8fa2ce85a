"""The commands that train or run a model: unlearn, verify, request, retrain and predict."""

import shlex
from pathlib import Path

from rich.console import Console

import vestige
from vestige.api.unlearn import REPORT_FILE
from vestige.cli.delivery import CHECK, DELIVERY, REPORT, deliver, exit_by, say
from vestige.cli.flags import REQUIRED, Flag, Given, switch, with_flags
from vestige.cli.model_options import (
    GROUP_COLUMN,
    LABEL_COLUMN,
    MODEL_OPTIONS,
    REQUEST,
    DataArgument,
    ModelArgument,
    assignments,
)
from vestige.folders import private_twin
from vestige.models.naming import fit_in_words
from vestige.plurals import counted

_FOLDER = Flag("out", "DIR", "A new folder for the results.", Path, REQUIRED, "--out -o")
_NOT_FOR_TRAINING = ("dropped", "values", "output_name")


def _settings(texts: list[str]) -> dict[str, object]:
    return assignments("--set", ",".join(texts))


@with_flags(
    [_FOLDER, *REQUEST, CHECK],
    {
        "An approximate method, in place of the default": [
            Flag("method", "NAME", "One from `vestige list`, or module:Name."),
            Flag(
                "settings",
                "LIST",
                "Its settings: epochs=3,lr=5e-5",
                list[str] | None,
                None,
                "--set",
                parse=_settings,
            ),
            Flag(
                "stop",
                None,
                "Let the stop rule find the rate and epochs, as by default.",
                bool | None,
                None,
                "--stop/--no-stop",
            ),
            Flag("seed", "N", "Fixes the result.", int, 0, least=0),
        ],
        **MODEL_OPTIONS,
    },
    _NOT_FOR_TRAINING,
)
def unlearn(
    model: ModelArgument, data: DataArgument, *, out: Path, check: bool = False, **given: Given
) -> None:
    """Make a model forget people, rows or classes, and check it.

    For example: vestige unlearn model.txt orders.csv --group-column customer --forget-ids leavers.txt -o new
    """
    result = vestige.unlearn(model, data=data, out=out, **given)
    rows = result.record.rows
    private = out.with_name(private_twin(out).name) if out.name else private_twin(out)
    say(
        f"Forgot {counted(rows['forget'], 'training row')} by {result.method} in {result.record.seconds:g} "
        f"s, and kept {rows['retain']:,}."
    )
    for note in result.notes:
        say(note, "yellow")
    if result.audit is not None:
        Console(highlight=False).print(result.audit)
    holds_them = result.verdict == "leak" or (result.audit and result.audit.code == "lists-their-values")
    say(f"Wrote the model to {out}{'' if holds_them else ', which can be passed on'}.")
    report = "" if result.audit is None else f" and {REPORT_FILE}"
    say(f"Keep {private} private: it holds the ledger{report}, and the next request needs it.")
    if failed := "method" not in given and result.verdict == "leak":
        say("The new model still leaks. Do not put it into service.", "red")
    if check or failed:
        exit_by(result.verdict or "inconclusive")


@with_flags(
    [*REQUEST, REPORT],
    {**DELIVERY, **MODEL_OPTIONS},
    (*_NOT_FOR_TRAINING, "recovery_lr", "check", "fail_on", "method"),
)
def verify(model: ModelArgument, data: DataArgument, **given: Given) -> None:
    """Prove an erasure by training the model again.

    Exits 0 if it is proven, 1 for a leak, and 3 otherwise.
    """
    deliver(vestige.verify, model=model, data=data, check=True, **given)


@with_flags(
    [
        Flag("ledger", "FILE", "The ledger to add to, or to start.", Path, REQUIRED),
        *REQUEST,
        Flag("name", "TEXT", "A ticket's number, for receipts."),
        switch("deleted", "Take ids whose rows are gone already."),
    ]
)
def request(data: DataArgument, **given: Given) -> None:
    """Add a request to a ledger, for vestige verify. Do it before you delete the rows."""
    entry = vestige.request(data, **given)
    say(f"Added the request to {given['ledger']}. Rows that it matches: {entry.rows:,}.")
    if entry.unmatched:
        say(f"Ids that match no row: {entry.unmatched:,} of {len(entry.ids):,}.", "yellow")


@with_flags(
    [_FOLDER, *REQUEST],
    {
        "The references": [
            Flag("count", "N", "How many to train.", int, 3, least=1),
            switch("keep", "Save each model too, for vestige probe."),
            Flag("seed", "N", "The first one's seed; the others count up.", int, 1, least=0),
        ],
        **MODEL_OPTIONS,
    },
    _NOT_FOR_TRAINING,
)
def retrain(model: ModelArgument, data: DataArgument, *, out: Path, seed: int = 1, **given: Given) -> None:
    """Train an audit's references, without what is to be forgotten."""
    made = vestige.retrain(model, data, out=out, seed=seed, **given)
    paths = [out / f"reference-{seed + number}.npz" for number in range(len(made))]
    for path, outputs in zip(paths, made, strict=True):
        say(f"{path.name}: {fit_in_words(outputs).lower()} on the {len(outputs):,} audited rows.")
    for warning in dict.fromkeys(warning for outputs in made for warning in outputs.warnings):
        say(warning, "yellow")
    say(f"Give vestige audit: {shlex.join(word for path in paths for word in ('--reference', str(path)))}")


@with_flags(
    [
        Flag("out", "FILE", "The outputs file: .npz, .csv or .parquet.", Path, REQUIRED, "--out -o"),
        LABEL_COLUMN,
        GROUP_COLUMN,
        Flag("part", "NAME", "train, test or all. By default the held-out rows, if there are both."),
        switch("features", "Also write the input of the model's last linear layer."),
    ],
    {
        **MODEL_OPTIONS,
        "Language models": [
            *MODEL_OPTIONS["Language models"],
            Flag("replies", "FILE", "Keep its replies in this private CSV file.", Path | None),
        ],
    },
    without=("recipe",),
)
def predict(model: ModelArgument, data: DataArgument, **given: Given) -> None:
    """Run a model over data, and save its outputs for an audit."""
    outputs = vestige.predict(model, data, **given)
    say(f"Ran the {outputs.source.reading}.")
    for warning in outputs.warnings:
        say(f"Warning: {warning}", "yellow")
    say(f"{fit_in_words(outputs)}. Wrote {given['out']}")
