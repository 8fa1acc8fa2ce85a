"""`read_outputs`: the one way in for a classifier's outputs."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from vestige.errors import InputError
from vestige.files import sha256
from vestige.outputs.assembly import assemble, with_labels
from vestige.outputs.matching import align
from vestige.outputs.names import checked_names
from vestige.outputs.options import Options
from vestige.outputs.parts import Parts, Places, blaming, decoding
from vestige.outputs.table import Outputs, Source


def _load(source: Any) -> Any:
    if isinstance(source, str | os.PathLike):
        with decoding("a NumPy file"):
            source = np.load(source)
            return source if isinstance(source, np.ndarray) else dict(source)
    return source


def read_outputs(source: Any, *, labels: Any = None, **reading: Any) -> Outputs:
    """Read outputs from a .npz or .npy file, an array, or a mapping of arrays."""
    options = Options(**reading)
    is_path = isinstance(source, str | os.PathLike)
    with blaming(str(source) if is_path else "outputs"):
        labels = _load(labels)
        if isinstance(source, Outputs):
            outputs = source
        else:
            found = _load(source)
            found = found if isinstance(found, dict) else {"values": found}
            found = {key: np.asarray(value) for key, value in found.items() if value is not None}
            key = next((key for key in ("logits", "probs", "values") if key in found), None)
            if key is None:
                raise InputError("has neither logits nor probs.")
            parts = Parts(found[key], ids=found.get("ids"), split=found.get("split"))
            parts.declared = "logits" if key == "logits" else "probabilities" if key == "probs" else None
            parts.classes = checked_names(found["class_names"]) if "class_names" in found else None
            labels = found.get("labels") if labels is None else labels
            origin = (
                Source(str(source), sha256(Path(source)), "NumPy") if is_path else Source(reading="array")
            )
            outputs = assemble(parts, options, origin, labels)
        if labels is None:
            return outputs
        return with_labels(replace(outputs), np.asarray(labels), Places(), "", options.one_based)


def read_aligned(source: Any, to: Outputs, **reading: Any) -> Outputs:
    """Read another model's outputs on the same rows, in the order of `to`."""
    return align(read_outputs(source, **reading), to)
