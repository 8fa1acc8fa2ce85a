"""Augmentation of a whole batch at once, on its device. Images are (batch, channel, height, width)."""

import math
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

Augment = Literal["none", "crop-flip", "crop-flip-jitter"]

_PADDING = 4
_JITTER = 0.2
_HUE = 0.1
_DEGREES = 15


def augmented(images: Tensor, kind: Augment) -> Tensor:
    """Augment uint8 images and return float pixels in [0, 1].

    "crop-flip" is the usual CIFAR-10 recipe. "crop-flip-jitter", for CIFAR-100, pads by reflection and adds
    colour jitter and rotation.
    """
    if kind == "none":
        return _pixels(images)
    count, device = len(images), images.device
    top, left = torch.randint(2 * _PADDING + 1, (2, count), device=device)
    mirror = torch.rand(count, device=device) < 0.5
    if kind == "crop-flip":
        return _pixels(crop_and_flip(images, top, left, mirror))
    pixels = crop_and_flip(_pixels(images), top, left, mirror, padding="reflect")
    brightness, contrast, saturation, hue, angle = torch.rand(5, count, device=device) * 2 - 1
    pixels = jitter(pixels, 1 + _JITTER * brightness, 1 + _JITTER * contrast, 1 + _JITTER * saturation)
    return rotate(shift_hue(pixels, _HUE * hue), _DEGREES * angle)


def _pixels(images: Tensor) -> Tensor:
    return images.to(torch.float32, memory_format=torch.contiguous_format).div_(255)


def crop_and_flip(
    images: Tensor, top: Tensor, left: Tensor, mirror: Tensor, padding: str = "constant"
) -> Tensor:
    """Cut from each padded image the window at (top, left), then mirror the chosen ones."""
    count, _, height, width = images.shape
    padded = F.pad(images, (_PADDING,) * 4, mode=padding)
    # A mirrored window is a window of the mirrored image, so one look-up crops and flips.
    windows = torch.stack([padded, padded.flip(3)]).unfold(3, height, 1).unfold(4, width, 1)
    left = torch.where(mirror, 2 * _PADDING - left, left)
    return windows[mirror.long(), torch.arange(count, device=images.device), :, top, left]


def _grey(pixels: Tensor) -> Tensor:
    if pixels.shape[1] != 3:
        return pixels
    red, green, blue = pixels.split(1, dim=1)
    grey: Tensor = 0.299 * red + 0.587 * green + 0.114 * blue
    return grey


def jitter(pixels: Tensor, brightness: Tensor, contrast: Tensor, saturation: Tensor) -> Tensor:
    """Scale each image's distance from black, from its mean grey and from its grey version, in that order."""
    pixels = (pixels * brightness.view(-1, 1, 1, 1)).clamp(0, 1)
    mean = _grey(pixels).mean((1, 2, 3), keepdim=True)
    pixels = torch.lerp(mean, pixels, contrast.view(-1, 1, 1, 1)).clamp(0, 1)
    return torch.lerp(_grey(pixels), pixels, saturation.view(-1, 1, 1, 1)).clamp(0, 1)


def shift_hue(pixels: Tensor, turns: Tensor) -> Tensor:
    """Turn each RGB image's HSV hue by a fraction of the circle. Other images have no hue."""
    if pixels.shape[1] != 3:
        return pixels
    red, green, blue = pixels.split(1, dim=1)
    value = pixels.amax(1, keepdim=True)
    chroma = value - pixels.amin(1, keepdim=True)
    scale = chroma.clamp_min(1e-12)
    sector = torch.where(value == green, 2 + (blue - red) / scale, 4 + (red - green) / scale)
    sector = torch.where(value == red, (green - blue) / scale, sector) + 6 * turns.view(-1, 1, 1, 1)
    position = torch.cat([sector + 5, sector + 3, sector + 1], dim=1) % 6
    return value - chroma * torch.minimum(position, 4 - position).clamp(0, 1)


def rotate(pixels: Tensor, degrees: Tensor) -> Tensor:
    """Rotate each image anticlockwise about its centre, with nearest pixels and black corners."""
    aspect = pixels.shape[2] / pixels.shape[3]
    cos, sin = torch.cos(degrees * math.pi / 180), torch.sin(degrees * math.pi / 180)
    zero = torch.zeros_like(cos)
    matrices = torch.stack([cos, -sin * aspect, zero, sin / aspect, cos, zero], dim=1).view(-1, 2, 3)
    grid = F.affine_grid(matrices, list(pixels.shape), align_corners=False)
    return F.grid_sample(pixels, grid, mode="nearest", align_corners=False)
