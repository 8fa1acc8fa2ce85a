"""`vestige.recover`: predictions with the forgotten classes put back, made without labels."""

from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np

from vestige.audits.classes.attacks.registry import DEFAULT_ATTACK, Attack, built_in, find_attack, run_attack
from vestige.audits.classes.columns import with_every_column
from vestige.audits.classes.detection import detect
from vestige.audits.classes.forgotten import ClassNames, choose_forgotten
from vestige.errors import InputError
from vestige.files import PathLike, check_targets, write_text
from vestige.readers.options import Reading
from vestige.readers.reading import check_reading, read_class_outputs
from vestige.report.text import printable
from vestige.stats.arrays import Texts
from vestige.tables.writing import csv_text


@dataclass(frozen=True, eq=False, repr=False)
class Recovery:
    """One class name for each row, in the order of the input."""

    ids: Texts
    predictions: Texts
    forgotten: list[str]
    reading: str
    """One line on how the input was understood."""
    warnings: list[str]

    def save(self, path: PathLike) -> None:
        """Write a private CSV file with the columns id and prediction."""
        rows = zip(self.ids.tolist(), self.predictions.tolist(), strict=True)
        write_text(path, csv_text([("id", "prediction"), *rows]), private=True)

    def __repr__(self) -> str:
        if not self.forgotten:
            return "No class was named or looks suppressed, so these are the model's own predictions."
        given = np.isin(self.predictions, self.forgotten).sum()
        names = ", ".join(self.forgotten[:10]) + (", …" if len(self.forgotten) > 10 else "")
        return printable(f"{given:,} of {len(self.ids):,} rows were given a forgotten class ({names}).")


def recover(
    outputs: object,
    *,
    out: PathLike | None = None,
    forgotten: ClassNames = None,
    attack: str | Attack = DEFAULT_ATTACK,
    share: float | None = None,
    detection: str = "predictions",
    kappa: float = 0.1,
    threshold: str = "otsu",
    **reading: Unpack[Reading],
) -> Recovery:
    """Predict each row again, as someone who wants the forgotten classes back would.

    `attack` is a name, `module:Name`, or a callable that takes the outputs and the forgotten columns'
    indices and returns a column index for each row. `out` is a CSV file to save the predictions in.
    The other arguments are those of `audit`.
    """
    check_reading(reading, "recover")
    check_targets([out], [outputs, *reading.values()])
    standard = built_in(share=share, threshold=threshold)
    if share is not None and attack != DEFAULT_ATTACK:
        raise InputError(
            f"only the attack {DEFAULT_ATTACK!r} takes a share; the others choose their own cut."
        )
    chosen_attack = (standard.get(attack) or find_attack(attack)) if isinstance(attack, str) else attack
    # A class without a column can still be named, but no label has any say in what follows.
    read = replace(read_class_outputs(outputs, **reading), labels=None)
    found = detect(replace(read, absent=()), rule=detection, kappa=kappa)
    chosen, _ = choose_forgotten(read, forgotten, found)
    model = with_every_column(read) if (chosen >= len(read.classes)).any() else read
    columns = run_attack(chosen_attack, model, chosen) if len(chosen) else model.predictions
    names = np.array(read.label_names)
    recovery = Recovery(
        read.row_ids(), names[columns], names[chosen].tolist(), read.source.reading, list(read.warnings)
    )
    if out is not None:
        recovery.save(out)
    return recovery
