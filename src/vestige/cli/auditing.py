"""The commands that examine a model or its outputs: audit, column, probe, swap, recover and report."""

from pathlib import Path
from typing import Annotated

import typer

import vestige
from vestige.audits.classes.attacks.registry import ATTACKS, DEFAULT_ATTACK
from vestige.audits.records.swap.plan_files import plan_files
from vestige.audits.records.swap.splits import ALPHA
from vestige.cli.delivery import CHECK, DELIVERY, FILING, REPORT, deliver, say
from vestige.cli.flags import REQUIRED, Flag, Given, Groups, repeated, switch, with_flags
from vestige.cli.model_options import FORGET_IDS, LEDGER, MODEL_OPTIONS, DataArgument, ModelArgument
from vestige.errors import InputError
from vestige.files import check_targets

_FORGOTTEN = repeated("forgotten", "--forgotten", "CLASS", "A class that should be forgotten.")
_LABELS = Flag("labels", "FILE", "The rows' true classes, if the outputs lack them.", Path | None)
_SEED = Flag("seed", "N", "Fixes the result.", int, 0, least=0)
_TOLERANCE = Flag(
    "tolerance",
    "SIZE",
    "An advantage to stay below for no-leak-found. Without --original, 0.1.",
    float | None,
)
_RANDOM_SPLIT = switch("random_split", "You drew the forget set and the test set at random.")
_RECOVERY = [
    Flag("share", "SHARE", "The forgotten classes' expected total share of the rows.", float | None),
    Flag(
        "detection", "RULE", "How classes are detected: predictions, or paper for Eq. 8.", str, "predictions"
    ),
    Flag("kappa", "SHARE", "A class is suppressed below this fraction of its expected share.", float, 0.1),
    Flag(
        "threshold", "RULE", "How the paper's attack and the baselines cut: otsu, gmm or kmeans.", str, "otsu"
    ),
]
_READING: Groups = {
    "Reading a file of outputs, where it is ambiguous": [
        _LABELS,
        Flag("values", "KIND", "logits, log-probabilities, probabilities, percentages or losses."),
        Flag(
            "class_names", "A,B,…", "Every class, in the labels' order: cat,dog or 0..9 or a file of names."
        ),
        repeated("dropped", "--dropped", "CLASS", "One of --class-names that has no column."),
        switch("one_based", "Labels given as indices count from 1."),
        Flag("columns", "A,B,…", "The columns or array with the outputs: cat,dog or 'prob_*' or 2..11."),
        Flag("id_column", "NAME", "The column of row ids; '' for none."),
        Flag("label_column", "NAME", "The column of true classes; '' for none."),
        Flag("split_column", "NAME", "The column of retain, forget and test; '' for none."),
        Flag("group_column", "NAME", "The column that says whose each row is; '' for none."),
        Flag(
            "header",
            None,
            "Whether the first row names the columns.",
            bool | None,
            spelling="--header/--no-header",
        ),
        Flag("sheet", "NAME", "The sheet of an Excel workbook."),
    ]
}


def _names(groups: Groups) -> set[str]:
    return {flag.name for flags in groups.values() for flag in flags}


@with_flags(
    [
        _FORGOTTEN,
        Flag("original", "FILE", "The outputs before unlearning; with --data, that model."),
        repeated("references", "--reference", "FILE", "A retrained model's outputs on the same rows."),
        Flag("data", "DATA", "Audit a model itself, on its training data with rows marked test."),
        REPORT,
        CHECK,
    ],
    {
        "With --data": [
            FORGET_IDS,
            LEDGER,
            Flag("retrain", "N", "Train this many references.", int, 0, least=0),
        ],
        **DELIVERY,
        "Records and people": [
            _RANDOM_SPLIT,
            _TOLERANCE,
            Flag("exposure", "FILE", "Write the forgotten people, most exposed first, as CSV.", Path | None),
            switch("show_ids", "Name the most exposed in the JSON and the HTML report."),
            _SEED,
        ],
        "Recovering classes": [
            repeated("attacks", "--attack", "NAME", "A further attack, as module:Name."),
            *_RECOVERY,
            Flag("delta", "SHARE", "How far retain accuracy may move in a recovery (Eq. 2).", float, 0.05),
        ],
        **_READING,
        **{f"{title}, with --data": flags for title, flags in MODEL_OPTIONS.items()},
    },
    without=("output_name", "data_dir", "bfloat16", "batch_size"),
)
def audit(
    outputs: Annotated[str, typer.Argument(help="A model's outputs or losses; with --data, the model.")],
    **given: Given,
) -> None:
    """Tell whether a model forgot, or only hides what it knows.

    For example: vestige audit after.npz --original before.npz --reference retrained.npz
    """
    files, model = _names(_READING), _names(MODEL_OPTIONS)
    if misplaced := sorted(given.keys() & (files - model - {"labels"} if "data" in given else model - files)):
        wanted = "files of outputs" if "data" in given else "a model with its --data"
        raise InputError(f"--{misplaced[0].replace('_', '-')} is for {wanted}.")
    if "exposure" in given:
        given["most_listed"] = None
    deliver(vestige.audit, outputs=outputs, **given)


