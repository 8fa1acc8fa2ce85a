"""`swap_test`: the whole SWAP test around a user's own training and unlearning functions."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from vestige.api.predict import predict as run_model
from vestige.api.results import Swap
from vestige.api.swap_score import score_pairs
from vestige.audits.records.limits import check_tolerance
from vestige.audits.records.scores import AnyOutputs
from vestige.audits.records.swap.pairs import check_weights
from vestige.audits.records.swap.splits import ALPHA, Owners, Split
from vestige.data.rows import Inputs, as_numpy, count, take
from vestige.errors import InputError
from vestige.evidence.outputs import Losses, Source
from vestige.evidence.rows import checked_keys
from vestige.readers.reading import read_outputs
from vestige.stats.arrays import Ints, Mask
from vestige.tables.messages import Places
from vestige.tables.names import Array
from vestige.unlearning.outcome import Outcome

Model = Any  # whatever the user's functions make and take
Rows = tuple[Inputs, Inputs]  # inputs and labels
Predict = Callable[[Model, Inputs], object]
Loss = Callable[[Model, Inputs, Inputs], object]


def swap_test(
    train: Callable[[Inputs, Inputs], Model],
    unlearn: Callable[[Model, Rows, Rows], Model],
    data: Rows,
    *,
    predict: Predict | None = None,
    alpha: float = ALPHA,
    pairs: int = 1,
    calibration: float = 0.0,
    sensitivity: Inputs = None,
    shadow_models: int = 0,
    tolerance: float | None = None,
    seed: int = 0,
    groups: Inputs = None,
    within: Inputs = None,
    loss: Loss | None = None,
) -> Swap:
    """Measure the Unlearning Quality of `unlearn`. Each pair trains and unlearns twice.

    Args:
        train: `train(x, y)` returns a new model: one with scikit-learn's methods, a PyTorch module,
            a booster, or a function from inputs to logits or probabilities. It may be a regressor.
        unlearn: `unlearn(model, retain, forget)` returns the unlearned model, or what `vestige.unlearn`
            returns. Both sets are `(x, y)`.
        data: `(x, y)`, as arrays, tensors, data frames or lists. For a language model, y is None.
        predict: `predict(model, x)` returns logits or probabilities, for any other kind of model.
            Column k is the label k or, where labels are not 0, 1, …, the k-th label in sorted order.
        alpha: The share of the training rows that is forgotten.
        pairs: How many swapped pairs to play, each on its own random split.
        calibration: The share of the rows to keep from all models, for fitting attacks.
        sensitivity: A weight for each row: how much it counts when it is forgotten or held out.
        shadow_models: How many more models to train and unlearn for each pair. They add U-LiRA.
        tolerance: An advantage that the interval must also stay below for `no-leak-found`.
        seed: Fixes the splits. Training is as random as `train` makes it.
        groups: Whose each row is. People are then dealt out whole, and are the unit of every figure.
        within: True for each row of a given request, such as one region. Half of its people are then
            forgotten and half unseen, in place of `alpha`.
        loss: `loss(model, x, y)` returns one loss a row, or `Losses`, for a model of any other kind.
    """
    size = _checked_size(data)
    check_tolerance(tolerance)  # refuses a bad one before any training
    _check_function("train", train, "x", "y")
    _check_function("unlearn", unlearn, "model", "retain", "forget")
    if predict is not None:
        _check_function("predict", predict, "model", "x")
    if loss is not None:
        _check_function("loss", loss, "model", "x", "y")
    _check_counts(pairs, seed, shadow_models)
    weights = None if sensitivity is None else _weights(sensitivity, size)
    whose = (
        None if groups is None else checked_keys(_one_a_row("groups", groups, size), "group", size, Places())
    )
    owners = Owners(size, whose, None if within is None else _request(within, size))

    def read(model: Model, split: Split, name: str) -> AnyOutputs:
        outputs = _outputs(model, predict, loss, data, name)
        if len(outputs) != size:
            raise InputError(f"{name}: gave {len(outputs)} values for {size} rows.")
        # The warnings are about saving outputs for a class audit, and these are never saved.
        ids = np.arange(size).astype(np.str_)
        return replace(outputs, ids=ids, split=split.roles(), groups=whose, source=Source(name), warnings=())

    def run(people: Split, name: str) -> tuple[AnyOutputs, AnyOutputs]:
        split = owners.rows_of(people)
        model = train(*_taken(data, split.trained))
        # Read now: `unlearn` may change the model in place.
        before = read(model, split, f"the model that train returned ({name})")
        retain, forget = (_taken(data, rows) for rows in (split.retain, split.forget))
        model = unlearn(model, retain, forget)
        if isinstance(model, Outcome) and (predict or loss):  # else its tokenizer is needed too
            model = model.model
        return before, read(model, split, f"the model that unlearn returned ({name})")

    originals, unlearned, shadows = [], [], []
    for number, sequence in enumerate(np.random.SeedSequence(seed).spawn(pairs), start=1):
        own_seed, *shadow_seeds = sequence.generate_state(1 + shadow_models // 2).tolist()
        split = owners.draw(alpha, calibration, own_seed)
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
        random_split=True,
        tolerance=tolerance,
        seed=seed,
    )
    chosen = {"alpha": alpha, "pairs": pairs, "calibration": calibration, "shadow_models": shadow_models}
    provenance = result.provenance.model_copy(update={"settings": result.provenance.settings | chosen})
    return result.model_copy(update={"provenance": provenance})


def _checked_size(data: Rows) -> int:
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise InputError(
            f"data must be a pair (x, y) of inputs and labels, not {type(data).__name__}. For a Dataset, "
            "give its row numbers as x, and look them up in train, unlearn and predict."
        )
    x, y = data
    if not hasattr(x, "__getitem__") or getattr(x, "ndim", 1) == 0:
        raise InputError(f"x must be an array, tensor, data frame or list of rows, not {type(x).__name__}.")
    if y is not None:
        _one_a_row("y", y, count(x))
    return count(x)


def _check_counts(pairs: int, seed: int, shadow_models: int) -> None:
    for name, value, least in (("pairs", pairs, 1), ("seed", seed, 0), ("shadow_models", shadow_models, 0)):
        if not isinstance(value, int | np.integer) or value < least:
            raise InputError(f"{name} must be a whole number, at least {least}, not {value!r}.")
    if shadow_models % 2 or shadow_models == 2:
        raise InputError(f"shadow_models must be 0, or even and at least 4, not {shadow_models}.")


def _check_function(name: str, function: Callable[..., object], *arguments: str) -> None:
    """A wrong function would otherwise fail only after a model has been trained."""
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        raise InputError(f"{name} must be a function that takes ({', '.join(arguments)}).") from None
    except ValueError:  # a compiled function may not show its signature
        return


def _weights(sensitivity: Inputs, rows: int) -> dict[str, float]:
    if (weights := _one_a_row("sensitivity", sensitivity, rows)).dtype.kind not in "biuf":
        raise InputError(f"sensitivity must hold one number for each of the {rows} rows.")
    ids = [str(row) for row in range(rows)]
    check_weights(weights.astype(np.float64), ids)
    return dict(zip(ids, weights.tolist(), strict=True))


def _taken(data: Rows, rows: Ints) -> Rows:
    return take(data[0], rows), None if data[1] is None else take(data[1], rows)


def _one_a_row(name: str, values: Inputs, size: int) -> Array:
    if (found := as_numpy(values)).shape != (size,):
        raise InputError(f"{name} must hold one value for each of the {size} rows, not {found.shape}.")
    return found


def _request(within: Inputs, size: int) -> Mask:
    if not np.isin(marks := _one_a_row("within", within, size), (0, 1)).all():
        raise InputError("within must be True or False for each row, as in within=table.region == 'north'.")
    return np.asarray(marks, dtype=np.bool_)


def _outputs(model: Model, predict: Predict | None, loss: Loss | None, data: Rows, name: str) -> AnyOutputs:
    if model is None:
        raise InputError(f"{name} is None. Return the model, even if it was changed in place.")
    try:
        if loss is not None:
            losses = loss(model, *data)
            return read_outputs(
                losses if isinstance(losses, Losses) else {"loss": as_numpy(losses)}, values="losses"
            )
        runnable = model if predict is None else partial(predict, model)
        return cast("AnyOutputs", run_model(runnable, data[0] if data[1] is None else data, progress=False))
    except InputError as error:
        hint = "" if predict or loss else " Or pass predict=lambda model, x: ..., which returns its logits."
        raise InputError(f"{name}: {error}{hint}") from error
