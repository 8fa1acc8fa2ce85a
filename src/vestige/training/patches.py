"""Linear and convolutional layers seen alike, as one matrix applied to patches of the input."""

from torch import Tensor, nn
from torch.nn import functional as F

Weighted = nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d


def patches(layer: Weighted, x: Tensor) -> Tensor:
    """The vectors that the layer's weight rows multiply, as (batch, groups, positions, inputs).

    The last axis is ordered like `layer.weight.flatten(1)`. Stride, padding and dilation are the layer's own.
    """
    if isinstance(layer, nn.Linear):
        return x.reshape(len(x), 1, -1, layer.in_features)
    mode = "constant" if layer.padding_mode == "zeros" else layer.padding_mode
    windows = F.pad(x, layer._reversed_padding_repeated_twice, mode=mode)
    axes = len(layer.kernel_size)
    for axis, (size, stride, gap) in enumerate(
        zip(layer.kernel_size, layer.stride, layer.dilation, strict=True)
    ):
        windows = windows.unfold(2 + axis, gap * (size - 1) + 1, stride)[..., ::gap]
    # From (batch, channels, *positions, *kernel) to (batch, channels, *kernel, *positions).
    windows = windows.permute(0, 1, *range(2 + axes, 2 + 2 * axes), *range(2, 2 + axes))
    return windows.reshape(len(x), layer.groups, layer.weight[0].numel(), -1).transpose(2, 3)
