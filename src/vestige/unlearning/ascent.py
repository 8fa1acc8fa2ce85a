"""Climbing the loss of the forget set: alone (NegGrad), or while descending the retain set's (NegGrad+)."""

from dataclasses import dataclass

from torch import Tensor, nn

from vestige.training.data import Batch
from vestige.training.loop import cross_entropy
from vestige.training.settings import Amount, Count, Momentum, Share, Size
from vestige.unlearning.request import Request
from vestige.unlearning.stopping import Stepping


@dataclass(frozen=True, kw_only=True)
class GradientAscent(Stepping):
    """Step up the forget set's cross-entropy: θ ← θ + lr·∇CE.

    The loss has no upper bound, so the span between no effect and a ruined model is narrow.
    """

    lr: Amount = 2e-3
    epochs: Count = 3
    batch_size: Size = 256
    momentum: Momentum = 0.0
    weight_decay: Amount = 0.0

    needs = ("forget",)
    source = "Golatkar, Achille and Soatto 2020 (NegGrad)"

    def __call__(self, model: nn.Module, request: Request) -> None:
        def loss(model: nn.Module, batch: Batch) -> Tensor:
            return -cross_entropy(model, batch)

        self.trainer(model, request).fit(request.forget, loss)


@dataclass(frozen=True, kw_only=True)
class NegGradPlus(Stepping):
    """Minimise β·CE(retain) − (1 − β)·CE(forget), pairing each retain batch with a forget batch."""

    beta: Share = 0.95
    lr: Amount = 0.02
    epochs: Count = 1
    batch_size: Size = 128
    momentum: Momentum = 0.0
    weight_decay: Amount = 0.0

    needs = ("forget", "retain")
    source = "Kurmanji et al. 2023"

    def __call__(self, model: nn.Module, request: Request) -> None:
        def loss(model: nn.Module, pair: tuple[Batch, Batch]) -> Tensor:
            return self.beta * cross_entropy(model, pair[0]) - (1 - self.beta) * cross_entropy(model, pair[1])

        trainer = self.trainer(model, request)
        forgotten = request.forget.endless(self.batch_size)
        for _ in trainer.epochs():
            pairs = zip(request.retain.batches(self.batch_size, training=True), forgotten, strict=False)
            trainer.run(pairs, request.retain.batch_count(self.batch_size, training=True), loss)
