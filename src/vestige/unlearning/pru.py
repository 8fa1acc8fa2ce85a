"""PRU: shift the forgotten classes' features into the clusters of the classes that they most resemble."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vestige.errors import InputError
from vestige.training.calling import forward
from vestige.training.data import Batch
from vestige.training.head import forward_with_features
from vestige.training.loop import Trainer, trainable
from vestige.training.settings import Amount, Count, Momentum, Positive, Size
from vestige.unlearning.parts import masked_targets, recipe_of
from vestige.unlearning.request import Request, forgotten_mask
from vestige.unlearning.stopping import Stepping


@dataclass(frozen=True, kw_only=True)
class PRU(Stepping):
    """Alternate an epoch that shifts the forget set's features with epochs that refine its predictions.

    The target q is the original's prediction without the forgotten classes, and rows are grouped by its
    largest entry. Refining minimises KL(q ‖ p). Shifting adds the mean distance within groups, and `spread`
    (the paper's λ) over the mean distance between their centres. The authors' code leaves the head frozen in
    both phases; `refine="head"` refines the head alone instead.
    """

    rounds: Count = 3
    shift_lr: Amount = 1e-4
    spread: Positive = 1.0
    refine: Literal["features", "head"] = "features"
    refine_epochs: Count = 1
    refine_lr: Amount = 1e-3
    batch_size: Size = 128
    momentum: Momentum = 0.9
    weight_decay: Amount = 1e-4

    needs = ("forget", "classes", "head")
    source = "Zhang et al. 2024"

    def __call__(self, model: nn.Module, request: Request) -> None:
        head = request.head(model)
        forgotten = forgotten_mask(request, head.out_features)
        in_head = dict.fromkeys(head.parameters())
        body = [parameter for parameter in trainable(model) if parameter not in in_head]
        if not body:
            raise InputError("pru moves the features, but this model has no trainable layer before its head.")

        def shift_loss(model: nn.Module, batch: Batch) -> Tensor:
            q = masked_targets(request.original, batch.x, forgotten)
            logits, features = forward_with_features(model, head, batch.x)
            members = F.one_hot(q.argmax(1), head.out_features).to(features.dtype)
            return _task(q, logits) + between(features, members, self.spread) + within(features, members)

        def refine_loss(model: nn.Module, batch: Batch) -> Tensor:
            return _task(masked_targets(request.original, batch.x, forgotten), forward(model, batch.x))

        shifting = self._trainer(model, request, body, self.shift_lr)
        refined = body if self.refine == "features" else list(head.requires_grad_(True).parameters())
        refining = self._trainer(model, request, refined, self.refine_lr)
        for epoch in shifting.epochs():
            refining.epoch, refining.rate_factor = epoch, shifting.rate_factor
            for trainer, loss in [(shifting, shift_loss), *[(refining, refine_loss)] * self.refine_epochs]:
                trainer.reset_optimizer()
                trainer.run_epoch(request.forget, loss)

    def _trainer(
        self, model: nn.Module, request: Request, parameters: list[nn.Parameter], lr: float
    ) -> Trainer:
        recipe = recipe_of(self, lr=lr, epochs=self.rounds)
        both = "shift_lr or refine_lr"  # weights that one phase blows up may overflow only in the next
        return self.trainer(model, request, recipe, parameters=parameters, rate_setting=both)


def _task(q: Tensor, logits: Tensor) -> Tensor:
    return F.kl_div((logits.softmax(1) + 1e-6).log(), q, reduction="batchmean")


def _distances(points: Tensor) -> Tensor:
    return torch.cdist(points, points) * (1 - torch.eye(len(points), device=points.device))


def between(features: Tensor, members: Tensor, spread: float) -> Tensor:
    """1 / (m / spread + 1e-6), with m the mean distance between the groups' centres; 0 for one group.

    `members` is (rows, groups), one-hot. Masks stand in for picking rows, which would wait for the device.
    """
    sizes = members.sum(0)
    centres = members.T @ features / sizes.clamp_min(1)[:, None]
    present = (sizes > 0).to(features.dtype)
    pairs = present.sum() * (present.sum() - 1)
    mean = present @ _distances(centres) @ present / pairs.clamp_min(1)
    loss: Tensor = (pairs > 0) / (mean / spread + 1e-6)
    return loss


def within(features: Tensor, members: Tensor) -> Tensor:
    """The mean distance between two rows of a group, averaged over the groups of two or more."""
    sizes = members.sum(0)
    sums = (members * (_distances(features) @ members)).sum(0)
    means: Tensor = sums / (sizes * (sizes - 1)).clamp_min(1)
    return means.sum() / (sizes > 1).sum().clamp_min(1)
