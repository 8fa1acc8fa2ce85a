"""Scores one method's SWAP pairs."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from vestige.api.swap_score import score_pairs
from vestige.evidence.outputs import Losses, Outputs
from vestige.results.study import metric_name
from vestige.study.engine.jobs import Artifact, WorkerContext
from vestige.study.tasks.judgement import Judgement, Judging, defined
from vestige.study.tasks.rows import SplitRows, hits

_PARTS = ("first", "second", "original-first", "original-second")
_ROLES = ("retain", "forget", "test")


@dataclass(frozen=True, eq=False)
class JudgePairs(Judging):
    """The inputs' roles are "shadow", and for each pair "SEED/first" and the like, and "SEED/lira-N"."""

    data_digest: str
    rows: Mapping[str, SplitRows]

    def run(self, inputs: Mapping[str, bytes], context: WorkerContext) -> Artifact:
        def outputs(role: str) -> Outputs | Losses:
            return self.rows[role].evidence(inputs[role], context.data)

        seeds = sorted({role.partition("/")[0] for role in inputs})
        whole = [seed for seed in seeds if all(f"{seed}/{part}" in inputs for part in _PARTS)]
        if not whole:
            return Artifact(facts={"failure": "no pair has both its halves."})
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
        ).artifact()


def _accuracy(models: list[Outputs | Losses], role: str) -> float:
    return float(np.mean([hits(model)[model.split == role].mean() for model in models]))
