"""Settings that were added after a release, and what keeps them from orphaning its stores."""

from collections.abc import Mapping

from vestige.training.recipe import Recipe
from vestige.unlearning.language.tuning import TextTuning
from vestige.unlearning.scrub import SCRUB
from vestige.unlearning.sparse import Sparse
from vestige.unlearning.stopping import Stoppable

# The value that gives the behaviour from before the setting. It never changes, even if the default does.
_FORMER_VALUES: dict[type, dict[str, object]] = {
    Recipe: {"warmup": 0.0, "bfloat16": False, "accumulation": 1, "checkpointing": False},
    TextTuning: {"accumulation": 1, "checkpointing": False},
    Stoppable: {"stop_at": None, "guard": None},
    Sparse: {"schedule": "constant"},
    SCRUB: {"milestones": ()},
}


def keyed_settings(owner: object, settings: Mapping[str, object]) -> dict[str, object]:
    """The settings of a recipe or a method, without those that have their former value."""
    unchanged = {
        name
        for kind, former in _FORMER_VALUES.items()
        if isinstance(owner, kind)
        for name, value in former.items()
        if getattr(owner, name) == value
    }
    return {name: value for name, value in settings.items() if name not in unchanged}
