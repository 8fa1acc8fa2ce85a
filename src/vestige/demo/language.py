"""Teach a small language model some facts, make it forget half of them, and see whether they come back."""

from collections.abc import Callable, Iterator
from pathlib import Path

from vestige.api.audit import audit
from vestige.api.results import Audit
from vestige.demo.facts import learn, make_facts, make_forget, scored
from vestige.evidence.outputs import Losses
from vestige.models.hugging_face.files import Pretrained

_SEED = 1


def text_audits(
    base: Pretrained, folder: Path, doing: Callable[[str], object]
) -> Iterator[tuple[str, Losses, Audit]]:
    """Save each model's scores in `folder`, and audit it. The retrained one is the others' reference."""
    facts = make_facts(_SEED)
    doing("Learning the facts")
    models = {"original": learn(base, facts.of("retain", "forget"), _SEED)}
    doing("Unlearning half of them by NPO")
    models["npo"] = make_forget(models["original"], facts, "npo", _SEED)
    doing("Retraining without that half")
    models["retrained"] = learn(base, facts.of("retain"), _SEED)
    scores = {}
    for name, model in models.items():
        doing(f"Attacking the {name} model")
        scores[name] = scored(model, facts, attacks=True)
        scores[name].save(folder / f"{name}.npz")
    for name, losses in scores.items():
        references = [] if name == "retrained" else [folder / "retrained.npz"]
        yield name, losses, audit(folder / f"{name}.npz", references=references, random_split=True)
