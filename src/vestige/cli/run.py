"""`vestige run`."""

import gc
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

import vestige
from vestige.api.results import Study
from vestige.cli.delivery import command_line, say
from vestige.cli.flags import Flag, Given, switch, with_flags
from vestige.errors import require_extra

_FAILED_CELLS = 4


@with_flags(
    [
        Flag("out", "DIR", "Where the results go.", Path | None),
        switch("dry_run", "Check the study and count its jobs."),
        Flag("data_dir", "DIR", "Where the data sets are.", Path | None),
        switch("download", "Fetch a data set that is missing."),
        Flag("store", "DIR", "A store to share between runs. Default: in --out.", Path | None),
        switch("export_outputs", "Also write each model's outputs, for vestige audit."),
    ],
    {
        "Where the jobs run": [
            Flag("workers", "N", "Jobs at once. Default: one a core, or one a GPU.", int | None),
            Flag("threads", "N", "Threads a job. Default: OMP_NUM_THREADS, or its share.", int | None),
            Flag("device", "NAME", "cpu, cuda, cuda:N or mps. Default: the best present."),
            Flag("ray", "ADDRESS", "Run on Ray: local, or a cluster's address."),
            Flag("gpus", "N", "GPUs that each Ray job reserves.", float, 0),
        ]
    },
)
def command(
    study: Annotated[
        str, typer.Argument(metavar="STUDY.toml|PRESET", help="`vestige list` names the presets.")
    ],
    **given: Given,
) -> None:
    """Compare unlearning methods. Run the same command again to resume."""
    require_extra("torch", "train", "vestige run")
    run = vestige.run
    gc.freeze()  # else Python spends a second, on its way out, looking for garbage among those imports
    try:
        result = run(study, **given)
    except KeyboardInterrupt:
        typer.echo("Stopped. Finished jobs are kept: run the same command again to resume.", err=True)
        raise
    Console(highlight=False).print(result)
    if isinstance(result, Study):
        provenance = result.provenance.model_copy(update={"command": command_line()})
        result.model_copy(update={"provenance": provenance}).save(given["out"] / "results.json")
        say(f"Results, tables and report.html are in {given['out']}")
        if result.failed:
            raise typer.Exit(_FAILED_CELLS)
