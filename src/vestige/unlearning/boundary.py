"""Boundary unlearning: move the decision boundary past the forget set, using that set alone."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from vestige.errors import InputError
from vestige.training.calling import Inputs, leading
from vestige.training.data import Batch
from vestige.training.head import set_rows
from vestige.training.inference import first_outputs
from vestige.training.loop import cross_entropy, gradients
from vestige.training.settings import Amount, Count, Momentum, Size
from vestige.training.storage import Pixels
from vestige.unlearning.parts import teacher_logits
from vestige.unlearning.request import Request
from vestige.unlearning.stopping import Stepping


@dataclass(frozen=True, kw_only=True)
class BoundaryShrink(Stepping):
    """Train each forgotten input towards the class that the original gives its adversarial neighbour.

    The neighbour is one sign step of `epsilon` away ("fgsm", the authors'), or `pgd_steps` steps of
    `pgd_step_size` from a random start, kept within `epsilon` ("pgd", as in "The Illusion of Forgetting").
    For uint8 images distances are in pixels scaled to [0, 1]; for other inputs, in their own units.
    """

    attack: Literal["fgsm", "pgd"] = "fgsm"
    epsilon: Amount = 0.1
    pgd_steps: Size = 5
    pgd_step_size: Amount = 8 / 255
    lr: Amount = 1e-4
    epochs: Count = 3
    batch_size: Size = 64
    momentum: Momentum = 0.9

    needs = ("forget",)
    source = "Chen et al. 2023"

    def __call__(self, model: nn.Module, request: Request) -> None:
        forget = request.forget
        if not leading(forget.take([0]).x).is_floating_point():
            raise InputError(
                "boundary-shrink perturbs the inputs, so they must be floats or images, not tokens."
            )
        if forget.pixels is None:
            request.notes.append(
                "The inputs are not uint8 images: epsilon is in their units, with no clipping."
            )

        def targets(batch: Batch) -> Tensor:
            neighbours = self.neighbours(request.original, batch, forget.pixels)
            return teacher_logits(request.original, neighbours).argmax(1)

        known = None
        if forget.fixed and self.attack == "fgsm":  # the same in every epoch
            known = torch.cat([targets(each) for each in forget.batches(self.batch_size)])

        def loss(model: nn.Module, batch: Batch) -> Tensor:
            labels = targets(batch) if known is None else known[batch.rows]
            return cross_entropy(model, batch._replace(y=labels))

        self.trainer(model, request).fit(forget, loss)

    def neighbours(self, original: nn.Module, batch: Batch, pixels: Pixels | None) -> Inputs:
        clean = leading(batch.x)
        pixels = pixels and pixels.to(clean.device)
        unit = 1 if pixels is None else 1 / pixels.std  # a pixel's whole range, in the model's units
        radius = self.epsilon * unit
        x, steps, size = clean, 1, self.epsilon
        if self.attack == "pgd":
            x = _valid(x + radius * (2 * torch.rand_like(x) - 1), pixels)
            steps, size = self.pgd_steps, self.pgd_step_size
        for _ in range(steps):
            x = x.detach().requires_grad_()
            loss = cross_entropy(original, batch._replace(x=_in_place_of_first(batch.x, x)))
            (slope,) = gradients(loss, [x])
            stepped = x.detach() + size * unit * slope.sign()
            x = _valid(stepped.clamp(clean - radius, clean + radius), pixels)
        return _in_place_of_first(batch.x, x)


def _in_place_of_first(inputs: Inputs, x: Tensor) -> Inputs:
    return x if isinstance(inputs, Tensor) else inputs | {next(iter(inputs)): x}


def _valid(x: Tensor, pixels: Pixels | None) -> Tensor:
    """The nearest input that is an 8-bit image."""
    if pixels is None:
        return x
    levels = ((x * pixels.std + pixels.mean).clamp(0, 1) * 255).round()
    return (levels / 255 - pixels.mean) / pixels.std


@dataclass(frozen=True, kw_only=True)
class BoundaryExpand(Stepping):
    """Add an output, train the forget set towards it, then delete it."""

    lr: Amount = 3e-4
    epochs: Count = 3
    batch_size: Size = 64
    momentum: Momentum = 0.9

    needs = ("forget", "head")
    source = "Chen et al. 2023"

    def __call__(self, model: nn.Module, request: Request) -> None:
        head = request.head(model).requires_grad_(True)
        outputs, has_bias = head.out_features, head.bias is not None
        # Drawn as a row of the whole widened layer, whose shape sets Xavier's variance.
        row = nn.init.xavier_normal_(head.weight.new_empty(outputs + 1, head.in_features))[-1:]
        bias = torch.cat([head.bias, head.bias.new_zeros(1)]) if has_bias else None
        set_rows(head, torch.cat([head.weight, row]), bias)
        if first_outputs(model, request.forget, "forget set with one more output").shape[1] != outputs + 1:
            raise InputError("boundary-expand widens the head, but this model's outputs do not follow it.")

        def loss(model: nn.Module, batch: Batch) -> Tensor:
            return cross_entropy(model, batch._replace(y=torch.full_like(batch.y, outputs)))

        self.trainer(model, request).fit(request.forget, loss)
        set_rows(head, head.weight[:outputs], head.bias[:outputs] if has_bias else None)
