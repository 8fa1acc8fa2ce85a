from dataclasses import dataclass
from typing import ClassVar

from vestige.study.engine.jobs import Artifact, Failure, Job, WorkerContext
from vestige.study.engine.local import InProcess
from vestige.study.engine.schedule import execute, survey
from vestige.study.engine.store import Store


@dataclass(frozen=True)
class Add:
    kind: ClassVar[str] = "add"
    file: ClassVar[str] = "sum"
    amount: int
    version: int = 1

    def key(self):
        return {"amount": self.amount}

    def run(self, inputs, context):
        if self.amount == -1:
            raise MemoryError("no room")
        if self.amount == -2:
            return Artifact(facts={"failure": "diverged"})
        total = self.amount + sum(map(int, inputs.values()))
        return Artifact(str(total).encode(), {"score": total})


def add(amount, *parents, **options):
    return Job(f"add {amount}", (Add(amount),), dict(zip("abc", parents, strict=False)), **options)


def run(goals, folder):
    ran = []
    executor = InProcess(WorkerContext(data=None, threads=1))
    outcomes = execute(goals, Store(folder), executor, lambda job: ran.append(job.label))
    return [outcomes[goal] for goal in goals], ran


def test_equal_jobs_run_once_and_only_new_ones_run_again(tmp_path):
    goals = [add(10, add(1)), add(20, add(1))]
    assert survey(goals, Store(tmp_path)).needed == {"add": 3}
    outcomes, ran = run(goals, tmp_path)
    assert ([each.read() for each in outcomes], ran) == ([b"11", b"21"], ["add 1", "add 10", "add 20"])

    goals.append(add(30, add(1)))
    counts = survey(goals, Store(tmp_path))
    assert (counts.needed, counts.cached) == ({"add": 1}, {"add": 3})
    assert run(goals, tmp_path)[1] == ["add 30"]


def test_a_job_is_keyed_on_its_parents_content_and_its_version(tmp_path):
    run([add(10, add(3))], tmp_path)
    assert run([add(10, add(2, add(1)))], tmp_path)[1] == ["add 1", "add 2"]
    assert run([add(10, add(4))], tmp_path)[1] == ["add 4", "add 10"]
    assert run([Job("newer", (Add(3, version=2),))], tmp_path)[1] == ["newer"]


def test_a_failure_reaches_only_what_depends_on_it(tmp_path):
    broken, sound = add(-1), add(1)
    goals = [
        add(5, broken, sound),
        add(6, broken, sound, optional_inputs=True),
        add(7, broken, optional_inputs=True),
    ]
    (strict, optional_inputs, empty), _ = run(goals, tmp_path)
    assert strict == empty == Failure("add -1: MemoryError: no room")
    assert optional_inputs.read() == b"7"


def test_divergence_is_remembered_but_an_accident_is_tried_again(tmp_path):
    goals = [add(-1), add(-2)]
    run(goals, tmp_path)
    outcomes, ran = run(goals, tmp_path)
    assert (outcomes[1], ran) == (Failure("add -2: diverged"), ["add -1"])


def test_the_best_trial_picks_the_candidate(tmp_path):
    candidates = (Add(100), Add(200), Add(300))
    (chosen, hopeless), _ = run(
        [
            Job("search", candidates, trials=(add(-2), add(9), add(8))),
            Job("search", candidates, trials=(add(-2), add(-1), add(-1))),
        ],
        tmp_path,
    )
    assert chosen.read() == b"200"
    assert hopeless == Failure("every trial of the search failed. The first: add -2: diverged")


def test_an_open_search_keeps_every_candidate(tmp_path):
    candidates = (Add(100), Add(200))
    run([add(100), add(200), add(300), add(1), add(2)], tmp_path)
    decided, still_open = (Job("search", candidates, trials=(add(1), add(last))) for last in (2, 3))
    assert [len(survey([job], Store(tmp_path)).keys) for job in (decided, still_open)] == [2 + 1, 1 + 2]
