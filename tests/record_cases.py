"""One result for each ruling on records, SWAP pairs and columns that simulated models can reach."""

import numpy as np
from customers import Customers
from swap_models import World

from vestige.api.audit import audit
from vestige.api.audit_column import audit_column
from vestige.api.swap_score import score_pairs


def _people(residue=0.0, *, people=300, easier=0.0, noise=0.2, factor=1.0, **residues):
    """`residues` are those of the reference and the original, which are left out unless named."""
    world, random_split = Customers(people, 4, easier=easier), residues.pop("random_split", False)
    model = world.model(residue, noise)
    given = {role: model if left is None else world.model(left, noise) for role, left in residues.items()}
    return audit(model | {"loss": factor * model["loss"]}, random_split=random_split, **given)


def _pair(residue=0.0, *, rows=1100, alpha=0.1, before=None, ruined=False, **given):
    world = World(rows, alpha=alpha, classes=4, easier=given.pop("easier", 0.0))
    pair = world.pair(residue, noise=300 if ruined else given.pop("noise", 0.5))
    return score_pairs([pair], originals=[] if before is None else [world.pair(before)], **given)


def _column(uses=0, proxy=0, *, rows=2000, noise=0.2, skill=2, reference="other", jitter=0, towns=False):
    random = np.random.default_rng(0)
    age, other, stand_in, chance, *runs = random.normal(size=(7, rows))
    keys = {"labels": (2 * other + age + chance > 0).astype(int), "groups": np.arange(rows) // 2}

    def outputs(lead):
        return keys | {"logits": np.column_stack([np.zeros(rows), lead])}

    rest = skill * other + proxy * (age + 0.5 * stand_in) + noise * runs[0]
    shuffled = outputs(rest + uses * random.permutation(age) + jitter * runs[2])
    references = {"other": outputs(2 * other + noise * runs[1]), "same": outputs(rest)}.get(reference)
    column = [f"town {value:.1f}" for value in age] if towns else age
    return audit_column(outputs(rest + uses * age), shuffled, column, name="age", references=references)


RECORD_CASES = {
    "audit unchanged": lambda: _people(2, original=None),
    "audit told-apart": lambda: _people(1, references=0, original=2),
    "audit forgotten-too-hard": lambda: _people(-2, references=0),
    "audit shifted": lambda: _people(0.03, noise=0.06, references=0, random_split=True),
    "audit few-records": lambda: _people(2, people=5, references=0),
    "audit like-original": lambda: _people(original=None),
    "audit same-as-reference": lambda: _people(2, references=None),
    "audit references-know": lambda: _people(1, references=1),
    "audit sets-may-differ": lambda: _people(easier=2),
    "audit no-references": lambda: _people(),
    "audit ruined": lambda: _people(factor=1.5, references=0),
    "audit no-power": lambda: _people(references=0, original=0),
    "audit sets-differ": lambda: _people(0.15, easier=-1, references=0),
    "audit may-be-seeds": lambda: _people(0.1, references=0),
    "audit more-records": lambda: _people(people=30, references=0, original=2),
    "audit within-tolerance": lambda: _people(references=0, original=2),
    "swap told-apart": lambda: _pair(2, before=3),
    "swap forgotten-too-hard": lambda: _pair(-2),
    "swap shifted": lambda: _pair(0.02, noise=0.005),
    "swap few-records": lambda: _pair(rows=110),
    "swap guessing": lambda: _pair(ruined=True),
    "swap no-power": lambda: _pair(before=0),
    "swap plan-not-followed": lambda: _pair(easier=3, noise=0, planned=True),
    "swap more-records": lambda: _pair(before=3),
    "swap within-tolerance": lambda: _pair(noise=0, before=3),
    "column uses-column": lambda: _column(uses=1),
    "column reveals-column": lambda: _column(proxy=9),
    "column may-be-seeds": lambda: _column(proxy=2),
    "column many-names": lambda: _column(towns=True),
    "column follows-column": lambda: _column(jitter=0.1),
    "column few-records": lambda: _column(rows=20),
    "column no-references": lambda: _column(reference=None),
    "column same-as-reference": lambda: _column(reference="same"),
    "column guessing": lambda: _column(skill=0),
    "column more-records": lambda: _column(rows=200),
    "column within-tolerance": lambda: _column(),
}
