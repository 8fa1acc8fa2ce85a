"""Rebuild: throw away what training put into the upper layers, and train them again on the retained rows.

Nothing is pushed away from the forgotten rows, which are never read. So there is no suppression to undo, and
what remains of them is in the lower layers that were kept. A fine-tuned model need keep none.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.parameter import is_lazy

from vestige.errors import InputError
from vestige.plurals import counted
from vestige.training.adapters import adapter_parameters, norms_under_adapter, restarted_adapter
from vestige.training.frozen import LowerPart, fit_upper, trace
from vestige.training.layers import batch_norms
from vestige.training.loop import Trainer, trainable
from vestige.training.recipe import Recipe
from vestige.training.settings import Amount, Checked, Count, Share, Size
from vestige.unlearning.parts import fresh_model, reset_copy
from vestige.unlearning.request import Request

_TOTAL_RATE = 6e-3  # Adam moves every layer alike, so their steps add up
_EPOCHS, _STEPS_A_PASS, _STEPS_FROM_NOTHING = 2, 100, 200
_PRETRAINED = 0.95  # the cosine between weights before and after fine-tuning is above this


@dataclass(frozen=True, kw_only=True)
class Rebuild(Checked):
    """Reset the upper share `depth` of the trainable layers, and train them on the retain set with AdamW.

    The lower layers are frozen, and run once. If they were fine-tuned from the factory's weights, or are
    adapters, they go back to where they started too, and the result never saw the forget set.

    By default the rate is 0.006 over the number of matrices trained, and a batch is a hundredth of the rows,
    from 16 to 128. There are two epochs, or for layers that start from nothing enough for 200 steps.
    """

    depth: Share = 0.5
    lr: Amount | None = None
    epochs: Count | None = None
    batch_size: Size | None = None

    needs = ("retain",)
    source = "Vestige, after Goel et al. 2022 (EU-k)"

    def __call__(self, model: nn.Module, request: Request) -> None:
        x = request.retain.sample(model)
        layers = list(dict.fromkeys(module for module, _ in trace(model, x) if _trained(module)))
        matrices = [layer for layer in layers if any(each.ndim > 1 for each in _trained(layer))]
        if not matrices:
            raise InputError("rebuild needs trainable weight matrices, and this model runs none.")
        count = max(1, math.ceil(self.depth * len(matrices)))
        cut = 0 if count == len(matrices) else layers.index(matrices[-count])
        lower, upper = layers[:cut], layers[cut:]
        lower_part = LowerPart(model, upper, x)

        below = dict.fromkeys(each for layer in lower for each in _trained(layer))
        # Attention owns layers that it never calls, and a weight may be tied to one below.
        above = dict.fromkeys(each for layer in upper for each in layer.parameters() if each.requires_grad)
        above = {each: None for each in above if each not in below}
        start = _starting_values(model, request)
        # Some adapters, such as IA3, are read without being called.
        adapted = any(each not in above for each in adapter_parameters(model).values())
        pretrained = (bool(below) or adapted) and _are_near_start(model, list(below), start)
        if pretrained:  # all layers: some, such as relative positions, are read without being called
            _restore(list(model.modules()), trainable(model), start)
        else:
            _restore(upper, list(above), start)

        norms = [each for each in batch_norms(model) if each not in upper]
        recipe = self.recipe(len(request.retain), count, pretrained)
        trainer = Trainer(model, recipe, parameters=above, frozen=[*lower_part.finished, *norms])
        fit_upper(trainer, lower_part, request.retain)
        note = _lower_note(len(matrices) - count, pretrained, request.has("factory"))
        # PEFT keeps a layer that it has replaced by a trained copy, such as the head, but never runs it.
        used = (each for name, each in model.named_parameters() if ".original_module." not in name)
        frozen = [each for each in used if not each.requires_grad]
        if request.has("factory") and (tuned := sum(not each.equal(start[each].to(each)) for each in frozen)):
            note += f" Frozen tensors that are not the factory's, and keep all that they learnt: {tuned}."
        if norms_under_adapter(model) and not request.has("factory"):
            note += " The BatchNorm statistics under the adapter were taken for its base's, and kept."
        request.notes.append(
            f"Trained the upper {count} of {len(matrices)} trainable layers anew, for "
            f"{counted(recipe.epochs, 'epoch')} at the rate {recipe.lr:.2g}. {note}".strip()
        )

    def recipe(self, rows: int, matrices: int, pretrained: bool) -> Recipe:
        size = self.batch_size or min(max(rows // _STEPS_A_PASS, 16), 128)
        epochs = _EPOCHS if pretrained else max(_EPOCHS, round(_STEPS_FROM_NOTHING / math.ceil(rows / size)))
        return Recipe(
            epochs=epochs if self.epochs is None else self.epochs,
            lr=_TOTAL_RATE / matrices if self.lr is None else self.lr,
            batch_size=size,
            optimizer="adamw",
            weight_decay=0,
            schedule="linear",
            warmup=0.1,
        )


def _lower_note(lower: int, pretrained: bool, has_factory: bool) -> str:
    if pretrained:
        return f"The lower {lower} went back to their pretrained weights."
    kept = f"The lower {lower} were kept, and may still hold what was to be forgotten: audit the result."
    why = (
        "They are too far from the given starting point to have been fine-tuned from it."
        if has_factory
        else "For a fine-tuned model, give its pretrained base."
    )
    return f"{kept} {why}" if lower else ""


def _trained(layer: nn.Module) -> list[nn.Parameter]:
    return [each for each in layer.parameters(recurse=False) if each.requires_grad]


def _tensors(model: nn.Module) -> dict[str, Tensor]:
    return dict([*model.named_parameters(), *model.named_buffers()])


def _starting_values(model: nn.Module, request: Request) -> dict[Tensor, Tensor]:
    """For each of the model's tensors, a value from before any training."""
    own = _tensors(model)
    if request.has("factory"):
        fresh = _tensors(fresh_model(request, request.retain))
    else:
        fresh = _tensors(reset_copy(model)) | restarted_adapter(model)
    for name, tensor in own.items():
        if name not in fresh or fresh[name].shape != tensor.shape:
            raise InputError(f"the factory's model is built otherwise: it has no {name} like the original's.")
    start = {own[name]: fresh[name] for name in own}
    if not request.has("factory"):  # a reset would lose the base's own statistics
        start |= {each: each for norm in norms_under_adapter(model) for each in norm.buffers()}
    return start


