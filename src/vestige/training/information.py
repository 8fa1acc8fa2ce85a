"""The diagonal of the Fisher information: F = mean over x of Σ_y p_y(x)·(∂ log p_y(x) / ∂θ)².

Each example's gradient is squared on its own, so F does not depend on the batch size.
"""

from collections.abc import Callable, Iterator
from operator import itemgetter

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vestige.progress import tracked
from vestige.training.calling import Inputs, forward, leading, mapped
from vestige.training.data import Data
from vestige.training.inference import evaluating
from vestige.training.layers import Call, Normalising, Weighted, patches, recording
from vestige.training.loop import gradients, trainable

Totals = dict[Tensor, Tensor]
Accumulator = Callable[[Tensor], None]
"""Takes the gradient at a layer's output, and adds its parameters' squared gradients to the totals."""

_HOOKED = Weighted | Normalising
_CELLS = 1 << 19  # per-example gradients held at once: few enough to stay in the processor's cache
_TRIAL_ROWS = 3


def fisher_information(model: nn.Module, data: Data, batch_size: int = 64) -> Totals:
    """F for each trainable parameter, in evaluation mode.

    Layer hooks give a whole batch's per-example gradients from one backward pass a class. They are first
    compared with the plain loop on a few rows. A parameter on which they differ (it is shared, used outside
    its layer, or in a kind of layer that has no hook) is left to the loop.
    """
    data = data.for_model(model)
    parameters: list[Tensor] = [*trainable(model)]
    trial = data.take(range(min(_TRIAL_ROWS, len(data)))).x
    expected, found, totals = ({each: torch.zeros_like(each) for each in parameters} for _ in range(3))
    with evaluating(model), torch.enable_grad():
        add_by_loop(model, trial, expected)
        add_by_hooks(model, trial, found)
        hooked = {each: total for each, total in totals.items() if _agree(found[each], expected[each])}
        looped = {each: total for each, total in totals.items() if each not in hooked}
        for batch in tracked(data.batches(batch_size), data.batch_count(batch_size)):
            add_by_hooks(model, batch.x, hooked)
            add_by_loop(model, batch.x, looped)
    return {parameter: total / len(data) for parameter, total in totals.items()}


def _agree(found: Tensor, expected: Tensor) -> bool:
    return bool(expected.any() and (found - expected).abs().sum() <= 0.01 * expected.sum())


def _scores(model: nn.Module, x: Inputs) -> tuple[Tensor, Tensor]:
    """√p·log p and √p, as (rows, classes). With √p held fixed, F sums the scores' squared gradients."""
    log_p = forward(model, x).log_softmax(1)
    root = (log_p.detach() / 2).exp()
    return root * log_p, root


def _without_last(scores: Tensor, root: Tensor) -> Tensor:
    """One score fewer, with the same sum of squared gradients.

    Weighted by √p the scores' gradients sum to zero. This reflection turns that direction into the last one.
    """
    return scores[:, :-1] - root[:, :-1] / (1 + root[:, -1:]) * scores[:, -1:]


def add_by_loop(model: nn.Module, x: Inputs, totals: Totals) -> None:
    """One backward pass for each row and class."""
    for row in range(len(leading(x))) if totals else ():
        for score in _scores(model, mapped(itemgetter(slice(row, row + 1)), x))[0][0]:
            for total, gradient in zip(
                totals.values(), gradients(score, list(totals), keep_graph=True), strict=True
            ):
                total.addcmul_(gradient, gradient)


def add_by_hooks(model: nn.Module, x: Inputs, totals: Totals) -> None:
    """One backward pass for each class but one. In evaluation mode rows do not mix, so they can share it."""
    layers = [layer for layer in model.modules() if isinstance(layer, _HOOKED) and layer.weight in totals]
    if not layers:
        return
    with recording(layers) as calls:
        scores = _without_last(*_scores(model, x)).sum(0)
    calls = [call for call in calls if len(call.input) == len(leading(x)) and call.output.requires_grad]
    accumulators = [_accumulator(call, totals) for call in calls]
    for score in scores if calls else ():
        at_outputs = gradients(score, [call.output for call in calls], keep_graph=True)
        for accumulate, gradient in zip(accumulators, at_outputs, strict=True):
            accumulate(gradient)


def _accumulator(call: Call, totals: Totals) -> Accumulator:
    layer, x = call.layer, call.input.detach()
    assert isinstance(layer, _HOOKED)
    weight_total = totals[layer.weight]
    bias_total = None if layer.bias is None else totals.get(layer.bias)

    def by_channel(values: Tensor) -> Tensor:
        """As (batch, the layer's outputs, positions)."""
        if isinstance(layer, nn.Linear | nn.LayerNorm):
            outputs = len(weight_total) if isinstance(layer, nn.Linear) else weight_total.numel()
            return values.reshape(len(x), -1, outputs).transpose(1, 2)
        return values.reshape(len(x), len(weight_total), -1)

    inputs = patches(layer, x) if isinstance(layer, Weighted) else by_channel(_normalised(layer, x))

    def accumulate(at_output: Tensor) -> None:
        gradient = by_channel(at_output)
        if isinstance(layer, Weighted):
            for squares in _weight_squares(gradient, inputs):
                weight_total.add_(squares.view_as(weight_total))
        else:
            weight_total.add_((gradient * inputs).sum(2).square_().sum(0).view_as(weight_total))
        if bias_total is not None:
            bias_total.add_(gradient.sum(2).square_().sum(0).view_as(bias_total))

    return accumulate


def _weight_squares(gradient: Tensor, inputs: Tensor) -> Iterator[Tensor]:
    rows, groups, positions, width = inputs.shape
    step = max(1, _CELLS // (gradient.shape[1] * width))
    gradient = gradient.reshape(rows, groups, -1, positions)
    if positions == 1:  # the square of an outer product is the outer product of the squares
        yield gradient[..., 0].square().permute(1, 2, 0) @ inputs[:, :, 0].square().transpose(0, 1)
        return
    for start in range(0, rows, step):
        yield (gradient[start : start + step] @ inputs[start : start + step]).square_().sum(0)


def _normalised(layer: Normalising, x: Tensor) -> Tensor:
    """The layer's output before its scale and shift."""
    if isinstance(layer, nn.GroupNorm):
        return F.group_norm(x, layer.num_groups, eps=layer.eps)
    if isinstance(layer, nn.LayerNorm):
        return F.layer_norm(x, layer.normalized_shape, eps=layer.eps)
    untracked = layer.running_mean is None
    return F.batch_norm(x, layer.running_mean, layer.running_var, training=untracked, eps=layer.eps)
