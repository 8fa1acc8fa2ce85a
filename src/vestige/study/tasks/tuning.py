"""The one score by which every method's search is decided."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from vestige.stats.arrays import Floats, Ints
from vestige.study.engine.jobs import Artifact, Task, WorkerContext
from vestige.study.engine.keys import Key, if_set
from vestige.study.tasks.rows import DataRows, hits

_DAMAGE_WEIGHT = 2  # at 1, ruining a model would score as well as leaving it alone


def closeness(ours: Floats, retrained: Floats) -> float:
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
            right = hits(self.validation.evidence(inputs[role], context.data))
            return np.array([right[rows].mean() for rows in parts])

        score = closeness(accuracies("trial"), accuracies("retrained"))
        return Artifact(str(score).encode(), {"score": score})
