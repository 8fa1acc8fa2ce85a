"""The input of a model's last layer, where a source holds it beside the outputs."""

import re
from dataclasses import dataclass

import numpy as np

from vestige.errors import InputError
from vestige.readers.parts import Parts
from vestige.stats.arrays import Floats, row_blocks
from vestige.tables.columns import Column
from vestige.tables.messages import some
from vestige.tables.names import Array

_NUMBERED = re.compile(r"(features?)[ _.]?([0-9]+)", re.IGNORECASE)
_LINEAR = 0.98  # the share of a logit's variance that its own layer's input explains, despite rounding


@dataclass(frozen=True)
class FeatureColumns:
    """One column of lists, or numbered columns in their order."""

    columns: list[Column]

    def add_to(self, parts: Parts) -> None:
        """Columns that hold no matrix of numbers are a model's inputs, which files often carry along."""
        first, alone = self.columns[0], self.columns[0].is_list
        title = some([first.name]) + ("" if alone else f" to {some([self.columns[-1].name])}")
        may_be_inputs = not first.name.casefold().startswith("features")
        arrays = [column.numbers for column in self.columns if column.numbers is not None]
        is_matrix = len(arrays) == len(self.columns) and len({a.shape for a in arrays}) == 1
        if not is_matrix or arrays[0].ndim > 2 or (may_be_inputs and any(np.isnan(a).any() for a in arrays)):
            parts.warnings.append(f"{title} is not a full matrix of numbers, so it was not read as features.")
            return
        parts.features = arrays[0] if alone else np.column_stack(arrays)
        parts.features_may_be_inputs, parts.feature_origin = may_be_inputs, title


def find_features(free: list[Column]) -> FeatureColumns | None:
    lists = [column for column in free if column.is_list and column.name.casefold() == "features"]
    if lists:
        return FeatureColumns(lists[:1])
    found = [
        (m[1].casefold(), int(m[2]), c) for c in free if (m := _NUMBERED.fullmatch(c.name)) and not c.is_list
    ]
    stem = max((stem for stem, _, _ in found), default="")  # "features" outranks "feature"
    numbered = sorted(((number, c) for own, number, c in found if own == stem), key=lambda pair: pair[0])
    return FeatureColumns([column for _, column in numbered]) if len(numbered) > 1 else None


def checked_features(parts: Parts, log_probs: Floats) -> Floats | None:
    """Not copied where they are float32 or float64, as they may be large."""
    if (features := parts.features) is None:
        return None
    if len(features) != len(log_probs):
        raise InputError(f"has {len(log_probs):,} rows of outputs but {len(features):,} rows of features.")
    for rows in row_blocks(*features.shape):
        if not (finite := np.isfinite(features[rows]).all(axis=1)).all():
            raise InputError(
                f"{parts.places(rows.start + finite.argmin())}: a feature is missing, NaN or infinite."
            )
    if parts.features_may_be_inputs and not _may_feed(features, log_probs):
        parts.warnings.append(
            f"The logits are no linear function of {parts.feature_origin}, so those were taken for the "
            "model's inputs and ignored. If they are its last layer's input, name them features_0, "
            "features_1 and so on."
        )
        return None
    parts.notes.append(f"{features.shape[1]:,} features from {parts.feature_origin}")
    return features if features.dtype in (np.float32, np.float64) else features.astype(np.float32)


def _may_feed(features: Array, log_probs: Floats) -> bool:
    """Whether some two classes' gap is linear in the features. An edit may have bent the others."""
    step = max(1, len(features) // (4 * features.shape[1] + 1000))
    sample = log_probs[::step, :20]
    gaps = np.diff(np.maximum(sample[:, np.isfinite(sample).any(axis=0)], -700), axis=1)
    x = features[::step].astype(np.float64)
    x, gaps = x - x.mean(axis=0), gaps - gaps.mean(axis=0)
    missed = np.square(gaps - x @ np.linalg.lstsq(x, gaps)[0]).sum(axis=0)
    return bool((missed < (1 - _LINEAR) * np.square(gaps).sum(axis=0)).any())
