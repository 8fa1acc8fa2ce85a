"""Every constant that a verdict depends on, in one object that each decision is given."""

from dataclasses import dataclass, field

from vestige.audits.class_limits import ClassLimits


@dataclass(frozen=True)
class Calibration:
    classes: ClassLimits = field(default_factory=ClassLimits)

    least_skill: float = 0.02
    """A model with less accuracy above chance is guessing."""
    largest_skill_loss: float = 0.1
    """A model that lacks more of its peers' accuracy above chance is ruined."""
    largest_skill_gap: float = 0.2
    """A reference that lacks more of the audited model's was not trained alike."""
    more_zeros: float = 0.1
    """A reference with this many more of its probabilities at zero was saved with less precision."""
    same_model: float = 0.9998
    """A correlation between two models' outputs that bfloat16 keeps and another seed does not reach."""
    same_column: float = 0.95
    """The same for a forgotten column, whose small probabilities are rounded more roughly."""


CALIBRATION = Calibration()
