"""Results of every kind and verdict, from simulated models, for the tests of the reports."""

from functools import cache
from html.parser import HTMLParser

import numpy as np
from swap_models import World

from vestige.api.audit import audit
from vestige.api.results import Study
from vestige.api.swap_score import score_pairs
from vestige.results.base import InputFile, Provenance
from vestige.results.study import Cell, Choice, Group, metric_name
from vestige.study.results.metrics import metric_of
from vestige.study.results.ranking import rank

SCRIPT, MATHS = "<script>alert(1)</script>", "$x_1$"
ODD_NAMES = [SCRIPT, MATHS, 'id="a" url(#b) &amp;', "猫" * 40, "_" + "W" * 90, "{{ 7 * 7 }}"]


def model(seed, *, knows=False, classes=5, rows=1500, forgotten=(0,), names=None, shift=12):
    """A model that suppresses the forgotten classes, and either still knows them or never did."""
    labels = np.arange(rows) % classes
    logits = np.random.default_rng(seed).standard_normal((rows, classes), dtype=np.float32)
    logits[np.arange(rows), labels] += np.where(np.isin(labels, forgotten) & (not knows), 0, 4)
    logits[:, list(forgotten)] -= shift
    return {"logits": logits, "labels": labels, "class_names": names or [str(k) for k in range(classes)]}


def audited(knows, **shape):
    references = [model(seed, **shape) for seed in (1, 2)]
    original = model(0, knows=True, shift=0, **shape)
    return audit(model(0 if knows else 3, knows=knows, **shape), references=references, original=original)


def masked():
    outputs = model(0, knows=True)
    outputs["logits"][:, 0] = -np.inf
    return audit(outputs)


def records(references):
    world = World()
    retrained = [world.unlearned(world.split) for _ in range(references)]
    return audit(world.unlearned(world.split, 3.0), references=retrained)


def _study(forgets, groups, cells, **fields):
    names = dict.fromkeys(name for cell in cells for name in cell.figures)
    inputs = [InputFile(role="study", name="mine.toml", sha256="ab" * 32)]
    return Study(
        provenance=Provenance(version="0.1.0", inputs=inputs, settings={"data": {"name": "digits"}}),
        name="mine",
        forgets=forgets,
        data="digits",
        network="cnn",
        metrics={name: metric_of(name, forgets) for name in names},
        groups=groups,
        cells=cells,
        **fields,
    )


def class_study(methods=None):
    """A method's figures are its base plus 0, 0.01 and 0.02 for the three seeds.

    A base of None fails, and one below 0 ruins the model.
    """
    methods = methods or {"retrain": 0.0, "honest": 0.0, SCRIPT: 0.4, MATHS: 0.5, "broken": None}
    levels, cells = [1.0, 0.1], []
    for method, base in methods.items():
        for seed in range(3):
            where = {"group": "single-class", "method": method, "forgotten": ["3"], "seed": seed}
            if base is None:
                cells.append(Cell(**where, verdict=None, reason="The loss became <nan>."))
                continue
            size = base + 0.01 * (2 - seed if method == "honest" else seed)
            figures = {"excess": size, "forget_accuracy": 0, "retain_accuracy": 0.9 - size / 10}
            figures |= {"relative_time": 1 - size, metric_name("forget_accuracy", "rebalance"): 0.3 + size}
            figures[metric_name("forget_accuracy", "yeo-johnson")] = 0.1 + size
            if base < 0:
                figures["retain_accuracy"] = 0.1
            for level in levels:
                figures[metric_name("forget_gain", "rebalance", "imbalance", level)] = size * level
                figures[metric_name("forget_gain", "yeo-johnson", "imbalance", level)] = size * level / 2
            verdict = "leak" if base else "no-leak-found"
            cells.append(Cell(**where, verdict=verdict, reason=f"Excess of {size:.2f}.", figures=figures))
    standings, comparisons = rank(cells, "excess", higher_wins=False)
    choices = [Choice(method=method, settings={"lr": 0.1}) for method in methods]
    group = Group(
        name="single-class", training_rows=1000, standings=standings, comparisons=comparisons, choices=choices
    )
    return _study(
        "classes",
        [group],
        cells,
        headline="excess",
        attack="rebalance",
        paper_attack="yeo-johnson",
        conditions={"imbalance": levels},
    )


def record_study():
    groups, cells = [], []
    for epsilon, share, quality in [(None, 1.0, 0.4), (50.0, 1.0, 0.8), (None, 0.5, 0.3)]:
        name = f"ε {epsilon}, share {share}"
        own = [
            Cell(
                group=name,
                method=method,
                seed=seed,
                verdict="inconclusive",
                reason="",
                figures={"quality": value},
            )
            for seed in range(3)
            for method, value in {"retrain": 1.0, "ssd": quality + 0.02 * (seed - 1)}.items()
        ]
        standings = [
            standing.model_copy(update={"verdict": "leak" if standing.method == "ssd" else "no-leak-found"})
            for standing in rank(own, "quality", higher_wins=True)[0]
        ]
        rows = round(2000 * share)
        groups.append(Group(name=name, training_rows=rows, epsilon=epsilon, share=share, standings=standings))
        cells += own
    return _study("records", groups, cells, headline="quality")


CASES = {
    "leak": lambda: audited(True),
    "honest": lambda: audited(False, rows=6000),
    "odd names": lambda: audit(model(0, knows=True, classes=6, forgotten=(0, 1), names=ODD_NAMES)),
    "two classes": lambda: audit(model(0, knows=True, classes=2)),
    "1,100 classes": lambda: audit(model(0, knows=True, classes=1100, rows=1100), forgotten="0"),
    "no labels": lambda: audit(model(0, knows=True)["logits"]),
    "set aside": lambda: audit(model(0), references=[model(1, knows=True, shift=0)]),
    "masked": masked,
    "nothing forgotten": lambda: audit(model(0, knows=True, shift=0)),
    "records": lambda: records(2),
    "records alone": lambda: records(0),
    "swap": lambda: score_pairs([World().pair(2.0)]),
    "class study": class_study,
    "failed study": lambda: class_study({"retrain": None, "broken": None}),
    "record study": record_study,
}


@cache
def result_of(case):
    return CASES[case]()


@cache
def page_of(case):
    return result_of(case).to_html()


class Read(HTMLParser):
    """A page's words, with those of the first screen apart, and its elements."""

    def __init__(self, html):
        super().__init__()
        self.words, self.elements, self.first_screen = [], [], ""
        self.feed(html)
        self.text = " ".join(self.words)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_endtag(self, tag):
        if tag == "style":
            self.words.clear()
        if tag == "header":
            self.first_screen = " ".join(self.words)

    def handle_data(self, data):
        self.words += data.split()
