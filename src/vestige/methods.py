"""The unlearning methods as classes, and the pieces for writing your own.

A method is anything that can be called as `method(model, request)`. It changes the model, which is a copy,
or returns another. Its settings are a frozen dataclass's fields, or a function's further arguments.
"""

# ruff: noqa: E402
from vestige.errors import require_extra

require_extra("torch", "train", "vestige.methods")

from vestige.training.data import Batch, Data
from vestige.training.inference import forward
from vestige.training.loop import Diverged, fit, train
from vestige.training.networks import build_network
from vestige.training.private import train_private
from vestige.unlearning.ascent import GradientAscent, NegGradPlus
from vestige.unlearning.bad_teacher import BadTeacher
from vestige.unlearning.boundary import BoundaryExpand, BoundaryShrink
from vestige.unlearning.certified import CertifiedRemoval
from vestige.unlearning.controls import BiasShift, NoUnlearning
from vestige.unlearning.final_layers import FinetuneFinal, RetrainFinal
from vestige.unlearning.fisher import Fisher
from vestige.unlearning.pru import PRU
from vestige.unlearning.random_labels import RandomLabels
from vestige.unlearning.request import Request
from vestige.unlearning.retrain import Finetune, Retrain
from vestige.unlearning.salun import SalUn
from vestige.unlearning.scrub import SCRUB
from vestige.unlearning.sparse import Sparse
from vestige.unlearning.ssd import SSD
from vestige.unlearning.unroll import Unroll, UnrollF
from vestige.unlearning.unsc import UNSC

__all__ = [
    "PRU",
    "SCRUB",
    "SSD",
    "UNSC",
    "BadTeacher",
    "Batch",
    "BiasShift",
    "BoundaryExpand",
    "BoundaryShrink",
    "CertifiedRemoval",
    "Data",
    "Diverged",
    "Finetune",
    "FinetuneFinal",
    "Fisher",
    "GradientAscent",
    "NegGradPlus",
    "NoUnlearning",
    "RandomLabels",
    "Request",
    "Retrain",
    "RetrainFinal",
    "SalUn",
    "Sparse",
    "Unroll",
    "UnrollF",
    "build_network",
    "fit",
    "forward",
    "train",
    "train_private",
]
