"""Small outputs with known values, and the many ways in which people save them."""

import csv
import gzip
import json
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

ANIMALS = ("cat", "dog", "Éléphant", "sea lion", "yak")


@dataclass
class Sample:
    logits: np.ndarray
    labels: np.ndarray
    classes: list
    ids: list

    @property
    def log_probs(self):
        return log_softmax(self.logits, axis=1)

    @property
    def probs(self):
        return np.exp(self.log_probs)

    @property
    def names(self):
        return [self.classes[label] for label in self.labels]

    def values(self, kind):
        kinds = {"logit": self.logits, "logprob": self.log_probs, "prob": self.probs, "pct": 100 * self.probs}
        return kinds[kind]

    def by_class(self, kind="prob", form="{}"):
        columns = self.values(kind).T.tolist()
        return {form.format(name): column for name, column in zip(self.classes, columns, strict=True)}

    def check(self, outputs, *, labels=True, ids=True, named=True, tolerance=1e-12):
        """Assert that the outputs are these, up to the order of named columns."""
        names = self.classes if named else [str(index) for index in range(len(self.classes))]
        assert sorted(outputs.classes) == sorted(names)
        columns = [outputs.classes.index(name) for name in names]
        np.testing.assert_allclose(outputs.log_probs[:, columns], self.log_probs, rtol=0, atol=tolerance)
        if labels:
            assert label_names(outputs) == [names[label] for label in self.labels]
        else:
            assert outputs.labels is None
        assert (outputs.ids.tolist() == self.ids) if ids else (outputs.ids is None)


def sample(rows=30, classes=3, seed=0):
    """A fair classifier whose second class is hidden: its logit is lowered by 25."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(rows) % classes)
    logits = rng.normal(0, 2, (rows, classes))
    logits[np.arange(rows), labels] += 4
    logits[:, 1] -= 25
    return Sample(
        logits, labels, list(ANIMALS[:classes]), [f"{number:04}" for number in rng.permutation(rows)]
    )


def label_names(outputs):
    return [outputs.label_names[label] for label in outputs.labels]


def records(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def save_csv(columns, path, *, header=True, delimiter=","):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerows([list(columns)] * header + list(zip(*columns.values(), strict=True)))
    return path


def save(columns, path):
    """Save a mapping of equally long lists in the format that the name asks for."""
    import polars as pl

    nested = any(isinstance(column[0], list | dict) for column in columns.values())
    if path.suffix == ".gz":
        path.write_bytes(gzip.compress(save(columns, path.with_suffix("")).read_bytes()))
    elif path.suffix in (".csv", ".tsv"):
        save_csv(columns, path, delimiter="," if path.suffix == ".csv" else "\t")
    elif path.suffix == ".json":
        path.write_text(json.dumps(records(columns)))
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(record) + "\n" for record in records(columns)))
    elif path.suffix == ".parquet":
        pl.DataFrame(columns).write_parquet(path)
    elif nested:
        pl.DataFrame({name: list(map(str, column)) for name, column in columns.items()}).write_excel(path)
    else:
        pl.DataFrame(columns).write_excel(path)
    return path
