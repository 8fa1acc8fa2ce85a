"""Masked distillation: teach the model its own predictions, with the forgotten classes taken out."""

from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional as F

from vestige.training.calling import forward
from vestige.training.data import Batch
from vestige.training.recipe import Optimizer
from vestige.training.settings import Amount, Count, Positive, Size
from vestige.unlearning.parts import masked_targets, output_count
from vestige.unlearning.request import Request, forgotten_mask
from vestige.unlearning.stopping import Stepping


@dataclass(frozen=True, kw_only=True)
class MaskedDistillation(Stepping):
    """Minimise T²·KL(q ‖ p) on all training rows, with q the original's softmax over the retained classes.

    It changes what the model outputs and asks nothing of its features, so it is a baseline for hiding.
    """

    temperature: Positive = 1.0
    optimizer: Optimizer = "adam"
    lr: Amount = 1e-3
    epochs: Count = 2
    batch_size: Size = 64

    needs = ("forget", "retain", "classes")
    source = "a defence in output space, as The Illusion of Forgetting suggests"

    def __call__(self, model: nn.Module, request: Request) -> None:
        forgotten = forgotten_mask(request, output_count(request, request.forget))

        def loss(model: nn.Module, batch: Batch) -> Tensor:
            q = masked_targets(request.original, batch.x, forgotten, self.temperature)
            log_p = (forward(model, batch.x) / self.temperature).log_softmax(1)
            return self.temperature**2 * F.kl_div(log_p, q, reduction="batchmean")

        self.trainer(model, request).fit(request.forget + request.retain, loss)
