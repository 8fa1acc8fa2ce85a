"""Running a study from start to finish."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from rich.console import Group, RenderableType

from vestige.api.results import Study
from vestige.errors import InputError
from vestige.files import PathLike, writing
from vestige.progress import progress_bar
from vestige.report.text import plain, printable, table
from vestige.study.engine.execution import Execution
from vestige.study.engine.jobs import Job, Outcomes
from vestige.study.engine.schedule import execute, survey
from vestige.study.engine.store import Store
from vestige.study.plan.classes import plan_classes
from vestige.study.plan.planned import Plan
from vestige.study.plan.records import plan_records
from vestige.study.plan.requests import plan_requests
from vestige.study.plan.setup import Setup, resolve
from vestige.study.results import delivery
from vestige.study.results.gather import gather
from vestige.study.spec.reading import read_study

_ONLY_DIFFICULTY = "These jobs measure the rows' difficulty. The others can be counted only after them."


@dataclass(frozen=True)
class DryRun:
    """What a study would do: how many jobs of each kind are `needed`, and how many are `cached`."""

    data: str
    warnings: list[str]
    needed: Counter[str]
    cached: Counter[str]

    def __rich__(self) -> RenderableType:
        jobs = table("Jobs", "Needed", "Cached")
        for kind in self.needed + self.cached:
            jobs.add_row(kind, str(self.needed[kind]), str(self.cached[kind]))
        needed, cached = (each["training"] + each["unlearning"] for each in (self.needed, self.cached))
        total = plain(f"Trainings, unlearning runs included: {needed} needed, {cached} cached.")
        warnings = [plain(f"Warning: {warning}", "yellow") for warning in self.warnings]
        return Group(plain(f"Data: {self.data}"), *warnings, jobs, total)


def run(
    study: PathLike | Mapping[str, object],
    out: PathLike | None = None,
    *,
    data_dir: PathLike | None = None,
    download: bool = False,
    store: PathLike | None = None,
    workers: int | None = None,
    threads: int | None = None,
    device: str | None = None,
    ray: str | None = None,
    gpus: float = 0,
    export_outputs: bool = False,
    dry_run: bool = False,
    progress: bool = True,
) -> Study | DryRun:
    """Compare unlearning methods, and write the results to `out`. Calling it again resumes.

    A method that fails becomes a cell in `result.failed`; it raises nothing.

    Args:
        study: A study file, a preset's name, or a study file's tables as a dictionary.
            There a method or a metric may also be the class, instance or function itself.
        data_dir: Where the data sets are.
        download: Whether to fetch an official data set that is missing.
        store: The folder of trained models, which studies may share. By default `out`/store.
        workers: How many jobs run at once. With 1, they run in this process.
        threads: Threads for each job. By default OMP_NUM_THREADS, or else its share of the cores.
        device: "cpu", "cuda", "cuda:N" or "mps". By default the best one present.
        ray: "local" to start Ray on loopback, or the address of a cluster.
        gpus: How many GPUs each Ray job reserves. It may be a fraction.
        export_outputs: Whether to write each model's outputs to `out`/outputs.
        dry_run: Whether only to check the study and count its jobs. Nothing is written.
        progress: Whether to draw progress, which appears only on a terminal.
    """
    if out is None and not dry_run:
        raise InputError("name a folder for the results with --out.")
    if (folder := Path(out or ".")).exists() and not folder.is_dir():
        raise InputError(f"{out}: is a file, but the results need a folder.")
    execution = Execution(workers, threads, device, ray, gpus)
    kept = Store(folder / "store" if store is None else Path(store))
    if dry_run:
        plan = plan_study(study, data_dir, download, kept)
        counts = survey(plan.goals, kept)
        warnings = plan.setup.warnings + ([] if plan.groups else [_ONLY_DIFFICULTY])
        return DryRun(str(plan.setup.data), warnings, counts.needed, counts.cached)
    setup = resolve(*read_study(study), data_dir, download)
    delivery.check_folder(folder, setup.data.source)
    kept.sweep()

    def carry_out(*goals: Job) -> Outcomes:
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        needed = survey(goals, kept).needed.total()
        place = execution if needed else Execution(workers=1)  # a finished study starts no worker, and no Ray
        with place.start(setup.context) as executor, progress_bar(needed, progress) as advance:
            return execute(goals, kept, executor, lambda job: advance(1, f"done: {printable(job.label)}"))

    plan = _plan(setup, carry_out)
    outcomes = carry_out(*plan.goals)
    repairs = [f"Damaged entries of the store were set aside and made again: {len(kept.damaged)}."]
    result = gather(plan, outcomes, repairs if kept.damaged else [])
    delivery.deliver(result, plan, outcomes, folder, kept, export=export_outputs)
    return result


def plan_study(
    study: PathLike | Mapping[str, object],
    data_dir: PathLike | None,
    download: bool,
    store: Store | None = None,
) -> Plan:
    """Check all that can be checked without running a job, and plan as far as the store allows."""
    setup = resolve(*read_study(study), data_dir, download)
    return _plan(setup, lambda job: survey([job], store).outcomes if store else {})


def _plan(setup: Setup, obtain: Callable[[Job], Outcomes]) -> Plan:
    delivery.check_figures(setup.file, setup.origin)
    if setup.file.classes is not None:
        return plan_classes(setup, setup.file.classes)
    if setup.file.records is not None:
        return plan_records(setup, setup.file.records)
    return plan_requests(setup, obtain)
