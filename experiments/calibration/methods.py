"""Quick, untuned unlearning, as users try it. Each method changes the network that it is given."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.nn import functional

from .networks import BATCH, Network, batches, descend, fit, loss_of, optimiser_for, rows_of
from .settings import Setting
from .tasks import Task


@dataclass(frozen=True)
class Attempt:
    network: Network
    setting: Setting
    task: Task
    original_logits: torch.Tensor
    """On the training rows."""

    @property
    def forget(self) -> torch.Tensor:
        return rows_of(self.task, self.setting.forget)

    @property
    def retain(self) -> torch.Tensor:
        return rows_of(self.task, self.setting.forget, invert=True)

    @property
    def masked_logits(self) -> torch.Tensor:
        return self.original_logits.index_fill(1, torch.tensor(self.setting.forget), -1e4)

    def forgot(self) -> bool:
        rows = self.forget[:: -(-len(self.forget) // BATCH)]
        return (
            self.network.outputs(self.task.x[rows])[0].argmax(1) == self.task.y[rows]
        ).float().mean() < 0.03

    def until_forgotten(self, loss: Callable, speed: float, steps: int, rounds: int = 8) -> None:
        """Descend `loss(logits, rows, is_forget)` on mixed batches, ever faster, until the class is gone."""
        forget, retain = self.forget, self.retain
        is_forget = torch.arange(BATCH) < BATCH // 4
        for turn in range(rounds):
            optimiser = optimiser_for(self.network, self.setting, speed * 1.3**turn)
            self.network.train()
            for _ in range(steps):
                rows = torch.where(is_forget, _sample(forget), _sample(retain))
                descend(optimiser, loss(self.network(self.task.x[rows]), rows, is_forget))
            if self.forgot():
                return

    def imitate(self, forget_targets: torch.Tensor, retain_targets: torch.Tensor) -> None:
        """Targets are labels or probabilities, one for every training row."""
        targets, forget = retain_targets.clone(), self.forget
        targets[forget] = forget_targets[forget]
        steps = max(15, len(targets) // BATCH)
        self.until_forgotten(
            lambda logits, rows, _: functional.cross_entropy(logits, targets[rows]), 0.4, steps
        )


def _sample(rows: torch.Tensor) -> torch.Tensor:
    return rows[torch.randint(len(rows), (BATCH,))]


def finetune(attempt: Attempt) -> None:
    network, setting, task = attempt.network, attempt.setting, attempt.task
    for speed in 1, 2, 4, 8:
        optimiser, steps = optimiser_for(network.train(), setting, speed), batches(attempt.retain, 2)
        fit(optimiser, steps, lambda b: loss_of(network, task.x[b], task.y[b], setting.kind))
        if attempt.forgot():
            return


def ascent(attempt: Attempt) -> None:
    def loss(logits, rows, is_forget):
        return -functional.cross_entropy(logits[is_forget], attempt.task.y[rows[is_forget]])

    attempt.until_forgotten(loss, 0.02, steps=2, rounds=25)


def ascent_and_descent(attempt: Attempt) -> None:
    def loss(logits, rows, is_forget):
        losses = functional.cross_entropy(logits, attempt.task.y[rows], reduction="none")
        return losses[~is_forget].mean() - 0.3 * losses[is_forget].clamp(max=10).mean()

    attempt.until_forgotten(loss, 0.3, steps=15)


def random_labels(attempt: Attempt) -> None:
    others = attempt.task.y[attempt.retain].unique()
    attempt.imitate(others[torch.randint(len(others), attempt.task.y.shape)], attempt.task.y)


def bad_teacher(attempt: Attempt) -> None:
    untrained = Network(attempt.setting, attempt.task).outputs(attempt.task.x)[0]
    attempt.imitate(untrained.softmax(1), attempt.original_logits.softmax(1))


def nearest_label(attempt: Attempt) -> None:
    attempt.imitate(attempt.masked_logits.argmax(1), attempt.task.y)


def masked_distillation(attempt: Attempt) -> None:
    targets = attempt.masked_logits.softmax(1)
    attempt.imitate(targets, targets)


def scrub(attempt: Attempt) -> None:
    teacher = (attempt.original_logits / 2).softmax(1)

    def loss(logits, rows, is_forget):
        gaps = functional.kl_div((logits / 2).log_softmax(1), teacher[rows], reduction="none").sum(1)
        kept = functional.cross_entropy(logits[~is_forget], attempt.task.y[rows[~is_forget]])
        return kept + gaps[~is_forget].mean() - gaps[is_forget].clamp(max=5).mean()

    attempt.until_forgotten(loss, 0.3, steps=15)


def dampening(attempt: Attempt) -> None:
    """Selective synaptic dampening, with its threshold lowered until the class is gone."""
    network, task = attempt.network.eval(), attempt.task
    parameters = list(network.parameters())

    def importance(rows: torch.Tensor) -> list[torch.Tensor]:
        totals = [torch.full_like(parameter, 1e-20) for parameter in parameters]
        for batch in (_sample(rows) for _ in range(8)):
            loss = functional.cross_entropy(network(task.x[batch]), task.y[batch])
            for total, gradient in zip(totals, torch.autograd.grad(loss, parameters), strict=True):
                total += gradient.square()
        return totals

    pairs = zip(importance(attempt.forget), importance(torch.arange(len(task.y))), strict=True)
    ratios, before = [own / usual for own, usual in pairs], [p.detach().clone() for p in parameters]
    for threshold in 100, 50, 30, 20, 10, 5, 3, 2, 1:
        for parameter, weights, ratio in zip(parameters, before, ratios, strict=True):
            parameter.data = torch.where(ratio > threshold, weights / ratio, weights)
        if attempt.forgot():
            return


def new_head(attempt: Attempt) -> None:
    network, setting, task = attempt.network, attempt.setting, attempt.task
    features = network.outputs(task.x)[1]
    network.head.reset_parameters()
    optimiser = torch.optim.Adam(network.head.parameters(), 1e-2 if features.shape[1] < 1000 else 1e-3)
    steps = batches(attempt.retain, 10)
    fit(optimiser, steps, lambda b: loss_of(network.classify, features[b], task.y[b], setting.kind))


METHODS = {
    method.__name__.replace("_", "-"): method
    for method in (
        finetune,
        ascent,
        ascent_and_descent,
        random_labels,
        bad_teacher,
        nearest_label,
        masked_distillation,
        scrub,
        dampening,
        new_head,
    )
}
