"""What a run of unlearning gives, for a model of any kind."""

from dataclasses import dataclass
from typing import Generic, TypeVar

Made = TypeVar("Made", covariant=True)


@dataclass(frozen=True, repr=False)
class Outcome(Generic[Made]):
    model: Made
    """The new model. A network is in evaluation mode."""
    method: str
    settings: dict[str, object]
    """Every setting as it was used, defaults included."""
    seed: int
    changed: bool
    """False if the run left the model as it was, rounding aside."""
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.settings.items())
        return "\n".join([f"Unlearned by {self.method}({settings}), seed {self.seed}.", *self.notes])
