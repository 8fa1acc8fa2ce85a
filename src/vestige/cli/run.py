"""`vestige run`."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from vestige.cli.delivery import command_line
from vestige.errors import InputError, require_extra
from vestige.report.text import plain, table

if TYPE_CHECKING:
    from vestige.study.engine.schedule import JobCounts

_FAILED_CELLS = 4
_INTERRUPTED = 130


def command(
    study: Annotated[
        str, typer.Argument(metavar="STUDY.toml|PRESET", help="`vestige list` names the presets.")
    ],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where the results go.")] = None,
    data_dir: Annotated[Path | None, typer.Option(metavar="DIR", help="Where the data sets are.")] = None,
    download: Annotated[bool, typer.Option("--download", help="Fetch a data set that is missing.")] = False,
    store: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A store to share between runs. Default: in --out.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Jobs at once. Default: one a core, or one a GPU.")
    ] = None,
    threads: Annotated[
        int | None, typer.Option(metavar="N", help="Threads a job. Default: OMP_NUM_THREADS, or its share.")
    ] = None,
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="cpu, cuda, cuda:N or mps. Default: the best present.")
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on Ray: local, or a cluster's address.")
    ] = None,
    gpus: Annotated[float, typer.Option(metavar="N", help="GPUs that each Ray job reserves.")] = 0,
    export_outputs: Annotated[
        bool, typer.Option("--export-outputs", help="Also write each model's outputs, for vestige audit.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the study and count its jobs.")] = False,
) -> None:
    """Compare unlearning methods. Run the same command again to resume."""
    require_extra("torch", "train", "vestige run")
    from vestige.study.engine.execution import Execution
    from vestige.study.engine.schedule import survey
    from vestige.study.run import as_far_as_stored, carry_out, plan_study, store_of

    gc.freeze()  # else Python spends a second, on its way out, looking for garbage among these imports
    if out is None and not dry_run:
        raise InputError("name a folder for the results with --out.")
    console = Console(highlight=False)
    try:
        execution = Execution(workers, threads, device, ray, gpus)
        kept = store_of(out or ".", store)
        plan = as_far_as_stored(plan_study(study, data_dir, download), kept)
        counts = survey(plan.goals, kept)
        if dry_run or out is None:
            console.print(plain(f"Data: {plan.setup.data}"), soft_wrap=True)
            for warning in plan.setup.warnings:
                console.print(plain(f"Warning: {warning}", "yellow"))
            _print_survey(console, counts)
            if plan.rest is not None:
                console.print("These measure the rows' difficulty. The other jobs can be counted only then.")
            return
        Console(stderr=True, highlight=False).print(_trainings(counts))
        result = carry_out(plan, kept, execution, out, export=export_outputs, command=command_line())
    except KeyboardInterrupt:
        typer.echo("Stopped. Finished jobs are kept: run the same command again to resume.", err=True)
        raise typer.Exit(_INTERRUPTED) from None
    console.print(result.__rich__())
    console.print(plain(f"Results, tables and report.html are in {out}"), soft_wrap=True)
    if result.failed:
        raise typer.Exit(_FAILED_CELLS)


def _print_survey(console: Console, counts: "JobCounts") -> None:
    jobs = table("Jobs", "Needed", "Cached")
    for kind in counts.needed + counts.cached:
        jobs.add_row(kind, str(counts.needed[kind]), str(counts.cached[kind]))
    console.print(jobs, _trainings(counts))


def _trainings(counts: "JobCounts") -> str:
    needed, cached = (each["training"] + each["unlearning"] for each in (counts.needed, counts.cached))
    return f"Trainings, unlearning runs included: {needed} needed, {cached} cached."
