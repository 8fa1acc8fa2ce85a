"""Training a model, and the pieces for writing an unlearning method of your own.

The built-in methods are named by their strings in `vestige.unlearn`; `vestige list` shows them.
"""

# ruff: noqa: E402
from vestige.errors import require_extra

require_extra("torch", "train", "vestige.methods")

from vestige.training.calling import forward
from vestige.training.data import Data
from vestige.training.loop import Diverged, fit, train
from vestige.training.networks import build_network
from vestige.training.private import train_private
from vestige.training.texts import text_data
from vestige.unlearning.certified import CertifiedRemoval

__all__ = [
    "CertifiedRemoval",
    "Data",
    "Diverged",
    "build_network",
    "fit",
    "forward",
    "text_data",
    "train",
    "train_private",
]
