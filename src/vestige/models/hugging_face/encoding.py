"""Turning texts and images into a Hugging Face model's inputs, with its own tokenizer or processor."""

from collections.abc import Mapping, Sequence

import numpy as np

from vestige.data import rows
from vestige.data.arrays import channels_last
from vestige.data.images import check_depth
from vestige.data.memory import is_raw_image
from vestige.errors import InputError
from vestige.models.hugging_face.files import Preprocessor, Pretrained
from vestige.stats.arrays import Ints
from vestige.training.calling import Inputs, pad_token_id
from vestige.training.collating import collated

_NO_LIMIT = 10**9  # a tokenizer without a limit gives 1e30


def reads_images(source: Pretrained) -> bool:
    return bool(source.model.main_input_name == "pixel_values")


def token_limit(source: Pretrained) -> int | None:
    """The most tokens that both the tokenizer and the model's positions allow."""
    positions = getattr(source.model.config.get_text_config(), "max_position_embeddings", None) or -1
    for name, layer in source.model.named_modules():
        if name.endswith("position_embeddings") and getattr(layer, "padding_idx", None) is not None:
            positions -= layer.padding_idx + 1  # RoBERTa's positions start after the padding token
    limits = (positions, getattr(source.preprocessor, "model_max_length", -1))
    return min((limit for limit in limits if 0 < limit < _NO_LIMIT), default=None)


def needs_single_rows(source: Pretrained) -> bool:
    """Without a padding token, a decoder cannot take several texts at once."""
    pads = (pad_token_id(source.model), getattr(source.preprocessor, "pad_token", ""))
    return not reads_images(source) and None in pads


def _is_text(row: object) -> bool:
    return isinstance(row, str) or (isinstance(row, tuple) and isinstance(row[0], str))


def token_counts(source: Pretrained, batch: Sequence[rows.Inputs]) -> Ints:
    """How long each row is before it is cut or padded. Rows that are no texts count as equal."""
    if isinstance(batch[0], Mapping):
        return np.array([len(row.get("input_ids", ())) for row in batch])
    if not _is_text(batch[0]):
        return np.zeros(len(batch), np.intp)
    return np.array([len(ids) for ids in _tokenised(source, batch, verbose=False)["input_ids"]])


def encode(source: Pretrained, batch: Sequence[rows.Inputs], limit: int | None) -> Inputs:
    """A batch of texts, pairs of texts or images. Rows that are numbers already are only stacked."""
    first = batch[0]
    if _is_text(first):
        cut = {"truncation": limit is not None, "max_length": limit}
        padding = _padding(source) if len(batch) > 1 else {}
        return dict(_tokenised(source, batch, return_tensors="pt", **padding, **cut))
    pixels = [row.get("pixel_values") if isinstance(row, Mapping) else row for row in batch]
    if any(map(is_raw_image, pixels)):
        mode = "L" if getattr(source.model.config, "num_channels", 3) == 1 else "RGB"
        images = [_picture(image).convert(mode) for image in pixels]
        return dict(_preprocessor(source, images=True)(images=images, return_tensors="pt"))
    return collated(batch)


def _padding(source: Pretrained) -> dict[str, bool | str]:
    """On the right, which moves no token's position, unless the head reads the last position blindly."""
    if needs_single_rows(source):
        raise InputError(
            "training takes several texts at once, which needs a padding token. Set the tokenizer's "
            "pad_token and the model's config.pad_token_id."
        )
    reads_last = getattr(source.model.config, "summary_type", None) == "last"
    return {"padding": True, "padding_side": "left" if reads_last else "right"}


def _tokenised(source: Pretrained, batch: Sequence[rows.Inputs], **options: object) -> rows.Inputs:
    sides = [list(batch)] if isinstance(batch[0], str) else [list(side) for side in zip(*batch, strict=True)]
    return _preprocessor(source, images=False)(*sides, **options)


def _picture(image: rows.Inputs) -> rows.Inputs:
    from PIL import Image, ImageOps

    if not is_raw_image(image):
        raise InputError("data: some rows are images from 0 to 255, and others are not. Give them one form.")
    if hasattr(image, "convert"):
        check_depth(image.mode, "an image of the data")
        return ImageOps.exif_transpose(image)  # as pipelines and the datasets library do
    pixels = channels_last(rows.as_numpy(image)[None])[0]
    if pixels.ndim != 3 or pixels.shape[2] > 4:
        raise InputError(
            f"data: a row has shape {tuple(image.shape)}. An image has a height and a width, with its "
            "channels before or after them."
        )
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _preprocessor(source: Pretrained, *, images: bool) -> Preprocessor:
    kind, tool = ("images", "image processor") if images else ("texts", "tokenizer")
    if images != reads_images(source):
        raise InputError(f"the data holds {kind}, which a {type(source.model).__name__} does not take.")
    if source.preprocessor is None:
        remedy = "Save it there with save_pretrained" if source.folder else f"Give (model, {tool})"
        raise InputError(f"{source.folder or 'the model'} has no {tool} to prepare {kind} with. {remedy}.")
    return source.preprocessor
