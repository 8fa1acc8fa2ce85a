"""Telling logits, log-probabilities, probabilities and percentages apart, or asking."""

from dataclasses import dataclass

import numpy as np

from vestige.errors import InputError
from vestige.evidence.precision import SCALES, SLACK, Values
from vestige.readers.parts import Parts
from vestige.stats.arrays import Floats, Mask

_ASK = "Say what they are with --values logits, log-probabilities, probabilities or percentages."


@dataclass(frozen=True)
class RowSummary:
    """Each row's extremes and total, which is all that the decision needs."""

    lowest: Floats
    highest: Floats
    totals: Floats
    classes: int
    decimals: int | None
    partial: bool  # rows hold only their best classes, so totals may fall short

    def distributions(self, scale: float) -> Mask:
        """The rows that are not negative and sum to `scale`, as nearly as rounding allows."""
        step = 0.0 if self.decimals is None else 10.0**-self.decimals / scale
        slack = max(SLACK, min(0.5, self.classes * step)) if step < 1 else SLACK
        excess = self.totals / scale - 1
        fits: Mask = (self.lowest >= 0) & (excess <= slack) & (self.partial | (excess >= -slack))
        return fits & (self.highest <= scale * (1 + SLACK))

    @property
    def log_slack(self) -> float:
        return max(SLACK, 10.0**-self.decimals) if self.decimals else SLACK


def infer_kind(parts: Parts, summary: RowSummary, asked: Values | None) -> Values:
    """What the values are. Log-probabilities count as logits here, as both are normalised alike."""
    fitting = next((kind for kind, scale in SCALES.items() if summary.distributions(scale).all()), None)
    negative = summary.lowest.min() < 0
    # A flag serves several files, so it gives way to a file whose names and values agree.
    if parts.declared in SCALES and fitting:
        return fitting
    if parts.declared in ("logits", "log-probabilities") and negative:
        return "logits"
    if asked is not None:
        return _as_asked(parts, summary, asked, fitting)
    if not negative and parts.declared is None and (summary.partial or not fitting):
        _refuse_class_numbers(parts)
    if fitting and not (parts.declared == "logits" and summary.partial):
        if parts.declared is not None:
            parts.warnings.append(
                f"The values are called {parts.declared}, but every row sums to {SCALES[fitting]:g}, "
                f"so they were read as {fitting}. Use --values logits if that is wrong."
            )
        return fitting
    if parts.declared == "logits":
        return "logits"
    _refuse_stray_rows(parts, summary)
    if negative and (parts.declared is None or summary.highest.max() <= 1e-5):
        return "logits"
    raise InputError(_unclear(parts, summary))


def _as_asked(parts: Parts, summary: RowSummary, asked: Values, fitting: Values | None) -> Values:
    if asked not in SCALES:
        if fitting and not summary.partial:
            parts.warnings.append(f"The values were read as {asked}, as asked, but look like {fitting}.")
        return "logits"
    outside = (summary.lowest < 0) | (summary.highest > SCALES[asked] * (1 + SLACK))
    if outside.any():
        raise InputError(
            f"{parts.places(outside.argmax())} has values outside 0 to {SCALES[asked]:g}, "
            f"so they cannot be the {asked} that --values says."
        )
    return fitting or asked


def _refuse_class_numbers(parts: Parts) -> None:
    head = np.sort(parts.matrix[:200], axis=1)
    if (head == np.floor(head)).all() and (head[:, 1:] > head[:, :-1]).all():
        raise InputError(
            "holds only whole numbers, none twice in a row, like class numbers in order of rank. It has no "
            f"scores, and an audit needs each class's probability or logit. If they are scores: {_ASK}"
        )


def _refuse_stray_rows(parts: Parts, summary: RowSummary) -> None:
    """A few bad rows must not turn a file of probabilities into one of logits."""
    for kind, scale in SCALES.items():
        fits = summary.distributions(scale)
        if fits.mean() >= 0.5:
            row = fits.argmin()
            negative = summary.lowest[row] < 0
            fault = f"holds {summary.lowest[row]:g}" if negative else f"sums to {summary.totals[row]:.4g}"
            remedy = "" if negative else f", or use --values {kind} to rescale every row"
            raise InputError(
                f"most rows are {kind}, but {parts.places(row)} {fault} "
                f"({np.count_nonzero(~fits):,} of {len(fits):,} rows do not fit). Correct the file{remedy}."
            )


def _unclear(parts: Parts, summary: RowSummary) -> str:
    if summary.lowest.min() < 0:
        place = parts.places((summary.lowest < 0).argmax())
        return f"the values are called {parts.declared}, but {place} has a negative one. {_ASK}"
    if np.allclose(parts.matrix.sum(axis=0, dtype=np.float64), 1, atol=SLACK):
        return "its columns sum to 1 and its rows do not. Transpose it: one row per example is needed."
    return (
        f"no value is negative, but rows sum to between {summary.totals.min():.4g} and "
        f"{summary.totals.max():.4g}, not to 1 or 100. If a column is missing or is not a class, "
        f"choose the right ones with --columns. Otherwise: {_ASK[0].lower()}{_ASK[1:]}"
    )


def infer_single_kind(parts: Parts, asked: Values | None) -> Values:
    """What a lone column, the positive class's, holds. There is no row total to go by."""
    low, high = float(parts.matrix.min()), float(parts.matrix.max())
    possible: dict[Values, bool] = {
        "probabilities": low >= 0 and high <= 1,
        "percentages": low >= 0 and high <= 100,
        "log-probabilities": high <= 0,
        "logits": True,
    }
    if asked is None and np.array_equal(parts.matrix, np.rint(parts.matrix)):
        raise InputError(
            "has one column of whole numbers, which look like labels or predicted classes. An audit needs "
            "each class's probability or logit. If these are scores, say which kind with --values."
        )
    kind = asked or parts.declared
    if kind is None and (possible["probabilities"] or low < 0 < high):
        return "probabilities" if low >= 0 else "logits"
    if kind is None or not possible[kind]:
        doubt = f"cannot be {kind}" if kind else "could be of several kinds"
        raise InputError(f"its one column of values, from {low:g} to {high:g}, {doubt}. {_ASK}")
    return kind
