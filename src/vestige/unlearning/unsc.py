"""UNSC: unlearning by steps that the retained inputs of each layer cannot feel."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vestige.errors import InputError
from vestige.training.calling import forward
from vestige.training.data import Batch, Data
from vestige.training.inference import evaluating
from vestige.training.layers import Weighted, patches, recording
from vestige.training.loop import cross_entropy
from vestige.training.settings import Amount, Count, Share, Size
from vestige.unlearning.parts import left_out, output_count, random_rows, teacher_logits
from vestige.unlearning.request import Request, forgotten_mask
from vestige.unlearning.stopping import Stoppable

_ROWS_AT_ONCE = 32
_ROUNDING = 1e-12  # of the total energy: float32 inputs carry this much noise


@dataclass(frozen=True, kw_only=True)
class UNSC(Stoppable):
    """Train the forget set towards its next best class, in the null space of the retained inputs.

    For each linear or convolutional layer, U spans the share `energy` of the inputs that `rows_per_class`
    rows of every retained class give it, and each gradient G becomes G − G·U·Uᵀ. All other parameters and
    BatchNorm's statistics are fixed, and the SGD is plain: anything else would break the projection.
    """

    energy: Share = 0.9
    rows_per_class: Size = 128
    lr: Amount = 0.2
    epochs: Count = 3
    batch_size: Size = 512

    needs = ("forget", "retain")
    source = "Chen et al. 2024"

    def __call__(self, model: nn.Module, request: Request) -> None:
        bases = self.subspaces(model, request.retain)
        if not bases:
            raise InputError("unsc needs trainable linear or convolutional layers, and this model runs none.")
        if others := left_out(model, bases):
            request.notes.append(f"Only layers that run as linear or convolutional ones moved, not {others}.")
        outputs = output_count(request, request.forget)
        forgotten = forgotten_mask(request, outputs)

        def loss(model: nn.Module, batch: Batch) -> Tensor:
            excluded = forgotten if request.classes else F.one_hot(batch.y, outputs).bool()
            best = teacher_logits(request.original, batch.x).masked_fill(excluded, -torch.inf).argmax(1)
            return cross_entropy(model, batch._replace(y=best))

        def project() -> None:
            for weight, basis in bases.items():
                if weight.grad is not None:
                    weight.grad -= (weight.grad.flatten(1) @ basis @ basis.T).view_as(weight)

        trainer = self.trainer(model, request, parameters=bases, before_step=project)
        trainer.fit(request.forget, loss)

    def subspaces(self, model: nn.Module, retain: Data) -> dict[nn.Parameter, Tensor]:
        """Each weight's U, as (inputs, directions), grown one class at a time."""
        bases: dict[nn.Parameter, Tensor] = {}
        for label in np.unique(retain.labels):
            rows = random_rows(retain.subset(retain.labels == label), self.rows_per_class)
            for weight, calls in _layer_inputs(model, rows).items():
                basis = bases.get(weight, torch.zeros(weight[0].numel(), 0, dtype=torch.float64))
                bases[weight] = _extended(basis, calls, self.energy)
        return {weight: basis.to(weight.dtype).to(weight.device) for weight, basis in bases.items()}


def _layer_inputs(model: nn.Module, data: Data) -> dict[nn.Parameter, list[tuple[Weighted, Tensor]]]:
    layers = [layer for layer in model.modules() if isinstance(layer, Weighted)]
    inputs = defaultdict(list)
    with evaluating(model), recording(layers) as calls:
        for batch in data.batches(_ROWS_AT_ONCE):
            forward(model, batch.x)
    for layer, x, _ in calls:
        if (
            isinstance(layer, Weighted)
            and isinstance(layer.weight, nn.Parameter)
            and layer.weight.requires_grad
        ):
            inputs[layer.weight].append((layer, x))
    return inputs


def _extended(basis: Tensor, calls: list[tuple[Weighted, Tensor]], share: float) -> Tensor:
    """Append the strongest directions outside the basis, until it covers this share of the inputs' energy."""
    width = len(basis)
    # Few patches are kept as they are. Many are summed into their Gram matrix, whose size is fixed.
    few, gram = basis.new_zeros(0, width), None
    for layer, x in calls:
        few = torch.cat([few, patches(layer, x).reshape(-1, width).cpu().double()])
        if gram is not None or len(few) > width:
            few, gram = few[:0], few.T @ few + (0 if gram is None else gram)
    if gram is None:
        total = few.square().sum()
        directions, singular, _ = torch.linalg.svd((few - few @ basis @ basis.T).T, full_matrices=False)
        energies = singular.square()
    else:
        total, outside = gram.trace(), torch.eye(width, dtype=gram.dtype) - basis @ basis.T
        energies, directions = (each.flip(-1) for each in torch.linalg.eigh(outside @ gram @ outside))
    # What is left if this direction and the later ones stay out.
    uncovered = energies.flip(0).cumsum(0).flip(0)
    return torch.cat([basis, directions[:, uncovered > max(1 - share, _ROUNDING) * total]], dim=1)
