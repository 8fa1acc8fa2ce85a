"""Running a study from start to finish."""

from collections.abc import Mapping
from pathlib import Path

from vestige.api.results import Study
from vestige.errors import InputError
from vestige.files import PathLike, writing
from vestige.progress import progress_bar
from vestige.report.text import printable
from vestige.study.engine.execution import Execution
from vestige.study.engine.jobs import Outcomes
from vestige.study.engine.schedule import execute, survey
from vestige.study.engine.store import Store
from vestige.study.plan.classes import plan_classes
from vestige.study.plan.planned import Plan
from vestige.study.plan.records import plan_records
from vestige.study.plan.requests import plan_requests
from vestige.study.plan.setup import resolve
from vestige.study.results import delivery
from vestige.study.results.gather import gather
from vestige.study.spec.reading import read_study


def run(
    study: PathLike | Mapping[str, object],
    out: PathLike,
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
    progress: bool = True,
) -> Study:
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
        progress: Whether to draw progress, which appears only on a terminal.
    """
    execution = Execution(workers, threads, device, ray, gpus)
    plan = plan_study(study, data_dir, download)
    return carry_out(
        plan, store_of(out, store), execution, Path(out), export=export_outputs, progress=progress
    )


def plan_study(study: PathLike | Mapping[str, object], data_dir: PathLike | None, download: bool) -> Plan:
    """Check everything that can be checked before a job runs."""
    setup = resolve(*read_study(study), data_dir, download)
    if setup.file.classes is not None:
        plan = plan_classes(setup, setup.file.classes)
    elif setup.file.records is not None:
        plan = plan_records(setup, setup.file.records)
    else:
        plan = plan_requests(setup)
    delivery.check_figures(plan)
    return plan


def store_of(out: PathLike, store: PathLike | None) -> Store:
    if Path(out).exists() and not Path(out).is_dir():
        raise InputError(f"{out}: is a file, but the results need a folder.")
    return Store(Path(out, "store") if store is None else Path(store))


def as_far_as_stored(plan: Plan, store: Store) -> Plan:
    """The plan, with the part that waits for the rows' difficulty if the store has that."""
    return plan if plan.first is None else plan.continued(survey([plan.first], store).outcomes)


def carry_out(
    plan: Plan,
    store: Store,
    execution: Execution,
    out: Path,
    *,
    export: bool = False,
    progress: bool = True,
    command: str | None = None,
) -> Study:
    delivery.check_folder(out, plan.setup.data.source)
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
    store.sweep()
    plan = as_far_as_stored(plan, store)
    outcomes = _execute(plan, store, execution, progress)
    if plan.rest is not None:
        plan = plan.continued(outcomes)
        outcomes = _execute(plan, store, execution, progress)
    repairs = [f"Damaged entries of the store were set aside and made again: {len(store.damaged)}."]
    result = gather(plan, outcomes, repairs if store.damaged else [], command)
    delivery.deliver(result, plan, outcomes, out, store, export=export)
    return result


def _execute(plan: Plan, store: Store, execution: Execution, progress: bool) -> Outcomes:
    needed = survey(plan.goals, store).needed
    if not needed:  # so that a finished study starts no worker, and no Ray
        execution = Execution(workers=1)
    with execution.start(plan.setup.context) as executor, progress_bar(needed.total(), progress) as advance:
        return execute(
            plan.goals, store, executor, lambda job, _: advance(1, f"done: {printable(job.label)}")
        )
