"""What an (ε, δ)-certified removal guarantees about Unlearning Quality (Tu, Hu and Ma), and the reverse."""

import math

from vestige.errors import InputError


def quality_at_least(epsilon: float, delta: float = 0.0) -> float:
    """Q ≥ (4 − 4δ) / (e^ε + 1) − 1. From `vacuous_from(delta)` on this says nothing, and the result is 0."""
    if not epsilon >= 0:
        raise InputError(f"epsilon must be 0 or more, not {epsilon}.")
    if epsilon >= vacuous_from(delta):
        return 0.0
    return (4 - 4 * delta) / (math.exp(epsilon) + 1) - 1


def epsilon_at_least(quality: float, delta: float = 0.0) -> float:
    """The least ε that a method of this quality could be certified for. At most `vacuous_from(delta)`."""
    if not 0 <= quality <= 1:
        raise InputError(f"quality must be between 0 and 1, not {quality}.")
    _check(delta)
    return math.log(max(1.0, (4 - 4 * delta) / (quality + 1) - 1))


def vacuous_from(delta: float = 0.0) -> float:
    """The ε from which the bound says nothing: ln(3 − 4δ), about 1.1."""
    _check(delta)
    return math.log(max(1.0, 3 - 4 * delta))


def _check(delta: float) -> None:
    if not 0 <= delta < 1:
        raise InputError(f"delta must be at least 0 and below 1, not {delta}.")