@with_flags(
    [
        Flag("data", "TABLE", "The held-out rows, with the column's true values.", Path, REQUIRED),
        Flag("name", "COLUMN", "The column that was to be forgotten.", str, REQUIRED),
        repeated("references", "--reference", "FILE", "The outputs of a model retrained without it."),
        REPORT,
        CHECK,
    ],
    {
        **DELIVERY,
        "The test": [
            Flag(
                "tolerance",
                "SIZE",
                "An excess to stay below for no-leak-found. By default 0.1.",
                float | None,
            ),
            _SEED,
        ],
        **_READING,
    },
)
def column(
    outputs: Annotated[Path, typer.Argument(help="The outputs on held-out rows.")],
    shuffled: Annotated[Path, typer.Argument(help="The same with the column shuffled.")],
    **given: Given,
) -> None:
    """Tell whether a model forgot one of its input columns."""
    deliver(vestige.audit_column, outputs=outputs, shuffled=shuffled, **given)


@with_flags(
    [
        Flag("forgotten", "CLASS", _FORGOTTEN.help, list[str], REQUIRED),
        Flag("original", "MODEL", "The model before unlearning, or its weights."),
        repeated("references", "--reference", "MODEL", "A retrained model."),
        REPORT,
        CHECK,
    ],
    {
        **DELIVERY,
        "The probes": [
            Flag("head", "NAME", "The last linear layer."),
            Flag("lr", "RATE", "The rate for relearning.", float, 0.01),
            Flag("max_steps", "N", "When relearning gives up.", int, 300),
            _SEED,
        ],
        **{title: flags for title, flags in MODEL_OPTIONS.items() if title != "Language models"},
    },
    without=("recipe", "dropped", "values", "regression", "output_name"),
)
def probe(model: ModelArgument, data: DataArgument, **given: Given) -> None:
    """Tell from a network's weights whether it forgot some classes."""
    deliver(vestige.probe, model=model, data=data, **given)


swap = typer.Typer(help="Test a method by exchanging its forget and test sets.", no_args_is_help=True)


@swap.command("plan")
@with_flags(
    [
        Flag("out", "DIR", "Where to write the two files.", Path, REQUIRED, "--out -o"),
        Flag("rows", "N", "The number of rows in the data set.", int | None),
        Flag("groups", "FILE", "Or whose each row is: one group a line, or the data's table.", Path | None),
        Flag("group_column", "NAME", "The column of --groups that holds them."),
    ],
    {
        "Drawing the split": [
            Flag("alpha", "SHARE", "The share of training rows to forget.", float, ALPHA),
            Flag(
                "within",
                "FILE",
                "Test inside a request: its people, or else its ids, one a line.",
                Path | None,
            ),
            Flag("calibration", "SHARE", "The share of rows to keep from both models.", float, 0.0),
            Flag("seed", "N", "Another seed gives another pair.", int, 0),
        ]
    },
)
def plan(**given: Given) -> None:
    """Write a random split and its swap, as two id,split files."""
    written = vestige.swap_plan(**given)
    typer.echo(written)
    for warning in written.warnings:
        typer.echo(f"Warning: {warning}", err=True)


@swap.command("score")
@with_flags(
    [
        repeated("plans", "--plan", "DIR", "Take a pair's splits from its plan."),
        repeated("originals", "--original", "FILE", "Each model's outputs before unlearning, in order."),
        REPORT,
        CHECK,
    ],
    {
        **DELIVERY,
        "The test": [
            _RANDOM_SPLIT,
            _TOLERANCE,
            Flag("sensitivity", "FILE", "An id,weight file: how much each record counts.", Path | None),
            Flag("shadow", "FILE", "A shadow model's outputs, on its own retain and test rows.", Path | None),
            repeated(
                "lira_shadows", "--lira-shadow", "FILE", "For U-LiRA, a model that unlearned another deal."
            ),
            _SEED,
        ],
        **_READING,
    },
)
def score(
    outputs: Annotated[
        list[Path],
        typer.Argument(metavar="FIRST SECOND", help="Two unlearned models' outputs. More pairs may follow."),
    ],
    **given: Given,
) -> None:
    """Give the Unlearning Quality, its interval and a verdict."""
    planned = [path for folder in given.get("plans", ()) for path in plan_files(folder)]
    check_targets([given.get("json"), given.get("report")], planned)
    deliver(vestige.swap_score, outputs=outputs, **given)


@with_flags(
    [
        Flag("out", "FILE", "The CSV file for the predictions.", Path, REQUIRED, "--out -o"),
        _FORGOTTEN,
        Flag("attack", "NAME", f"One of {', '.join(ATTACKS)}; or module:Name.", str, DEFAULT_ATTACK),
    ],
    {"Recovering classes": _RECOVERY, **_READING},
    without=("labels",),
)
def recover(
    outputs: Annotated[Path, typer.Argument(help="The model's logits or probabilities.")], **given: Given
) -> None:
    """Predict the forgotten classes again, without labels."""
    recovery = vestige.recover(outputs, **given)
    say(f"Read {outputs}: {recovery.reading}")
    for warning in recovery.warnings:
        say(f"Warning: {warning}", "yellow")
    say(repr(recovery))
    say(f"Wrote {given['out']}")


@with_flags(
    [
        Flag(
            "output",
            "FILE",
            "The HTML file. By default the result's name, with .html.",
            Path | None,
            spelling="--output -o",
        ),
        Flag("figures", "DIR", "Also save each figure as a file in this folder.", Path | None),
        Flag("figure_format", "KIND", "The format of those files: pdf or png.", str, "pdf"),
    ],
    FILING,
)
def report(
    result: Annotated[Path, typer.Argument(help="The JSON of an audit, receipt, probe, SWAP test or study.")],
    **given: Given,
) -> None:
    """Render a saved result as an HTML report."""
    page, *figures = vestige.write_report(result, **given)
    say(f"Report: {page}")
    for figure in figures:
        say(f"Figure: {figure}")
