"""`swap_test`: the whole SWAP test around a user's own training and unlearning functions."""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from vestige.errors import InputError
from vestige.membership.evidence import TOLERANCE, check_tolerance
from vestige.membership.pairs import check_weights
from vestige.membership.splits import ALPHA, Split, draw_split
from vestige.outputs.reading import read_outputs
from vestige.outputs.table import Outputs, Source
from vestige.report.swap_text import Swap
from vestige.stats.arrays import Floats, Ints
from vestige.verdicts.swap import score_pairs

Rows = tuple[Any, Any]  # inputs and labels
Predict = Callable[[Any, Any], Any]


def swap_test(
    train: Callable[[Any, Any], Any],
    unlearn: Callable[[Any, Rows, Rows], Any],
    data: Rows,
    *,
    predict: Predict | None = None,
    alpha: float = ALPHA,
    pairs: int = 1,
    calibration: float = 0.0,
    sensitivity: Any = None,
    shadow_models: int = 0,
    tolerance: float = TOLERANCE,
    seed: int = 0,
) -> Swap:
    """Measure the Unlearning Quality of `unlearn`. Each pair trains and unlearns twice.

    Args:
        train: `train(x, y)` returns a new model: one with scikit-learn's methods, a PyTorch module,
            or a function from inputs to logits or probabilities.
        unlearn: `unlearn(model, retain, forget)` returns the unlearned model. Both sets are `(x, y)`.
        data: `(x, y)`, as arrays, tensors, data frames or lists.
        predict: `predict(model, x)` returns logits or probabilities, for any other kind of model.
            Column k is the label k or, where labels are not 0, 1, …, the k-th label in sorted order.
        alpha: The share of the training rows that is forgotten.
        pairs: How many swapped pairs to play, each on its own random split.
        calibration: The share of the rows to keep from all models, for fitting attacks.
        sensitivity: A weight for each row: how much it counts when it is forgotten or held out.
        shadow_models: How many more models to train and unlearn for each pair. They add U-LiRA.
        tolerance: The advantage that the interval must stay below for `no-leak-found`.
        seed: Fixes the splits. Training is as random as `train` makes it.
    """
    x, y = _checked(data)
    check_tolerance(tolerance)
    if pairs < 1 or seed < 0:
        raise InputError(f"pairs must be at least 1 and the seed at least 0, not {pairs} and {seed}.")
    if shadow_models < 0 or shadow_models % 2 or shadow_models == 2:
        raise InputError(f"shadow_models must be 0, or even and at least 4, not {shadow_models}.")
    weights = None if sensitivity is None else _weights(sensitivity, len(y))

    def run(split: Split, name: str) -> tuple[Outputs, Outputs]:
        model = train(_take(x, split.trained), _take(y, split.trained))
        # Read now: `unlearn` may change the model in place.
        before = _outputs(model, predict, (x, y), split, f"the model that train returned ({name})")
        retain, forget = ((_take(x, rows), _take(y, rows)) for rows in (split.retain, split.forget))
        model = unlearn(model, retain, forget)
        return before, _outputs(model, predict, (x, y), split, f"the model that unlearn returned ({name})")

    originals, unlearned, shadows = [], [], []
    for number, sequence in enumerate(np.random.SeedSequence(seed).spawn(pairs), start=1):
        own_seed, *shadow_seeds = sequence.generate_state(1 + shadow_models // 2).tolist()
        split = draw_split(len(y), alpha=alpha, calibration=calibration, seed=own_seed)
        first, second = run(split, f"pair {number}, first"), run(split.swapped(), f"pair {number}, second")
        originals.append((first[0], second[0]))
        unlearned.append((first[1], second[1]))
        for dealt in map(split.redrawn, shadow_seeds):
            shadows += [run(half, f"pair {number}, shadow")[1] for half in (dealt, dealt.swapped())]

    result = score_pairs(
        unlearned,
        lira_shadows=shadows,
        originals=originals,
        sensitivity=weights,
        tolerance=tolerance,
        seed=seed,
    )
    chosen = {"alpha": alpha, "pairs": pairs, "calibration": calibration, "shadow_models": shadow_models}
    provenance = result.provenance.model_copy(update={"settings": result.provenance.settings | chosen})
    return result.model_copy(update={"provenance": provenance})


def _checked(data: Rows) -> Rows:
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise InputError(f"data must be a pair (x, y) of inputs and labels, not {type(data).__name__}.")
    x, y = data
    rows = x.shape[0] if hasattr(x, "shape") else len(x)
    if _array(y).shape != (rows,):
        raise InputError(
            f"y must hold one label for each of the {rows} rows, but its shape is {_array(y).shape}."
        )
    return x, y


def _weights(sensitivity: Any, rows: int) -> dict[str, float]:
    weights = _array(sensitivity)
    if weights.shape != (rows,) or weights.dtype.kind not in "biuf":
        raise InputError(f"sensitivity must hold one number for each of the {rows} rows.")
    ids = [str(row) for row in range(rows)]
    check_weights(weights.astype(np.float64), ids)
    return dict(zip(ids, weights.tolist(), strict=True))


def _array(values: Any) -> np.ndarray:
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)


def _take(values: Any, rows: Ints) -> Any:
    if isinstance(values, list | tuple):
        return [values[row] for row in rows]
    return values.iloc[rows] if hasattr(values, "iloc") else values[rows]


def _outputs(model: Any, predict: Predict | None, data: Rows, split: Split, name: str) -> Outputs:
    x, labels = data[0], _array(data[1])
    if model is None:
        raise InputError(f"{name} is None. Return the model, even if it was changed in place.")
    try:
        values = _values(model, x) if predict is None else predict(model, x)
        classes = np.asarray(getattr(model, "classes_", np.unique(labels)))
        numbered = labels.dtype.kind in "iu" and labels.min() >= 0 and labels.max() < np.shape(values)[-1]
        if numbered and not hasattr(model, "classes_"):
            outputs = read_outputs(values, labels=labels)
        else:
            outputs = read_outputs(
                values, labels=labels.astype(str), class_names=tuple(classes.astype(str).tolist())
            )
    except InputError as error:
        raise InputError(f"{name}: {str(error).removeprefix('outputs: ')}") from error
    # The reader's warnings are about what saving did to the values, and these were never saved.
    return replace(outputs, ids=outputs.row_ids(), split=split.roles(), source=Source(name), warnings=())


def _values(model: Any, x: Any) -> Any:
    torch = sys.modules.get("torch")  # a PyTorch module cannot exist before its library is imported
    if torch is not None and isinstance(model, torch.nn.Module):
        return _module_logits(model, x)
    if hasattr(model, "predict_proba"):
        return model.predict_proba(x)
    if hasattr(model, "decision_function"):
        values = np.asarray(model.decision_function(x))
        return np.column_stack([np.zeros_like(values), values]) if values.ndim == 1 else values
    if callable(model):
        return model(x)
    raise InputError(
        f"a {type(model).__name__} has no predict_proba or decision_function and cannot be called. "
        "Pass predict=lambda model, x: ... that returns its logits or probabilities."
    )


def _module_logits(model: Any, x: Any) -> Floats:
    import torch

    from vestige.training.devices import device_of, dtype_of
    from vestige.training.inference import evaluating, forward

    x = x if isinstance(x, torch.Tensor) else torch.tensor(np.asarray(x))
    dtype = dtype_of(model) if x.is_floating_point() else x.dtype
    with evaluating(model):
        batches = [forward(model, batch.to(device_of(model), dtype)) for batch in x.split(256)]
    return torch.cat(batches).cpu().double().numpy()
