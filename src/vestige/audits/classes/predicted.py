"""Forgotten classes that a model still predicts, with no attack at all."""

from collections.abc import Iterator

import numpy as np

from vestige.audits.class_limits import ClassLimits
from vestige.audits.classes.columns import Columns
from vestige.audits.classes.effects import ClassRows
from vestige.results.audit import Effect
from vestige.stats.intervals import proportion


def still_predicted(columns: Columns, rows: ClassRows | None, limits: ClassLimits) -> list[Effect]:
    found = _sure_shares(columns, limits) if rows is None else _recalls(columns, rows, limits)
    return [effect for effect in found if (effect.size.low or 0) > (effect.leak_above or 0)]


def _sure_shares(columns: Columns, limits: ClassLimits) -> Iterator[Effect]:
    """An untrained output wins some rows by default, but never with confidence."""
    names, chance = columns.outputs.classes, 1 / len(columns.outputs.classes)
    for column, log_probs in zip(columns.forgotten, columns.forgotten_log_probs.T, strict=True):
        share = proportion(int(np.count_nonzero(log_probs > np.log((1 + chance) / 2))), len(log_probs))
        limit = limits.least_sure_share * chance
        yield Effect(measure="predicted-share", classes=[names[column]], size=share, leak_above=limit)


def _recalls(columns: Columns, rows: ClassRows, limits: ClassLimits) -> Iterator[Effect]:
    chance = 1 / len(columns.outputs.classes)
    for column, name, units in zip(rows.forgotten, rows.names, rows.own_counts, strict=True):
        given, own = columns.outputs.predictions == column, rows.labels == column
        recall = float(given[own].mean()) if own.any() else 0.0
        if round(recall * units) < limits.fewest_hits:
            continue
        # A model that hands the class to any row has not recognised it.
        elsewhere = 0 if own.all() else proportion(int(given[~own].sum()), int((~own).sum())).high or 0
        limit = max(chance, limits.least_recall, min(2 * elsewhere, (1 + elsewhere) / 2))
        size = proportion(recall * units, units)
        yield Effect(measure="forget-accuracy", classes=[name], size=size, leak_above=limit)
