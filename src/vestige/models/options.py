"""`ModelOptions`: how to open a model and feed it rows. Every function that runs a model takes these."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

from vestige.data.rows import Inputs
from vestige.errors import InputError
from vestige.evidence.precision import Values
from vestige.files import PathLike

if TYPE_CHECKING:
    from vestige.training.recipe import Recipe

Numbers = float | Sequence[float]

# What every kind of model takes.
_COMMON = frozenset(
    {"labels", "ids", "split", "groups", "label_column", "text_column", "group_column"}
    | {"feature_columns", "data_dir", "batch_size", "progress"}
)
SCORING = frozenset({"class_names", "dropped", "values", "regression"})
SCALING = frozenset({"mean", "std", "divide_by", "resize", "crop", "channels_last"})


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The keywords that `predict`, `unlearn`, `retrain`, `verify`, `probe` and `audit` share.

    Attributes:
        weights: A safetensors file or a state dict for a PyTorch module or factory.
        base: What a network was before its training: a pretrained model's folder or hub name, or a function
            that builds it. For a language model it also adds the score "reference".
        recipe: How the model was trained: a `Recipe` or its fields for a network, and the library's own
            settings for a model of a table.
        labels, ids, split, groups: One for each row of the data, in place of its own.
        label_column: A table's label, if it is not named label, target, class or y.
        feature_columns: A table's inputs in the model's order, if the model does not name them. By default
            every column that has no other role.
        text_column: A table's texts, if that is not plain from its header; two names for pairs of texts.
        group_column: The column that says whose each row is.
        data_dir: Where a named data set is.
        class_names: The model's classes in order. By default its own, or else the data's.
        dropped: Those of the classes whose outputs were removed.
        values: What the model returns, if that cannot be told from the numbers.
        regression: Whether the model predicts a number, if it does not say so and its targets are not
            fractions. Its evidence is then each row's squared error.
        output_name: Which of an ONNX model's outputs holds the scores.
        mean, std, divide_by: The model gets (x / divide_by − mean) / std. For images, divide_by is 255.
        resize, crop: The shorter side or (height, width), then the side of the central square.
        channels_last: Whether the model takes images as (rows, height, width, channels).
        chat: Whether a language model's prompts and answers go through its chat template, if it has one.
        bfloat16: Whether to open a language model in that precision. Its head still works in float32.
        recovery_lr: Adds a language model's losses after each recovery attack, which train at this rate.
        samples: How many replies to draw from a language model beside the greedy one: 3, or 0 of a function.
        replies: A private CSV file for what it said. A server is asked only what an unfinished one lacks.
        model_name: Which of a server's models to ask.
        batch_size: How many rows are predicted at a time, or how many requests a server gets at once.
        device: Where a network works. By default where it is or, if Vestige opens it, on the best device.
        progress: Whether to draw progress bars, which appear only on a terminal.
    """

    weights: PathLike | None = None
    base: object = None
    recipe: "Recipe | Mapping[str, object] | None" = None
    labels: Inputs = None
    ids: Inputs = None
    split: Inputs = None
    groups: Inputs = None
    label_column: str | None = None
    feature_columns: str | Sequence[str] | None = None
    text_column: str | Sequence[str] | None = None
    group_column: str | None = None
    data_dir: PathLike | None = None
    class_names: str | Sequence[str] | None = None
    dropped: Sequence[str] | str | None = None
    values: Values | None = None
    regression: bool = False
    output_name: str | None = None
    mean: Numbers | None = None
    std: Numbers | None = None
    divide_by: float | None = None
    resize: int | tuple[int, int] | None = None
    crop: int | None = None
    channels_last: bool | None = None
    chat: bool | None = None
    bfloat16: bool = False
    recovery_lr: float | None = None
    samples: int | None = None
    replies: PathLike | None = None
    model_name: str | None = None
    batch_size: int | None = None
    device: str | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        if self.batch_size is not None and self.batch_size < 1:
            raise InputError(f"--batch-size must be at least 1, not {self.batch_size}.")
        if self.recovery_lr is not None and not 0 < self.recovery_lr < math.inf:
            raise InputError(f"--recovery-lr must be above 0, not {self.recovery_lr}.")
        if self.samples is not None and self.samples < 0:
            raise InputError(f"--samples must be at least 0, not {self.samples}.")
        if self.replies is not None and not str(self.replies).lower().endswith(".csv"):
            raise InputError(f"{self.replies}: the name of a table of replies must end in .csv.")

    def given(self) -> dict[str, object]:
        """Those that are not at their defaults."""
        values = ((each, getattr(self, each.name)) for each in fields(self))
        return {
            each.name: value
            for each, value in values
            if value is not each.default and not (isinstance(value, list | tuple) and not value)
        }

    def check_taken(self, taken: Collection[str], model: str) -> None:
        """An option that would be ignored is refused."""
        if unused := [name for name in self.given() if name not in taken and name not in _COMMON]:
            raise InputError(f"--{unused[0].replace('_', '-')} does not apply to the {model}.")
