"""`vestige.predict`: a model's outputs on some data, ready to audit."""

from pathlib import Path
from typing import Any

from vestige.data.ids import with_people
from vestige.data.loading import locate_dataset
from vestige.data.rows import Inputs
from vestige.evidence.outputs import Outputs
from vestige.evidence.writing import check_suffix
from vestige.files import PathLike, check_targets
from vestige.models.opening import is_url, open_model
from vestige.models.options import ModelOptions


def predict(
    model: object,
    data: Inputs,
    *,
    out: PathLike | None = None,
    part: str | None = None,
    features: bool = False,
    **options: Any,
) -> Outputs | Any:  # Any is the Losses of other models, so that callers with a classifier need no check
    """Run a model over data in batches. The result's `source.reading` says what was done.

    Args:
        model: A Hugging Face folder, hub name, pipeline or (model, tokenizer) pair; an ONNX file; a PyTorch
            module or "module:function" factory; a scikit-learn estimator or skops file; a LightGBM or XGBoost
            booster or its file; any function from a batch to its scores; or, for a language model's replies,
            a server's URL, a table of them, or a function from a prompt that is annotated `-> str`.
        data: A data set's name, an .npz or .npy file, a table, an image folder, an array, tensor, data frame
            or list, an (inputs, labels) pair, a tokenizer's output, or a Dataset of pairs or dictionaries.
        out: An .npz, .csv or .parquet file to save the result in.
        part: A part of the split, or "all". Data with training and held-out rows gives the latter by default.
        features: Whether to keep the input of the model's last linear layer too.
        options: How to open the model and read the rows: see `vestige.ModelOptions`.
    """
    unfinished = None
    if out is not None:
        check_suffix(out)
        source = locate_dataset(data, options.get("data_dir")) if isinstance(data, str) else data
        inputs = [value for name, value in options.items() if name != "replies"]
        check_targets([out, options.get("replies")], [model, source, *inputs])
        if is_url(model) and options.get("replies") is None:  # so that the same call resumes a run
            options["replies"] = unfinished = Path(f"{out}.unfinished.csv")
    opened = open_model(model, ModelOptions(**options))
    rows = with_people(opened.rows(data))
    evidence = opened.evidence(rows, rows.part(part), features=features)
    if out is not None:
        evidence.save(out)
    if unfinished is not None:
        unfinished.unlink(missing_ok=True)
    return evidence
