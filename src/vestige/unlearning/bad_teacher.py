"""Bad Teacher: imitate an untrained network on the forget set, and the original elsewhere."""

import copy
import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from vestige.training.calling import forward
from vestige.training.data import Batch
from vestige.training.recipe import Optimizer
from vestige.training.settings import Amount, Count, Positive, Share, Size
from vestige.unlearning.parts import divergence, fresh_model, random_rows, reset_copy, teacher_logits
from vestige.unlearning.request import Request
from vestige.unlearning.stopping import Stepping


@dataclass(frozen=True, kw_only=True)
class BadTeacher(Stepping):
    """Distil from an untrained teacher on the forget set, and from the original on a share of the retain set.

    The untrained teacher comes from the factory if there is one, and otherwise from resetting a copy of the
    model. "The Illusion of Forgetting" distils from scratch: `student="untrained"`, `retain_share=1` and
    `optimizer="sgd"`.
    """

    student: Literal["original", "untrained"] = "original"
    retain_share: Share = 0.3
    temperature: Positive = 1.0
    optimizer: Optimizer = "adam"
    lr: Amount = 0.01
    epochs: Count = 2
    batch_size: Size = 64

    needs = ("forget", "retain")
    source = "Chundawat et al. 2023"

    def __call__(self, model: nn.Module, request: Request) -> nn.Module:
        untrained = fresh_model(request, request.forget) if request.has("factory") else reset_copy(model)
        untrained.eval()
        student = model if self.student == "original" else copy.deepcopy(untrained)
        kept = random_rows(request.retain, math.ceil(self.retain_share * len(request.retain)))

        def loss(student: nn.Module, batch: Batch) -> Tensor:
            forgotten = batch.rows[:, None] < len(request.forget)
            bad, good = teacher_logits(untrained, batch.x), teacher_logits(request.original, batch.x)
            return divergence(torch.where(forgotten, bad, good), forward(student, batch.x), self.temperature)

        self.trainer(student, request).fit(request.forget + kept, loss)
        return student
