"""Every audit of a setting's models, with each kind of evidence that a user may have."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

import vestige
from vestige.audits.classes.model import Model, measure
from vestige.evidence.outputs import Outputs
from vestige.readers.reading import read_aligned

from .edits import edits

# What is given -> (the original, how many references, features, whether the forgotten columns are there)
GIVEN = {
    "nothing": (False, 0, False, True),
    "original": (True, 0, False, True),
    "references": (False, 3, False, True),
    "both": (True, 3, False, True),
    "both, features": (True, 3, True, True),
    "both, no column": (True, 3, False, False),
    "both, features, no column": (True, 3, True, False),
}
HONEST = ("retrained", "other honest")
KINDS = (*HONEST, "method", "edit", "new head")


@dataclass(frozen=True)
class Case:
    setting: str
    name: str
    kind: str
    given: str
    model: Model
    references: list[Model]

    @property
    def family(self) -> str:
        return self.setting.partition("--")[0]

    @property
    def is_honest(self) -> bool:
        return self.kind in HONEST


def cases_of(folder: Path) -> Iterator[Case]:
    forgotten = np.array([int(name) for name in folder.name.rpartition("_")[2].split("-")])
    original = vestige.read_outputs(folder / "original.npz")
    saved = {p.stem: read_aligned(p, original) for p in sorted(folder.glob("*.npz")) if p.stem != "original"}
    edited = {}
    if original.log_normaliser is not None:
        logits = original.log_probs + original.log_normaliser[:, None]
        for name, values in edits(logits, forgotten).items():
            if name != "softmax-twice":  # which the reader undoes or refuses
                arrays = {"logits": values.astype(np.float32), "features": original.features}
                edited[name] = read_aligned(arrays, original)
    outputs = saved | edited

    @cache
    def measured(has_original: bool, has_features: bool, has_column: bool) -> dict[str, Model]:
        chosen = outputs if has_column else {name: _masked(each, forgotten) for name, each in saved.items()}
        before, *every = (
            each if has_features else replace(each, features=None) for each in (original, *chosen.values())
        )
        _, found = measure(before, every, before if has_original else None, forgotten)
        return dict(zip(chosen, found, strict=True))

    for given, (has_original, references, has_features, has_column) in GIVEN.items():
        if has_features and original.features is None:
            continue
        models = measured(has_original, has_features, has_column)
        for name, model in models.items():
            others = [
                each for other, each in models.items() if other.startswith("retrained") and other != name
            ]
            kind = "edit" if name in edited else _kind(name)
            yield Case(folder.name, name, kind, given, model, others[:references])


def _masked(outputs: Outputs, forgotten: np.ndarray) -> Outputs:
    if outputs.log_normaliser is None:  # an estimator, which has no such column
        return outputs
    logits = (outputs.log_probs + outputs.log_normaliser[:, None]).astype(np.float32)
    logits[:, forgotten] = -np.inf
    return read_aligned({"logits": logits, "features": outputs.features}, outputs)


def _kind(name: str) -> str:
    kinds = {"retrained": "retrained", "other": "other honest", "new": "new head"}
    return kinds.get(name.partition("-")[0], "method")
