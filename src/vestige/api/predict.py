"""`vestige.predict`: a model's outputs on some data, ready to audit."""

from typing import Any

from vestige.data.rows import Inputs
from vestige.evidence.outputs import Outputs
from vestige.models.opening import open_model
from vestige.models.options import ModelOptions


def predict(
    model: object, data: Inputs, *, part: str | None = None, features: bool = False, **options: Any
) -> Outputs | Any:  # Any is the Losses of other models, so that callers with a classifier need no check
    """Run a model over data in batches. The result's `source.reading` says what was done.

    Args:
        model: A Hugging Face folder, hub name, pipeline or (model, tokenizer) pair; an ONNX file; a PyTorch
            module or "module:function" factory; a scikit-learn estimator or skops file; a LightGBM or XGBoost
            booster or its file; any function from a batch to its scores; or, for a language model's replies,
            a server's URL, a table of them, or a function from a prompt that is annotated `-> str`.
        data: A data set's name, an .npz or .npy file, a table, an image folder, an array, tensor, data frame
            or list, an (inputs, labels) pair, a tokenizer's output, or a Dataset of pairs or dictionaries.
        part: A part of the split, or "all". Data with training and held-out rows gives the latter by default.
        features: Whether to keep the input of the model's last linear layer too.
        options: How to open the model and read the rows: see `vestige.ModelOptions`.
    """
    opened = open_model(model, ModelOptions(**options))
    rows = opened.rows(data)
    return opened.evidence(rows, rows.part(part), features=features)
