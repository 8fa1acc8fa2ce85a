"""The settings of `predict` that only a language model has, and telling such a model by its files."""

import math
from dataclasses import dataclass, fields
from typing import Any

from vestige.errors import InputError


@dataclass(frozen=True)
class LanguageOptions:
    """Each is an argument of `predict`, which says what it means."""

    chat: bool | None = None
    base: Any = None
    bfloat16: bool = False
    recovery_lr: float | None = None

    def __post_init__(self) -> None:
        if self.recovery_lr is not None and not 0 < self.recovery_lr < math.inf:
            raise InputError(f"--recovery-lr must be above 0, not {self.recovery_lr}.")

    def refuse(self, model: str) -> None:
        """For a model of another kind."""
        if given := [each.name for each in fields(self) if getattr(self, each.name) is not each.default]:
            raise InputError(f"--{given[0].replace('_', '-')} is for language models, and not the {model}.")


def causal_task(config: Any, adapter: Any = None) -> str | None:
    """The task "CausalLM", if the adapter or else the configuration was saved for it."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES as CAUSAL

    if (stated := getattr(adapter, "task_type", None)) is not None:
        return "CausalLM" if stated == "CAUSAL_LM" else None
    return "CausalLM" if set(config.architectures or ()) & set(CAUSAL.values()) else None
