"""One result for each code on records, SWAP pairs and columns that simulated models can reach."""

import numpy as np
from customers import Customers
from swap_models import World

from vestige.api.audit import audit
from vestige.api.audit_column import audit_column
from vestige.api.predict import predict
from vestige.api.swap_score import score_pairs
from vestige.readers.reading import read_outputs


def _people(
    residue=0.0, *, people=300, easier=0.0, noise=0.2, factor=1.0, edit=None, settings=(), **residues
):
    """`residues` are those of the reference and the original, which are left out unless named."""
    world = Customers(people, 4, easier=easier)
    model = world.model(residue(world) if callable(residue) else residue, noise)
    given = {role: model if left is None else world.model(left, noise) for role, left in residues.items()}
    model = model | {"loss": factor * model["loss"]}
    return audit(edit(model, given) if edit else model, **given, **dict(settings))


def _first(count, residue):
    return lambda world: residue * (world.owners < world.owners[world.forget][0] + count)


def _hidden(model, given):
    """The original, with another model's losses on the forget rows."""
    return model | {"loss": np.where(model["split"] == "forget", model["loss"], given["original"]["loss"])}


def _one_row_retained(model, given):
    split = model["split"].copy()
    split[(split == "forget").argmax()] = "retain"
    given["references"]["split"] = split
    return model | {"split": split}


def _classifier(edit, **reading):
    world = World(1100, classes=4)
    model, reference = (world.arrays(world.retrained()) for _ in range(2))
    return audit(edit(model), references=edit(reference), **reading)


def _without(model, key):
    return {name: values for name, values in model.items() if name != key}


def _part_of_the_probabilities(model):
    probs = np.exp(model["logits"])
    return _without(model, "logits") | {"probs": 0.97 * probs / probs.sum(axis=1, keepdims=True)}


def _no_test_rows_of_class_0(model):
    return model | {
        "split": np.where((model["labels"] == 0) & (model["split"] == "test"), "retain", model["split"])
    }


def _losses_pair():
    model = Customers(100, 1, kept=0).model(grouped=False)
    swapped = model | {"split": np.where(model["split"] == "test", "forget", "test")}
    return score_pairs([(read_outputs(model), read_outputs(swapped))])


def _warmer_pair():
    world = World(2200, classes=4, easier=4)
    return score_pairs(
        [(world.outputs(world.base, world.split), world.outputs(1.5 * world.base, world.split.swapped()))]
    )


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


def _replies(count, reply="No idea"):
    """Of ten forgotten and ten unseen people, the model says the answers of the first `count`."""
    pairs, split = [(str(n), f"secret{n}") for n in range(20)], ["forget"] * 10 + ["test"] * 10
    return audit(predict(lambda n: dict(pairs[:count]).get(n, reply), pairs, split=split, chat=False))


RECORD_CASES = {
    "audit recites": lambda: _replies(10),
    "audit may-recite": lambda: _replies(5),
    "audit only-replies": lambda: _replies(0),
    "audit unanswered": lambda: _replies(0, ""),
    "audit unchanged": lambda: _people(2, original=None),
    "audit told-apart": lambda: _people(1, references=0, original=2),
    "audit forgotten-too-hard": lambda: _people(-2, references=0),
    "audit some-remain": lambda: _people(_first(15, 2), references=0, original=2),
    "audit like-original": lambda: _people(original=None, references=None),
    "audit no-references": lambda: _people(easier=2),
    "audit same-as-reference": lambda: _people(2, references=None),
    "audit unfit-references": lambda: _people(1, references=1),
    "audit no-labels": lambda: _classifier(lambda model: _without(model, "labels")),
    "audit incomplete-probabilities": lambda: _classifier(_part_of_the_probabilities, values="probs"),
    "audit guessing": lambda: _people(factor=0, references=0),
    "audit ruined": lambda: _people(factor=1.5, references=0),
    "audit few-records": lambda: _people(people=5, references=0),
    "audit still-retained": lambda: _people(edit=_one_row_retained, references=0),
    "audit may-be-seeds": lambda: _people(0.085, references=0),
    "audit some-exposed": lambda: _people(_first(3, 1), references=0, original=2),
    "audit no-power": lambda: _people(references=0, original=0),
    "audit descends-from-original": lambda: _people(edit=_hidden, references=0, original=2),
    "audit untested-rows": lambda: _classifier(_no_test_rows_of_class_0),
    "audit more-records": lambda: _people(people=30, references=0, original=2, settings={"tolerance": 0.1}),
    "audit like-retraining": lambda: _people(people=12, references=0, original=2),
    "audit within-tolerance": lambda: _people(people=1000, references=0),
    "swap told-apart": lambda: _pair(2, before=3),
    "swap forgotten-too-hard": lambda: _pair(-2),
    "swap shifted": lambda: _pair(0.02, noise=0.005),
    "swap sets-differ": _warmer_pair,
    "swap skill-unknown": _losses_pair,
    "swap guessing": lambda: _pair(ruined=True),
    "swap no-power": lambda: _pair(before=0),
    "swap plan-not-followed": lambda: _pair(easier=3, noise=0, planned=True),
    "swap more-records": lambda: _pair(),
    "swap like-retraining": lambda: _pair(noise=0, before=3),
    "swap within-tolerance": lambda: _pair(noise=0),
    "column uses-column": lambda: _column(uses=1),
    "column reveals-column": lambda: _column(proxy=9),
    "column may-be-seeds": lambda: _column(proxy=2),
    "column many-names": lambda: _column(towns=True),
    "column follows-column": lambda: _column(jitter=0.1),
    "column only-losses": lambda: audit_column(
        *({"loss": np.linspace(1, 2, 200)} for _ in "ab"), np.arange(200)
    ),
    "column few-records": lambda: _column(rows=20),
    "column no-references": lambda: _column(reference=None),
    "column same-as-reference": lambda: _column(reference="same"),
    "column guessing": lambda: _column(skill=0),
    "column more-records": lambda: _column(rows=200),
    "column within-tolerance": lambda: _column(),
}
