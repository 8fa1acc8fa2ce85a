"""Avg Gap: how far a model's usual figures are from a retrained model's."""

from collections.abc import Sequence

import numpy as np


def average_gap(figures: Sequence[float], retrained: Sequence[float]) -> float:
    """The mean absolute difference, in the figures' own unit. Lower is better.

    The usual figures are forget, retain and test accuracy and MIA efficacy. Masking a class's logit
    scores almost perfectly, so a small gap is no evidence of forgetting.
    """
    return float(np.mean([abs(ours - theirs) for ours, theirs in zip(figures, retrained, strict=True)]))
