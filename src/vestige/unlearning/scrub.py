"""SCRUB: a student that disobeys the original on the forget set and obeys it on the retain set."""

from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional as F

from vestige.training.calling import forward
from vestige.training.data import Batch
from vestige.training.recipe import Optimizer
from vestige.training.settings import Amount, Count, Momentum, Positive, Size
from vestige.unlearning.parts import divergence, recipe_of, teacher_logits
from vestige.unlearning.request import Request
from vestige.unlearning.stopping import Stepping


@dataclass(frozen=True, kw_only=True)
class SCRUB(Stepping):
    """Alternate passes that raise the distance d from the original on the forget set with ones that repair.

    d = T²·KL(original ‖ student) at temperature T. The first `forget_epochs` epochs start by maximising d
    on the forget set; every epoch then minimises gamma·CE + alpha·d on the retain set. d has no gradient
    while the two models agree, so with `batch_norm="eval"` the first forget pass does next to nothing.
    The rate is divided by ten after each epoch in `milestones`.
    """

    alpha: Amount = 0.001
    gamma: Amount = 0.99
    temperature: Positive = 4.0
    optimizer: Optimizer = "sgd"
    lr: Amount = 5e-4
    epochs: Count = 3
    forget_epochs: Count = 2
    batch_size: Size = 128
    forget_batch_size: Size = 128
    momentum: Momentum = 0.9
    weight_decay: Amount = 5e-4
    milestones: tuple[Size, ...] = ()

    needs = ("forget", "retain")
    source = "Kurmanji et al. 2023"

    def __call__(self, model: nn.Module, request: Request) -> None:
        def distance(logits: Tensor, batch: Batch) -> Tensor:
            teacher = teacher_logits(request.original, batch.x)
            return self.temperature**2 * divergence(teacher, logits, self.temperature)

        def disobey(model: nn.Module, batch: Batch) -> Tensor:
            return -distance(forward(model, batch.x), batch)

        def obey(model: nn.Module, batch: Batch) -> Tensor:
            logits = forward(model, batch.x)
            return self.gamma * F.cross_entropy(logits, batch.y) + self.alpha * distance(logits, batch)

        recipe = recipe_of(self, schedule="milestones" if self.milestones else "constant")
        trainer = self.trainer(model, request, recipe)
        for epoch in trainer.epochs():
            if epoch < self.forget_epochs:
                trainer.run_epoch(request.forget, disobey, self.forget_batch_size)
            trainer.run_epoch(request.retain, obey)
