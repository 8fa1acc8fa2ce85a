"""How far apart two models' outputs or features are, whatever their temperature and their way of saving."""

from collections.abc import Sequence

import numpy as np

from vestige.audits.classes.columns import MASK_DEPTH, Columns
from vestige.audits.vetting import LARGEST_LEAD, SAME_MODEL
from vestige.stats.arrays import Floats, Ints, Mask, logsumexp

_ROWS_COMPARED = 2000
_ROWS_ALIGNED = 500
_SAME_COLUMN = 0.95  # a correlation; the small probabilities of a forgotten column are rounded more roughly
_FEWEST_ROWS = 10


def are_same(first: Columns, second: Columns) -> bool:
    """Whether two files hold one model, but perhaps for its forgotten biases."""
    ours, theirs = (columns.outputs.log_probs[_compared(columns)] for columns in (first, second))
    if ours.shape != theirs.shape:
        return False
    # Small probabilities are the first to be lost in saving, so each row's two best classes are compared.
    among = _kept(first)
    best = among[np.argsort(ours[:, among], axis=1)[:, -2:]]
    with np.errstate(invalid="ignore"):
        gaps = [np.diff(np.take_along_axis(values, best, 1))[:, 0] for values in (ours, theirs)]
    retained = _correlation(*gaps, within=LARGEST_LEAD)
    if retained is None:
        return np.array_equal(ours, theirs)
    odds = (columns.log_odds[_compared(columns), 0] for columns in (first, second))
    forgotten = _correlation(*odds, within=-MASK_DEPTH)
    return retained > SAME_MODEL and (forgotten is None or forgotten > _SAME_COLUMN)


def output_change(model: Columns, original: Columns) -> float | None:
    """How far the retained logit that moved most has moved, as a share of the logits' spread.

    A new temperature and new biases do not count. None where too few probabilities are above zero.
    """
    if not (both := _standardised([model, original], _compared(model))):
        return None
    return float(np.sqrt(((both[0] - both[1]) ** 2).mean(axis=0).max()))


def place_between(model: Columns, original: Columns, reference: Columns, rows: Mask) -> float | None:
    """Where the retained logits lie on the line from a reference's (-1) to the original's (1).

    A model that was made from the original keeps the quirks of its training, however far it moves off that
    line. An independent one lies at about 0, or below.
    """
    chosen, models = np.flatnonzero(rows), [model, original, reference]
    chosen = chosen[:: len(chosen) // _ROWS_COMPARED + 1]
    # The first form sees through a new temperature or bias, the second through a floor or smoothing.
    forms = _standardised(models, chosen), _on_one_scale(models, chosen)
    return max((place for form in forms if form and (place := _place(*form)) is not None), default=None)


def _place(ours: Floats, original: Floats, reference: Floats) -> float | None:
    length = ((original - reference) ** 2).mean()
    return float(((ours - reference) ** 2 - (ours - original) ** 2).mean() / length) if length else None


def feature_similarity(model: Columns, other: Columns) -> float | None:
    ours, theirs, rows = model.outputs.features, other.outputs.features, _compared(model, _ROWS_ALIGNED)
    return None if ours is None or theirs is None else debiased_cka(ours[rows], theirs[rows])


def _compared(columns: Columns, most: int = _ROWS_COMPARED) -> slice:
    return slice(None, None, -(-len(columns.outputs) // most))


def _kept(columns: Columns) -> Ints:
    """A single retained logit is only known against the forgotten ones."""
    return columns.retained if len(columns.retained) > 1 else np.arange(len(columns.outputs.classes))


def _standardised(models: Sequence[Columns], rows: slice | Ints) -> list[np.ma.MaskedArray]:
    """The retained logits that all the models have, without biases or temperature. Empty if too few."""
    every = [columns.outputs.log_probs[rows][:, _kept(models[0])] for columns in models]
    known = np.all([values > MASK_DEPTH for values in every], axis=0)
    usable = known.sum(axis=1) > 1
    if usable.sum() < _FEWEST_ROWS:
        return []
    centred = [_centred(np.ma.array(values[usable], mask=~known[usable])) for values in every]
    return [] if min(each.std() for each in centred) < 1e-9 else [each / each.std() for each in centred]


def _on_one_scale(models: Sequence[Columns], rows: Ints) -> list[Floats]:
    """The first model's retained log-probabilities, with each column put in every model's own order."""
    if not len(rows):
        return []
    kept = (np.maximum(each.outputs.log_probs[rows][:, _kept(models[0])], 2 * MASK_DEPTH) for each in models)
    every = [values - logsumexp(values)[:, None] for values in kept]
    scale = np.sort(np.maximum(every[0], every[0][every[0] > MASK_DEPTH].min() - 1), axis=0)
    return [np.take_along_axis(scale, each.argsort(0, stable=True).argsort(0), 0) for each in every]


def _centred(logits: np.ma.MaskedArray) -> np.ma.MaskedArray:
    logits = logits - logits.mean(axis=1, keepdims=True)
    centred: np.ma.MaskedArray = logits - logits.mean(axis=0)
    return centred


def _correlation(first: Floats, second: Floats, *, within: float) -> float | None:
    rows = (np.abs(first) < within) & (np.abs(second) < within)
    if rows.sum() < _FEWEST_ROWS or not np.ptp(first[rows]) or not np.ptp(second[rows]):
        return None
    return float(np.corrcoef(first[rows], second[rows])[0, 1])


def debiased_cka(first: Floats, second: Floats) -> float | None:
    """Linear centred kernel alignment, from the unbiased estimator of HSIC (Song et al., 2012).

    It is 1 for features that differ only by a rotation or a scale, and near 0 for unrelated ones however
    wide they are. None where either is constant, or there are under four rows.
    """
    if len(first) < 4:
        return None
    first, second = (
        np.asarray(each, np.float64) - each.mean(axis=0, dtype=np.float64) for each in (first, second)
    )
    scale = _hsic(first, first) * _hsic(second, second)
    return min(1.0, float(_hsic(first, second) / np.sqrt(scale))) if scale > 0 else None


def _hsic(first: Floats, second: Floats) -> float:
    """Up to a factor that depends on the rows alone. The columns are centred."""
    rows = len(first)
    ours, theirs = (np.einsum("ij,ij->i", each, each) for each in (first, second))
    if first.shape[1] * second.shape[1] < rows**2:
        products = np.sum((first.T @ second) ** 2)
    else:
        products = np.sum((first @ first.T) * (second @ second.T))
    return float(
        products - rows / (rows - 2) * (ours @ theirs) + ours.sum() * theirs.sum() / ((rows - 1) * (rows - 2))
    )
