"""Scores one method's SWAP pairs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from vestige.api.swap_score import score_pairs
from vestige.evidence.outputs import Losses, Outputs
from vestige.results.study import metric_name
from vestige.stats.arrays import Ints, Texts
from vestige.study.engine.jobs import Product, Workbench
from vestige.study.engine.keys import Key
from vestige.study.tasks.judgement import Judgement, Judging, defined
from vestige.study.tasks.rows import DataRows, hits

_PARTS = ("first", "second", "original-first", "original-second")
_ROLES = ("retain", "forget", "test")


@dataclass(frozen=True, eq=False)
class Marked:
    """The rows that a model was run on. Its other training rows are retained."""

    rows: DataRows
    forget: Ints
    test: Ints
    people: Ints | None = None

    def key(self) -> Key:
        return vars(self)

    def split(self) -> Texts:
        marked = [np.isin(self.rows.train, self.forget), np.isin(self.rows.train, self.test)]
        roles = np.select(marked, ["forget", "test"], "retain")
        return np.concatenate([roles, np.full(len(self.rows.test), "calibration")])

    @property
    def groups(self) -> Texts | None:
        return None if self.people is None else self.people.astype(np.str_)


@dataclass(frozen=True, eq=False)
class JudgePairs(Judging):
    """The inputs' roles are "shadow", and for each pair "SEED/first" and the like, and "SEED/lira-N"."""

    data_digest: str
    marks: Mapping[str, Marked]

    def run(self, inputs: Mapping[str, bytes], bench: Workbench) -> Product:
        def outputs(role: str) -> Outputs | Losses:
            marked = self.marks[role]
            return replace(
                marked.rows.evidence(inputs[role], bench.data, marked.split()), groups=marked.groups
            )

        seeds = sorted({role.partition("/")[0] for role in inputs})
        whole = [seed for seed in seeds if all(f"{seed}/{part}" in inputs for part in _PARTS)]
        if not whole:
            return Product(facts={"failure": "no pair has both its halves."})
        pairs = [(outputs(f"{seed}/first"), outputs(f"{seed}/second")) for seed in whole]
        models = [model for pair in pairs for model in pair]
        swap = score_pairs(
            pairs,
            originals=[(outputs(f"{s}/original-first"), outputs(f"{s}/original-second")) for s in whole],
            shadow=outputs("shadow") if "shadow" in inputs else None,
            lira_shadows=[outputs(role) for role in sorted(inputs) if "/lira-" in role],
            random_split=True,
        )
        figures = {
            "quality": swap.quality,
            **{f"{part}_accuracy": _accuracy(models, part) for part in _ROLES},
            **{f"{part}_loss": getattr(swap, f"{part}_loss") for part in _ROLES},
            "mia_auroc": swap.plain_mia.auroc,
            "mia_efficacy": swap.plain_mia.efficacy,
            **{metric_name("advantage", name): each.advantage.value for name, each in swap.attacks.items()},
        }
        return Judgement(
            figures=defined(figures),
            verdict=swap.verdict,
            reason=swap.reason,
            headline=swap.quality_interval,
            attack=swap.set_by,
            warnings=swap.warnings,
        ).product()


def _accuracy(models: list[Outputs | Losses], role: str) -> float:
    return float(np.mean([hits(model)[model.split == role].mean() for model in models]))
