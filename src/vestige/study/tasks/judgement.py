"""What judging jobs store, and the one score by which every method's search is decided."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from vestige.results.base import Record, Verdict
from vestige.stats.arrays import Floats, Ints, Mask
from vestige.stats.intervals import Estimate
from vestige.study.engine.jobs import Artifact, Task, WorkerContext
from vestige.study.engine.keys import Key, code_digest, if_set
from vestige.study.tasks.rows import DataRows, row_accuracies

Figures = dict[str, float | None]
_DIGITS = 4
_DAMAGE_WEIGHT = 2  # at 1, ruining a model would score as well as leaving it alone


def rounded(figures: Mapping[str, float | None]) -> dict[str, float]:
    """Without the undefined figures, and rounded far below their noise so that results stay small."""
    return {name: round(float(value), _DIGITS) + 0.0 for name, value in figures.items() if value is not None}


class Judgement(Record):
    figures: dict[str, float] = {}
    verdict: Verdict | None = None
    reason: str = ""
    headline: Estimate | None = None
    attack: str | None = None
    warnings: list[str] = []

    def artifact(self) -> Artifact:
        return Artifact(self.model_dump_json().encode())


def share_of(flags: Mask) -> float | None:
    return float(flags.mean()) if len(flags) else None


class Judging(Task):
    """A task that makes a `Judgement`. Nearly all of Vestige can sway a figure, so it is all in the key."""

    kind = "judging"
    runs_model = False
    file = "judgement.json"

    @property
    def version(self) -> str:
        return code_digest()

    def key(self) -> Key:
        """The fields' own names will do, since any edit changes the version."""
        return vars(self)


def trial_score(ours: Floats, retrained: Floats) -> float:
    """0 for accuracies like a retrained model's, and lower the further they are. No attack is consulted.

    The first accuracy is on the forget rows. Of the others, the one that lost most counts.
    """
    lost = np.subtract(retrained, ours)
    return 0.0 - abs(float(lost[0])) - _DAMAGE_WEIGHT * max(0.0, float(lost[1:].max()))


@dataclass(frozen=True, eq=False)
class ScoreTrial(Task):
    """Scores one trial on some rows, of which `forget` stand for what was forgotten.

    Where single rows are forgotten, some `retained` training rows count too. Otherwise a model that no
    longer fits any training row would pass for one that forgot these.
    """

    kind = "tuning"
    runs_model = False
    file = "score.txt"
    validation: DataRows
    forget: Ints
    retained: tuple[int, ...] = ()

    def key(self) -> Key:
        return {"validation": self.validation, "forget": self.forget, **if_set(retained=self.retained)}

    def run(self, inputs: Mapping[str, bytes], context: WorkerContext) -> Artifact:
        positions = self.validation.positions(context.data)
        forget, retained = (np.isin(positions, rows) for rows in (self.forget, self.retained))
        parts = [rows for rows in (forget, ~forget & ~retained, retained) if rows.any()]

        def accuracies(role: str) -> Floats:
            right = row_accuracies(self.validation.evidence(inputs[role], context.data))
            return np.array([right[rows].mean() for rows in parts])

        score = trial_score(accuracies("trial"), accuracies("retrained"))
        return Artifact(str(score).encode(), {"score": score})