def was_finetuned(model: nn.Module, fresh: nn.Module) -> bool:
    """Whether the model's weights are still close to those of this starting point."""
    own, first = dict(model.named_parameters()), dict(fresh.named_parameters())
    if any(map(is_lazy, first.values())) or not _shapes(own).items() <= _shapes(first).items():
        return False
    body = [each for each in own.values() if each.ndim > 1][:-1]  # the head starts at random
    return bool(body) and _are_near_start(model, body, {own[name]: first[name] for name in own})


def _shapes(parameters: dict[str, nn.Parameter]) -> dict[str, torch.Size]:
    return {name: each.shape for name, each in parameters.items()}


def _are_near_start(model: nn.Module, lower: list[nn.Parameter], start: dict[Tensor, Tensor]) -> bool:
    adapters = set(adapter_parameters(model).values())
    matrices = [each for each in lower if each.ndim > 1 and each not in adapters]
    product = own_square = start_square = 0.0
    for each in matrices:
        now, then = each.detach(), start[each].detach().to(each.dtype)
        product += float((now * then).sum())
        own_square += float(now.square().sum())
        start_square += float(then.square().sum())
    return not matrices or product > _PRETRAINED * math.sqrt(own_square * start_square)


def _restore(layers: list[nn.Module], parameters: list[nn.Parameter], start: dict[Tensor, Tensor]) -> None:
    statistics = [each for layer in layers if isinstance(layer, _BatchNorm) for each in layer.buffers()]
    with torch.no_grad():
        for tensor in (*parameters, *statistics):
            tensor.copy_(start[tensor])
