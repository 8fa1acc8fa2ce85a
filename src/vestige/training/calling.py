"""The one place that calls a model: on a tensor, or on a dictionary of them such as a tokenizer gives."""

import inspect
from collections.abc import Callable, Mapping

from torch import Tensor, nn

from vestige.errors import InputError

Inputs = Tensor | dict[str, Tensor]
"""A batch as the model gets it. Every tensor has the rows on its first axis."""

MASK = "attention_mask"
ANSWER = "answer_mask"
"""Only in a language model's batch: 1 at the answer's tokens, and `END_OF_TURN` at those that close it."""
END_OF_TURN = 2


def is_text(x: Inputs) -> bool:
    return isinstance(x, Mapping) and ANSWER in x


def mapped(change: Callable[[Tensor], Tensor], x: Inputs) -> Inputs:
    return {name: change(value) for name, value in x.items()} if isinstance(x, Mapping) else change(x)


def leading(x: Inputs) -> Tensor:
    """The tensor, or a dictionary's first."""
    return x if isinstance(x, Tensor) else next(iter(x.values()))


def call(model: nn.Module, x: Inputs) -> object:
    """The model's output, whether it returns it alone, first in a tuple, or under the name `logits`."""
    takes = getattr(model, "main_input_name", None)  # a model of Transformers has one
    if takes == "input_ids":
        x = _with_mask(model, {"input_ids": x} if isinstance(x, Tensor) else x)
    if takes == "pixel_values":
        _refuse_unprepared(x if isinstance(x, Tensor) else x.get(takes))
    output = model(x) if isinstance(x, Tensor) else _call_by_name(model, x)
    if isinstance(output, Mapping):
        output = output.get("logits", output)
    output = getattr(output, "logits", output)
    return output[0] if isinstance(output, tuple | list) and output else output


def forward(model: nn.Module, x: Inputs) -> Tensor:
    """A classifier's logits, as (rows, classes)."""
    if is_text(x):
        raise InputError(
            "this needs a classifier. A language model unlearns by a method that needs texts in `vestige "
            "list`, such as npo."
        )
    output, rows = call(model, x), len(leading(x))
    if not isinstance(output, Tensor) or output.ndim != 2 or len(output) != rows:
        found = f"shape {tuple(output.shape)}" if isinstance(output, Tensor) else type(output).__name__
        raise InputError(f"the model must return one row of logits for each of {rows} inputs, not {found}.")
    return output


def _refuse_unprepared(pixels: Tensor | None) -> None:
    """Some models would make floats of whole numbers, unscaled, and say nothing."""
    if pixels is not None and not pixels.is_floating_point():
        raise InputError(
            f"the images are {pixels.dtype}, but the model takes its processor's floats. Give those, or give "
            "(model, processor) and images of 8 bits."
        )


def pad_token_id(model: nn.Module) -> int | None:
    config = getattr(model, "config", None)
    # A model that also sees has it in the part of its configuration that is for texts.
    return getattr(getattr(config, "get_text_config", lambda: config)(), "pad_token_id", None)


def _with_mask(model: nn.Module, x: dict[str, Tensor]) -> dict[str, Tensor]:
    """Without a mask the model would read the padding as text, and say nothing."""
    if MASK in x or "input_ids" not in x:
        return x
    if (pad := pad_token_id(model)) is None:
        raise InputError(f"the model names no padding token, so give the tokenizer's {MASK} with the tokens.")
    return x | {MASK: (x["input_ids"] != pad).long()}


def _call_by_name(model: nn.Module, x: dict[str, Tensor]) -> object:
    """Pass the fields that the model takes. The mask is never left out, and token labels always are."""
    taken = inspect.signature(model.forward).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in taken.values())
    if not takes_any and taken.keys().isdisjoint(x):
        return model(x)
    fields = {name: x[name] for name in x if name != "labels" and (takes_any or name in (*taken, MASK))}
    if (pad := pad_token_id(model)) is not None and {"input_ids", MASK} <= fields.keys():
        # Rows are padded without knowing the model, and a decoder finds a text's end by this token.
        fields["input_ids"] = x["input_ids"].masked_fill(x[MASK] == 0, pad)
    return model(**fields)
