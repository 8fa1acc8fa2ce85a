"""Tiny networks of each family, their losses, and the loop that trains them."""

import copy
from collections.abc import Callable, Iterable
from functools import cache

import torch
from torch import nn
from torch.nn import functional

from . import pretrained
from .settings import Setting
from .tasks import Task

BATCH = 64


class Network(nn.Module):
    def __init__(self, setting: Setting, task: Task) -> None:
        super().__init__()
        self.body, self.cosine = _BODIES[setting.family](setting, task), setting.kind == "cosine"
        self.dropout = nn.Dropout(setting.dropout)
        self.head = nn.Linear(self.body.eval()(task.x[:2]).shape[1], setting.classes, bias=not self.cosine)

    def classify(self, features: torch.Tensor) -> torch.Tensor:
        if self.cosine:
            return 12 * functional.normalize(features) @ functional.normalize(self.head.weight).T
        return self.head(self.dropout(features))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.classify(self.body(x))

    @torch.no_grad()
    def outputs(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Logits and features."""
        self.eval()
        features = torch.cat([self.body(batch) for batch in x.split(256)])
        return self.classify(features), features


class _Transformer(nn.Module):
    """On numbered words, or on an image's rows taken two at a time."""

    def __init__(self, setting: Setting, task: Task) -> None:
        super().__init__()
        width, self.words = setting.width, task.x.ndim == 2
        if self.words:
            self.embed = nn.Embedding(int(max(task.x.max(), task.held_out_x.max())) + 1, width)
            nn.init.normal_(self.embed.weight, std=0.1)
        else:
            self.embed = nn.Sequential(nn.Flatten(), nn.Unflatten(1, (8, -1)), nn.Linear(32, width))
        self.places = nn.Parameter(0.1 * torch.randn(pretrained.TOKENS if self.words else 8, width))
        self.layer = nn.TransformerEncoderLayer(width, 2, 2 * width, dropout=0, batch_first=True)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.layer(self.embed(x) + self.places).mean(1)


def _dense(inputs: int, outputs: int, setting: Setting) -> list[nn.Module]:
    return [nn.Linear(inputs, outputs), *[nn.BatchNorm1d(outputs)] * setting.batch_norm, nn.ReLU()]


def _mlp(setting: Setting, task: Task) -> nn.Module:
    first = _dense(task.x[0].numel(), 128, setting)
    return nn.Sequential(nn.Flatten(), *first, *_dense(128, setting.width, setting))


def _cnn(setting: Setting, task: Task) -> nn.Module:
    layers = []
    for inputs, outputs in (task.x.shape[1], 16), (16, 32):
        layers += [
            nn.Conv2d(inputs, outputs, 3, 2, 1),
            *[nn.BatchNorm2d(outputs)] * setting.batch_norm,
            nn.ReLU(),
        ]
    return nn.Sequential(*layers, nn.Flatten(), *_dense(2 * task.x.shape[-1] ** 2, setting.width, setting))


def _based(setting: Setting, task: Task) -> nn.Module:
    return copy.deepcopy(_base(setting.base, task.base)) if setting.base else pretrained.LastLayer()


@cache
def _base(setting: Setting, task: Task) -> nn.Module:
    with torch.random.fork_rng():
        return train(setting, task, torch.arange(len(task.y)), setting.seed).body


_BODIES = {
    "mlp": _mlp,
    "tables": _mlp,
    "based": _based,
    "cnn": _cnn,
    "transformer": _Transformer,
    "tuned": lambda _, task: pretrained.LastLayer() if task.x.ndim == 3 else pretrained.LastBlock(),
    "frozen": lambda *_: nn.Identity(),
}


def loss_of(model: Callable, x: torch.Tensor, y: torch.Tensor, kind: str) -> torch.Tensor:
    if kind == "mixup" and x.is_floating_point():
        share = torch.distributions.Beta(0.4, 0.4).sample()
        logits = model(share * x + (1 - share) * x.flip(0))
        return torch.lerp(
            functional.cross_entropy(logits, y.flip(0)), functional.cross_entropy(logits, y), share
        )
    logits = model(x)
    if kind == "bce":
        targets = functional.one_hot(y, logits.shape[1]).float()
        return functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum") / len(y)
    losses = functional.cross_entropy(logits, y, reduction="none", label_smoothing=0.1 * (kind == "smooth"))
    return (losses * (1 - torch.exp(-losses)) ** 2 if kind == "focal" else losses).mean()


def optimiser_for(network: Network, setting: Setting, speed: float = 1) -> torch.optim.Optimizer:
    rate = setting.rate * speed
    head_rate = 15 * rate if setting.family == "tuned" else rate
    groups = [{"params": network.body.parameters()}, {"params": network.head.parameters(), "lr": head_rate}]
    if setting.optimiser == "sgd":
        return torch.optim.SGD(groups, rate, momentum=0.9, weight_decay=setting.decay, fused=True)
    return torch.optim.AdamW(groups, rate, weight_decay=setting.decay, fused=True)


def batches(rows: torch.Tensor, epochs: int) -> list[torch.Tensor]:
    count = -(-len(rows) // BATCH)
    return [batch for _ in range(epochs) for batch in rows[torch.randperm(len(rows))].tensor_split(count)]


def descend(optimiser: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_([p for group in optimiser.param_groups for p in group["params"]], 5)
    optimiser.step()


def fit(optimiser: torch.optim.Optimizer, steps: list[torch.Tensor], loss: Callable) -> None:
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, len(steps))
    for batch in steps:
        descend(optimiser, loss(batch))
        schedule.step()


def rows_of(task: Task, classes: Iterable[int], *, invert: bool = False) -> torch.Tensor:
    return torch.isin(task.y, torch.tensor(list(classes)), invert=invert).nonzero()[:, 0]


def train(setting: Setting, task: Task, rows: torch.Tensor, seed: int, loss: str | None = None) -> Network:
    torch.manual_seed(seed)
    network, kind = Network(setting, task).train(), loss or setting.kind
    if setting.kind == "convex":
        return _solve(network, task.x[rows], task.y[rows], kind, 5 * setting.epochs)
    retained = rows_of(task, setting.forget, invert=True)
    for part, epochs in (retained, setting.shared_epochs), (rows, setting.epochs):
        if epochs:
            optimiser = optimiser_for(network, setting)
            fit(optimiser, batches(part, epochs), lambda b: loss_of(network, task.x[b], task.y[b], kind))
    return network


def _solve(network: Network, x: torch.Tensor, y: torch.Tensor, kind: str, steps: int) -> Network:
    """A ridge-penalised head from zero, so that the seed plays no part."""
    for parameter in network.parameters():
        nn.init.zeros_(parameter)
    optimiser = torch.optim.LBFGS(network.parameters(), max_iter=steps, line_search_fn="strong_wolfe")

    def objective() -> torch.Tensor:
        optimiser.zero_grad()
        loss = loss_of(network, x, y, kind) + 1e-3 * sum(p.square().sum() for p in network.parameters())
        loss.backward()
        return loss

    optimiser.step(objective)
    return network
