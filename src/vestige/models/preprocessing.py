"""What is done to a batch before the model sees it, and how that is put into words."""

from dataclasses import dataclass, field

import numpy as np

from vestige.data.arrays import channels_last
from vestige.data.images import Framing
from vestige.data.rows import Inputs, as_numpy
from vestige.errors import InputError
from vestige.models.options import ModelOptions, Numbers
from vestige.tables.names import Array

_NOT_RGB = ("P", "PA", "CMYK", "YCbCr", "HSV")


@dataclass(frozen=True)
class Layout:
    """What a network declares of the images that it takes."""

    raw_pixels: bool = False
    channels_last: bool = False


@dataclass(frozen=True)
class Prepared:
    batch: Inputs
    description: str = "rows as they are"
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Preprocessing:
    """(x / divide_by − mean) / std. A setting that is None is left to the kind of data and model."""

    mean: Numbers | None = None
    std: Numbers | None = None
    divide_by: float | None = None
    channels_last: bool | None = None
    framing: Framing = field(default_factory=Framing)

    @classmethod
    def of(cls, options: ModelOptions) -> "Preprocessing":
        framing = Framing(options.resize, options.crop)
        return cls(options.mean, options.std, options.divide_by, options.channels_last, framing)

    def __post_init__(self) -> None:
        for name, value in (("mean", self.mean), ("std", self.std), ("divide-by", self.divide_by)):
            if value is not None and not np.isfinite(value).all():
                raise InputError(f"--{name} must be finite, not {value}.")
            if value is not None and name != "mean" and np.min(value) <= 0:
                raise InputError(f"--{name} must be above zero, not {value}.")

    @property
    def scales(self) -> bool:
        return any(value is not None for value in (self.mean, self.std, self.divide_by))

    def __call__(self, batch: Inputs, layout: Layout | None, *, framed: bool = False) -> Prepared:
        """`framed` says that the images were resized and cropped as they were decoded."""
        if layout is None and self == Preprocessing():
            return Prepared(batch)
        x = channels_last(_numbers(batch))
        if x.dtype == np.uint8 and x.ndim == 4:
            if not framed and self.framing != Framing():
                x = np.stack([self.framing(image) for image in x])
            return self._images(x, layout)
        if self.framing != Framing() or self.channels_last is not None or (self.scales and x.ndim != 2):
            raise InputError(
                f"the rows are {x.dtype} of shape {x.shape[1:]}, not uint8 images, so they cannot be "
                "resized, turned or scaled by channel. Leave those settings out, or give uint8 images."
            )
        if self.scales:
            return Prepared(self._scaled(x, 1), self._formula("x", 1))
        return Prepared(x.astype(np.float32) if x.dtype in (np.uint8, np.bool_) else x)

    def _images(self, x: Array, layout: Layout | None) -> Prepared:
        formula, warnings = "pixels from 0 to 255", []
        if self.scales or (layout is not None and not layout.raw_pixels):
            x, formula = self._scaled(x, 255), self._formula("pixel", 255)
            if not self.scales:
                warnings.append(
                    "Pixels were scaled to [0, 1] and not normalised. If the model was trained otherwise, "
                    "give --mean and --std; --mean 0 confirms that it was not."
                )
        last = (layout is None or layout.channels_last) if self.channels_last is None else self.channels_last
        x = x if last else x.transpose(0, 3, 1, 2)
        return Prepared(x, f"images of {'×'.join(map(str, x.shape[1:]))}, {formula}", tuple(warnings))

    def _scaled(self, x: Array, divisor: float) -> Array:
        dtype = x.dtype if x.dtype == np.float64 else np.dtype(np.float32)
        mean = np.ravel(0 if self.mean is None else self.mean).astype(dtype)
        std = np.ravel(1 if self.std is None else self.std).astype(dtype)
        # Three values turn a grey image into a colour one.
        size = 3 if x.ndim == 4 and x.shape[3] == 1 and 3 in (len(mean), len(std)) else x.shape[-1]
        if not {len(mean), len(std)} <= {1, size}:
            raise InputError(f"--mean and --std need one value or {size}, not {len(mean)} and {len(std)}.")
        scaled: Array = (x.astype(dtype) / float(self.divide_by or divisor) - mean) / std
        return scaled

    def _formula(self, name: str, divisor: float) -> str:
        divisor = self.divide_by or divisor
        formula = name if divisor == 1 else f"{name} / {divisor:g}"
        if self.mean is not None:
            formula = f"{formula} − {_shown(self.mean)}"
        return formula if self.std is None else f"({formula}) / {_shown(self.std)}"


def _numbers(batch: Inputs) -> Array:
    if isinstance(batch, list):  # as an array, a palette image would give its colours' numbers
        batch = [row.convert("RGB") if getattr(row, "mode", None) in _NOT_RGB else row for row in batch]
    try:
        x = as_numpy(batch)
    except ValueError as error:
        raise InputError("the rows differ in shape, so they cannot be put into one batch.") from error
    if x.dtype.kind not in "biuf":
        raise InputError(
            f"the rows must be numbers, not {x.dtype}. For texts, give (model, tokenizer) or a function."
        )
    return x


def _shown(values: Numbers) -> str:
    texts = [f"{value:g}" for value in np.ravel(values)]
    return texts[0] if len(texts) == 1 else f"[{', '.join(texts[:4])}{', …' if len(texts) > 4 else ''}]"
