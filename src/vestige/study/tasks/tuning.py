"""The one score by which every method's search is decided."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from vestige.stats.arrays import Ints
from vestige.study.engine.jobs import Product, Workbench
from vestige.study.tasks.rows import DataRows

_DAMAGE_WEIGHT = 2  # at 1, ruining a model would score as well as leaving it alone


def closeness(forget: float, others: float, retrained_forget: float, retrained_others: float) -> float:
    """0 for accuracies like a retrained model's, and lower the further they are. No attack is consulted."""
    return 0.0 - abs(forget - retrained_forget) - _DAMAGE_WEIGHT * max(0.0, retrained_others - others)


@dataclass(frozen=True, eq=False)
class ScoreTrial:
    """Scores one trial on the validation rows, of which `forget` stand for what was forgotten."""

    kind: ClassVar[str] = "tuning"
    file: ClassVar[str] = "score.txt"
    version: ClassVar[int] = 1
    validation: DataRows
    forget: Ints

    def run(self, inputs: Mapping[str, bytes], bench: Workbench) -> Product:
        forget = np.isin(self.validation.train, self.forget)
        accuracies = []
        for role in ("trial", "retrained"):
            outputs = self.validation.outputs(inputs[role], bench.data)
            right = outputs.predictions == outputs.labels
            accuracies += [float(right[forget].mean()), float(right[~forget].mean())]
        score = closeness(*accuracies)
        return Product(str(score).encode(), {"score": score})
