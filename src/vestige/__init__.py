"""Tells whether a model really forgot, or only hides what it knows.

The names in `__all__` and in `vestige.methods` are the public interface. Everything else may change.
"""

import importlib
from typing import TYPE_CHECKING, Any

from vestige.errors import InputError, VestigeError, require_extra

if TYPE_CHECKING:
    from vestige.api.audit import audit
    from vestige.api.audit_column import audit_column
    from vestige.api.predict import predict
    from vestige.api.probe import probe
    from vestige.api.recover import recover
    from vestige.api.request import request
    from vestige.api.retrain import retrain
    from vestige.api.saved import load_result, write_report
    from vestige.api.swap_plan import swap_plan
    from vestige.api.swap_score import swap_score
    from vestige.api.swap_test import swap_test
    from vestige.api.unlearn import unlearn
    from vestige.api.verify import verify
    from vestige.evidence.outputs import Losses, Outputs
    from vestige.models.options import ModelOptions
    from vestige.readers.reading import read_outputs
    from vestige.study.run import run
    from vestige.training.recipe import Recipe

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "Losses",
    "ModelOptions",
    "Outputs",
    "Recipe",
    "VestigeError",
    "audit",
    "audit_column",
    "load_result",
    "predict",
    "probe",
    "read_outputs",
    "recover",
    "request",
    "retrain",
    "run",
    "swap_plan",
    "swap_score",
    "swap_test",
    "unlearn",
    "verify",
    "write_report",
]

# Imported on first use, so that audits start quickly and need no PyTorch.
_HOMES = {
    "Losses": "evidence.outputs",
    "Outputs": "evidence.outputs",
    "ModelOptions": "models.options",
    "Recipe": "training.recipe",
    "audit": "api.audit",
    "audit_column": "api.audit_column",
    "load_result": "api.saved",
    "predict": "api.predict",
    "probe": "api.probe",
    "read_outputs": "readers.reading",
    "recover": "api.recover",
    "request": "api.request",
    "retrain": "api.retrain",
    "run": "study.run",
    "swap_plan": "api.swap_plan",
    "swap_score": "api.swap_score",
    "swap_test": "api.swap_test",
    "unlearn": "api.unlearn",
    "verify": "api.verify",
    "write_report": "api.saved",
}
_NEED_PYTORCH = ("training.", "api.probe", "study.")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'vestige' has no attribute {name!r}")
    if _HOMES[name].startswith(_NEED_PYTORCH):
        require_extra("torch", "train", f"vestige.{name}")
    return getattr(importlib.import_module(f"vestige.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
